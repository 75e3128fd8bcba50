//! WGSL structs as `#[repr(C)]` Rust structs, with their padding spelled out and their layout asserted.

use std::collections::HashMap;

use kernel_plan::Scalar;
use proc_macro2::{Ident, Literal, TokenStream};
use quote::{format_ident, quote};

use super::{names::Names, number, rustdoc::docs};
use crate::reflect::{HostType, Interface, Member, Struct};

/// A parameter with one of these names would be a pattern.
const PATTERNS: &str = "None Some Ok Err PLANS";

pub(super) struct Types<'a> {
    interface: &'a Interface,
    names: HashMap<&'a str, Ident>,
}

impl<'a> Types<'a> {
    pub fn new(interface: &'a Interface, names: &mut Names) -> Self {
        let wgsl = || interface.structs.keys().map(String::as_str);
        Self { interface, names: wgsl().zip(names.claim_all(wgsl())).collect() }
    }

    /// `root` is the path to the module that holds the structs.
    pub fn rust(&self, ty: &HostType, root: &TokenStream) -> TokenStream {
        match ty {
            HostType::Scalar(part) => scalar(*part),
            HostType::Array(element, length) => {
                let (element, length) = (self.rust(element, root), number(*length));
                quote!([#element; #length])
            }
            HostType::PaddedVec3(part) => {
                let part = scalar(*part);
                quote!(::kernel_runtime::PaddedVec3<#part>)
            }
            HostType::Columns3(part, columns) => {
                let (part, columns) = (scalar(*part), number(*columns));
                quote!(::kernel_runtime::Columns3<#part, #columns>)
            }
            HostType::Struct(name) => {
                let name = &self.names[name.as_str()];
                quote!(#root #name)
            }
        }
    }

    /// `constants` are those of the module, whose names are patterns too.
    pub fn emit(&self, constants: &[Ident]) -> TokenStream {
        let mut patterns = Names::reserving(PATTERNS);
        patterns.reserve(constants);
        let mut fingerprints = HashMap::new();
        let structs = self.interface.structs.iter().map(|(name, definition)| {
            let fingerprint = compute_fingerprint(definition, &fingerprints);
            fingerprints.insert(name.as_str(), fingerprint);
            self.emit_struct(name, definition, &patterns, fingerprint)
        });
        structs.collect()
    }

    fn emit_struct(&self, wgsl_name: &str, definition: &Struct, patterns: &Names, fingerprint: u64) -> TokenStream {
        let Struct { doc, size, alignment, members, .. } = definition;
        let (name, doc) = (&self.names[wgsl_name], docs(doc, || format!("The shader's `{wgsl_name}`.")));
        let member_names = || members.iter().map(|member| member.name.as_str());
        let mut names = Names::default();
        let fields = names.claim_all(member_names());
        let parameters = patterns.clone().claim_all(member_names());
        let types: Vec<_> = members.iter().map(|member| self.rust(&member.ty, &TokenStream::new())).collect();

        let (mut declarations, mut values, mut pads) = (Vec::new(), Vec::new(), 0);
        for (index, member) in members.iter().enumerate() {
            let (field, parameter, ty) = (&fields[index], &parameters[index], &types[index]);
            let doc = docs(&member.doc, || format!("The member `{}`.", member.name));
            declarations.push(quote!(#doc pub #field: #ty));
            values.push(if field == parameter { quote!(#field) } else { quote!(#field: #parameter) });
            let gap = members.get(index + 1).map_or(*size, |next| next.offset) - member.offset - member.size;
            if gap > 0 {
                // Public, so that `..Default::default()` works outside the module.
                let (pad, gap) = (names.claim(&format!("_pad{pads}")), number(gap));
                declarations.push(quote!(#[doc(hidden)] pub #pad: [u8; #gap]));
                values.push(quote!(#pad: [0; #gap]));
                pads += 1;
            }
        }
        // A header ends where its array starts, which need not suit the header's own alignment.
        let packed = (size % alignment != 0).then(|| number(1_u32 << size.trailing_zeros())).into_iter();
        let many = (members.len() > 7).then(|| quote!(#[allow(clippy::too_many_arguments)]));
        let default = self.emit_default(definition, &fields);
        let (size, offsets) = (number(*size), members.iter().map(|member| number(member.offset)));
        let fingerprint = number(fingerprint);
        quote! {
            #doc
            #[repr(C #(, packed(#packed))*)]
            #[derive(Clone, Copy, Debug, PartialEq, ::kernel_runtime::bytemuck::Pod, ::kernel_runtime::bytemuck::Zeroable)]
            #[bytemuck(crate = "::kernel_runtime::bytemuck")]
            pub struct #name { #(#declarations),* }

            impl #name {
                #[doc = " The struct with these members, and zeros in any padding."]
                #[must_use]
                #many
                pub const fn new(#(#parameters: #types),*) -> Self { Self { #(#values),* } }
            }

            impl ::core::default::Default for #name { #default }

            #[allow(clippy::unreadable_literal)]
            impl ::kernel_runtime::ShaderStruct for #name { type Layout = ::kernel_runtime::StructLayout<#fingerprint>; }

            const _: () = {
                assert!(::core::mem::size_of::<#name>() == #size);
                #(assert!(::core::mem::offset_of!(#name, #fields) == #offsets);)*
            };
        }
    }

    /// The function `default`: the declared defaults, and zeros elsewhere.
    fn emit_default(&self, definition: &Struct, fields: &[Ident]) -> TokenStream {
        let zeroed = quote!(::kernel_runtime::bytemuck::Zeroable::zeroed());
        if !definition.has_defaults {
            return quote!(fn default() -> Self { #zeroed });
        }
        let assignments = definition.members.iter().zip(fields).filter_map(|(member, field)| {
            let value = self.emit_member_default(member)?;
            Some(quote!(value.#field = #value;))
        });
        quote! {
            #[allow(clippy::approx_constant, clippy::unreadable_literal)]
            fn default() -> Self {
                let mut value: Self = #zeroed;
                #(#assignments)*
                value
            }
        }
    }

    fn emit_member_default(&self, member: &Member) -> Option<TokenStream> {
        match (&member.ty, member.defaults.as_slice()) {
            (HostType::Struct(name), _) if self.interface.structs[name].has_defaults => {
                let name = &self.names[name.as_str()];
                Some(quote!(#name::default()))
            }
            (HostType::Scalar(part), &[Some(value)]) => Some(emit_literal(*part, value)),
            (HostType::Array(element, _), defaults @ [_, ..]) if let HostType::Scalar(part) = **element => {
                let components = defaults.iter().map(|value| emit_literal(part, value.unwrap_or(0.0)));
                Some(quote!([#(#components),*]))
            }
            _ => None,
        }
    }
}

/// Hashes a struct's size and its members' names, offsets and types, given the hashes of the structs that it holds.
///
/// It is FNV-1a, since modules that different versions of Rust generate must agree, and `std`'s hash may change.
fn compute_fingerprint(definition: &Struct, fingerprints: &HashMap<&str, u64>) -> u64 {
    fn describe(ty: &HostType, fingerprints: &HashMap<&str, u64>) -> String {
        match ty {
            HostType::Scalar(part) => part.to_string(),
            HostType::Array(element, length) => format!("[{}; {length}]", describe(element, fingerprints)),
            HostType::PaddedVec3(part) => format!("vec3<{part}>"),
            HostType::Columns3(part, columns) => format!("mat{columns}x3<{part}>"),
            HostType::Struct(name) => fingerprints[name.as_str()].to_string(),
        }
    }
    let members = definition.members.iter();
    let members =
        members.map(|Member { name, offset, ty, .. }| format!(",{name}@{offset}:{}", describe(ty, fingerprints)));
    let text: String = std::iter::once(definition.size.to_string()).chain(members).collect();
    text.bytes().fold(0xcbf2_9ce4_8422_2325, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3))
}

/// Rounds `value` to `scalar` as the runtime does for a field that is set by name.
fn emit_literal(scalar: Scalar, value: f64) -> TokenStream {
    // `Debug` prints the shortest text that rounds to the value, and uses an exponent where that is shorter.
    let text = match scalar {
        Scalar::F32 => format!("{:?}", value as f32),
        Scalar::F16 | Scalar::F64 => format!("{value:?}"),
        _ => (value as i64).to_string(),
    };
    let literal: Literal = text.parse().expect("a default is finite");
    if scalar == Scalar::F16 { quote!(::kernel_runtime::f16::from_f64(#literal)) } else { quote!(#literal) }
}

pub(super) fn scalar(scalar: Scalar) -> TokenStream {
    let name = format_ident!("{scalar}");
    if scalar == Scalar::F16 { quote!(::kernel_runtime::#name) } else { quote!(#name) }
}
