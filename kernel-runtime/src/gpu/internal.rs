//! The runtime's own pipelines and query set, each created on first use.

use parking_lot::Mutex;

use crate::{Gpu, Result};

#[derive(Default)]
pub(super) struct InternalObjects {
    copy_pipeline: Mutex<Option<wgpu::ComputePipeline>>,
    empty_pipeline: Mutex<Option<wgpu::ComputePipeline>>,
    query_set: Mutex<Option<wgpu::QuerySet>>,
}

impl Gpu {
    /// The bytes that one workgroup of the copy pipeline copies.
    pub(crate) const COPY_WORKGROUP_BYTES: u64 = 256;

    /// The pipeline of `copy_suffix`.
    pub(crate) fn get_copy_pipeline(&self) -> Result<wgpu::ComputePipeline> {
        self.get_or_create(&self.0.internal.copy_pipeline, |device| create_pipeline(device, "copy_suffix"))
    }

    /// The pipeline of `do_nothing`.
    pub(crate) fn get_empty_pipeline(&self) -> Result<wgpu::ComputePipeline> {
        self.get_or_create(&self.0.internal.empty_pipeline, |device| create_pipeline(device, "do_nothing"))
    }

    /// The device's only query set: Metal allows 32, and wgpu loses the device on the 33rd. Threads can share it
    /// because each command buffer resolves the timestamps that it writes, and the queue runs them in order.
    pub(crate) fn get_query_set(&self) -> Result<wgpu::QuerySet> {
        let (ty, count) = (wgpu::QueryType::Timestamp, wgpu::QUERY_SET_MAX_QUERIES);
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty, count };
        self.get_or_create(&self.0.internal.query_set, |device| device.create_query_set(&descriptor))
    }

    fn get_or_create<T: Clone>(&self, slot: &Mutex<Option<T>>, create: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        let mut slot = slot.lock();
        match &*slot {
            Some(object) => Ok(object.clone()),
            None => Ok(slot.insert(self.guard(create)?).clone()),
        }
    }
}

fn create_pipeline(device: &wgpu::Device, entry_point: &str) -> wgpu::ComputePipeline {
    device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor {
        label: Some(entry_point),
        layout: None,
        module: &device.create_shader_module(wgpu::include_wgsl!("internal.wgsl")),
        entry_point: Some(entry_point),
        compilation_options: wgpu::PipelineCompilationOptions::default(),
        cache: None,
    })
}
