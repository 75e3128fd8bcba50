//! Kernels that share one module because an argument lists several values. A list for `dtype` makes the module's
//! types generic over it, and any other list becomes an enum that `Kernel::new` takes.

use heck::ToUpperCamelCase;
use kernel_plan::{BindingKind, Scalar};
use proc_macro2::{Ident, Literal, TokenStream};
use quote::quote;

use super::{names::Names, number, rustdoc::docs, structs::scalar};
use crate::{
    Argument, Culprit, Error, Kernel, Result, Template,
    compile::product,
    reflect::{ArgumentType, HostType},
    render::Renderer,
    template::{Parameter, split_list, stem},
};

const MAX_KERNELS: usize = 64;

pub(super) struct Family {
    /// One for each combination of listed values. The last list varies fastest.
    pub kernels: Vec<Kernel>,
    lists: Vec<(String, Vec<String>)>,
    /// Each kernel's `dtype`, if that is listed.
    dtypes: Option<Vec<Scalar>>,
}

/// How generated code chooses among a family's plans.
#[derive(Default)]
pub(super) struct Choices {
    pub items: TokenStream,
    /// The constructors' extra parameters, with their enums.
    pub parameters: Vec<(Ident, Ident)>,
    /// The terms that add up to the plan's index.
    pub terms: Vec<TokenStream>,
}

impl Family {
    pub fn compile(template: &Template, arguments: &[Argument<'_>]) -> Result<Self> {
        let list = |&(name, text): &Argument<'_>| -> Option<Vec<String>> {
            let takes_list = template.header.parameters.get(name).is_some_and(Parameter::takes_list);
            Some(split_list(text).filter(|_| !takes_list)?.into_iter().map(str::to_owned).collect())
        };
        let lists: Vec<_> = arguments.iter().filter_map(|argument| Some((argument.0, list(argument)?))).collect();
        let refuse = |name: &str, message: String| Err(Error::new(message).blame(Culprit::Value(name.to_owned())));
        let mut count = 1;
        for (name, values) in &lists {
            count *= values.len();
            if !(1..=MAX_KERNELS).contains(&count) {
                return refuse(name, format!("lists must give from 1 to {MAX_KERNELS} combinations of values"));
            }
            if let Some((_, value)) = values.iter().enumerate().find(|(at, value)| values[..*at].contains(value)) {
                return refuse(name, format!("`{value}` is listed twice"));
            }
        }

        let mut all_values = Vec::new();
        for chosen in product(&lists) {
            let single = arguments.iter().copied().filter(|argument| list(argument).is_none());
            let arguments: Vec<_> = single.chain(chosen.iter().map(|(name, value)| (*name, value.as_str()))).collect();
            all_values.push(template.header.resolve(template.name(), &arguments)?);
        }
        let renderer = Renderer::new(template)?;
        let kernels =
            all_values.iter().map(|values| template.compile_with(&renderer, values)).collect::<Result<_>>()?;
        let dtype = |values: &crate::template::Values| {
            Scalar::ALL
                .into_iter()
                .find(|scalar| *scalar != Scalar::Bool && values["dtype"].to_string() == scalar.to_string())
        };
        let dtypes =
            lists.iter().any(|(name, _)| *name == "dtype").then(|| all_values.iter().map(dtype).collect()).flatten();
        let family = Self {
            kernels,
            lists: lists.iter().map(|(name, values)| ((*name).to_owned(), values.clone())).collect(),
            dtypes,
        };
        let Some(misfit) = family.misfit() else { return Ok(family) };
        let combinations = product(&lists);
        let (first, other) = (combinations[0].iter(), &combinations[misfit]);
        let ((name, a), (_, b)) = first.zip(other).find(|(a, b)| a != b).expect("values are listed once");
        refuse(
            name,
            format!("`{name} = {a}` and `{name} = {b}` take different arguments, so each needs its own module"),
        )
    }

    pub fn is_generic(&self) -> bool {
        self.dtypes.is_some()
    }

    /// Whether this argument is a buffer of `dtype` in every kernel.
    pub fn holds_dtype(&self, entry: usize, argument: usize) -> bool {
        let holds = |(kernel, dtype): (&Kernel, &Scalar)| {
            kernel.interface.entries[entry].arguments[argument].0
                == ArgumentType::Buffer { header: None, element: HostType::Scalar(*dtype) }
        };
        self.dtypes.as_ref().is_some_and(|dtypes| self.kernels.iter().zip(dtypes).all(holds))
    }

    /// The first kernel that is called differently from the first of all.
    fn misfit(&self) -> Option<usize> {
        let outline = |kernel: &Kernel| {
            let entries = kernel.plan.entries.iter().map(|entry| {
                let bindings = entry.bindings.iter().map(|binding| {
                    (binding.name.clone(), matches!(&binding.kind, BindingKind::Storage(storage) if storage.writable))
                });
                (entry.name.clone(), entry.overrides.clone(), entry.takes_grid(), bindings.collect::<Vec<_>>())
            });
            (kernel.interface.structs.clone(), entries.collect::<Vec<_>>())
        };
        let first = &self.kernels[0];
        let retyped = |kernel: &Kernel| {
            first.interface.entries.iter().zip(&kernel.interface.entries).enumerate().any(|(index, (old, new))| {
                let mut pairs = old.arguments.iter().zip(&new.arguments).enumerate();
                pairs.any(|(at, ((old, _), (new, _)))| old != new && !self.holds_dtype(index, at))
            })
        };
        let others = || self.kernels.iter().skip(1);
        let misfit = others().position(|other| outline(other) != outline(first)).or_else(|| others().position(retyped));
        misfit.map(|index| index + 1)
    }

    pub fn emit_choices(&self, types: &mut Names) -> Choices {
        let mut choices = Choices::default();
        let mut parameters = Names::reserving("gpu overrides plan");
        let mut stride = self.kernels.len();
        for (name, values) in &self.lists {
            stride /= values.len();
            let indices = (0..values.len()).map(|index| number(index * stride));
            if let Some(dtypes) = self.dtypes.as_ref().filter(|_| name == "dtype") {
                let dtypes = dtypes.iter().copied().step_by(stride).take(values.len());
                let implementations = implement_dtype(&dtypes.zip(indices).collect::<Vec<_>>());
                choices.terms.push(quote!(T::FIRST_PLAN));
                choices.items.extend(quote! {
                    #[doc = " An element type for which the kernel was built."]
                    pub trait Dtype: ::kernel_runtime::bytemuck::Pod {
                        #[doc(hidden)]
                        const FIRST_PLAN: usize;
                    }
                    #implementations
                });
                continue;
            }
            let (ty, parameter) = (types.claim(&name.to_upper_camel_case()), parameters.claim(name));
            let mut names = Names::default();
            let variants = values.iter().map(|value| names.claim(&variant_name(value)));
            let (doc, docs) = (
                format!(" The values of `{name}` for which the kernel was built."),
                values.iter().map(|value| docs("", || format!("`{value}`"))),
            );
            choices.items.extend(quote! {
                #[doc = #doc]
                #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
                pub enum #ty { #(#docs #variants = #indices),* }
            });
            choices.terms.push(quote!(#parameter as usize));
            choices.parameters.push((parameter, ty));
        }
        choices
    }
}

/// Gives each dtype its first plan. Both floats share one implementation, so that `T: Float` implies `Dtype`.
fn implement_dtype(plans: &[(Scalar, Literal)]) -> TokenStream {
    if let [(Scalar::F32, single), (Scalar::F16, half)] | [(Scalar::F16, half), (Scalar::F32, single)] = plans {
        return quote! {
            impl<T: ::kernel_runtime::Float> Dtype for T {
                const FIRST_PLAN: usize = if ::core::mem::size_of::<T>() == 2 { #half } else { #single };
            }
        };
    }
    let (dtypes, plans) = (plans.iter().map(|(dtype, _)| scalar(*dtype)), plans.iter().map(|(_, plan)| plan));
    quote!(#(impl Dtype for #dtypes { const FIRST_PLAN: usize = #plans; })*)
}

/// `gelu_tanh` is `GeluTanh`. A word that starts with a digit keeps its underscore, so that `q5_0` is `Q5_0`. A
/// formula is named after its file.
fn variant_name(value: &str) -> String {
    let value = if value.to_ascii_lowercase().ends_with(".wgsl") { &stem(value.as_ref()) } else { value };
    let word = |word: &str| {
        format!(
            "{}{}",
            if word.starts_with(|c: char| c.is_ascii_digit()) { "_" } else { "" },
            word.to_upper_camel_case()
        )
    };
    value.split('_').map(word).collect()
}
