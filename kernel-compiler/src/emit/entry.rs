//! An entry's `Args` and `Kernel`: a typed skin over the runtime's `Program`.

use kernel_plan::BindingKind;
use proc_macro2::TokenStream;
use quote::quote;

use super::{
    family::{Choices, Family},
    names::Names,
    rustdoc::{docs, fallible, section},
    structs::Types,
};
use crate::reflect::ArgumentType;

pub(super) struct Context<'a> {
    pub family: &'a Family,
    pub choices: &'a Choices,
    pub types: &'a Types<'a>,
    pub trusted: bool,
    /// The path from the entry's module to the kernel's.
    pub root: TokenStream,
}

/// What each binding adds to the generated items.
#[derive(Default)]
struct Parts {
    fields: Vec<TokenStream>,
    /// Methods of the runtime's `Call`.
    steps: Vec<TokenStream>,
    /// Each uniform's WGSL name and Rust type.
    uniforms: Vec<(String, TokenStream)>,
    borrows: bool,
    holds_dtype: bool,
}

impl Context<'_> {
    pub fn emit(&self, index: usize) -> TokenStream {
        let root = &self.root;
        let Parts { fields, steps, uniforms, borrows, holds_dtype } = self.parts(index);
        let (bound, argument) =
            if self.family.is_generic() { (quote!(<T: #root Dtype>), quote!(<T>)) } else { Default::default() };
        let args = |lifetime: TokenStream, dtype: TokenStream| match (borrows, holds_dtype) {
            (true, true) => quote!(Args<#lifetime, #dtype>),
            (true, false) => quote!(Args<#lifetime>),
            (false, _) => quote!(Args),
        };
        let (declared, borrowed, elided) =
            (args(quote!('a), quote!(T: #root Dtype)), args(quote!('a), quote!(T)), args(quote!('_), quote!(T)));
        let marker = self.family.is_generic().then(|| quote!(dtype: ::core::marker::PhantomData<T>));
        let constructors = self.constructors(index);
        let (names, types): (Vec<_>, Vec<_>) = uniforms.into_iter().unzip();
        let (uniforms, values) = match types.as_slice() {
            [only] => (only.clone(), vec![quote!(uniforms)]),
            _ => (
                quote!((#(#types),*)),
                (0..types.len()).map(syn::Index::from).map(|at| quote!(&uniforms.#at)).collect(),
            ),
        };
        let write_parameters =
            if names.is_empty() { [quote!(()), quote!(_)] } else { [quote!(uniforms), quote!(write)] };
        let [uniforms_pattern, write_pattern] = write_parameters;
        let args_pattern = if steps.is_empty() { quote!(_) } else { quote!(args) };
        let run_doc = fallible(
            "Submits one call, without waiting for it.",
            "If the arguments do not fit their shapes or the device.",
        );
        let encode_doc = fallible("Records one call into an encoder of yours.", "As for `run`.");
        quote! {
            #[doc = " The arguments of one call."]
            pub struct #declared { #(#fields),* }

            #[doc = " The kernel on one device. Its pipelines compile on first use."]
            #[derive(Clone, Debug)]
            pub struct Kernel #bound { program: ::kernel_runtime::Program, #marker }

            impl #bound Kernel #argument {
                #constructors

                #run_doc
                pub fn run(&self, args: #elided) -> ::kernel_runtime::Result<()> {
                    ::kernel_runtime::Kernel::run(self, args)
                }

                #encode_doc
                pub fn encode(&self, encoder: &mut ::kernel_runtime::wgpu::CommandEncoder, args: #elided) -> ::kernel_runtime::Result<()> {
                    ::kernel_runtime::Kernel::encode(self, encoder, args)
                }
            }

            impl #bound ::kernel_runtime::Kernel for Kernel #argument {
                type Args<'a> = #borrowed;
                type Uniforms = #uniforms;

                fn program(&self) -> &::kernel_runtime::Program { &self.program }

                fn call<'a>(&'a self, #args_pattern: Self::Args<'a>) -> ::kernel_runtime::Call<'a> {
                    self.program.call()#(.#steps)*
                }

                fn write_uniforms(#uniforms_pattern: &Self::Uniforms, #write_pattern: &mut dyn ::core::ops::FnMut(&str, &[u8])) {
                    #(write(#names, ::kernel_runtime::bytemuck::bytes_of(#values));)*
                }
            }
        }
    }

    fn parts(&self, index: usize) -> Parts {
        let kernel = &self.family.kernels[0];
        let (entry, interface) = (&kernel.plan.entries[index], &kernel.interface.entries[index]);
        let mut names = Names::default();
        let fields = names.claim_all(entry.bindings.iter().map(|binding| binding.name.as_str()));
        let mut parts = Parts::default();
        for (at, ((binding, (ty, doc)), field)) in
            entry.bindings.iter().zip(&interface.arguments).zip(fields).enumerate()
        {
            let name = &binding.name;
            let rust = |ty| self.types.rust(ty, &self.root);
            let (ty, step) = match ty {
                ArgumentType::Value(ty) => {
                    parts.uniforms.push((name.clone(), rust(ty)));
                    (rust(ty), quote!(uniform(#name, &args.#field)))
                }
                ArgumentType::Buffer { header, element } => {
                    let generic = self.family.holds_dtype(index, at);
                    parts.holds_dtype |= generic;
                    let element = if generic { quote!(T) } else { rust(element) };
                    let buffer = match header.as_ref().map(rust) {
                        Some(header) => quote!(::kernel_runtime::Prefixed<#header, #element>),
                        None => quote!(::kernel_runtime::Elements<#element>),
                    };
                    match &binding.kind {
                        BindingKind::Storage(storage) if storage.writable => {
                            (quote!(&'a mut #buffer), quote!(output(#name, args.#field)))
                        }
                        _ => (quote!(&'a #buffer), quote!(input(#name, args.#field))),
                    }
                }
                ArgumentType::Texture => {
                    (quote!(&'a ::kernel_runtime::wgpu::TextureView), quote!(texture(#name, args.#field)))
                }
                ArgumentType::Sampler => {
                    (quote!(&'a ::kernel_runtime::wgpu::Sampler), quote!(sampler(#name, args.#field)))
                }
            };
            let shape = crate::describe::shape(binding).map(|shape| format!("Shape: `{shape}`."));
            let doc = [Some(doc.clone()).filter(|doc| !doc.is_empty()), shape]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join("\n");
            let doc = docs(&doc, || format!("The binding `{name}`."));
            parts.fields.push(quote!(#doc pub #field: #ty));
            parts.steps.push(step);
        }
        if entry.takes_grid() {
            let grid = names.claim("grid");
            parts.fields.push(
                quote!(#[doc = " How many invocations or workgroups run."] pub #grid: ::kernel_runtime::Grid<'a>),
            );
            parts.steps.push(quote!(grid(args.#grid)));
        }
        parts.borrows = parts.fields.len() > parts.uniforms.len();
        parts
    }

    fn constructors(&self, index: usize) -> TokenStream {
        let (root, entry) = (&self.root, &self.family.kernels[0].plan.entries[index].name);
        let (choices, enums): (Vec<_>, Vec<_>) = self.choices.parameters.iter().cloned().unzip();
        let chosen = quote!(#(#choices: #root #enums),*);
        let terms = if self.choices.terms.is_empty() { &[quote!(0)][..] } else { &self.choices.terms };
        let embedded = quote!(#root PLANS[#(#terms)+*]);
        let parsed = if self.trusted {
            quote!(#embedded.parse())
        } else {
            quote!(::kernel_runtime::plan::Plan::from_json(#embedded))
        };
        let plan = quote!(let plan = #parsed?;);
        let untrusted_plan = (!self.trusted).then_some(&plan);
        let marker = self.family.is_generic().then(|| quote!(dtype: ::core::marker::PhantomData));
        let variants = self.family.kernels.iter().flat_map(|kernel| &kernel.plan.entries[index].variants);
        let opts_in =
            !self.trusted && variants.flat_map(|variant| &variant.features).any(|feature| feature.ends_with("matrix"));

        let constructor = |name: TokenStream, parameter: TokenStream, values: TokenStream, summary: &str| {
            let arguments = quote!((gpu, &plan, #entry, #values)?);
            let mut doc = fallible(summary, "If the device lacks what every variant needs.");
            let (keyword, program) = if self.trusted {
                (None, quote!(#embedded.load(gpu, #entry, #values)?))
            } else if opts_in {
                doc.extend(section(
                    "Safety",
                    "Each cooperative matrix that the shader loads or stores must lie within its array.",
                ));
                (Some(quote!(unsafe)), quote!(unsafe { ::kernel_runtime::Program::with_matrices #arguments }))
            } else {
                (None, quote!(::kernel_runtime::Program::new #arguments))
            };
            quote! {
                #doc
                pub #keyword fn #name(gpu: &::kernel_runtime::Gpu, #parameter #chosen) -> ::kernel_runtime::Result<Self> {
                    #untrusted_plan
                    ::core::result::Result::Ok(Self { program: #program, #marker })
                }
            }
        };
        let overrides = &self.family.kernels[0].plan.entries[index].overrides;
        let new = overrides
            .iter()
            .all(|constant| !constant.required)
            .then(|| constructor(quote!(new), quote!(), quote!(&[]), "Prepares the kernel for this device."));
        let with_overrides = (!overrides.is_empty()).then(|| {
            constructor(
                quote!(with_overrides),
                quote!(overrides: #root Overrides,),
                quote!(&overrides.values()),
                "Prepares the kernel for this device, with these constants.",
            )
        });
        let doc = fallible("The features and limits that the kernel needs.", "If wgpu does not know one of them.");
        quote! {
            #new
            #with_overrides

            #doc
            pub fn requirements(#chosen) -> ::kernel_runtime::Result<::kernel_runtime::Requirements> {
                #plan
                ::kernel_runtime::Requirements::of(&plan, #entry)
            }
        }
    }
}
