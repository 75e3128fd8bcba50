//! A resolved launch with its pipelines and its uniform memory.

use std::sync::Arc;

use kernel_plan::{
    BindingKind, ChoiceIndex, Exclusion, Launch, LaunchError, LaunchErrorKind, LaunchRequest, Selection,
    list_valid_choices, resolve_launch,
};
use smallvec::SmallVec;

use super::{Loaded, Pipeline};
use crate::memory::UniformBlock;
use crate::{Error, Result};

/// How many configurations a program caches. A layer of a model calls one kernel with a handful.
const CACHE_CAPACITY: usize = 8;

/// All that follows from a call's uniforms on one device.
pub(crate) struct LaunchConfiguration {
    /// The bytes of the call's uniforms and immediates.
    pub bytes: SmallVec<[u8; 64]>,
    selection: Selection,
    tuning_generation: u64,
    /// What would run without tuning.
    pub default_choice: ChoiceIndex,
    pub launch: Launch,
    /// One for each of the launch's passes.
    pub pipelines: SmallVec<[Arc<Pipeline>; 2]>,
    pub uniforms: UniformBlock,
}

impl LaunchConfiguration {
    /// Whether one of its pipelines failed to compile. Configuring the call again then gives the next valid choice.
    pub fn is_rejected(&self) -> bool {
        self.pipelines.iter().any(|pipeline| pipeline.get_rejection().is_some())
    }
}

impl Loaded {
    /// The configuration of a call with these uniforms. Its pipelines may be pending, and none is known to be rejected.
    pub fn configure(&self, bytes: &[u8], selection: &Selection) -> Result<Arc<LaunchConfiguration>> {
        let tuning_generation = self.gpu.tuning_state().generation();
        let is_reusable = |cached: &&Arc<LaunchConfiguration>| {
            *cached.bytes == *bytes
                && cached.selection == *selection
                && cached.tuning_generation == tuning_generation
                && !cached.is_rejected()
        };
        if let Some(cached) = self.configurations.lock().iter().find(is_reusable) {
            return Ok(cached.clone());
        }
        let (default_choice, launch, pipelines) = loop {
            let (default_choice, launch) = self.resolve(bytes, selection)?;
            let (compiled, variant) =
                (&self.variants[launch.choice.variant], &self.entry.variants[launch.choice.variant]);
            let mut pipelines = SmallVec::<[Arc<Pipeline>; 2]>::new();
            for pass in &launch.passes {
                pipelines.push(compiled.get_pipeline(self, variant, pass.index, &launch.constants)?);
            }
            match pipelines.iter().find_map(|pipeline| pipeline.get_rejection()) {
                Some(rejection) => self.exclude(launch, rejection),
                None => break (default_choice, launch, pipelines),
            }
        };
        let uniforms = self.stage_uniforms(bytes, &launch)?;
        let (bytes, selection) = (SmallVec::from_slice(bytes), selection.clone());
        let configuration = Arc::new(LaunchConfiguration {
            bytes,
            selection,
            tuning_generation,
            default_choice,
            launch,
            pipelines,
            uniforms,
        });
        let mut configurations = self.configurations.lock();
        configurations.truncate(CACHE_CAPACITY - 1);
        configurations.push_front(configuration.clone());
        Ok(configuration)
    }

    /// The choices that are valid for these uniforms, but for those known not to compile.
    pub fn list_valid_choices(&self, bytes: &[u8], selection: &Selection) -> Result<Vec<ChoiceIndex>> {
        Ok(self.with_request(bytes, selection, list_valid_choices)?)
    }

    /// The default choice, and the launch of the tuned choice if there is a valid one, or else of the default.
    fn resolve(&self, bytes: &[u8], selection: &Selection) -> Result<(ChoiceIndex, Launch)> {
        self.with_request(bytes, selection, |request| {
            let default = resolve_launch(request)?;
            let tuned_choice = self.find_tuned_choice(bytes, default.choice.variant).filter(|it| *it != default.choice);
            match tuned_choice {
                Some(_) => Ok((default.choice, resolve_launch(&LaunchRequest { tuned_choice, ..*request })?)),
                None => Ok((default.choice, default)),
            }
        })
    }

    fn with_request<T>(&self, bytes: &[u8], selection: &Selection, resolve: impl FnOnce(&LaunchRequest<'_>) -> T) -> T {
        resolve(&LaunchRequest {
            plan: &self.plan,
            entry: &self.entry,
            device: self.gpu.properties(),
            values: &self.collect_integers(bytes),
            selection,
            tuned_choice: None,
            exclusions: &self.exclusions.read(),
        })
    }

    /// Keeps later calls from selecting a launch whose pipeline was rejected.
    fn exclude(&self, launch: Launch, rejection: &Error) {
        let variant = launch.choice.variant;
        let constants = (!self.variants[variant].module.is_rejected()).then_some(launch.constants);
        let reason = LaunchError { kind: LaunchErrorKind::Compilation, message: rejection.to_string() };
        let exclusion = Exclusion { variant, constants, reason };
        let mut exclusions = self.exclusions.write();
        if !exclusions.contains(&exclusion) {
            exclusions.push(exclusion);
            drop(exclusions);
            let choice = self.name_choice(launch.choice);
            log::warn!("{}: falling back from `{choice}` to the next valid choice: {rejection}", self.name);
        }
    }

    fn stage_uniforms(&self, bytes: &[u8], launch: &Launch) -> Result<UniformBlock> {
        let (layout, variant) = (&self.values, &self.entry.variants[launch.choice.variant]);
        let size = layout.derived_offset(variant, variant.derived.len());
        self.gpu.pools().uniforms.stage(&self.gpu, size, |block| {
            for (index, binding) in self.entry.bindings.iter().enumerate() {
                if let BindingKind::Uniform(_) = binding.kind {
                    let value = &bytes[layout.ranges[index].clone()];
                    block[layout.block_offsets[index]..][..value.len()].copy_from_slice(value);
                }
            }
            let mut derived = launch.derived.as_slice();
            for (index, uniform) in variant.derived.iter().enumerate() {
                let words = derived.split_off(..uniform.len()).expect("each word was evaluated");
                let destination = &mut block[layout.derived_offset(variant, index)..][..size_of_val(words)];
                destination.copy_from_slice(bytemuck::cast_slice(words));
            }
        })
    }
}
