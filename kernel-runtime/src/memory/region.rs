//! A range of bytes on the device.

use std::sync::Arc;

use bytemuck::Pod;
use wgpu::BufferUsages;

use super::{Allocation, Transfer, WORD};
use crate::error::ensure;
use crate::{Gpu, Result};

/// Uploads go in chunks of this many bytes, each staged and submitted by itself.
const UPLOAD_CHUNK_SIZE: usize = 32 << 20;

/// The untyped part of a buffer or a slice of one.
#[derive(Clone, Debug)]
pub struct Region {
    pub(crate) gpu: Gpu,
    pub(crate) allocation: Arc<Allocation>,
    pub(crate) offset: u64,
    pub(crate) size: u64,
}

impl Region {
    pub(crate) fn zeroed(gpu: &Gpu, size: u64, extra_usage: BufferUsages) -> Result<Self> {
        let usage = BufferUsages::STORAGE | BufferUsages::COPY_SRC | BufferUsages::COPY_DST | extra_usage;
        Ok(Self { gpu: gpu.clone(), allocation: gpu.allocate(size, usage)?, offset: 0, size })
    }

    pub(crate) fn with_bytes(gpu: &Gpu, bytes: &[u8], extra_usage: BufferUsages) -> Result<Self> {
        let region = Self::zeroed(gpu, bytes.len() as u64, extra_usage)?;
        let (words, tail) = bytes.split_at(bytes.len() - bytes.len() % WORD as usize);
        region.write_words(0, words)?;
        if !tail.is_empty() {
            let mut padded = [0; WORD as usize];
            padded[..tail.len()].copy_from_slice(tail);
            region.write_words(words.len() as u64, &padded)?;
        }
        Ok(region)
    }

    pub(crate) fn raw(&self) -> &wgpu::Buffer {
        &self.allocation.raw
    }

    pub(crate) fn end(&self) -> u64 {
        self.offset + self.size
    }

    pub(crate) fn part(&self, offset: u64, size: u64) -> Self {
        Self { offset: self.offset + offset, size, ..self.clone() }
    }

    /// Checks that `gpu` can use the region in this way, which needs an offset of a multiple of `alignment`.
    pub(crate) fn check_use(&self, gpu: &Gpu, usage: BufferUsages, alignment: u64) -> Result<()> {
        ensure!(self.gpu == *gpu, Argument, "the buffer belongs to another `Gpu`; upload the data to this one");
        ensure!(self.raw().usage().contains(usage), Argument, "the buffer was made without {usage:?}; add that usage");
        ensure!(
            self.size == 0 || self.offset.is_multiple_of(alignment),
            Argument,
            "the slice is misaligned: it starts at byte {}, and must start at a multiple of {alignment}",
            self.offset
        );
        Ok(())
    }

    /// Overwrites the region with as many bytes as it has.
    pub(crate) fn write(&self, bytes: &[u8]) -> Result<()> {
        self.check_use(&self.gpu, BufferUsages::COPY_DST, WORD)?;
        let (words, tail) = bytes.split_at(bytes.len() - bytes.len() % WORD as usize);
        self.write_words(0, words)?;
        if tail.is_empty() {
            return Ok(());
        }
        let staged = Self::with_bytes(&self.gpu, tail, BufferUsages::empty())?;
        Transfer::new(&self.gpu, Some(&staged), &self.part(words.len() as u64, staged.size))?.run()
    }

    fn write_words(&self, offset: u64, words: &[u8]) -> Result<()> {
        for (chunk, offset) in words.chunks(UPLOAD_CHUNK_SIZE).zip((self.offset + offset..).step_by(UPLOAD_CHUNK_SIZE))
        {
            self.gpu.submit_with(|_| {
                self.gpu.queue().write_buffer(self.raw(), offset, chunk);
                None
            })?;
        }
        Ok(())
    }

    /// Reads the region back. The future needs `Gpu::block_on` or `Gpu::drive`.
    pub(crate) async fn download<T: Pod>(&self) -> Result<Vec<T>> {
        self.check_use(&self.gpu, BufferUsages::COPY_SRC, 1)?;
        let skipped = self.offset % WORD;
        let (start, size) = (self.offset - skipped, (skipped + self.size).next_multiple_of(WORD));
        let range = skipped as usize..(skipped + self.size) as usize;
        let fill = |encoder: &mut wgpu::CommandEncoder, staging: &wgpu::Buffer| {
            encoder.copy_buffer_to_buffer(self.raw(), start, staging, 0, size);
        };
        self.gpu.download(size, range, fill).await
    }
}
