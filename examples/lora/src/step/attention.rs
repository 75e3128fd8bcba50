//! A layer's attention.

use kernel_runtime::{Buffer, Result};

use super::Recorder;
use super::linear::Adapted;
use super::stream::Normed;
use crate::kernels::{attention, attention_back, fused_attention, fused_attention_back, rope, rope_back};
use crate::model::Layer;
use crate::{Config, Element, Settings};

/// What the backward pass needs.
pub struct Saved<'a, T> {
    pub input: Normed<'a, T>,
    to_qkv: Vec<Adapted<'a, T>>,
    qkv: Vec<Buffer<T>>,
    y: Buffer<T>,
    lse: Buffer<f32>,
    output: Adapted<'a, T>,
}

/// The gradients within a block. All blocks use the same ones.
pub struct Gradients<T> {
    fused: [Buffer<T>; 1],
    separate: [Buffer<T>; 3],
    dy: Buffer<T>,
}

impl<'a, T: Element> Recorder<'a, T> {
    /// Adds `branch` to the stream, and replaces it with this block's output.
    pub fn attention(
        &mut self,
        layer: &'a Layer<T>,
        stream: &Buffer<T>,
        branch: &mut Buffer<T>,
    ) -> Result<Saved<'a, T>> {
        let (Settings { batch, tokens, .. }, Config { heads, kv_heads, head_dim, .. }) =
            (self.settings, self.model.config);
        let input = self.add_and_norm(stream, branch, &layer.attention_norm)?;
        let (to_qkv, mut qkv) = self.project_all(&layer.qkv, &input.y)?;
        for ((heads, stride), x) in self.rotated(&qkv).into_iter().zip(&mut qkv) {
            let params = rope::Params { batch, tokens, heads, head_dim, stride, first_position: 0 };
            self.batch.add(&self.kernels.rope, rope::Args { params, frequencies: &self.model.rope_frequencies, x })?;
        }
        let (mut y, mut lse) = (self.tensor(heads * head_dim)?, self.gpu.zeros(self.rows as usize * heads as usize)?);
        let (scale, segment_ids) = (self.model.config.attention_scale(), &self.inputs.segment_ids);
        if let [q, k, v] = &qkv[..] {
            let params =
                attention::Params { batch, tokens, heads, kv_heads, head_dim, q_stride: 0, kv_stride: 0, scale };
            let args = attention::Args { params, q, k, v, segment_ids, y: &mut y, lse: &mut lse };
            self.batch.add(&self.kernels.attention, args)?;
        } else {
            let params = fused_attention::Params { batch, tokens, heads, kv_heads, head_dim, stride: 0, scale };
            let args = fused_attention::Args { params, qkv: &qkv[0], segment_ids, y: &mut y, lse: &mut lse };
            self.batch.add(&self.kernels.fused_attention, args)?;
        }
        let output = self.project(&layer.output, &y, branch)?;
        Ok(Saved { input, to_qkv, qkv, y, lse, output })
    }

    pub fn attention_gradients(&self) -> Result<Gradients<T>> {
        let Config { heads, kv_heads, head_dim, .. } = self.model.config;
        let of = |heads: u32| self.tensor(heads * head_dim);
        Ok(Gradients {
            fused: [of(heads + 2 * kv_heads)?],
            separate: [of(heads)?, of(kv_heads)?, of(kv_heads)?],
            dy: of(heads)?,
        })
    }

    /// Turns the gradient of the block's output into that of its normed input.
    pub fn attention_backward(
        &mut self,
        saved: &Saved<T>,
        d_output: &Buffer<T>,
        gradients: &mut Gradients<T>,
        dx: &mut Buffer<T>,
    ) -> Result<()> {
        let (Settings { batch, tokens, .. }, Config { heads, kv_heads, head_dim, .. }) =
            (self.settings, self.model.config);
        let (Saved { input, to_qkv, qkv, y, lse, output }, Gradients { fused, separate, dy }) = (saved, gradients);
        self.project_backward(y, [(output, d_output)], dy)?;
        let (scale, segment_ids) = (self.model.config.attention_scale(), &self.inputs.segment_ids);
        let d_qkv: &mut [_] = if let ([q, k, v], [dq, dk, dv]) = (&qkv[..], &mut *separate) {
            let params =
                attention_back::Params { batch, tokens, heads, kv_heads, head_dim, q_stride: 0, kv_stride: 0, scale };
            let args = attention_back::Args { params, q, k, v, segment_ids, y, lse, dy, dq, dk, dv };
            self.batch.add(&self.kernels.attention_back, args)?;
            separate
        } else {
            let params = fused_attention_back::Params { batch, tokens, heads, kv_heads, head_dim, stride: 0, scale };
            let args =
                fused_attention_back::Args { params, qkv: &qkv[0], segment_ids, y, lse, dy, dqkv: &mut fused[0] };
            self.batch.add(&self.kernels.fused_attention_back, args)?;
            fused
        };
        for ((heads, stride), dy) in self.rotated(qkv).into_iter().zip(&mut *d_qkv) {
            let params = rope_back::Params { batch, tokens, heads, head_dim, stride, first_position: 0 };
            let args = rope_back::Args { params, frequencies: &self.model.rope_frequencies, dy };
            self.batch.add(&self.kernels.rope_back, args)?;
        }
        self.project_backward(&input.y, to_qkv.iter().zip(&*d_qkv), dx)
    }

    /// The heads that RoPE turns at the start of each tensor's rows, and the length of those rows.
    fn rotated(&self, qkv: &[Buffer<T>]) -> Vec<(u32, u32)> {
        let Config { heads, kv_heads, head_dim, .. } = self.model.config;
        match qkv {
            [_] => vec![(heads + kv_heads, (heads + 2 * kv_heads) * head_dim)],
            _ => vec![(heads, heads * head_dim), (kv_heads, kv_heads * head_dim)],
        }
    }
}
