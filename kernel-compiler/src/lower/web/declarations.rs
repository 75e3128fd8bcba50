//! Browsers' rules for the attributes and the types of declarations, which naga does not check.

use naga::{AddressSpace, ArraySize, Module, Span, StorageAccess, TypeInner, valid::ModuleInfo};

use crate::{error::Fault, lower::Syntax, validate::functions};

/// Chrome's limit on an array that is not in a buffer.
const MAX_ARRAY_LENGTH: u32 = 65_535;

pub(super) fn check(syntax: &Syntax, module: &Module, info: &ModuleInfo) -> Result<(), Fault> {
    check_attributes(syntax)?;
    check_atomic_variables(module)?;
    find_long_array(module, info).map_or(Ok(()), |span| {
        Err(Fault::new(format!("an array outside a buffer may have at most {MAX_ARRAY_LENGTH} elements"))
            .at(span.to_range()))
    })
}

/// naga ignores an attribute that belongs to another kind of declaration.
fn check_attributes(syntax: &Syntax) -> Result<(), Fault> {
    for declaration in syntax.globals.iter().map(|&id| &syntax.declarations[id]) {
        let is_allowed = |name| match name {
            "group" | "binding" => declaration.keyword == "var",
            "id" => declaration.keyword == "override",
            "workgroup_size" => declaration.find_attribute("compute").is_some(),
            _ => declaration.keyword == "fn",
        };
        if let Some(attribute) = declaration.attributes.iter().find(|attribute| !is_allowed(attribute.name)) {
            let message = format!("`@{}` does not apply to this `{}`", attribute.name, declaration.keyword);
            return Err(Fault::new(message).at(attribute.range.clone()));
        }
    }
    Ok(())
}

fn check_atomic_variables(module: &Module) -> Result<(), Fault> {
    let has_atomic = mark_containing_types(module, |ty| matches!(ty, TypeInner::Atomic(_)));
    for (handle, variable) in module.global_variables.iter() {
        if variable.space == (AddressSpace::Storage { access: StorageAccess::LOAD }) && has_atomic[variable.ty.index()]
        {
            let range = module.global_variables.get_span(handle).to_range();
            return Err(Fault::new("a buffer with atomics must be `read_write`").at(range));
        }
    }
    Ok(())
}

/// Finds a variable or a named value that holds more than [`MAX_ARRAY_LENGTH`] elements in one array.
fn find_long_array(module: &Module, info: &ModuleInfo) -> Option<Span> {
    let is_long = mark_containing_types(
        module,
        |ty| matches!(ty, TypeInner::Array { size: ArraySize::Constant(length), .. } if length.get() > MAX_ARRAY_LENGTH),
    );
    let globals = &module.global_variables;
    let global = globals.iter().find(|(_, variable)| variable.binding.is_none() && is_long[variable.ty.index()]);
    global.map(|(handle, _)| globals.get_span(handle)).or_else(|| {
        functions(module, info).find_map(|(function, info)| {
            let local = function.local_variables.iter().find(|(_, variable)| is_long[variable.ty.index()]);
            let mut values = function.named_expressions.keys();
            let value = values.find(|&&value| info[value].ty.handle().is_some_and(|ty| is_long[ty.index()]));
            let local_span = local.map(|(handle, _)| function.local_variables.get_span(handle));
            local_span.or(value.map(|&value| function.expressions.get_span(value)))
        })
    })
}

/// Returns, for each type, whether `is_marked` accepts it or one that it contains.
fn mark_containing_types(module: &Module, is_marked: impl Fn(&TypeInner) -> bool) -> Vec<bool> {
    // A type comes after those that it contains.
    let mut marks = Vec::<bool>::new();
    for (_, ty) in module.types.iter() {
        marks.push(match &ty.inner {
            inner if is_marked(inner) => true,
            TypeInner::Array { base, .. } => marks[base.index()],
            TypeInner::Struct { members, .. } => members.iter().any(|member| marks[member.ty.index()]),
            _ => false,
        });
    }
    marks
}
