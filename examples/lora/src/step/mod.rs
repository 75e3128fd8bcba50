//! Records the model's forward and backward passes. Nothing runs here, and the batch keeps alive the buffers that it
//! binds, so activations are plain local values.

mod attention;
mod feed_forward;
mod linear;
mod loss;
mod matmul;
mod stream;

use kernel_runtime::{Batch, Buffer, Gpu, OptimizerState, Result};
pub use loss::Loss;

use crate::kernels::Kernels;
use crate::optimizer::Optimizer;
use crate::{Element, Layout, Model, Settings};

struct Recorder<'a, T: Element> {
    gpu: &'a Gpu,
    batch: &'a mut Batch,
    kernels: Kernels<T>,
    model: &'a Model<T>,
    settings: Settings,
    /// All tokens of a step, which are the rows of every activation.
    rows: u32,
    layout: &'a Layout,
    adapters: Buffer<T>,
    inputs: Inputs,
    gradients: &'a mut Buffer<f32>,
    /// The gradient between the two factors of up to three adapters.
    d_low: Buffer<T>,
}

/// The buffers that receive a step's [`Rows`](crate::Rows).
struct Inputs {
    token_ids: Buffer<u32>,
    targets: Buffer<u32>,
    segment_ids: Buffer<u32>,
}

/// The activations of the forward pass.
struct Activations<'a, T> {
    blocks: Vec<(attention::Saved<'a, T>, feed_forward::Saved<'a, T>)>,
    output: stream::Normed<'a, T>,
    /// Of the stream's shape, and free for reuse.
    branch: Buffer<T>,
}

/// Records the forward and backward passes, from token ids to the adapters' gradients.
pub fn record_training<T: Element>(
    gpu: &Gpu,
    batch: &mut Batch,
    model: &Model<T>,
    layout: &Layout,
    optimizer: &mut Optimizer,
    settings: Settings,
) -> Result<Loss<T>> {
    let mut step = Recorder::new(gpu, batch, model, layout, &optimizer.weights, &mut optimizer.gradients, settings)?;
    let Activations { blocks, output, branch: mut d_normed } = step.record_forward()?;

    // The stream's gradient is also that of each block's output, and each block adds to it on the way down.
    let mut d_stream = step.tensor(model.config.width)?;
    step.batch.clear(&mut d_stream)?;
    let head = step.record_head(&output.y, &optimizer.scaler, Some(&mut d_normed))?;
    step.norm_backward(&output, &d_normed, &mut d_stream)?;
    let (mut d_attention, mut d_hidden) = (step.attention_gradients()?, step.tensor(model.config.hidden)?);
    for (attention, mut feed_forward) in blocks.into_iter().rev() {
        step.feed_forward_backward(&mut feed_forward, &d_stream, &mut d_hidden, &mut d_normed)?;
        step.norm_backward(&feed_forward.input, &d_normed, &mut d_stream)?;
        step.attention_backward(&attention, &d_stream, &mut d_attention, &mut d_normed)?;
        step.norm_backward(&attention.input, &d_normed, &mut d_stream)?;
    }
    Ok(Loss::new(step.inputs, head, model.config.vocab))
}

/// Records the forward pass alone, with the adapters in `weights`.
pub fn record_evaluation<T: Element>(
    gpu: &Gpu,
    batch: &mut Batch,
    model: &Model<T>,
    layout: &Layout,
    weights: &Buffer<f32>,
    settings: Settings,
) -> Result<Loss<T>> {
    let mut no_gradients = gpu.zeros(0)?;
    let mut step = Recorder::new(gpu, batch, model, layout, weights, &mut no_gradients, settings)?;
    let output = step.record_forward()?.output;
    let head = step.record_head(&output.y, &OptimizerState::default().upload(gpu)?, None)?;
    Ok(Loss::new(step.inputs, head, model.config.vocab))
}

impl<'a, T: Element> Recorder<'a, T> {
    fn new(
        gpu: &'a Gpu,
        batch: &'a mut Batch,
        model: &'a Model<T>,
        layout: &'a Layout,
        weights: &Buffer<f32>,
        gradients: &'a mut Buffer<f32>,
        settings: Settings,
    ) -> Result<Self> {
        let rows = settings.batch * settings.tokens;
        let mut adapters = gpu.zeros(layout.len)?;
        T::convert(gpu, batch, weights, &mut adapters)?;
        let create_input = || gpu.zeros(rows as usize);
        let inputs = Inputs { token_ids: create_input()?, targets: create_input()?, segment_ids: create_input()? };
        let kernels = Kernels::new(gpu, model.list_formats())?;
        let d_low = gpu.zeros(rows as usize * 3 * settings.rank as usize)?;
        Ok(Self { gpu, batch, kernels, model, settings, rows, layout, adapters, inputs, gradients, d_low })
    }

    /// Each block reads the residual stream through a norm, and leaves its output in `branch` for the next norm to add.
    fn record_forward(&mut self) -> Result<Activations<'a, T>> {
        let model = self.model;
        let (mut branch, start) = (self.embed()?, self.tensor(model.config.width)?);
        let mut blocks: Vec<(attention::Saved<'_, T>, feed_forward::Saved<'_, T>)> = Vec::new();
        for layer in &model.layers {
            let stream = blocks.last().map_or(&start, |(_, last)| &last.input.stream);
            let attention = self.attention(layer, stream, &mut branch)?;
            let feed_forward = self.feed_forward(layer, &attention.input.stream, &mut branch)?;
            blocks.push((attention, feed_forward));
        }
        let stream = blocks.last().map_or(&start, |(_, last)| &last.input.stream);
        let output = self.add_and_norm(stream, &branch, &model.output_norm)?;
        Ok(Activations { blocks, output, branch })
    }

    /// A new activation, of `cols` values for each token.
    fn tensor(&self, cols: u32) -> Result<Buffer<T>> {
        self.gpu.zeros(self.rows as usize * cols as usize)
    }
}
