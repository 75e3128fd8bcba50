//! A shader's `const` declarations as Rust constants.

use naga::Literal;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

use super::{
    family::{Choices, Family},
    names::Names,
    rustdoc::docs,
    structs::Types,
};
use crate::reflect::{Constant, HostType, Interface};

/// The module's static, and the variables of its functions, which a constant of the same name would make patterns.
const RESERVED: &str = "PLANS None Some Ok Err args encoder gpu overrides plan uniforms value write";

/// The constants that have one value in all of a family's kernels.
pub(super) struct Constants<'a> {
    constants: Vec<(&'a String, &'a Constant)>,
    pub identifiers: Vec<Ident>,
    interface: &'a Interface,
}

impl<'a> Constants<'a> {
    pub fn new(family: &'a Family, choices: &Choices) -> Self {
        let (first, others) = family.kernels.split_first().expect("a family has a kernel");
        let constants = first.constants.iter();
        let constants = Vec::from_iter(
            constants
                .filter(|(name, constant)| others.iter().all(|other| other.constants.get(*name) == Some(constant))),
        );
        let mut names = Names::reserving(RESERVED);
        names.reserve(choices.parameters.iter().map(|(parameter, _)| parameter));
        let identifiers = names.claim_all(constants.iter().map(|(name, _)| name.as_str()));
        Self { constants, identifiers, interface: &first.interface }
    }

    pub fn emit(&self, types: &Types) -> TokenStream {
        let items = self.constants.iter().zip(&self.identifiers).map(|((name, constant), identifier)| {
            let doc = docs(&constant.doc, || format!("The shader's `{name}`."));
            let ty = types.rust(&constant.ty, &TokenStream::new());
            let value = self.emit_value(types, &constant.ty, &mut constant.literals.iter());
            quote! {
                #doc
                #[allow(clippy::approx_constant, clippy::large_const_arrays)]
                pub const #identifier: #ty = #value;
            }
        });
        items.collect()
    }

    fn emit_value(&self, types: &Types, ty: &HostType, literals: &mut std::slice::Iter<Literal>) -> TokenStream {
        let mut emit_part = |part: &HostType| self.emit_value(types, part, literals);
        let repeat = |element, length| HostType::Array(Box::new(element), length);
        match *ty {
            HostType::Scalar(_) => emit_literal(*literals.next().expect("a constant has a literal for each scalar")),
            HostType::Array(ref element, length) => {
                let elements = (0..length).map(|_| emit_part(element));
                quote!([#(#elements),*])
            }
            HostType::PaddedVec3(scalar) => {
                let vector = emit_part(&repeat(HostType::Scalar(scalar), 3));
                quote!(::kernel_runtime::PaddedVec3::new(#vector))
            }
            HostType::Columns3(scalar, column_count) => {
                let columns = emit_part(&repeat(repeat(HostType::Scalar(scalar), 3), column_count));
                quote!(::kernel_runtime::Columns3::new(#columns))
            }
            HostType::Struct(ref name) => {
                let members = self.interface.structs[name].members.iter().map(|member| emit_part(&member.ty));
                let name = types.rust(ty, &TokenStream::new());
                quote!(#name::new(#(#members),*))
            }
        }
    }
}

fn emit_literal(literal: Literal) -> TokenStream {
    // `Debug` prints the shortest text that rounds to the value.
    let text = match literal {
        Literal::F16(value) => format!("::kernel_runtime::f16::from_bits({:#06x})", value.to_bits()),
        Literal::F32(value) => format!("{value:?}"),
        Literal::F64(value) | Literal::AbstractFloat(value) => format!("{value:?}"),
        Literal::I16(value) => value.to_string(),
        Literal::I32(value) => value.to_string(),
        Literal::I64(value) | Literal::AbstractInt(value) => value.to_string(),
        Literal::U16(value) => value.to_string(),
        Literal::U32(value) => value.to_string(),
        Literal::U64(value) => value.to_string(),
        Literal::Bool(value) => value.to_string(),
    };
    text.parse().expect("a literal is made of tokens")
}
