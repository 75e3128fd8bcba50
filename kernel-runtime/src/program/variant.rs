//! One variant on one device: its shader module and its pipelines.

use std::collections::HashMap;
use std::sync::Arc;

use kernel_plan::{Entry, LaunchError, Plan, Variant};
use parking_lot::Mutex;
use smallvec::SmallVec;

use super::layout::PassLayout;
use super::pipeline::{Module, Pipeline};
use super::requirements::Requirements;
use super::{Loaded, Trust};
use crate::{Gpu, Result};

/// No shader can use cooperative matrices without this word in its text, whatever its plan claims.
const MATRIX_EXTENSION: &str = "wgpu_cooperative_matrix";

/// With this many pipelines, a variant drops those that no batch or recent call holds.
const MAX_PIPELINES: usize = 128;

/// A pass's index and the values of the variant's constants.
type PipelineKey = (usize, SmallVec<[u64; 12]>);

pub(super) struct CompiledVariant {
    /// Why the device cannot run it, whatever the uniforms.
    pub unsupported_reason: Option<LaunchError>,
    pub uses_array_length: bool,
    pub module: Arc<Module>,
    pipelines: Mutex<HashMap<PipelineKey, Arc<Pipeline>, foldhash::fast::RandomState>>,
}

impl CompiledVariant {
    pub fn new(gpu: &Gpu, plan: &Arc<Plan>, entry: &Entry, variant: &Variant, trust: Trust) -> Result<Self> {
        let wgsl = &plan.shaders[variant.shader].wgsl;
        let unsupported_reason = if trust == Trust::None && wgsl.contains(MATRIX_EXTENSION) {
            Some(LaunchError::unsupported(format!(
                "it uses `{MATRIX_EXTENSION}`, whose tiles are not bounds-checked; opt in with the unsafe `with_matrices`"
            )))
        } else if let Err(reason) = gpu.properties().check_features(variant) {
            Some(reason)
        } else {
            Requirements::of_bindings(entry, variant, gpu.limits().clone())?
                .find_unmet(gpu)
                .map(LaunchError::unsupported)
        };
        Ok(Self {
            unsupported_reason,
            uses_array_length: wgsl.contains("arrayLength"),
            module: Arc::new(Module::new(gpu, plan, variant, trust == Trust::BuiltIn)),
            pipelines: Mutex::default(),
        })
    }

    /// The pipeline of a pass under these values of the variant's constants. It may not be compiled yet.
    pub fn get_pipeline(
        &self,
        program: &Loaded,
        variant: &Variant,
        pass: usize,
        values: &[u64],
    ) -> Result<Arc<Pipeline>> {
        let key = (pass, SmallVec::from_slice(values));
        let mut pipelines = self.pipelines.lock();
        if let Some(pipeline) = pipelines.get(&key) {
            return Ok(pipeline.clone());
        }
        let overrides = program.overrides.iter().map(|it| (&program.entry.overrides[it.index].key, it.value));
        let derived = variant.constants.iter().zip(values).map(|(constant, &value)| (&constant.key, value as f64));
        let constants = overrides.chain(derived).map(|(key, value)| (key.clone(), value)).collect();
        let pass = &variant.passes[pass];
        let layout = PassLayout::new(program, variant, pass)?;
        let pipeline = Arc::new(Pipeline::new(self.module.clone(), pass.entry_point.clone(), constants, layout));
        if pipelines.len() >= MAX_PIPELINES {
            pipelines.retain(|_, pipeline| Arc::strong_count(pipeline) > 1);
        }
        pipelines.insert(key, pipeline.clone());
        Ok(pipeline)
    }

    pub fn count_compiled_pipelines(&self) -> usize {
        self.pipelines.lock().values().filter(|pipeline| pipeline.get_raw().is_some()).count()
    }
}
