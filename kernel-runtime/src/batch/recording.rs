//! A batch's items, and the scratch that they are bound to.

use std::sync::Arc;

use kernel_plan::Selection;

use crate::call::{BoundCall, OwnedResources, Resources};
use crate::memory::{Allocation, Transfer};
use crate::program::{LaunchConfiguration, Loaded, compile_all};
use crate::{Call, Program, Result};

#[derive(Default)]
pub(super) struct Recording {
    pub items: Vec<Item>,
    /// Sized to the maximum `scratch_size` of the dispatches.
    scratch: Option<Arc<Allocation>>,
    /// Whether a pipeline may be pending or rejected.
    pub needs_compilation: bool,
}

#[allow(clippy::large_enum_variant, reason = "most items are dispatches, and a box would cost each an allocation")]
pub(super) enum Item {
    Dispatch(RecordedCall),
    Transfer(Transfer),
}

pub(super) struct RecordedCall {
    pub program: Program,
    pub resources: OwnedResources,
    /// What the caller forced.
    pub selection: Selection,
    pub bound: BoundCall,
    /// The size of all its buffers.
    bytes: u64,
}

impl Recording {
    pub fn push_call(&mut self, call: &Call<'_>) -> Result<()> {
        let resources = call.arguments.resources();
        let bound = self.bind(&call.program.0, resources, call.configure()?)?;
        self.items.push(Item::Dispatch(RecordedCall {
            program: call.program.clone(),
            resources: call.arguments.to_owned_resources(),
            selection: call.selection.clone(),
            bound,
            bytes: resources.buffer_sizes().sum(),
        }));
        self.needs_compilation = true;
        Ok(())
    }

    /// The dispatch at an index that a handle or a search has given.
    pub fn get_call(&mut self, index: usize) -> &mut RecordedCall {
        match &mut self.items[index] {
            Item::Dispatch(call) => call,
            Item::Transfer(_) => unreachable!("the index is that of a dispatch"),
        }
    }

    pub fn calls(&self) -> impl Iterator<Item = &RecordedCall> {
        self.items.iter().filter_map(Item::as_call)
    }

    /// Gives a dispatch another configuration. After an error it is unchanged.
    pub fn rebind(&mut self, index: usize, configuration: Arc<LaunchConfiguration>) -> Result<()> {
        let call = self.get_call(index);
        let (program, resources) = (call.program.clone(), call.resources.clone());
        let bound = self.bind(&program.0, resources.resources(), configuration)?;
        self.needs_compilation |= bound.pipelines().any(|pipeline| pipeline.get_raw().is_none());
        self.get_call(index).bound = bound;
        Ok(())
    }

    /// Resolves each dispatch for which `is_stale` holds again, from its uniforms.
    pub fn reconfigure(&mut self, is_stale: impl Fn(&LaunchConfiguration) -> bool) -> Result<()> {
        for index in 0..self.items.len() {
            if let Some(call) = self.items[index].as_call().filter(|call| is_stale(&call.bound.configuration)) {
                let program = call.program.clone();
                let configuration = program.0.configure(&call.bound.configuration.bytes, &call.selection);
                program.0.named(configuration.and_then(|configuration| self.rebind(index, configuration)))?;
            }
        }
        Ok(())
    }

    /// Compiles all pipelines, and moves each dispatch that has a rejected one to its next valid choice.
    pub fn compile(&mut self) -> Result<()> {
        while self.needs_compilation {
            compile_all(self.calls().flat_map(|call| call.bound.pipelines()))?;
            self.reconfigure(LaunchConfiguration::is_rejected)?;
            let is_compiled = self.calls().flat_map(|call| call.bound.pipelines()).all(|it| it.get_raw().is_some());
            self.needs_compilation = !is_compiled;
        }
        Ok(())
    }

    fn bind(
        &mut self,
        program: &Loaded,
        resources: Resources<'_>,
        configuration: Arc<LaunchConfiguration>,
    ) -> Result<BoundCall> {
        resources.check(program, &configuration)?;
        self.reserve_scratch(program, configuration.launch.scratch_size())?;
        BoundCall::new(program, resources, configuration, self.scratch.as_deref())
    }

    /// Where the scratch is too small, moves all dispatches to a larger buffer, so that the smaller one is freed.
    fn reserve_scratch(&mut self, program: &Loaded, size: u64) -> Result<()> {
        if size <= self.scratch.as_ref().map_or(0, |scratch| scratch.raw.size()) {
            return Ok(());
        }
        let scratch = &**self.scratch.insert(program.gpu.get_scratch(size)?);
        for item in &mut self.items {
            if let Item::Dispatch(RecordedCall { program, resources, bound, .. }) = item
                && bound.configuration.launch.scratch_size() > 0
            {
                *bound = BoundCall::new(&program.0, resources.resources(), bound.configuration.clone(), Some(scratch))?;
            }
        }
        Ok(())
    }
}

impl Item {
    pub fn as_call(&self) -> Option<&RecordedCall> {
        match self {
            Self::Dispatch(call) => Some(call),
            Self::Transfer(_) => None,
        }
    }

    pub fn bytes(&self) -> u64 {
        match self {
            Self::Dispatch(call) => call.bytes,
            Self::Transfer(transfer) => transfer.bytes(),
        }
    }
}
