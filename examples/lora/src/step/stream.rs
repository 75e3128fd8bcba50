//! The residual stream: the embedding that starts it, and the norms that add to it and read it.

use kernel_runtime::{Buffer, Result};

use super::Recorder;
use crate::Element;
use crate::kernels::{embed, norm, norm_back, packed_embed};
use crate::projection::Matrix;

/// The stream at some depth, and its norm.
pub struct Normed<'a, T> {
    pub stream: Buffer<T>,
    pub y: Buffer<T>,
    rstd: Buffer<f32>,
    weight: &'a Buffer<f32>,
}

impl<'a, T: Element> Recorder<'a, T> {
    pub fn embed(&mut self) -> Result<Buffer<T>> {
        let (tokens, vocab, cols) = (self.rows, self.model.config.vocab, self.model.config.width);
        let (ids, mut y) = (&self.inputs.token_ids, self.tensor(cols)?);
        match &self.model.embedding.matrix {
            Matrix::Packed(weight, format) => {
                let params = packed_embed::Params { tokens, vocab, cols };
                let args = packed_embed::Args { params, ids, weight, y: &mut y };
                self.batch.add(&self.kernels.packed[format].embed, args)?;
            }
            Matrix::Dense(weight) => {
                let params = embed::Params { tokens, vocab, cols };
                self.batch.add(&self.kernels.embed, embed::Args { params, ids, weight, y: &mut y })?;
            }
        }
        Ok(y)
    }

    pub fn add_and_norm(
        &mut self,
        residual: &Buffer<T>,
        x: &Buffer<T>,
        weight: &'a Buffer<f32>,
    ) -> Result<Normed<'a, T>> {
        let (rows, cols, eps) = (self.rows, self.model.config.width, self.model.config.eps);
        let (mut stream, mut y, mut rstd) = (self.tensor(cols)?, self.tensor(cols)?, self.gpu.zeros(rows as usize)?);
        let params = norm::Params { rows, cols, eps };
        let args = norm::Args { params, x, residual, weight, sum: &mut stream, y: &mut y, rstd: &mut rstd };
        self.batch.add(&self.kernels.norm, args)?;
        Ok(Normed { stream, y, rstd, weight })
    }

    /// Adds to `dx`, the stream's gradient.
    pub fn norm_backward(&mut self, normed: &Normed<T>, dy: &Buffer<T>, dx: &mut Buffer<T>) -> Result<()> {
        let Normed { stream: x, rstd, weight, .. } = normed;
        let params = norm_back::Params { rows: self.rows, cols: self.model.config.width };
        self.batch.add(&self.kernels.norm_back, norm_back::Args { params, x, weight, dy, rstd, dx }).map(drop)
    }
}
