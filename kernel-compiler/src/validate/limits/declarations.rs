//! Limits the number of declarations and the size of types. naga sorts declarations by recursion and keeps a table of
//! functions by variables, and reflection recurses into types.

use naga::{AddressSpace, Module, TypeInner};

use crate::{error::Fault, wgsl};

/// For each keyword, the most declarations at module scope.
const MAX_COUNTS: [(&str, usize); 6] =
    [("alias", 4096), ("const", 65_536), ("fn", 16_384), ("override", 4096), ("struct", 4096), ("var", 4096)];

const MAX_ENTRY_POINTS: usize = 256;
const MAX_TYPE_DEPTH: usize = 64;

/// WGSL guarantees these.
const MAX_PARAMETERS: usize = 255;
const MAX_STRUCT_MEMBERS: usize = 16_383;

/// The total length of the dotted names that a plan lists for the fields of uniforms.
const MAX_FIELD_NAME_BYTES: usize = 1 << 20;

pub(super) fn check_counts(code: &str) -> Result<(), Fault> {
    // Each declaration ends with one of these.
    let terminator_count = code.matches(';').count() + code.matches('}').count();
    if MAX_COUNTS.iter().all(|&(_, max_count)| terminator_count <= max_count) {
        return Ok(());
    }
    let (declarations, _) = wgsl::list_declarations(code);
    for (keyword, max_count) in MAX_COUNTS {
        if let Some((_, name)) = declarations.iter().filter(|(found, _)| *found == keyword).nth(max_count) {
            let message = format!("a shader may have at most {max_count} `{keyword}` declarations at module scope");
            return Err(Fault::new(message).at(wgsl::locate_slice(code, name)));
        }
    }
    Ok(())
}

#[derive(Clone, Copy)]
struct TypeSize {
    depth: usize,
    field_count: usize,
    field_name_bytes: usize,
}

impl TypeSize {
    /// The length of its fields' names, where a value of the type has this name.
    fn count_name_bytes(self, name: Option<&str>) -> usize {
        self.field_name_bytes.saturating_add(self.field_count.saturating_mul(name.map_or(0, str::len) + 1))
    }
}

/// Checks a parsed module before it is validated.
pub(in crate::validate) fn check_module(module: &Module, code: &str) -> Result<(), Fault> {
    if let Some(entry) = module.entry_points.get(MAX_ENTRY_POINTS) {
        let message = format!("a shader may have at most {MAX_ENTRY_POINTS} entry points");
        return Err(Fault::new(message).at(wgsl::find_function(code, &entry.name)));
    }
    if let Some((handle, _)) = module.functions.iter().find(|(_, function)| function.arguments.len() > MAX_PARAMETERS) {
        let message = format!("a function may have at most {MAX_PARAMETERS} parameters");
        return Err(Fault::new(message).at(module.functions.get_span(handle).to_range()));
    }
    // A type comes after those that it contains.
    let mut sizes = Vec::<TypeSize>::new();
    for (handle, ty) in module.types.iter() {
        let fault = |message| Err(Fault::new(message).at(module.types.get_span(handle).to_range()));
        let mut size = TypeSize { depth: 0, field_count: 0, field_name_bytes: 0 };
        match ty.inner {
            TypeInner::Scalar(_) => size.field_count = 1,
            TypeInner::Vector { size: length, .. } => size.field_count = length as usize,
            TypeInner::Array { base, .. } => size.depth = sizes[base.index()].depth + 1,
            TypeInner::Struct { ref members, .. } if members.len() > MAX_STRUCT_MEMBERS => {
                return fault(format!("a struct may have at most {MAX_STRUCT_MEMBERS} members"));
            }
            TypeInner::Struct { ref members, .. } => {
                for member in members {
                    let inner = sizes[member.ty.index()];
                    size.depth = size.depth.max(inner.depth + 1);
                    size.field_count = size.field_count.saturating_add(inner.field_count);
                    size.field_name_bytes =
                        size.field_name_bytes.saturating_add(inner.count_name_bytes(member.name.as_deref()));
                }
            }
            _ => {}
        }
        if size.depth > MAX_TYPE_DEPTH {
            return fault(format!("arrays and structs may be nested at most {MAX_TYPE_DEPTH} deep"));
        }
        sizes.push(size);
    }
    let mut name_bytes = 0_usize;
    for (handle, variable) in module.global_variables.iter() {
        if let AddressSpace::Uniform | AddressSpace::Immediate = variable.space {
            name_bytes =
                name_bytes.saturating_add(sizes[variable.ty.index()].count_name_bytes(variable.name.as_deref()));
        }
        if name_bytes > MAX_FIELD_NAME_BYTES {
            let message =
                format!("the names of the uniforms' fields may take at most {} MiB", MAX_FIELD_NAME_BYTES >> 20);
            return Err(Fault::new(message)
                .at(module.global_variables.get_span(handle).to_range())
                .help("use an array, or a `var<storage>`".to_owned()));
        }
    }
    Ok(())
}
