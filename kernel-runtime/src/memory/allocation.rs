//! A wgpu buffer with an identity.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::BindGroups;
use crate::error::ensure;
use crate::{Gpu, Result};

/// A wgpu buffer that takes its cached bind groups with it when it drops, since they would keep its memory alive.
#[derive(Debug)]
pub(crate) struct Allocation {
    pub raw: wgpu::Buffer,
    /// The bytes that were asked for. The rest of the last word is padding.
    pub len: u64,
    /// Never 0, and never used again.
    pub id: u64,
    bind_groups: Weak<BindGroups>,
}

impl Allocation {
    pub fn new(gpu: &Gpu, raw: wgpu::Buffer, len: u64) -> Arc<Self> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Arc::new(Self { raw, len, id, bind_groups: Arc::downgrade(&gpu.pools().bind_groups) })
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        if let Some(bind_groups) = self.bind_groups.upgrade() {
            bind_groups.forget(self.id);
        }
    }
}

impl Gpu {
    pub(crate) fn allocate(&self, size: u64, usage: wgpu::BufferUsages) -> Result<Arc<Allocation>> {
        Ok(Allocation::new(self, self.create_buffer(size, usage)?, size))
    }

    /// A zeroed buffer of at least `size` bytes: whole words, and at least one.
    pub(crate) fn create_buffer(&self, size: u64, usage: wgpu::BufferUsages) -> Result<wgpu::Buffer> {
        let limit = self.limits().max_buffer_size;
        ensure!(
            size <= limit - limit % super::WORD,
            Unsupported,
            "a buffer of {size} bytes is over the device's limit of {limit}; split the data"
        );
        let size = size.max(1).next_multiple_of(super::WORD);
        let descriptor = wgpu::BufferDescriptor { label: None, size, usage, mapped_at_creation: false };
        let create = || self.guard(|device| device.create_buffer(&descriptor));
        let created = match create() {
            // A dropped buffer is freed only once the work that uses it has run.
            #[cfg(not(target_family = "wasm"))]
            Err(error) if error.kind() == crate::ErrorKind::OutOfMemory => {
                self.poll_until(None).and_then(|()| create())
            }
            created => created,
        };
        created.map_err(|error| error.within(format_args!("cannot allocate {size} bytes")))
    }
}
