//! The struct of a shader's `override` constants.

use kernel_plan::{Override, Scalar};
use proc_macro2::TokenStream;
use quote::quote;

use super::{names::Names, rustdoc::docs, structs::scalar};
use crate::Kernel;

/// Nothing if the caller sets none.
pub(super) fn emit(kernel: &Kernel) -> Option<TokenStream> {
    let list = Some(&kernel.plan.entries[0].overrides).filter(|list| !list.is_empty())?;
    let names = Names::default().claim_all(list.iter().map(|constant| constant.name.as_str()));
    let is_required = |index: usize| kernel.plan.entries.iter().any(|entry| entry.overrides[index].required);
    let (mut fields, mut values) = (Vec::new(), Vec::new());
    for (index, (Override { name, scalar: part, .. }, field)) in list.iter().zip(names).enumerate() {
        let doc = docs(&kernel.interface.overrides[name], || format!("`override {name}`."));
        let ty = scalar(*part);
        // wgpu takes every constant as an f64.
        let number = match part {
            Scalar::F64 => quote!(value),
            Scalar::U64 | Scalar::I64 => quote!(value as f64),
            _ => quote!(f64::from(value)),
        };
        if is_required(index) {
            fields.push(quote!(#doc pub #field: #ty));
            values.push(quote!(::core::option::Option::Some(self.#field).map(|value| (#name, #number))));
        } else {
            fields.push(quote!(#doc pub #field: ::core::option::Option<#ty>));
            values.push(quote!(self.#field.map(|value| (#name, #number))));
        }
    }
    let default = (!(0..list.len()).any(is_required)).then(|| quote!(Default,));
    Some(quote! {
        #[doc = " Values for the shader's `override` constants. `None` leaves one at its default."]
        #[derive(Clone, Copy, Debug, #default PartialEq)]
        pub struct Overrides { #(#fields),* }

        impl Overrides {
            #[allow(clippy::cast_precision_loss)]
            fn values(self) -> ::std::vec::Vec<(&'static str, f64)> {
                [#(#values),*].into_iter().flatten().collect()
            }
        }
    })
}
