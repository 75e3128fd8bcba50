//! What buffers and their slices dereference to.

use std::any::type_name;
use std::fmt;
use std::marker::PhantomData;

use bytemuck::Pod;

use super::{Region, Transfer};
use crate::Result;
use crate::error::ensure;

/// Elements in GPU memory, as `[T]` is on the host: a parameter of type `&Elements<T>` takes `&buffer` and
/// `&buffer.slice(..)?` alike.
//
// It is unsized because rustc coerces `&expression?` only to a reference to an unsized type.
pub struct Elements<T, Tail: ?Sized = [()]> {
    pub(crate) region: Region,
    element: PhantomData<fn() -> T>,
    _tail: Tail,
}

impl<T> Elements<T, [(); 0]> {
    pub(super) fn over(region: Region) -> Self {
        const { assert!(size_of::<T>() > 0, "a buffer's elements cannot be empty") };
        Self { region, element: PhantomData, _tail: [] }
    }
}

impl<T: Pod> Elements<T> {
    /// The number of elements.
    pub fn len(&self) -> usize {
        (self.region.size / size_of::<T>() as u64) as usize
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.region.size == 0
    }

    /// The wgpu buffer, all of it even where this is a slice.
    pub fn raw(&self) -> &wgpu::Buffer {
        self.region.raw()
    }

    /// The byte of [`raw`](Self::raw) at which the elements start.
    pub fn offset(&self) -> u64 {
        self.region.offset
    }

    /// Waits for submitted work, and copies the elements to the host.
    ///
    /// # Errors
    /// If memory runs out or the device is lost.
    #[cfg(not(target_family = "wasm"))]
    pub fn read(&self) -> Result<Vec<T>> {
        self.region.gpu.block_on(self.region.download())
    }

    /// The async form of `read`.
    ///
    /// # Errors
    /// If memory runs out or the device is lost.
    pub async fn read_async(&self) -> Result<Vec<T>> {
        self.region.gpu.drive(self.region.download()).await
    }

    /// Replaces all elements.
    ///
    /// # Errors
    /// If the lengths differ, or this is a slice that starts inside a 4-byte word.
    pub fn write(&mut self, data: &[T]) -> Result<()> {
        let (actual, len) = (data.len(), self.len());
        ensure!(actual == len, Argument, "cannot write {actual} elements to a buffer of {len}; slice the longer one");
        self.region.write(bytemuck::cast_slice(data))
    }

    /// Replaces all elements with those of another buffer, on the device.
    ///
    /// # Errors
    /// If the lengths differ, both are slices of one buffer, or either starts inside a 4-byte word.
    pub fn copy_from(&mut self, source: &Self) -> Result<()> {
        Transfer::new(&self.region.gpu, Some(&source.region), &self.region)?.run()
    }

    /// Sets all bytes to zero.
    ///
    /// # Errors
    /// If this is a slice that starts inside a 4-byte word.
    pub fn clear(&mut self) -> Result<()> {
        Transfer::new(&self.region.gpu, None, &self.region)?.run()
    }
}

impl<T, Tail: ?Sized> fmt::Debug for Elements<T, Tail> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "[{}; {}]", type_name::<T>(), self.region.size / size_of::<T>() as u64)
    }
}
