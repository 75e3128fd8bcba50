//! Shader modules and pipelines, compiled when they are first needed.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, OnceLock};

use kernel_plan::{Plan, Variant};
use parking_lot::Mutex;

use super::layout::PassLayout;
use crate::error::{ensure, error};
use crate::{Error, ErrorKind, Gpu, Result};

/// The result of a compilation that one thread runs while the others wait.
struct Compilation<T> {
    result: OnceLock<Result<T>>,
    running: Mutex<()>,
}

impl<T> Compilation<T> {
    fn new() -> Self {
        Self { result: OnceLock::new(), running: Mutex::new(()) }
    }

    /// Keeps a success or a rejection. Any other error, such as a lack of memory, is returned and can be retried.
    fn get_or_compile(&self, compile: impl FnOnce() -> Result<T>) -> Result<&Result<T>> {
        let _running = self.running.lock();
        if let Some(result) = self.result.get() {
            return Ok(result);
        }
        match compile() {
            // A browser reports errors late, so there a rejection may be that of an earlier call.
            Err(error) if error.kind() != ErrorKind::Rejected || cfg!(target_family = "wasm") => Err(error),
            result => Ok(self.result.get_or_init(|| result)),
        }
    }

    fn get_rejection(&self) -> Option<&Error> {
        self.result.get()?.as_ref().err()
    }
}

/// One variant's shader.
pub(super) struct Module {
    gpu: Gpu,
    plan: Arc<Plan>,
    shader: usize,
    label: String,
    uses_subgroups: bool,
    is_built_in: bool,
    compilation: Compilation<wgpu::ShaderModule>,
}

impl Module {
    pub fn new(gpu: &Gpu, plan: &Arc<Plan>, variant: &Variant, is_built_in: bool) -> Self {
        Self {
            gpu: gpu.clone(),
            plan: plan.clone(),
            shader: variant.shader,
            label: format!("{} ({})", plan.name, plan.shaders[variant.shader].name),
            uses_subgroups: variant.features.iter().any(|feature| feature == "subgroups"),
            is_built_in,
            compilation: Compilation::new(),
        }
    }

    pub fn wgsl(&self) -> &str {
        &self.plan.shaders[self.shader].wgsl
    }

    /// Whether wgpu rejected the text, so that none of the variant's pipelines can compile.
    pub fn is_rejected(&self) -> bool {
        self.compilation.get_rejection().is_some()
    }

    fn create_raw(&self) -> Result<wgpu::ShaderModule> {
        // Generated code embeds the text that naga accepts, which lacks a directive that browsers require.
        let needs_directive = self.uses_subgroups && self.gpu.info().backend == wgpu::Backend::BrowserWebGpu;
        let wgsl =
            if needs_directive { format!("enable subgroups; {}", self.wgsl()).into() } else { self.wgsl().into() };
        let source = wgpu::ShaderSource::Wgsl(wgsl);
        let descriptor = wgpu::ShaderModuleDescriptor { label: Some(&self.label), source };
        let mut checks = wgpu::ShaderRuntimeChecks::checked();
        checks.force_loop_bounding = !self.is_built_in;
        // SAFETY: bounds checks stay on. Loop bounding is dropped only for built-ins, each of whose loops counts up
        // to a size from a shape that has been checked against its buffers, and so ends.
        self.run_compiler(|device| unsafe { device.create_shader_module_trusted(descriptor, checks) })
    }

    /// naga panics on some valid shaders, for example as it substitutes their overrides.
    fn run_compiler<T>(&self, create: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        let created = self.gpu.guard(|device| catch_unwind(AssertUnwindSafe(|| create(device))))?;
        created.map_err(|_| error!(Rejected, "wgpu's shader compiler crashed on it"))
    }
}

/// One pass with one set of constants.
pub(crate) struct Pipeline {
    pub layout: PassLayout,
    pub(super) module: Arc<Module>,
    entry_point: String,
    constants: Vec<(String, f64)>,
    compilation: Compilation<wgpu::ComputePipeline>,
}

impl Pipeline {
    pub(super) fn new(
        module: Arc<Module>,
        entry_point: String,
        constants: Vec<(String, f64)>,
        layout: PassLayout,
    ) -> Self {
        Self { layout, module, entry_point, constants, compilation: Compilation::new() }
    }

    /// Whether it has neither compiled nor been rejected.
    pub fn is_pending(&self) -> bool {
        self.compilation.result.get().is_none()
    }

    /// wgpu's pipeline, once it has compiled.
    pub fn get_raw(&self) -> Option<&wgpu::ComputePipeline> {
        self.compilation.result.get()?.as_ref().ok()
    }

    /// Why wgpu or the driver rejected it.
    pub fn get_rejection(&self) -> Option<&Error> {
        self.compilation.get_rejection()
    }

    /// Compiles it on this thread, which needs a large stack. A rejection is stored, and is not an error here.
    pub(super) fn compile(&self) -> Result<()> {
        let add_label = |error: Error| error.within(format_args!("cannot compile {}", self.module.label));
        self.compilation.get_or_compile(|| self.create_raw().map_err(add_label)).map(drop)
    }

    fn create_raw(&self) -> Result<wgpu::ComputePipeline> {
        let module = self.module.compilation.get_or_compile(|| self.module.create_raw())?;
        let constants: Vec<_> = self.constants.iter().map(|(key, value)| (key.as_str(), *value)).collect();
        let descriptor = wgpu::ComputePipelineDescriptor {
            label: Some(&self.module.label),
            layout: Some(&self.layout.raw),
            module: module.as_ref().map_err(Error::clone)?,
            entry_point: Some(&self.entry_point),
            compilation_options: wgpu::PipelineCompilationOptions {
                constants: &constants,
                // A built-in writes each word of workgroup memory before it reads it.
                zero_initialize_workgroup_memory: !self.module.is_built_in,
            },
            cache: None,
        };
        let pipeline = self.module.run_compiler(|device| device.create_compute_pipeline(&descriptor))?;
        // Only Metal reports a pipeline's subgroup size, and only there are the bounds narrower than wgpu's.
        if let Some(size) = pipeline.get_subgroup_size().filter(|_| self.module.uses_subgroups) {
            let device = self.module.gpu.properties();
            let bounds = device.subgroup_min_size..=device.subgroup_max_size;
            ensure!(bounds.contains(&size), Rejected, "its subgroup size is {size}, outside the device's {bounds:?}");
        }
        Ok(pipeline)
    }
}

#[test]
fn a_transient_error_is_retried_and_a_rejection_is_kept() {
    let compilation = Compilation::new();
    assert!(compilation.get_or_compile(|| Err(error!(OutOfMemory, "out of memory"))).is_err());
    assert_eq!([1, 2].map(|value| compilation.get_or_compile(|| Ok(value))), [Ok(&Ok(1)), Ok(&Ok(1))]);

    let (compilation, rejection) = (Compilation::new(), error!(Rejected, "invalid shader"));
    assert!(compilation.get_or_compile(|| Err(rejection.clone())).is_ok());
    assert_eq!(compilation.get_or_compile(|| Ok(1)), Ok(&Err(rejection)));
}
