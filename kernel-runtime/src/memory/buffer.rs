//! Typed buffers.

use std::any::TypeId;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::{Allocation, Elements, Region, WORD};
use crate::error::{ensure, error};
use crate::gpu::commands;
use crate::{Gpu, Result};

/// GPU memory that holds [`Elements`] of type `T`, and has all their methods.
///
/// Reads, writes and kernels take effect in the order in which they are submitted.
///
/// ```
/// let gpu = kernel_runtime::Gpu::new()?;
/// let mut numbers = gpu.upload(&[1_u32, 2, 3, 4])?;
/// numbers.slice_mut(2..)?.write(&[7, 8])?;
/// assert_eq!(numbers.read()?, [1, 2, 7, 8]);
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
#[derive(Debug)]
pub struct Buffer<T>(Elements<T, [(); 0]>);

impl Gpu {
    /// A buffer that holds a copy of `data`.
    ///
    /// # Errors
    /// If it is over the device's limit, memory runs out or the device is lost.
    pub fn upload<T: Pod>(&self, data: &[T]) -> Result<Buffer<T>> {
        Region::with_bytes(self, bytemuck::cast_slice(data), extra_usage::<T>()).map(Buffer::over)
    }

    /// A buffer of `len` elements whose bytes are all zero.
    ///
    /// # Errors
    /// If it is over the device's limit, memory runs out or the device is lost.
    pub fn zeros<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let size = (len as u64).checked_mul(size_of::<T>() as u64);
        let size = size.ok_or_else(|| error!(Unsupported, "a buffer of {len} elements is over any device's limit"))?;
        let region = Region::zeroed(self, size, extra_usage::<T>())?;
        // A lost device makes buffers without complaint, and only a submission shows it up.
        self.submit_with(|_| None)?;
        Ok(Buffer::over(region))
    }

    /// Views a whole buffer of this device as elements of type `T`. Kernels need it to have the usage `STORAGE`,
    /// reading `COPY_SRC` and writing `COPY_DST`.
    ///
    /// # Errors
    /// If it is of another device, or its size is not a whole number of elements and of 4-byte words.
    pub fn adopt_buffer<T: Pod>(&self, raw: wgpu::Buffer) -> Result<Buffer<T>> {
        let (size, element) = (raw.size(), size_of::<T>() as u64);
        ensure!(
            size.is_multiple_of(element) && size.is_multiple_of(WORD),
            Argument,
            "cannot adopt a buffer of {size} bytes: its size must be a multiple of {WORD} and of an element's {element}"
        );
        // A transition that is never submitted is the one command that wgpu checks for a buffer of any usage.
        let transition = wgpu::BufferTransition { buffer: &raw, state: wgpu::BufferUses::COPY_SRC };
        let record_transition = |encoder: &mut wgpu::CommandEncoder| {
            encoder.transition_resources([transition].into_iter(), [].into_iter());
        };
        self.guard(|device| commands(device, record_transition))
            .map_err(|error| error.within("cannot adopt the buffer"))?;
        Ok(Buffer::over(Region { gpu: self.clone(), allocation: Allocation::new(self, raw, size), offset: 0, size }))
    }
}

/// wgpu makes a bind group for each buffer that may hold an indirect grid, so only those that can be one say so.
fn extra_usage<T: Pod>() -> BufferUsages {
    if TypeId::of::<T>() == TypeId::of::<u32>() { BufferUsages::INDIRECT } else { BufferUsages::empty() }
}

impl<T> Buffer<T> {
    pub(super) fn over(region: Region) -> Self {
        Self(Elements::over(region))
    }
}

impl<T> Deref for Buffer<T> {
    type Target = Elements<T>;

    fn deref(&self) -> &Elements<T> {
        &self.0
    }
}

impl<T> DerefMut for Buffer<T> {
    fn deref_mut(&mut self) -> &mut Elements<T> {
        &mut self.0
    }
}
