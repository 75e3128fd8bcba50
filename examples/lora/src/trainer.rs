//! A training step that is recorded once and replayed.

use anyhow::{Result, ensure};
use kernel_runtime::{Batch, Gpu, Profile};

use crate::optimizer::{Optimizer, Update};
use crate::projection::Projection;
use crate::step::{self, Loss};
use crate::{Element, Layout, Model, Rows, State};

/// What is fixed for a whole run.
#[derive(Clone, Copy, Debug)]
pub struct Settings {
    /// The rows in a step.
    pub batch: u32,
    /// The tokens in a row.
    pub tokens: u32,
    /// The adapters' rank.
    pub rank: u32,
    /// An adapter's output is multiplied by `alpha / rank`.
    pub alpha: f32,
    /// Decides the adapters' first values.
    pub seed: u64,
}

impl Settings {
    /// Checks that the largest activation and the adapters each fit in one of the device's bindings.
    pub(crate) fn check_limits<T: Element>(&self, gpu: &Gpu, model: &Model<T>, layout: &Layout) -> Result<()> {
        let limit = gpu.limits().max_storage_buffer_binding_size;
        let (rows, weights) = (u64::from(self.batch) * u64::from(self.tokens), layout.len as u64);
        let max_width = model.projections().map(Projection::outputs).fold(model.config.width, u32::max);
        let max_rows = limit / (u64::from(max_width) * size_of::<T>() as u64);
        ensure!(
            rows <= max_rows,
            "a step of {rows} tokens is over this device's {max_rows}; lower --batch or --tokens"
        );
        ensure!(weights <= limit / 4, "{weights} adapter weights are over this device's {}; lower --rank", limit / 4);
        Ok(())
    }
}

/// Trains adapters on a model.
pub struct Trainer<T: Element> {
    layout: Layout,
    batch: Batch,
    loss: Loss<T>,
    optimizer: Optimizer,
    update: Update,
}

impl<T: Element> Trainer<T> {
    /// Allocates all memory and records the step. The first step compiles its pipelines.
    pub fn new(gpu: &Gpu, model: &Model<T>, settings: Settings) -> Result<Self> {
        let layout = Layout::new(model, settings.rank as usize);
        settings.check_limits(gpu, model, &layout)?;

        // The loss is a mean, so this scale gives logits the same gradients at any size of step.
        let loss_scale = 8.0 * (settings.batch * settings.tokens).next_power_of_two() as f32;
        let mut optimizer = Optimizer::new(gpu, &layout.initial_weights(settings.seed), loss_scale)?;
        let mut batch = gpu.batch();
        let loss = step::record_training(gpu, &mut batch, model, &layout, &mut optimizer, settings)?;
        let update = optimizer.record(gpu, &mut batch, &layout.mask())?;
        Ok(Self { layout, batch, loss, optimizer, update })
    }

    /// Takes a step, and returns the mean loss from before it.
    pub fn step(&mut self, rows: &Rows, learning_rate: f32) -> Result<f32> {
        self.loss.write_rows(&mut self.batch, rows)?;
        self.update.set_learning_rate(&mut self.batch, learning_rate)?;
        self.batch.run()?;
        Ok((self.loss.read_sum()? / rows.count_targets().max(1) as f64) as f32)
    }

    /// Repeats the last step with each kernel timed.
    pub fn profile(&self) -> Result<Profile> {
        Ok(self.batch.profile()?)
    }

    /// Where each adapter lies in the state and the gradients.
    pub fn layout(&self) -> &Layout {
        &self.layout
    }

    /// The last step's gradients before clipping, times the loss scale that it began with.
    pub fn scaled_gradients(&self) -> Result<Vec<f32>> {
        Ok(self.optimizer.gradients.read()?)
    }

    /// Reads the adapters and the optimizer back.
    pub fn state(&self) -> Result<State> {
        Ok(self.optimizer.read()?)
    }

    /// Continues from a state.
    pub fn restore(&mut self, state: &State) -> Result<()> {
        Ok(self.optimizer.write(state)?)
    }
}
