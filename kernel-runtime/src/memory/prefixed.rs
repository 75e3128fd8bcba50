//! Buffers with a header.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{Pod, bytes_of, cast_slice};

use super::Region;
use crate::error::ensure;
use crate::{Gpu, Result};

/// A header `H` and then elements `T` in GPU memory: a WGSL struct that ends in a runtime-sized array.
///
/// ```
/// use kernel_runtime::{Gpu, Prefixed};
///
/// let list = Prefixed::upload(&Gpu::new()?, &2_u32, &[0.5_f32, 1.5])?;
/// assert_eq!(list.read()?, (2, vec![0.5, 1.5]));
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
pub struct Prefixed<H, T> {
    pub(super) region: Region,
    contents: PhantomData<fn() -> (H, T)>,
}

impl<H: Pod, T: Pod> Prefixed<H, T> {
    /// A buffer that holds a copy of the header and the elements.
    ///
    /// # Errors
    /// If it is over the device's limit, memory runs out or the device is lost.
    pub fn upload(gpu: &Gpu, header: &H, elements: &[T]) -> Result<Self> {
        const { assert!(size_of::<T>() > 0, "a buffer's elements cannot be empty") };
        let bytes = [bytes_of(header), cast_slice(elements)].concat();
        Ok(Self { region: Region::with_bytes(gpu, &bytes, wgpu::BufferUsages::empty())?, contents: PhantomData })
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        ((self.region.size - size_of::<H>() as u64) / size_of::<T>() as u64) as usize
    }

    /// Whether there are no elements.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The wgpu buffer.
    pub fn raw(&self) -> &wgpu::Buffer {
        self.region.raw()
    }

    /// Replaces the header and all elements.
    ///
    /// # Errors
    /// If the number of elements differs.
    pub fn write(&mut self, header: &H, elements: &[T]) -> Result<()> {
        let (actual, len) = (elements.len(), self.len());
        ensure!(actual == len, Argument, "cannot write {actual} elements to a buffer of {len}");
        self.region.write(&[bytes_of(header), cast_slice(elements)].concat())
    }

    /// Waits for submitted work, and copies the header and the elements to the host.
    ///
    /// # Errors
    /// If memory runs out or the device is lost.
    #[cfg(not(target_family = "wasm"))]
    pub fn read(&self) -> Result<(H, Vec<T>)> {
        self.region.gpu.block_on(self.download())
    }

    /// The async form of `read`.
    ///
    /// # Errors
    /// If memory runs out or the device is lost.
    pub async fn read_async(&self) -> Result<(H, Vec<T>)> {
        self.region.gpu.drive(self.download()).await
    }

    async fn download(&self) -> Result<(H, Vec<T>)> {
        let bytes = self.region.download::<u8>().await?;
        let (header, elements) = bytes.split_at(size_of::<H>());
        Ok((bytemuck::pod_read_unaligned(header), bytemuck::pod_collect_to_vec(elements)))
    }
}

impl<H: Pod, T: Pod> fmt::Debug for Prefixed<H, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Prefixed({} elements)", self.len())
    }
}
