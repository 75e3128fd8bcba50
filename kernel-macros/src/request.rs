//! The macro's input, and its way through the compiler.

use std::{env, ffi::OsString, fs, path::PathBuf};

use kernel_compiler::{Culprit, Error, Template, module_name};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::{
    Attribute, Expr, ExprLit, ExprUnary, Ident, Lit, LitStr, Token, UnOp, Visibility,
    ext::IdentExt,
    parse::{Parse, ParseStream},
};

use crate::cache;

/// `#[attribute] pub mod name = "kernel", parameter = value, ...`, in which only the kernel is required.
pub struct Request {
    attributes: Vec<Attribute>,
    visibility: Visibility,
    module: Option<Ident>,
    kernel: LitStr,
    arguments: Vec<Argument>,
}

struct Argument {
    name: Ident,
    value: Expr,
    /// The name and the value as the compiler takes them.
    text: (String, String),
}

#[derive(Clone, Copy, Hash)]
enum Output {
    Module,
    Plans,
}

impl Parse for Request {
    fn parse(input: ParseStream) -> syn::Result<Self> {
        let (attributes, visibility) = (input.call(Attribute::parse_outer)?, input.parse()?);
        let mut module = None;
        if input.parse::<Option<Token![mod]>>()?.is_some() {
            module = Some(input.parse()?);
            input.parse::<Token![=]>()?;
        }
        let kernel = input
            .parse()
            .map_err(|error| syn::Error::new(error.span(), "expected a built-in's name or a path, in quotes"))?;
        let mut arguments = Vec::new();
        while !input.is_empty() {
            input.parse::<Token![,]>()?;
            if !input.is_empty() {
                let (name, _, value) = (input.call(Ident::parse_any)?, input.parse::<Token![=]>()?, input.parse()?);
                arguments.push(Argument { text: (name.unraw().to_string(), text(&value)?), name, value });
            }
        }
        Ok(Self { attributes, visibility, module, kernel, arguments })
    }
}

fn text(value: &Expr) -> syn::Result<String> {
    Ok(match value {
        Expr::Lit(ExprLit { lit: Lit::Str(text), .. }) => text.value(),
        Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) => number.base10_digits().to_owned(),
        Expr::Lit(ExprLit { lit: Lit::Float(number), .. }) => number.base10_digits().to_owned(),
        Expr::Lit(ExprLit { lit: Lit::Bool(truth), .. }) => truth.value.to_string(),
        Expr::Unary(ExprUnary { op: UnOp::Neg(_), expr, .. }) => format!("-{}", text(expr)?),
        Expr::Path(path) => path.path.require_ident()?.unraw().to_string(),
        Expr::Group(group) => text(&group.expr)?,
        Expr::Array(list) => format!("[{}]", list.elems.iter().map(text).collect::<syn::Result<Vec<_>>>()?.join(", ")),
        _ => {
            return Err(syn::Error::new_spanned(
                value,
                "expected a name, a literal or a list; the build cannot evaluate Rust",
            ));
        }
    })
}

/// Including a file is how a macro has cargo rebuild when it changes.
fn emit_dependencies(files: &[PathBuf]) -> TokenStream {
    let files = files.iter().map(|path| path.to_string_lossy());
    quote!(#(const _: &[u8] = ::core::include_bytes!(#files);)*)
}

fn get_manifest_directory() -> OsString {
    env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default()
}

impl Request {
    pub fn expand(&self) -> TokenStream {
        let kernel = self.kernel.value();
        let name = self.module.clone().unwrap_or_else(|| module_name(&kernel));
        let (attributes, visibility) = (&self.attributes, &self.visibility);
        let compiled = self.load().and_then(|template| self.generate(&template, Output::Module));
        let (module, files) = match compiled {
            // The cache holds text, so the caller's own tokens, with their spans, go in afterwards.
            Ok((module, files)) => match Vec::from_iter(module).as_slice() {
                [own_attributes @ .., _pub, _mod, _name, items] => {
                    (quote!(#(#own_attributes)* #visibility mod #name #items), files)
                }
                _ => unreachable!("a module has a name and items"),
            },
            // rustc does not report the names that are missing from a module with an error in it.
            Err(error) => {
                let message = self.blame(&error).into_compile_error();
                (quote!(#visibility mod #name { #message }), error.files().to_vec())
            }
        };
        let dependencies = emit_dependencies(&files);
        quote!(#(#attributes)* #module #dependencies)
    }

    pub fn expand_builtin_plans(&self) -> syn::Result<TokenStream> {
        let template = self.load().map_err(|error| self.blame(&error))?;
        if !template.is_trusted() {
            let message = "only a built-in or a formula is trusted; use `kernel!` for another file";
            return Err(syn::Error::new_spanned(&self.kernel, message));
        }
        let (plans, files) = self.generate(&template, Output::Plans).map_err(|error| self.blame(&error))?;
        let dependencies = emit_dependencies(&files);
        Ok(quote!({ #dependencies #plans }))
    }

    fn load(&self) -> Result<Template, Error> {
        Template::load_from(get_manifest_directory(), self.kernel.value())
    }

    /// Returns the code, and the files that it depends on.
    fn generate(&self, template: &Template, output: Output) -> Result<(TokenStream, Vec<PathBuf>), Error> {
        let arguments: Vec<_> =
            self.arguments.iter().map(|argument| (argument.text.0.as_str(), argument.text.1.as_str())).collect();
        let slot = (get_manifest_directory(), self.kernel.value(), &arguments, output);
        let files = template.list_files(&arguments);
        let formulas = Vec::from_iter(files[template.files().len()..].iter().map(|path| fs::read(path).ok()));
        let code = cache::get_or_compute(slot, (template, formulas, &arguments, output), || {
            let bindings = template.bindings(&arguments)?;
            Ok(match output {
                Output::Module => bindings.to_tokens(),
                Output::Plans => bindings.plans_to_tokens(),
            })
        })?;
        Ok((code, files))
    }

    /// The error, on the token that caused it.
    fn blame(&self, error: &Error) -> syn::Error {
        let argument = |name: &str| self.arguments.iter().rfind(|argument| argument.text.0 == name);
        let token = match error.culprit() {
            Culprit::Name(name) => argument(name).map(|argument| argument.name.to_token_stream()),
            Culprit::Value(name) => argument(name).map(|argument| argument.value.to_token_stream()),
            Culprit::Kernel => None,
        };
        syn::Error::new_spanned(token.unwrap_or_else(|| self.kernel.to_token_stream()), error)
    }
}

#[test]
fn a_file_is_never_expanded_as_a_built_in() {
    let request: Request = syn::parse_str(r#""../tests/runtime/kernels/total.wgsl""#).unwrap();
    let error = request.expand_builtin_plans().unwrap_err();
    assert_eq!(error.to_string(), "only a built-in or a formula is trusted; use `kernel!` for another file");
}
