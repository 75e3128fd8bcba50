//! The output head and the loss. Logits would be by far the largest tensor, so a few rows at a time go forward, become
//! their own gradient and go back.

use kernel_runtime::{Batch, Buffer, Dispatch, Result};

use super::matmul::Matmul;
use super::{Inputs, Recorder};
use crate::kernels::cross_entropy;
use crate::{Element, IGNORED, Rows};

/// WebGPU's default limit on a binding.
const MAX_LOGIT_BYTES: u64 = 128 << 20;
/// Chunks start at multiples of this many rows, which is 256 bytes of targets, so that any device binds them.
const ROW_ALIGNMENT: u32 = 64;

/// The recorded output head.
pub struct Head<T: Element> {
    losses: Buffer<f32>,
    chunks: Vec<(Dispatch<cross_entropy::Kernel<T>>, cross_entropy::Params)>,
}

/// The inputs and the output of the recorded passes.
pub struct Loss<T: Element> {
    inputs: Inputs,
    head: Head<T>,
    vocab: u32,
}

impl<T: Element> Recorder<'_, T> {
    /// Writes each token's loss, and into `dx` the scaled gradient of their mean with respect to the head's input `x`.
    pub fn record_head(
        &mut self,
        x: &Buffer<T>,
        loss_scale: &Buffer<f32>,
        mut dx: Option<&mut Buffer<T>>,
    ) -> Result<Head<T>> {
        let (vocab, width) = (self.model.config.vocab, self.model.config.width);
        let head = &self.model.head.as_ref().unwrap_or(&self.model.embedding).matrix;
        let budget = MAX_LOGIT_BYTES.min(self.gpu.limits().max_storage_buffer_binding_size);
        let fitting = (budget / size_of::<T>() as u64 / u64::from(vocab)) as u32;
        // A power of two divides the usual sizes of step evenly.
        let chunk = (1 << fitting.max(ROW_ALIGNMENT).ilog2()).min(self.rows);

        let logits = &mut self.gpu.zeros(chunk as usize * vocab as usize)?;
        let (targets, mut losses) = (&self.inputs.targets, self.gpu.zeros(self.rows as usize)?);
        let mut chunks = Vec::new();
        let no_adapter = self.gpu.zeros(0)?;
        for first in (0..self.rows).step_by(chunk as usize) {
            let rows = chunk.min(self.rows - first);
            let span = |cols: u32| first as usize * cols as usize..(first + rows) as usize * cols as usize;
            let matmul =
                Matmul { matrix: head, m: rows, n: vocab, k: width, rank: 0, low: &no_adapter, factor: &no_adapter };
            matmul.forward(self.batch, &self.kernels, &x.slice(span(width))?, logits)?;
            let params = cross_entropy::Params { rows, cols: vocab, ignore_index: IGNORED, scale: 0.0 };
            let (targets, loss) = (&targets.slice(span(1))?, &mut losses.slice_mut(span(1))?);
            let args = cross_entropy::Args { params, logits, targets, loss_scale, loss };
            chunks.push((self.batch.add(&self.kernels.cross_entropy, args)?, params));
            if let Some(dx) = &mut dx {
                matmul.backward(self.batch, &self.kernels, logits, &mut dx.slice_mut(span(width))?, false)?;
            }
        }
        Ok(Head { losses, chunks })
    }
}

impl<T: Element> Loss<T> {
    pub(super) fn new(inputs: Inputs, head: Head<T>, vocab: u32) -> Self {
        Self { inputs, head, vocab }
    }

    /// Uploads the rows that the next run of `batch` reads.
    pub fn write_rows(&mut self, batch: &mut Batch, rows: &Rows) -> anyhow::Result<()> {
        let targets = rows.targets.iter().filter(|&&target| target != IGNORED);
        if let Some(token) = rows.inputs.iter().chain(targets).find(|&&token| token >= self.vocab) {
            anyhow::bail!("the token {token} is outside the model's table of {}", self.vocab);
        }
        self.inputs.token_ids.write(&rows.inputs)?;
        self.inputs.targets.write(&rows.targets)?;
        self.inputs.segment_ids.write(&rows.segment_ids)?;
        let scale = 1.0 / rows.count_targets().max(1) as f32;
        for (dispatch, params) in &self.head.chunks {
            batch.set(dispatch, &cross_entropy::Params { scale, ..*params })?;
        }
        Ok(())
    }

    /// The sum of the targets' losses.
    pub fn read_sum(&self) -> Result<f64> {
        Ok(self.head.losses.read()?.into_iter().map(f64::from).sum())
    }
}
