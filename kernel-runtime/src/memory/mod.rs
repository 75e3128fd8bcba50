//! GPU memory: the caller's buffers, and the pools behind each call.

mod allocation;
mod bind_groups;
mod buffer;
mod elements;
mod prefixed;
mod region;
mod slice;
mod storage;
mod transfer;
mod uniforms;

use std::sync::Arc;

pub(crate) use allocation::Allocation;
pub(crate) use bind_groups::{BindGroupKey, BindGroups};
pub use buffer::Buffer;
pub use elements::Elements;
use parking_lot::Mutex;
pub use prefixed::Prefixed;
pub(crate) use region::Region;
pub use slice::{Slice, SliceMut};
pub use storage::Storage;
pub(crate) use transfer::Transfer;
pub(crate) use uniforms::UniformBlock;

use crate::{Gpu, Result};

/// wgpu copies and binds whole words of this many bytes.
pub(crate) const WORD: u64 = wgpu::COPY_BUFFER_ALIGNMENT;

#[derive(Default)]
pub(crate) struct Pools {
    pub bind_groups: Arc<BindGroups>,
    pub uniforms: uniforms::UniformPool,
    /// The scratch buffer, and then the staging buffer for each misaligned slice of a call.
    temporaries: Mutex<Vec<Option<Arc<Allocation>>>>,
}

impl Gpu {
    /// The bytes of GPU memory in the pools of scratch, staging buffers and uniforms. A batch also keeps the buffers
    /// that it was recorded with, should the pool move on to larger ones.
    pub fn pooled_bytes(&self) -> u64 {
        let temporaries: u64 = self.pools().temporaries.lock().iter().flatten().map(|buffer| buffer.raw.size()).sum();
        temporaries + self.pools().uniforms.bytes()
    }

    /// Frees the pooled scratch and staging buffers, which otherwise stay as large as any call has needed.
    pub fn trim(&self) {
        self.pools().temporaries.lock().clear();
    }

    /// A scratch buffer of at least `size` bytes.
    pub(crate) fn get_scratch(&self, size: u64) -> Result<Arc<Allocation>> {
        self.get_temporary(0, size).map_err(|error| error.within("scratch"))
    }

    /// A buffer of at least `size` bytes for a call's misaligned slice with this index. wgpu tracks whole buffers, so
    /// an input and an output cannot share one.
    pub(crate) fn get_staging_buffer(&self, index: usize, size: u64) -> Result<Arc<Allocation>> {
        self.get_temporary(1 + index, size).map_err(|error| error.within("the staging copy of a misaligned slice"))
    }

    /// All calls share these buffers: a call's passes lie together in one command buffer and the queue runs those one
    /// at a time, so no order of submission interleaves two calls.
    fn get_temporary(&self, index: usize, size: u64) -> Result<Arc<Allocation>> {
        let mut temporaries = self.pools().temporaries.lock();
        if temporaries.len() <= index {
            temporaries.resize(index + 1, None);
        }
        if let Some(buffer) = temporaries[index].as_ref().filter(|buffer| buffer.raw.size() >= size) {
            return Ok(buffer.clone());
        }
        // At most an eighth is spare, which keeps a slowly growing shape from allocating at each call.
        let padded_size = size.next_multiple_of((size.next_power_of_two() / 16).max(4096));
        let size = padded_size.min(self.limits().max_buffer_size).max(size);
        Ok(temporaries[index].insert(self.allocate(size, wgpu::BufferUsages::STORAGE)?).clone())
    }
}
