//! One use of a program: its arguments are gathered, checked, bound and recorded.

mod arguments;
mod bound;
mod grid;
mod report;
mod resources;
mod staging;
mod violation;

use std::borrow::Cow;
use std::fmt;
use std::sync::Arc;

use arguments::Arguments;
pub(crate) use arguments::OwnedResources;
pub(crate) use bound::BoundCall;
use bytemuck::Pod;
pub use grid::{Extent, Grid};
use kernel_plan::{BindingKind, Selection};
use resources::Resource;
pub(crate) use resources::Resources;

use crate::error::error;
use crate::program::{LaunchConfiguration, Loaded, compile_all};
use crate::{Choice, Error, Gpu, Program, Result, Storage};

/// The arguments of one run of a [`Program`], by their names in the WGSL. An error in any of them is reported when
/// the call is run or recorded, before anything is written.
#[must_use = "a call does nothing until it is run, encoded or added to a batch"]
pub struct Call<'a> {
    pub(crate) program: &'a Program,
    pub(crate) arguments: Arguments<'a>,
    pub(crate) selection: Selection,
    first_error: Option<Error>,
}

impl Program {
    /// Starts a call.
    pub fn call(&self) -> Call<'_> {
        Call { program: self, arguments: Arguments::new(&self.0), selection: Selection::default(), first_error: None }
    }
}

impl<'a> Call<'a> {
    /// Copies the value of a uniform or an immediate.
    #[inline]
    pub fn uniform(self, name: &str, value: &impl Pod) -> Self {
        self.uniform_bytes(name, bytemuck::bytes_of(value))
    }

    /// Copies the bytes of a uniform or an immediate.
    #[inline]
    pub fn uniform_bytes(mut self, name: &str, bytes: &[u8]) -> Self {
        self.set_uniform(name, bytes);
        self
    }

    /// Sets one scalar of a uniform, by its name in the plan. The other scalars must be set or have defaults.
    pub fn field(mut self, name: &str, value: f64) -> Self {
        self.apply(|arguments, program| arguments.values.set_field(program, name, value));
        self
    }

    /// Sets several scalars, as [`field`](Self::field) does.
    pub fn fields(self, fields: &[(&str, f64)]) -> Self {
        fields.iter().fold(self, |call, &(name, value)| call.field(name, value))
    }

    /// Binds one buffer to each storage binding, in the order of [`Program::storage_bindings`].
    pub fn buffers<S: Storage + ?Sized + 'a>(mut self, buffers: impl IntoIterator<Item = &'a mut S>) -> Self {
        let bindings = self.program.entry().bindings.iter();
        let bindings: Vec<_> = bindings.filter(|binding| matches!(binding.kind, BindingKind::Storage(_))).collect();
        let buffers: Vec<_> = buffers.into_iter().collect();
        let (actual, expected) = (buffers.len(), bindings.len());
        if actual != expected {
            self.apply(|_, _| {
                Err(error!(Argument, "it has {expected} storage bindings, and was given {actual} buffers"))
            });
        }
        // An exclusive borrow serves a read-only binding too.
        bindings.into_iter().zip(buffers).fold(self, |call, (binding, buffer)| call.output(&binding.name, buffer))
    }

    /// Binds read-only storage. A `Buffer<u8>` stands for any element type.
    #[inline]
    pub fn input<S: Storage + ?Sized>(mut self, name: &str, buffer: &'a S) -> Self {
        self.apply(|arguments, program| arguments.set_buffer(program, name, buffer.region(), S::LAYOUT, false));
        self
    }

    /// Binds writable storage. A `Buffer<u8>` stands for any element type.
    #[inline]
    pub fn output<S: Storage + ?Sized>(mut self, name: &str, buffer: &'a mut S) -> Self {
        let region = S::region(buffer);
        self.apply(|arguments, program| arguments.set_buffer(program, name, region, S::LAYOUT, true));
        self
    }

    /// Binds a sampled or a storage texture.
    pub fn texture(mut self, name: &str, view: &'a wgpu::TextureView) -> Self {
        self.apply(|arguments, program| arguments.set_view(program, name, Resource::Texture(Cow::Borrowed(view))));
        self
    }

    /// Binds a sampler.
    pub fn sampler(mut self, name: &str, sampler: &'a wgpu::Sampler) -> Self {
        self.apply(|arguments, program| arguments.set_view(program, name, Resource::Sampler(Cow::Borrowed(sampler))));
        self
    }

    /// Gives the grid of the passes that declare none.
    #[inline]
    pub fn grid(mut self, grid: Grid<'a>) -> Self {
        self.arguments.grid = Some(grid.into());
        self
    }

    /// Runs this variant in place of the default. It must still be valid for the device and the uniforms.
    pub fn force_variant(mut self, name: &str) -> Self {
        match self.program.0.variant_index(name) {
            Ok(index) => self.selection.variant = Some(index),
            Err(error) => self.apply(|_, _| Err(error)),
        }
        self
    }

    /// Runs this candidate in place of the default, in the forced variant or else the first in which it is valid.
    pub fn force_candidate(mut self, name: &str) -> Self {
        self.selection.candidate = Some(name.to_owned());
        self
    }

    /// Forces a variant, and its candidate if the choice has one.
    pub fn force_choice(mut self, choice: &Choice) -> Self {
        self.selection.candidate.clone_from(&choice.candidate);
        self.force_variant(&choice.variant)
    }

    /// The name of the variant that would run. Only the uniforms need to have been given. It compiles nothing, so it
    /// reflects a fallback only after the run or the warm-up in which a pipeline failed to compile.
    ///
    /// # Errors
    /// If a uniform is missing or breaks a requirement, or no variant is valid.
    pub fn variant(&self) -> Result<&'a str> {
        let program = &self.program.0;
        Ok(program.get_variant_name(program.named(self.configure())?.launch.choice.variant))
    }

    /// The name of the candidate that would run, or `None` if the variant declares no candidates.
    ///
    /// # Errors
    /// As [`variant`](Self::variant).
    pub fn candidate(&self) -> Result<Option<&'a str>> {
        let program = &self.program.0;
        Ok(program.get_candidate_name(program.named(self.configure())?.launch.choice))
    }

    /// The variant and the candidate that would run.
    ///
    /// # Errors
    /// As [`variant`](Self::variant).
    pub fn choice(&self) -> Result<Choice> {
        let program = &self.program.0;
        Ok(program.name_choice(program.named(self.configure())?.launch.choice))
    }

    /// Each pair of a variant and a candidate that is valid for the call, within what it forces, in the order of
    /// declaration. Only the uniforms need to have been given.
    ///
    /// # Errors
    /// If a uniform is missing or breaks a requirement.
    pub fn valid_choices(&self) -> Result<Vec<Choice>> {
        let program = &self.program.0;
        let choices = self.get_uniform_bytes().and_then(|bytes| program.list_valid_choices(bytes, &self.selection));
        Ok(program.named(choices)?.into_iter().map(|choice| program.name_choice(choice)).collect())
    }

    /// The bytes of scratch that the call would use. Only the uniforms need to have been given.
    ///
    /// # Errors
    /// As [`variant`](Self::variant).
    pub fn scratch_bytes(&self) -> Result<u64> {
        Ok(self.program.0.named(self.configure())?.launch.scratch_size())
    }

    /// Submits the call, without waiting for it unless the kernel was compiled with `sanitize = true`.
    ///
    /// # Errors
    /// If an argument is missing, too short, misaligned, aliased or of another device, if no variant is valid and
    /// compiles, or if the device is out of memory or lost. A sanitized kernel also returns its first out-of-bounds
    /// access, or else the elements of its outputs that it left unwritten.
    pub fn run(self) -> Result<()> {
        let program = &self.program.0;
        program.named(self.prepare().and_then(|call| {
            program.gpu.submit(|encoder| call.record_pass(encoder))?;
            call.check_report(program)
        }))
    }

    /// Records the call into an encoder of the same device, which may be submitted at any time or never.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the kernel is sanitized. The encoder is then untouched.
    pub fn encode(self, encoder: &mut wgpu::CommandEncoder) -> Result<()> {
        let call = self.program.0.named(self.prepare())?;
        self.program.0.named(call.ensure_encodable())?;
        call.record_pass(encoder);
        let lease = call.configuration.uniforms.lease.clone();
        encoder.on_submitted_work_done(move || drop(lease));
        Ok(())
    }

    pub(crate) fn set_uniform(&mut self, name: &str, bytes: &[u8]) {
        self.apply(|arguments, program| arguments.values.set(program, name, bytes));
    }

    /// Changes the arguments, and keeps the first error.
    fn apply(&mut self, change: impl FnOnce(&mut Arguments<'a>, &Loaded) -> Result<()>) {
        if let Err(error) = change(&mut self.arguments, &self.program.0) {
            self.first_error.get_or_insert(error);
        }
    }

    fn get_uniform_bytes(&self) -> Result<&[u8]> {
        if let Some(error) = &self.first_error {
            return Err(error.clone());
        }
        self.arguments.values.ensure_complete(&self.program.0)?;
        Ok(&self.arguments.values.bytes)
    }

    pub(crate) fn configure(&self) -> Result<Arc<LaunchConfiguration>> {
        self.program.0.configure(self.get_uniform_bytes()?, &self.selection)
    }

    /// Does all that can fail before recording. It repeats with the next valid choice while a pipeline is rejected.
    fn prepare(&self) -> Result<BoundCall> {
        let (program, resources) = (&*self.program.0, self.arguments.resources());
        let gpu = &program.gpu;
        loop {
            let configuration = self.configure()?;
            resources.check(program, &configuration)?;
            let scratch_size = configuration.launch.scratch_size();
            let scratch = (scratch_size > 0).then(|| gpu.get_scratch(scratch_size)).transpose()?;
            let call = BoundCall::new(program, resources, configuration, scratch.as_deref())?;
            compile_all(call.pipelines())?;
            if !call.configuration.is_rejected() {
                gpu.pools().uniforms.flush(gpu)?;
                return Ok(call);
            }
        }
    }
}

impl fmt::Debug for Call<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Call")
            .field("program", self.program)
            .field("first_error", &self.first_error)
            .finish_non_exhaustive()
    }
}

impl Gpu {
    /// Compiles the pipelines that these calls would use, on all cores, and runs nothing. The calls need only their
    /// uniforms: see [`Kernel::with_uniforms`](crate::Kernel::with_uniforms).
    ///
    /// # Errors
    /// If a uniform is missing, or a call has no variant that is valid and compiles.
    pub fn warm_up<'a>(&self, calls: impl IntoIterator<Item = Call<'a>>) -> Result<()> {
        let mut calls: Vec<_> = calls.into_iter().collect();
        while !calls.is_empty() {
            let configurations = calls.iter().map(|call| call.program.0.named(call.configure()));
            let configurations = configurations.collect::<Result<Vec<_>>>()?;
            compile_all(configurations.iter().flat_map(|it| &it.pipelines).map(|pipeline| &**pipeline))?;
            let rejected = calls.into_iter().zip(configurations).filter(|(_, it)| it.is_rejected());
            calls = rejected.map(|(call, _)| call).collect();
        }
        Ok(())
    }
}
