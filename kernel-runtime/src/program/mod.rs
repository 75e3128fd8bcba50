//! A plan's entry, made ready for one device.

mod builtin;
mod choices;
mod compile;
mod configuration;
mod layout;
mod pipeline;
mod requirements;
mod storage;
mod values;
mod variant;
mod verify;

use std::collections::VecDeque;
use std::fmt;
use std::sync::{Arc, OnceLock};

pub use builtin::BuiltinPlan;
use choices::TuningIdentity;
pub(crate) use compile::compile_all;
pub(crate) use configuration::LaunchConfiguration;
use kernel_plan::{Entry, Exclusion, Expr, LaunchError, Plan, Scope};
pub(crate) use layout::{GroupLayout, SlotLayout};
use parking_lot::{Mutex, RwLock};
pub(crate) use pipeline::Pipeline;
pub use requirements::Requirements;
pub use storage::StorageBinding;
pub(crate) use values::{ValueLayout, Values};
use variant::CompiledVariant;

use crate::error::index_of;
use crate::{Gpu, Result};

/// One entry of a [`Plan`] on one device: the untyped form of a kernel. It compiles a pipeline when a call first
/// needs it. Clones share their pipelines.
#[derive(Clone)]
pub struct Program(pub(crate) Arc<Loaded>);

pub(crate) struct Loaded {
    pub gpu: Gpu,
    /// What errors and profiles call it.
    pub name: String,
    plan: Arc<Plan>,
    pub entry: Entry,
    pub values: ValueLayout,
    overrides: Vec<OverrideValue>,
    /// One for each of the entry's variants.
    variants: Vec<CompiledVariant>,
    /// The unsupported variants, and the launches whose pipelines were rejected.
    exclusions: RwLock<Vec<Exclusion>>,
    /// The latest calls' configurations, newest first.
    configurations: Mutex<VecDeque<Arc<LaunchConfiguration>>>,
    tuning_identity: OnceLock<TuningIdentity>,
}

/// An `override` constant that the caller has set.
struct OverrideValue {
    /// An index into the entry's overrides.
    index: usize,
    /// Its name in expressions, `override.NAME`.
    qualified_name: String,
    value: f64,
}

/// Which of wgpu's protections a program may do without.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Trust {
    None,
    Matrices,
    BuiltIn,
}

impl Program {
    /// Loads an entry with all of wgpu's checks, leaving out any variant whose text names the extension for
    /// cooperative matrices. `overrides` gives `override` constants by their names in the WGSL.
    ///
    /// # Errors
    /// If the plan is malformed, an override is unknown or missing, or the device supports no variant.
    pub fn new(gpu: &Gpu, plan: &Plan, entry: &str, overrides: &[(&str, f64)]) -> Result<Self> {
        Self::load(gpu, plan, entry, overrides, Trust::None)
    }

    /// As [`new`](Self::new), with the variants that use cooperative matrices.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    ///
    /// # Safety
    /// naga checks only a tile's first element. Every `coopLoad` and `coopStore` must keep its whole tile within its
    /// array, for any arguments that pass the plan's checks.
    pub unsafe fn with_matrices(gpu: &Gpu, plan: &Plan, entry: &str, overrides: &[(&str, f64)]) -> Result<Self> {
        Self::load(gpu, plan, entry, overrides, Trust::Matrices)
    }

    /// As [`with_matrices`](Self::with_matrices), and neither bounds loops nor zeroes workgroup memory. This is how
    /// `kernel!` loads a built-in. A sanitized plan is never trusted, and loads as with [`new`](Self::new).
    ///
    /// # Errors
    /// As [`new`](Self::new).
    ///
    /// # Safety
    /// As [`with_matrices`](Self::with_matrices). In addition, for any arguments that pass the plan's checks, every loop
    /// must terminate, and each word of workgroup memory must be written before it is read. The plan that
    /// `kernel-compiler` gives for an unmodified built-in meets these conditions.
    ///
    /// ```compile_fail,E0133
    /// use kernel_runtime::{Gpu, Program, plan::Plan};
    ///
    /// fn load(gpu: &Gpu, plan: &Plan) -> kernel_runtime::Result<Program> {
    ///     Program::trusted(gpu, plan, "main", &[])
    /// }
    /// ```
    pub unsafe fn trusted(gpu: &Gpu, plan: &Plan, entry: &str, overrides: &[(&str, f64)]) -> Result<Self> {
        Self::load(gpu, plan, entry, overrides, Trust::BuiltIn)
    }

    fn load(gpu: &Gpu, plan: &Plan, entry: &str, overrides: &[(&str, f64)], trust: Trust) -> Result<Self> {
        let entry = verify::entry(plan, entry)?;
        // The sanitizer is for kernels that may be wrong, and its instrumented shader is no unmodified built-in.
        let trust = if trust == Trust::BuiltIn && entry.is_sanitized() { Trust::None } else { trust };
        let name = if plan.entries.len() > 1 { format!("{}::{}", plan.name, entry.name) } else { plan.name.clone() };
        let overrides = verify::overrides(entry, overrides).map_err(|error| error.within(&name))?;
        let plan = Arc::new(plan.clone());
        let variants = entry.variants.iter().map(|variant| CompiledVariant::new(gpu, &plan, entry, variant, trust));
        let variants = variants.collect::<Result<Vec<_>>>().map_err(|error| error.within(&name))?;
        let exclusions = variants.iter().enumerate().filter_map(|(variant, compiled)| {
            Some(Exclusion { variant, constants: None, reason: compiled.unsupported_reason.clone()? })
        });
        let program = Loaded {
            gpu: gpu.clone(),
            name,
            plan,
            entry: entry.clone(),
            values: ValueLayout::new(entry, gpu.limits()),
            overrides,
            exclusions: RwLock::new(exclusions.collect()),
            variants,
            configurations: Mutex::default(),
            tuning_identity: OnceLock::new(),
        };
        program.named(program.ensure_supported())?;
        Ok(Self(Arc::new(program)))
    }

    /// The device that it runs on.
    pub fn gpu(&self) -> &Gpu {
        &self.0.gpu
    }

    /// The entry that it runs.
    pub fn entry(&self) -> &Entry {
        &self.0.entry
    }

    /// The names of the variants that this device can run, given the right shape, in order of preference.
    pub fn variants(&self) -> impl Iterator<Item = &str> {
        let supported = self.0.variants.iter().enumerate().filter(|(_, variant)| variant.unsupported_reason.is_none());
        supported.map(|(index, _)| self.0.get_variant_name(index))
    }

    /// How many compiled pipelines it holds, for tests.
    #[doc(hidden)]
    pub fn compiled_pipelines(&self) -> usize {
        self.0.variants.iter().map(CompiledVariant::count_compiled_pipelines).sum()
    }
}

impl Loaded {
    /// Names the kernel in an error.
    pub fn named<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome.map_err(|error| error.within(&self.name))
    }

    pub fn binding_index(&self, name: &str) -> Result<usize> {
        index_of("binding", name, self.entry.bindings.iter().map(|binding| &binding.name))
    }

    pub fn variant_index(&self, name: &str) -> Result<usize> {
        index_of("variant", name, self.entry.variants.iter().map(|variant| &self.plan.shaders[variant.shader].name))
    }

    /// Whether a variant takes an array's length from its binding.
    pub fn uses_array_length(&self, variant: usize) -> bool {
        self.variants[variant].uses_array_length
    }

    /// A binding's shape under these uniforms, as `[rows, cols] (rows = 3, cols = 5)`.
    pub fn describe_shape(&self, bytes: &[u8], shape: &[Expr]) -> String {
        Scope::new(self.gpu.properties(), &self.collect_integers(bytes)).describe_shape(shape)
    }

    /// Fails, with the reason for each variant, if the device supports none.
    fn ensure_supported(&self) -> Result<()> {
        let reasons = self.variants.iter().enumerate().map(|(index, variant)| {
            Some((self.get_variant_name(index).to_owned(), variant.unsupported_reason.clone()?))
        });
        match reasons.collect::<Option<Vec<_>>>() {
            Some(reasons) => Err(LaunchError::from_rejections(self.gpu.properties(), &reasons).into()),
            None => Ok(()),
        }
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Program").field("name", &self.0.name).field("gpu", &self.0.gpu).finish_non_exhaustive()
    }
}
