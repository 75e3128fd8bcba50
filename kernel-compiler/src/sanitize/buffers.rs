//! The storage arrays of a shader.

use indexmap::IndexMap;
use kernel_plan::CheckedBuffer;
use naga::{AddressSpace, ArraySize, GlobalVariable, Handle, Module, TypeInner, VectorSize};

pub(super) type Buffers = IndexMap<Handle<GlobalVariable>, Buffer>;

pub(super) struct Buffer {
    pub checked: CheckedBuffer,
    /// The index of the array among the members, where the variable is a struct.
    pub member: Option<u32>,
}

impl Buffer {
    /// The bits of the bitmap for each element.
    pub fn count_units(&self) -> u32 {
        self.checked.stride / self.checked.unit_size
    }
}

pub(super) fn list_buffers(module: &Module) -> Buffers {
    let variables = module.global_variables.iter();
    variables.filter_map(|(handle, variable)| Some((handle, describe_buffer(module, variable)?))).collect()
}

fn describe_buffer(module: &Module, variable: &GlobalVariable) -> Option<Buffer> {
    let AddressSpace::Storage { .. } = variable.space else { return None };
    let (member, header_size, array) = match &module.types[variable.ty].inner {
        inner @ TypeInner::Struct { members, .. } if inner.is_dynamically_sized(&module.types) => {
            let tail = members.last()?;
            (Some(members.len() as u32 - 1), tail.offset, &module.types[tail.ty].inner)
        }
        inner => (None, 0, inner),
    };
    let &TypeInner::Array { base, size, stride } = array else { return None };
    // Other types may have padding, which no store writes.
    let unit_size = match module.types[base].inner {
        TypeInner::Vector { size: VectorSize::Bi | VectorSize::Quad, scalar } => scalar.width.into(),
        _ => stride,
    };
    let max_length = if let ArraySize::Constant(length) = size { Some(length.get()) } else { None };
    let name = variable.name.clone()?;
    let checked = CheckedBuffer { name, header_size, stride, unit_size, max_length, tracks_writes: true };
    Some(Buffer { checked, member })
}
