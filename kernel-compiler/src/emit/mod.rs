//! The last stage: compiled kernels become a Rust module. It cannot fail.

mod constants;
mod entry;
mod family;
mod names;
mod overrides;
mod rustdoc;
mod structs;

use std::path::Path;

use kernel_plan::{Plan, Shader};
use proc_macro2::{Ident, Literal, Span, TokenStream};
use quote::quote;

use self::{constants::Constants, family::Family, names::Names, rustdoc::docs};
use crate::{Argument, Result, Template, template::stem};

/// Names that the module defines or relies on. A WGSL name that is one of them gets a trailing underscore.
const RESERVED: &str = "Args Kernel Overrides Dtype T bool str usize u8 u16 i16 u32 i32 f32 u64 i64 f64";

/// A kernel's typed Rust interface.
pub struct Bindings {
    name: String,
    /// The built-in's name, or the file's path.
    source: String,
    doc: String,
    trusted: bool,
    arguments: Vec<(String, String)>,
    family: Family,
}

impl Template {
    /// Compiles the kernel for Rust. An argument may list several values, as in `("dtype", "[f32, f16]")`, for the
    /// program to choose among at run time.
    ///
    /// # Errors
    /// As for [`compile`](Self::compile), and if listed values change more of the interface than element types.
    pub fn bindings(&self, arguments: &[Argument<'_>]) -> Result<Bindings> {
        let family =
            Family::compile(self, arguments).map_err(|error| error.after_reading(self.list_files(arguments)))?;
        let arguments = arguments.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        let source = self.source.to_string_lossy().into_owned();
        Ok(Bindings { name: self.name.clone(), source, doc: self.doc(), trusted: self.is_trusted(), arguments, family })
    }
}

/// The name of the module for a built-in or a file, where it is given none.
#[doc(hidden)]
pub fn module_name(kernel: impl AsRef<Path>) -> Ident {
    identifier(&stem(kernel.as_ref()))
}

/// A name as an identifier, with no other names to avoid.
pub(crate) fn identifier(name: &str) -> Ident {
    Names::default().claim(name.trim_start_matches("r#"))
}

impl Bindings {
    /// The source text of a public module that is named after the kernel.
    pub fn to_rust(&self) -> String {
        self.to_rust_as(&self.name)
    }

    pub(crate) fn to_rust_as(&self, name: &str) -> String {
        format(self.module(name, &self.emit_source_plans(|plan| raw_string(&plan.to_json()))))
    }

    /// That module as tokens, for `kernel!`.
    #[doc(hidden)]
    pub fn to_tokens(&self) -> TokenStream {
        self.module(&self.name, &self.plans_to_tokens())
    }

    /// The array of plans as tokens. A built-in's are wrapped in `unsafe`, which `forbid(unsafe_code)` allows only in
    /// the output of another crate's macro.
    #[doc(hidden)]
    pub fn plans_to_tokens(&self) -> TokenStream {
        let plans = self.family.kernels.iter().map(|kernel| Literal::string(&kernel.plan.to_json()));
        if self.trusted {
            quote!([#(unsafe { ::kernel_runtime::BuiltinPlan::new(#plans) }),*])
        } else {
            quote!([#(#plans),*])
        }
    }

    /// The array of plans for source text, which holds no `unsafe`. Nothing can vouch for a plan in such text, so a
    /// built-in or a formula is only named there, and a macro compiles it.
    fn emit_source_plans(&self, emit_literal: impl Fn(&Plan) -> TokenStream) -> TokenStream {
        if self.trusted {
            let (source, values) = (&self.source, self.arguments.iter().map(|(_, value)| value));
            let parameters = self.arguments.iter().map(|(parameter, _)| Ident::new(parameter, Span::call_site()));
            return quote!(::kernel_runtime::builtin_plans!(#source #(, #parameters = #values)*));
        }
        let plans = self.family.kernels.iter().map(|kernel| emit_literal(&kernel.plan));
        quote!([#(#plans),*])
    }

    /// As [`to_rust`](Self::to_rust), with the plans left out.
    pub(crate) fn outline(&self) -> String {
        format(self.module(&self.name, &self.emit_source_plans(|_| quote!("..."))))
    }

    pub(crate) fn shaders(&self) -> impl Iterator<Item = &Shader> {
        self.family.kernels.iter().flat_map(|kernel| &kernel.plan.shaders)
    }

    fn module(&self, name: &str, plans: &TokenStream) -> TokenStream {
        let (name, first) = (identifier(name), &self.family.kernels[0]);
        let mut names = Names::reserving(RESERVED);
        let types = structs::Types::new(&first.interface, &mut names);
        let choices = self.family.emit_choices(&mut names);
        let constants = Constants::new(&self.family, &choices);
        let (structs, overrides) = (types.emit(&constants.identifiers), overrides::emit(first));
        let constants = constants.emit(&types);

        let nested = first.plan.entries.len() > 1;
        let modules = nested.then(|| names.claim_all(first.plan.entries.iter().map(|entry| entry.name.as_str())));
        let context = entry::Context {
            family: &self.family,
            choices: &choices,
            types: &types,
            trusted: self.trusted,
            root: if nested { quote!(super::) } else { quote!() },
        };
        let entries = first.plan.entries.iter().enumerate().map(|(index, entry)| {
            let items = context.emit(index);
            let Some(module) = modules.as_ref().map(|modules| &modules[index]) else { return items };
            let doc = docs(&first.interface.entries[index].doc, || format!("The entry point `{}`.", entry.name));
            quote!(#doc pub mod #module { #items })
        });

        let doc = docs(&self.doc, || format!("The kernel `{}`.", self.name));
        let count = number(self.family.kernels.len());
        let plan_type = if self.trusted { quote!(::kernel_runtime::BuiltinPlan) } else { quote!(&str) };
        let choices = &choices.items;
        // A user's names, comments and sizes follow WGSL's customs, which Rust's lints should not judge.
        let style = (!self.trusted).then(|| {
            quote! {
                #[allow(nonstandard_style, rustdoc::all, clippy::style, clippy::doc_link_with_quotes)]
                #[allow(clippy::many_single_char_names, clippy::similar_names, clippy::struct_field_names)]
                #[allow(clippy::pub_underscore_fields, clippy::used_underscore_binding, clippy::struct_excessive_bools)]
                #[allow(clippy::large_stack_arrays, clippy::large_types_passed_by_value, clippy::unreadable_literal)]
            }
        });
        quote! {
            #doc
            #[allow(dead_code, clippy::doc_markdown)]
            #style
            pub mod #name {
                #constants
                #structs
                #choices
                #overrides
                #(#entries)*
                static PLANS: [#plan_type; #count] = #plans;
            }
        }
    }
}

fn format(module: TokenStream) -> String {
    prettyplease::unparse(&syn::parse2(module).expect("emitted code parses"))
}

fn number(value: impl TryInto<u64>) -> Literal {
    Literal::u64_unsuffixed(value.try_into().unwrap_or(u64::MAX))
}

/// A plan as a raw string, which spares the reader a second round of escapes. rustc refuses control
/// characters and those that change the direction of text, so whatever is not ASCII takes JSON's escapes.
fn raw_string(json: &str) -> TokenStream {
    let escape = |c: char| match c {
        ' '..='~' => c.to_string(),
        _ => c.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}")).collect::<Vec<_>>().concat(),
    };
    let json = if json.is_ascii() { json.to_owned() } else { json.chars().map(escape).collect() };
    let hashes = json.replace("\"#", "\"\\u0023");
    format!("r#\"{hashes}\"#").parse().expect("the text holds no closing delimiter")
}
