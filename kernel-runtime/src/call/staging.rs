//! Runs a call on aligned copies of the slices that the device cannot bind at their offsets.
//!
//! The copies are dispatches, so they stay inside the call's compute pass and need no usage but `STORAGE`.

use std::sync::Arc;

use kernel_plan::BindingKind;

use super::resources::{Resource, Resources};
use crate::memory::{Allocation, Region, WORD};
use crate::program::Loaded;
use crate::{Gpu, Result};

/// The staged slices of one call.
pub(super) struct Staging {
    pipeline: wgpu::ComputePipeline,
    /// Each staged binding's index, and the buffer that is bound in its place.
    buffers: Vec<(usize, Arc<Allocation>)>,
    copies_in: Vec<CopyDispatch>,
    copies_out: Vec<CopyDispatch>,
}

struct CopyDispatch {
    bind_group: wgpu::BindGroup,
    workgroup_count: u32,
}

impl Staging {
    /// `None` if the device can bind all of these checked resources as they are.
    pub fn new(program: &Loaded, resources: Resources<'_>) -> Result<Option<Box<Self>>> {
        let (gpu, mut staging) = (&program.gpu, None);
        let alignment = u64::from(gpu.limits().min_storage_buffer_offset_alignment);
        for (index, resource) in resources.bindings.iter().enumerate() {
            if let Some(Resource::Buffer(region)) = resource
                && region.offset % alignment != 0
                && region.size > 0
            {
                let staging = match &mut staging {
                    Some(staging) => staging,
                    None => staging.insert(Box::new(Self {
                        pipeline: gpu.get_copy_pipeline()?,
                        buffers: Vec::new(),
                        copies_in: Vec::new(),
                        copies_out: Vec::new(),
                    })),
                };
                let is_written = matches!(&program.entry.bindings[index].kind, BindingKind::Storage(it) if it.writable);
                staging.add_slice(gpu, index, region, is_written)?;
            }
        }
        Ok(staging)
    }

    /// The buffer that stands in for a binding, if it is staged.
    pub fn find_buffer(&self, binding: usize) -> Option<&Allocation> {
        self.buffers.iter().find(|(index, _)| *index == binding).map(|(_, buffer)| &**buffer)
    }

    /// Records the copies to the staging buffers, then the call, then the copies back.
    pub fn record_around<'p>(
        &self,
        pass: &mut wgpu::ComputePass<'p>,
        record_call: impl FnOnce(&mut wgpu::ComputePass<'p>),
    ) {
        self.record_copies(pass, &self.copies_in);
        record_call(pass);
        self.record_copies(pass, &self.copies_out);
    }

    /// An output is copied in too, since a kernel may leave part of it unchanged.
    fn add_slice(&mut self, gpu: &Gpu, binding: usize, region: &Region, is_written: bool) -> Result<()> {
        let (limits, size) = (gpu.limits(), region.size.next_multiple_of(WORD));
        let buffer = gpu.get_staging_buffer(self.buffers.len(), size)?;
        let misalignment = region.offset % u64::from(limits.min_storage_buffer_offset_alignment);
        // A chunk fits one axis of a grid, and with the misaligned bytes before it, one binding.
        let bindable_workgroups =
            (limits.max_storage_buffer_binding_size / Gpu::COPY_WORKGROUP_BYTES).saturating_sub(1);
        let max_workgroups = bindable_workgroups.min(limits.max_compute_workgroups_per_dimension.into()).max(1);
        let max_chunk_size = max_workgroups * Gpu::COPY_WORKGROUP_BYTES;
        for start in (0..size.div_ceil(max_chunk_size)).map(|chunk| chunk * max_chunk_size) {
            let chunk_size = max_chunk_size.min(size - start);
            let bind = |buffer, offset, size| wgpu::BufferBinding { buffer, offset, size: wgpu::BufferSize::new(size) };
            let original = bind(region.raw(), region.offset + start - misalignment, misalignment + chunk_size);
            let staged = bind(&buffer.raw, start, chunk_size);
            self.copies_in.push(self.create_copy(gpu, [&original, &staged], chunk_size)?);
            if is_written {
                self.copies_out.push(self.create_copy(gpu, [&staged, &original], chunk_size)?);
            }
        }
        self.buffers.push((binding, buffer));
        Ok(())
    }

    fn create_copy(
        &self,
        gpu: &Gpu,
        [source, destination]: [&wgpu::BufferBinding<'_>; 2],
        size: u64,
    ) -> Result<CopyDispatch> {
        let entries = &[(0, source), (1, destination)].map(|(binding, buffer)| wgpu::BindGroupEntry {
            binding,
            resource: wgpu::BindingResource::Buffer(buffer.clone()),
        });
        let bind_group = gpu.guard(|device| {
            let layout = &self.pipeline.get_bind_group_layout(0);
            device.create_bind_group(&wgpu::BindGroupDescriptor { label: None, layout, entries })
        })?;
        Ok(CopyDispatch { bind_group, workgroup_count: size.div_ceil(Gpu::COPY_WORKGROUP_BYTES) as u32 })
    }

    fn record_copies(&self, pass: &mut wgpu::ComputePass<'_>, copies: &[CopyDispatch]) {
        for copy in copies {
            pass.set_pipeline(&self.pipeline);
            pass.set_bind_group(0, &copy.bind_group, &[]);
            pass.dispatch_workgroups(copy.workgroup_count, 1, 1);
        }
    }
}
