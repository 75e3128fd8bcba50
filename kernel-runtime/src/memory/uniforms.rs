//! The pool of uniform memory.
//!
//! A block is written once, into the host's copy of its page, and stays as it is while anything holds its lease.
//! One write for each page then carries any number of blocks to the device.

use std::ops::Range;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Allocation;
use crate::{Gpu, Result};

const PAGE_SIZE: usize = 256 << 10;

#[derive(Default)]
pub(crate) struct UniformPool(Mutex<Pages>);

#[derive(Default)]
struct Pages {
    pages: Vec<Page>,
    /// The free locations for each size of block, a power of two, by its logarithm.
    free: [FreeList; 32],
    dirty: bool,
}

struct Page {
    allocation: Arc<Allocation>,
    bytes: Vec<u8>,
    unsent: Option<Range<usize>>,
}

/// A page's index and an offset into it.
type Location = (usize, usize);
type FreeList = Arc<Mutex<Vec<Location>>>;

/// Keeps a block from being reused. It holds no wgpu object, so that an encoder's callback can own it on any target.
pub(crate) struct Lease {
    location: Location,
    free: FreeList,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.free.lock().push(self.location);
    }
}

/// One call's uniforms.
pub(crate) struct UniformBlock {
    pub page: Arc<Allocation>,
    pub offset: u64,
    pub lease: Arc<Lease>,
}

impl UniformPool {
    /// Leases a block of `size` bytes and has `fill` write it.
    pub fn stage(&self, gpu: &Gpu, size: usize, fill: impl FnOnce(&mut [u8])) -> Result<UniformBlock> {
        let size = size.max(gpu.limits().min_uniform_buffer_offset_alignment as usize).next_power_of_two();
        let mut pool = self.0.lock();
        let free = pool.free[size.ilog2() as usize].clone();
        let reused = free.lock().pop();
        let location @ (index, offset) = match reused {
            Some(location) => location,
            None => {
                let (index, page_size) = (pool.pages.len(), size.max(PAGE_SIZE));
                let usage = wgpu::BufferUsages::UNIFORM | wgpu::BufferUsages::COPY_DST;
                let allocation = gpu.allocate(page_size as u64, usage)?;
                pool.pages.push(Page { allocation, bytes: vec![0; page_size], unsent: None });
                free.lock().extend((size..page_size).step_by(size).rev().map(|offset| (index, offset)));
                (index, 0)
            }
        };
        pool.dirty = true;
        let (page, end) = (&mut pool.pages[index], offset + size);
        page.bytes[offset..end].fill(0);
        fill(&mut page.bytes[offset..end]);
        page.unsent = Some(page.unsent.take().map_or(offset..end, |old| old.start.min(offset)..old.end.max(end)));
        Ok(UniformBlock {
            page: page.allocation.clone(),
            offset: offset as u64,
            lease: Arc::new(Lease { location, free }),
        })
    }

    /// Puts all staged blocks on the queue, ahead of its next submission.
    pub fn flush(&self, gpu: &Gpu) -> Result<()> {
        let mut pool = self.0.lock();
        if !pool.dirty {
            return gpu.ensure_alive();
        }
        gpu.guard(|_| {
            pool.dirty = false;
            for page in &mut pool.pages {
                if let Some(range) = page.unsent.take() {
                    gpu.queue().write_buffer(&page.allocation.raw, range.start as u64, &page.bytes[range]);
                }
            }
        })
    }

    pub fn bytes(&self) -> u64 {
        self.0.lock().pages.iter().map(|page| page.bytes.len() as u64).sum()
    }
}
