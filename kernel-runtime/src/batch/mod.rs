//! Work that is recorded once and run many times.

#[cfg(not(target_family = "wasm"))]
mod benchmark;
mod profile;
mod recording;
mod replay;
mod timing;
#[cfg(not(target_family = "wasm"))]
mod tune;

use std::fmt;
use std::marker::PhantomData;
use std::sync::atomic::{AtomicU64, Ordering};

#[cfg(not(target_family = "wasm"))]
pub use benchmark::{Benchmark, BenchmarkOptions};
use bytemuck::Pod;
use kernel_plan::Selection;
use parking_lot::RwLock;
pub use profile::{Profile, Timing};
use recording::{Item, Recording};
#[cfg(not(target_family = "wasm"))]
pub use tune::{ChoiceResult, TuningProgress, TuningReport, TuningResult};

use crate::error::{ensure, error};
use crate::memory::Transfer;
use crate::program::{Loaded, Values};
use crate::{Call, Elements, Gpu, Kernel, Result};

/// A sequence of kernels, copies and clears that runs as a whole, any number of times.
///
/// Arguments are checked and bound as they are added, and are borrowed only for that long: the batch keeps their
/// memory alive, one kernel's output can feed the next, and buffers can be written between runs. The first run
/// compiles the pipelines that are still missing, in parallel.
pub struct Batch {
    gpu: Gpu,
    id: u64,
    /// The first run writes it, since a pipeline that fails to compile changes its dispatch.
    recording: RwLock<Recording>,
}

/// A kernel `K` in a [`Batch`], whose uniforms [`Batch::set`] changes.
pub struct Dispatch<K> {
    batch: u64,
    index: usize,
    kernel: PhantomData<fn() -> K>,
}

impl Gpu {
    /// An empty batch.
    pub fn batch(&self) -> Batch {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        Batch { gpu: self.clone(), id, recording: RwLock::default() }
    }
}

impl Batch {
    /// Appends a kernel.
    ///
    /// # Errors
    /// As [`Call::run`]. The batch then runs as it did before.
    pub fn add<'a, K: Kernel>(&mut self, kernel: &'a K, args: K::Args<'a>) -> Result<Dispatch<K>> {
        self.add_call(kernel.call(args))?;
        Ok(Dispatch { batch: self.id, index: self.recording.get_mut().items.len() - 1, kernel: PhantomData })
    }

    /// Appends an untyped call.
    ///
    /// # Errors
    /// As [`Call::run`]. The batch then runs as it did before.
    pub fn add_call(&mut self, call: Call<'_>) -> Result<()> {
        let program = &call.program.0;
        if program.gpu != self.gpu {
            return program.named(Err(error!(Argument, "the kernel belongs to another `Gpu` than the batch")));
        }
        program.named(self.recording.get_mut().push_call(&call))
    }

    /// Appends a copy of all elements of `from` to `to`.
    ///
    /// # Errors
    /// As [`Elements::copy_from`].
    pub fn copy<T: Pod>(&mut self, from: &Elements<T>, to: &mut Elements<T>) -> Result<()> {
        self.recording.get_mut().items.push(Item::Transfer(Transfer::new(&self.gpu, Some(&from.region), &to.region)?));
        Ok(())
    }

    /// Appends a step that sets a buffer's bytes to zero.
    ///
    /// # Errors
    /// As [`Elements::clear`].
    pub fn clear<T: Pod>(&mut self, buffer: &mut Elements<T>) -> Result<()> {
        self.recording.get_mut().items.push(Item::Transfer(Transfer::new(&self.gpu, None, &buffer.region)?));
        Ok(())
    }

    /// Changes a dispatch's uniforms for later runs, rechecking its shapes and recomputing its grids. Runs and
    /// encodings made before keep the old ones.
    ///
    /// # Errors
    /// If a buffer is now too short, or the dispatch would need another variant. It then stays as it was.
    pub fn set<K: Kernel>(&mut self, dispatch: &Dispatch<K>, uniforms: &K::Uniforms) -> Result<()> {
        ensure!(dispatch.batch == self.id, Argument, "the dispatch belongs to another batch");
        let program = self.recording.get_mut().get_call(dispatch.index).program.clone();
        program.0.named(self.set_uniforms::<K>(dispatch.index, &program.0, uniforms))
    }

    /// The number of kernels, copies and clears.
    pub fn len(&self) -> usize {
        self.recording.read().items.len()
    }

    /// Whether nothing has been added.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn set_uniforms<K: Kernel>(&mut self, index: usize, program: &Loaded, uniforms: &K::Uniforms) -> Result<()> {
        let mut values = Values::new(program);
        let mut written = Ok(());
        K::write_uniforms(uniforms, &mut |name, bytes| {
            written = written.clone().and_then(|()| values.set(program, name, bytes));
        });
        written.and_then(|()| values.ensure_complete(program))?;
        let recording = self.recording.get_mut();
        let call = recording.get_call(index);
        let (current, variant) = (&call.bound.configuration, call.bound.configuration.default_choice.variant);
        // The dispatch keeps its variant, unless that is known not to compile. This concerns the variant that would run
        // without tuning, so that a tuning file never decides whether this is an error.
        let configuration = match program.configure(&values.bytes, &call.selection) {
            Ok(new) if new.default_choice.variant == variant || current.is_rejected() => new,
            _ => program.configure(&values.bytes, &Selection { variant: Some(variant), ..call.selection.clone() })?,
        };
        recording.rebind(index, configuration)
    }
}

impl fmt::Debug for Batch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("gpu", &self.gpu).field("len", &self.len()).finish_non_exhaustive()
    }
}

impl<K> Clone for Dispatch<K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Dispatch<K> {}

impl<K> fmt::Debug for Dispatch<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Dispatch").field(&self.index).finish()
    }
}
