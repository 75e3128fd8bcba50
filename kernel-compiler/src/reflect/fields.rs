//! The fields of a uniform: its scalars outside arrays and matrices.

use kernel_plan::Field;
use naga::{GlobalVariable, Handle, Module, Type, TypeInner};

use super::host::scalar;

/// The largest uniform that a device takes, which also bounds its fields.
pub(super) const MAX_UNIFORM_SIZE: u32 = 1 << 16;

/// Where the WGSL declares a field. The fields of two values of one struct have the same declarations.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Declaration<'a> {
    /// The name of the innermost struct that contains the field, or of the variable if there is none.
    pub parent: &'a str,
    /// Bytes from the start of `parent`.
    pub offset: u32,
}

/// Lists a uniform's fields, named by their dotted paths from the variable.
pub(super) fn list_fields<'a>(module: &'a Module, variable: &'a GlobalVariable) -> Vec<(Field, Declaration<'a>)> {
    let name = variable.name.as_deref().unwrap_or_default();
    list_nested_fields(module, variable.ty, name, 0, Declaration { parent: name, offset: 0 })
}

fn list_nested_fields<'a>(
    module: &'a Module,
    handle: Handle<Type>,
    path: &str,
    offset: u32,
    declaration: Declaration<'a>,
) -> Vec<(Field, Declaration<'a>)> {
    let create_field = |name: String, part: naga::Scalar, component: u32| {
        let displacement = component * u32::from(part.width);
        let field = Field { name, offset: offset + displacement, scalar: scalar(part), default: None };
        (field, Declaration { offset: declaration.offset + displacement, ..declaration })
    };
    let ty = &module.types[handle];
    match ty.inner {
        TypeInner::Scalar(part) => vec![create_field(path.to_owned(), part, 0)],
        TypeInner::Vector { size, scalar: part } => ("xyzw".chars().zip(0..size as u32))
            .map(|(axis, component)| create_field(format!("{path}.{axis}"), part, component))
            .collect(),
        TypeInner::Struct { ref members, .. } => (members.iter())
            .flat_map(|member| {
                let path = format!("{path}.{}", member.name.as_deref().unwrap_or_default());
                let declaration = Declaration { parent: ty.name.as_deref().unwrap_or_default(), offset: member.offset };
                list_nested_fields(module, member.ty, &path, offset + member.offset, declaration)
            })
            .collect(),
        _ => Vec::new(),
    }
}

/// Returns `rows` for `params.rows`. A vector's component, such as `size.x`, has no short name.
pub(super) fn shorten_name(path: &str) -> Option<&str> {
    path.split_once('.').map(|(_, rest)| rest).filter(|rest| !["x", "y", "z", "w"].contains(rest))
}
