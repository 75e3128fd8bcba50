//! A layer's SwiGLU network.

use kernel_runtime::{Buffer, Result};

use super::Recorder;
use super::linear::Adapted;
use super::stream::Normed;
use crate::Element;
use crate::kernels::{fused_swiglu, fused_swiglu_back, swiglu, swiglu_back};
use crate::model::Layer;

/// What the backward pass needs.
pub struct Saved<'a, T> {
    pub input: Normed<'a, T>,
    to_gate_up: Vec<Adapted<'a, T>>,
    gate_up: Vec<Buffer<T>>,
    hidden: Buffer<T>,
    down: Adapted<'a, T>,
}

impl<'a, T: Element> Recorder<'a, T> {
    /// Adds `branch` to the stream, and replaces it with this block's output.
    pub fn feed_forward(
        &mut self,
        layer: &'a Layer<T>,
        stream: &Buffer<T>,
        branch: &mut Buffer<T>,
    ) -> Result<Saved<'a, T>> {
        let (rows, cols) = (self.rows, self.model.config.hidden);
        let input = self.add_and_norm(stream, branch, &layer.feed_forward_norm)?;
        let (to_gate_up, gate_up) = self.project_all(&layer.gate_up, &input.y)?;
        let mut hidden = self.tensor(cols)?;
        if let [gate, up] = &gate_up[..] {
            let params = swiglu::Params { rows, cols, stride: 0 };
            self.batch.add(&self.kernels.swiglu, swiglu::Args { params, gate, up, y: &mut hidden })?;
        } else {
            let params = fused_swiglu::Params { rows, cols, stride: 0 };
            let args = fused_swiglu::Args { params, gate_up: &gate_up[0], y: &mut hidden };
            self.batch.add(&self.kernels.fused_swiglu, args)?;
        }
        let down = self.project(&layer.down, &hidden, branch)?;
        Ok(Saved { input, to_gate_up, gate_up, hidden, down })
    }

    /// Turns the gradient of the block's output into that of its normed input.
    pub fn feed_forward_backward(
        &mut self,
        saved: &mut Saved<T>,
        dy: &Buffer<T>,
        d_hidden: &mut Buffer<T>,
        dx: &mut Buffer<T>,
    ) -> Result<()> {
        let (rows, cols) = (self.rows, self.model.config.hidden);
        let Saved { input, to_gate_up, gate_up, hidden, down } = saved;
        self.project_backward(hidden, [(&*down, dy)], d_hidden)?;
        // In place: `gate_up` becomes its own gradient.
        if let [gate, up] = &mut gate_up[..] {
            let params = swiglu_back::Params { rows, cols, stride: 0 };
            self.batch.add(&self.kernels.swiglu_back, swiglu_back::Args { params, gate, up, dy: d_hidden })?;
        } else {
            let params = fused_swiglu_back::Params { rows, cols, stride: 0 };
            let args = fused_swiglu_back::Args { params, gate_up: &mut gate_up[0], dy: d_hidden };
            self.batch.add(&self.kernels.fused_swiglu_back, args)?;
        }
        self.project_backward(&input.y, to_gate_up.iter().zip(&*gate_up), dx)
    }
}
