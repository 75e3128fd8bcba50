//! A forward pass that is recorded once and replayed.

use anyhow::Result;
use kernel_runtime::{Batch, Gpu};

use crate::step::{self, Loss};
use crate::{AdapterFile, Element, Layout, Model, Rows, Settings};

/// Computes a model's loss without training.
pub struct Evaluator<T: Element> {
    batch: Batch,
    loss: Loss<T>,
}

impl<T: Element> Evaluator<T> {
    /// Records the pass for `batch_size` rows of `row_length` tokens. The default `adapter` leaves the model unchanged.
    pub fn new(gpu: &Gpu, model: &Model<T>, adapter: &AdapterFile, batch_size: u32, row_length: u32) -> Result<Self> {
        let (rank, alpha) = adapter.get_rank_and_alpha();
        let settings = Settings { batch: batch_size, tokens: row_length, rank: rank.try_into()?, alpha, seed: 0 };
        let layout = Layout::new(model, rank);
        settings.check_limits(gpu, model, &layout)?;
        let (weights, mut batch) = (gpu.upload(&adapter.to_weights(&layout)?)?, gpu.batch());
        let loss = step::record_evaluation(gpu, &mut batch, model, &layout, &weights, settings)?;
        Ok(Self { batch, loss })
    }

    /// The sum of the losses of the targets in `rows`.
    pub fn compute_loss_sum(&mut self, rows: &Rows) -> Result<f64> {
        self.loss.write_rows(&mut self.batch, rows)?;
        self.batch.run()?;
        Ok(self.loss.read_sum()?)
    }
}
