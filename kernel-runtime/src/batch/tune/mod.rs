//! Tuning: times each valid choice of a batch's calls, and puts the fastest in force.

mod compare;
mod report;
mod search;

use std::collections::BTreeSet;

use kernel_plan::Selection;
pub use report::{ChoiceResult, TuningProgress, TuningReport, TuningResult};

use super::Batch;
use crate::Result;

impl Batch {
    /// Times the valid variants and candidates of each call, and selects the fastest whose results agree with the
    /// default's. The choices take effect in this batch and in later calls on this `Gpu`, and are saved to its
    /// [tuning file](crate::Gpu::tuning_file). Progress is logged at the level `info`.
    ///
    /// It neither runs the batch nor touches its buffers: each call is measured on
    /// [synthetic ones](crate::Gpu::create_random_buffers), once for each shape class. Calls that force a variant or a
    /// candidate, bind a texture or a sampler, or have an indirect grid are skipped.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the file cannot be written. Calls that were tuned before the error stay tuned.
    pub fn tune(&mut self) -> Result<TuningReport> {
        self.tune_with_progress(|progress| log::info!("{progress}"))
    }

    /// As [`tune`](Self::tune), with each step reported to `on_progress`.
    ///
    /// # Errors
    /// As [`tune`](Self::tune).
    pub fn tune_with_progress(&mut self, mut on_progress: impl FnMut(TuningProgress<'_>)) -> Result<TuningReport> {
        let recording = self.recording.get_mut();
        let mut seen_keys = BTreeSet::new();
        let calls = recording.calls().filter(|call| {
            let configuration = &call.bound.configuration;
            call.selection == Selection::default()
                && !call.bound.is_empty()
                && call.resources.are_replaceable()
                && seen_keys.insert(
                    call.program.0.compute_tuning_key(&configuration.bytes, configuration.default_choice.variant),
                )
        });
        let calls: Vec<_> = calls.collect();

        let (call_count, mut results) = (calls.len(), Vec::new());
        let searched = calls.into_iter().enumerate().try_for_each(|(index, call)| {
            let (program, bytes) = (&call.program.0, &call.bound.configuration.bytes);
            let shape = program.values.describe_integers(bytes);
            on_progress(TuningProgress::Started { index, call_count, kernel: &program.name, shape: &shape });
            let result = program.named(search::find_fastest_choice(call, shape, &mut on_progress))?;
            on_progress(TuningProgress::Finished(&result));
            // The default has changed if it failed to compile, and the key with it.
            let key = program.compute_tuning_key(bytes, program.variant_index(&result.default.variant)?);
            self.gpu.tuning_state().insert(key, result.best.clone())?;
            results.push(result);
            Ok(())
        });
        // A slow candidate may have grown the pooled scratch.
        self.gpu.trim();
        searched.and(recording.reconfigure(|_| true))?;
        Ok(TuningReport { results })
    }
}
