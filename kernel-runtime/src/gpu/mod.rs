//! The device, and the state that all work on it shares.

mod builder;
mod errors;
mod internal;
#[cfg(not(target_family = "wasm"))]
mod polling;
mod properties;
mod queue;

use std::fmt;
use std::path::Path;
use std::sync::Arc;

pub use builder::GpuBuilder;
use kernel_plan::DeviceProperties;
pub(crate) use queue::commands;

use crate::memory::Pools;
use crate::tuning::TuningState;
use crate::{Result, Tuning};

/// A device and its queue. Clones are cheap and share everything, also between threads.
#[derive(Clone)]
pub struct Gpu(Arc<Shared>);

struct Shared {
    adapter: wgpu::Adapter,
    device: wgpu::Device,
    queue: wgpu::Queue,
    info: wgpu::AdapterInfo,
    limits: wgpu::Limits,
    properties: DeviceProperties,
    tuning: TuningState,
    pools: Pools,
    errors: errors::ErrorState,
    internal: internal::InternalObjects,
    #[cfg(not(target_family = "wasm"))]
    in_flight: parking_lot::Mutex<Vec<wgpu::SubmissionIndex>>,
}

impl Gpu {
    /// Opens the fastest adapter, or the one that wgpu's `WGPU_*` variables name, with its own limits and every
    /// feature that a kernel can use.
    ///
    /// # Errors
    /// If there is no adapter, or it cannot be opened.
    #[cfg(not(target_family = "wasm"))]
    pub fn new() -> Result<Self> {
        Self::builder().build()
    }

    /// The async form of `new`.
    ///
    /// # Errors
    /// If there is no adapter, or it cannot be opened.
    pub async fn new_async() -> Result<Self> {
        Self::builder().build_async().await
    }

    /// Chooses the adapter, features or limits.
    pub fn builder() -> GpuBuilder {
        GpuBuilder::default()
    }

    /// Works on a device that the program already has, and leaves its callbacks alone. Kernels use the features and
    /// limits that it was opened with: see [`Requirements`](crate::Requirements).
    pub fn adopt(adapter: wgpu::Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Self {
        Self::builder().adopt(adapter, device, queue)
    }

    fn from_parts(
        adapter: wgpu::Adapter,
        device: wgpu::Device,
        queue: wgpu::Queue,
        properties: DeviceProperties,
        tuning: TuningState,
    ) -> Self {
        Self(Arc::new(Shared {
            properties,
            tuning,
            info: adapter.get_info(),
            limits: device.limits(),
            adapter,
            device,
            queue,
            pools: Pools::default(),
            errors: errors::ErrorState::default(),
            internal: internal::InternalObjects::default(),
            #[cfg(not(target_family = "wasm"))]
            in_flight: parking_lot::Mutex::default(),
        }))
    }

    /// The raw adapter.
    pub fn adapter(&self) -> &wgpu::Adapter {
        &self.0.adapter
    }

    /// The raw device.
    pub fn device(&self) -> &wgpu::Device {
        &self.0.device
    }

    /// The raw queue.
    pub fn queue(&self) -> &wgpu::Queue {
        &self.0.queue
    }

    /// The adapter's name, driver and subgroup sizes.
    pub fn info(&self) -> &wgpu::AdapterInfo {
        &self.0.info
    }

    /// The features that the device was opened with.
    pub fn features(&self) -> wgpu::Features {
        self.device().features()
    }

    /// The limits that the device was opened with.
    pub fn limits(&self) -> &wgpu::Limits {
        &self.0.limits
    }

    /// What kernels choose their variants and candidates by, such as `compute_units` and the subgroup size.
    pub fn properties(&self) -> &DeviceProperties {
        &self.0.properties
    }

    /// The tuned choices that are in force, for [`GpuBuilder::pin_tuning`].
    pub fn tuning(&self) -> Tuning {
        self.0.tuning.read().clone()
    }

    /// The file that the tuned choices were read from as the device was opened, and that new ones are saved to.
    pub fn tuning_file(&self) -> Option<&Path> {
        self.0.tuning.path()
    }

    pub(crate) fn tuning_state(&self) -> &TuningState {
        &self.0.tuning
    }

    pub(crate) fn pools(&self) -> &Pools {
        &self.0.pools
    }
}

impl PartialEq for Gpu {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Gpu {}

impl fmt::Debug for Gpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Gpu").field("name", &self.info().name).field("backend", &self.info().backend).finish()
    }
}
