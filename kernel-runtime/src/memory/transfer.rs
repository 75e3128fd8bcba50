//! Copies and clears that are exact to the byte.

use wgpu::{BufferUsages, TextureUsages};

use super::{Region, WORD};
use crate::error::ensure;
use crate::{Gpu, Result};

/// A checked copy, or a clear where there is no source.
#[derive(Debug)]
pub(crate) struct Transfer {
    from: Option<Region>,
    to: Region,
    /// Carries the bytes after the last whole word. Buffer copies move only words, and would clobber the neighbour
    /// of an odd f16 slice, but copies through a texture move texels, here of one byte. A new texture is zero.
    tail: Option<wgpu::Texture>,
}

impl Transfer {
    pub fn new(gpu: &Gpu, from: Option<&Region>, to: &Region) -> Result<Self> {
        to.check_use(gpu, BufferUsages::COPY_DST, WORD)?;
        if let Some(from) = from {
            from.check_use(gpu, BufferUsages::COPY_SRC, WORD)?;
            ensure!(
                from.size == to.size,
                Argument,
                "cannot copy {} bytes to a buffer of {}; slice the longer one",
                from.size,
                to.size
            );
            ensure!(from.raw() != to.raw(), Argument, "cannot copy between slices of one buffer; go through another");
        }
        let descriptor = wgpu::TextureDescriptor {
            label: None,
            size: wgpu::Extent3d { width: (to.size % WORD) as u32, height: 1, depth_or_array_layers: 1 },
            mip_level_count: 1,
            sample_count: 1,
            dimension: wgpu::TextureDimension::D2,
            format: wgpu::TextureFormat::R8Uint,
            usage: TextureUsages::COPY_SRC | TextureUsages::COPY_DST,
            view_formats: &[],
            texture_binding_view_dimension: None,
        };
        let tail = (descriptor.size.width > 0).then(|| gpu.guard(|device| device.create_texture(&descriptor)));
        Ok(Self { from: from.cloned(), to: to.clone(), tail: tail.transpose()? })
    }

    pub fn is_copy(&self) -> bool {
        self.from.is_some()
    }

    pub fn bytes(&self) -> u64 {
        self.to.size
    }

    pub fn run(&self) -> Result<()> {
        self.to.gpu.submit(|encoder| self.record(encoder))
    }

    pub fn record(&self, encoder: &mut wgpu::CommandEncoder) {
        let Self { from, to, tail } = self;
        let words = to.size - to.size % WORD;
        match from {
            _ if words == 0 => {}
            Some(from) => encoder.copy_buffer_to_buffer(from.raw(), from.offset, to.raw(), to.offset, words),
            None => encoder.clear_buffer(to.raw(), to.offset, Some(words)),
        }
        if let Some(tail) = tail {
            if let Some(from) = from {
                encoder.copy_buffer_to_texture(texels(from, words), tail.as_image_copy(), tail.size());
            }
            encoder.copy_texture_to_buffer(tail.as_image_copy(), texels(to, words), tail.size());
        }
    }
}

fn texels(region: &Region, offset: u64) -> wgpu::TexelCopyBufferInfo<'_> {
    let layout = wgpu::TexelCopyBufferLayout { offset: region.offset + offset, ..Default::default() };
    wgpu::TexelCopyBufferInfo { buffer: region.raw(), layout }
}
