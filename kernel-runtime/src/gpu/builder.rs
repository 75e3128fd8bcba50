//! Choosing an adapter and opening it.

use wgpu::Features;

use super::properties::query_properties;
use crate::error::{ensure, error, listed};
use crate::tuning::{TuningSource, TuningState};
use crate::{Gpu, Result, Tuning};

/// What a compute shader, its textures or a timer can use.
const USEFUL_FEATURES: [Features; 20] = [
    Features::SHADER_F16,
    Features::SHADER_F64,
    Features::SHADER_I16,
    Features::SHADER_INT64,
    Features::SHADER_INT64_ATOMIC_ALL_OPS,
    Features::SHADER_INT64_ATOMIC_MIN_MAX,
    Features::SHADER_FLOAT32_ATOMIC,
    Features::SUBGROUP,
    Features::SUBGROUP_BARRIER,
    Features::COMPUTE_PIPELINE_SUBGROUP_SIZE,
    Features::EXPERIMENTAL_COOPERATIVE_MATRIX,
    Features::IMMEDIATES,
    Features::TIMESTAMP_QUERY,
    Features::PIPELINE_CACHE,
    Features::BGRA8UNORM_STORAGE,
    Features::FLOAT32_FILTERABLE,
    Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES,
    Features::TEXTURE_FORMAT_16BIT_NORM,
    Features::TEXTURE_ATOMIC,
    Features::TEXTURE_INT64_ATOMIC,
];

/// Options for opening a [`Gpu`].
///
/// ```
/// use kernel_runtime::{Gpu, wgpu::Features};
///
/// let modest = Gpu::builder().without_features(Features::all()).default_limits().build()?;
/// assert_eq!(modest.limits().max_compute_invocations_per_workgroup, 256);
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct GpuBuilder {
    adapter: Option<wgpu::Adapter>,
    name: Option<String>,
    masked: Features,
    limits: Option<wgpu::Limits>,
    compute_units: Option<u32>,
    tuning: TuningSource,
}

impl GpuBuilder {
    /// Opens this adapter.
    pub fn adapter(self, adapter: wgpu::Adapter) -> Self {
        Self { adapter: Some(adapter), ..self }
    }

    /// Opens the first adapter whose name contains this text, in any case, as `WGPU_ADAPTER_NAME` does.
    pub fn adapter_named(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Leaves these features off, so that kernels run as on a device without them.
    pub fn without_features(self, features: Features) -> Self {
        Self { masked: self.masked | features, ..self }
    }

    /// Uses these limits in place of the adapter's.
    pub fn limits(self, limits: wgpu::Limits) -> Self {
        Self { limits: Some(limits), ..self }
    }

    /// Uses WebGPU's default limits in place of the adapter's.
    pub fn default_limits(self) -> Self {
        self.limits(wgpu::Limits::defaults())
    }

    /// Sets `device.compute_units`, in place of the queried or estimated count. 0 counts as 1.
    pub fn compute_units(self, count: u32) -> Self {
        Self { compute_units: Some(count), ..self }
    }

    /// Reads and saves tuned choices in this file. The default is the file that `KERNELC_TUNING_FILE` names, or else
    /// `kernelc/tuning.json` in the user's cache directory.
    #[cfg(not(target_family = "wasm"))]
    pub fn tuning_file(self, path: impl Into<std::path::PathBuf>) -> Self {
        Self { tuning: TuningSource::File(path.into()), ..self }
    }

    /// Uses no tuning file, as `KERNELC_TUNING_FILE=none` does, so that kernels start with their default choices.
    pub fn without_tuning_file(self) -> Self {
        Self { tuning: TuningSource::None, ..self }
    }

    /// Uses these choices and their count of compute units, and no tuning file. On another adapter than the one that
    /// they came from they are ignored, with a warning in the log.
    pub fn pin_tuning(self, tuning: Tuning) -> Self {
        Self { tuning: TuningSource::Pinned(tuning), ..self }
    }

    /// As [`Gpu::adopt`], with those of the options that do not concern opening a device.
    pub fn adopt(self, adapter: wgpu::Adapter, device: wgpu::Device, queue: wgpu::Queue) -> Gpu {
        let mut properties = query_properties(&adapter, &device);
        let compute_units = self.compute_units.unwrap_or(properties.compute_units).max(1);
        let tuning = TuningState::new(self.tuning, &adapter.get_info(), compute_units);
        properties.compute_units = tuning.read().compute_units.max(1);
        Gpu::from_parts(adapter, device, queue, properties, tuning)
    }

    /// Opens the device.
    ///
    /// # Errors
    /// If there is no such adapter, or it cannot be opened.
    #[cfg(not(target_family = "wasm"))]
    pub fn build(self) -> Result<Gpu> {
        pollster::block_on(self.build_async())
    }

    /// The async form of `build`.
    ///
    /// # Errors
    /// If there is no such adapter, or it cannot be opened.
    pub async fn build_async(mut self) -> Result<Gpu> {
        let adapter = match self.adapter.take() {
            Some(adapter) => adapter,
            None => find_adapter(self.name.take().or_else(|| std::env::var("WGPU_ADAPTER_NAME").ok())).await?,
        };
        let mut useful = USEFUL_FEATURES.into_iter().fold(Features::empty(), Features::union);
        // lavapipe lists matrices at every subgroup size, and crashes with them at any but 8.
        let info = adapter.get_info();
        if info.driver == "llvmpipe" && info.subgroup_max_size != 8 {
            useful.remove(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
        }
        let descriptor = wgpu::DeviceDescriptor {
            label: Some("kernelc"),
            required_features: (useful & adapter.features()) - self.masked,
            required_limits: self.limits.take().unwrap_or_else(|| adapter.limits()),
            // SAFETY: cooperative matrices are the only experimental feature asked for, and `Program` compiles a
            // shader that uses them only if it is a built-in or its caller has opted in with `unsafe`.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            memory_hints: wgpu::MemoryHints::MemoryUsage,
            ..Default::default()
        };
        let opened = adapter.request_device(&descriptor).await;
        let (device, queue) = opened.map_err(|cause| error!(NoAdapter, "cannot open `{}`: {cause}", info.name))?;
        Ok(self.adopt(adapter, device, queue))
    }
}

async fn find_adapter(name: Option<String>) -> Result<wgpu::Adapter> {
    ensure!(
        !wgpu::Instance::enabled_backend_features().is_empty(),
        NoAdapter,
        "no wgpu back end is built in; turn on kernel-runtime's `vulkan`, `metal`, `dx12` or `webgpu` feature"
    );
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    if let Some(name) = name {
        let adapters = instance.enumerate_adapters(wgpu::Backends::all()).await;
        let names: Vec<_> = adapters.iter().map(|adapter| adapter.get_info().name).collect();
        let found = names.iter().position(|candidate| candidate.to_lowercase().contains(&name.to_lowercase()));
        return found
            .map(|index| adapters[index].clone())
            .ok_or_else(|| error!(NoAdapter, "no adapter's name contains `{name}`; there are: {}", listed(&names)));
    }
    let power_preference = wgpu::PowerPreference::from_env().unwrap_or(wgpu::PowerPreference::HighPerformance);
    let options = wgpu::RequestAdapterOptions { power_preference, ..Default::default() };
    instance.request_adapter(&options).await.map_err(|cause| {
        error!(
            NoAdapter,
            "no GPU adapter was found; install a graphics driver, or a software one such as Debian's \
             `mesa-vulkan-drivers`; a browser needs WebGPU turned on ({cause})"
        )
    })
}
