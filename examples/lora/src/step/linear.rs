//! A frozen projection and its adapters: `y = x Wᵀ + low Bᵀ`, where `low = (alpha / rank) x Aᵀ`.

use kernel_runtime::{Buffer, Result};

use super::Recorder;
use super::matmul::Matmul;
use crate::Element;
use crate::kernels::{linear, linear_back, weight_grad};
use crate::projection::Projection;

/// What the backward pass needs of one call, besides its input.
pub struct Adapted<'a, T> {
    projection: &'a Projection<T>,
    low: Buffer<T>,
}

/// Some calls, and their outputs.
type Projected<'a, T> = (Vec<Adapted<'a, T>>, Vec<Buffer<T>>);

impl<'a, T: Element> Recorder<'a, T> {
    pub fn project(
        &mut self,
        projection: &'a Projection<T>,
        x: &Buffer<T>,
        y: &mut Buffer<T>,
    ) -> Result<Adapted<'a, T>> {
        let ([m, n, k, rank], [a, b]) = (self.sizes(projection), self.layout.ranges(projection));
        let (a, b, mut low) = (self.adapters.slice(a)?, self.adapters.slice(b)?, self.tensor(rank)?);
        let params = linear::Params { m, n: rank, k, alpha: self.settings.alpha / self.settings.rank as f32 };
        self.batch.add(&self.kernels.linear, linear::Args { params, x, weight: &a, y: &mut low })?;
        let matmul = Matmul { matrix: &projection.matrix, m, n, k, rank, low: &low, factor: &b };
        matmul.forward(self.batch, &self.kernels, x, y)?;
        Ok(Adapted { projection, low })
    }

    /// Projects `x` into new tensors.
    pub fn project_all(&mut self, projections: &'a [Projection<T>], x: &Buffer<T>) -> Result<Projected<'a, T>> {
        let mut project = |projection: &'a Projection<T>| {
            let mut y = self.tensor(projection.outputs())?;
            Ok((self.project(projection, x, &mut y)?, y))
        };
        projections.iter().map(&mut project).collect()
    }

    /// Writes the gradients of the adapters that read `x`, given that of each call's output, and their sum for `x`.
    pub fn project_backward<'b>(
        &mut self,
        x: &Buffer<T>,
        calls: impl IntoIterator<Item = (&'b Adapted<'b, T>, &'b Buffer<T>)>,
        dx: &mut Buffer<T>,
    ) -> Result<()> {
        for (index, (Adapted { projection, low }, dy)) in calls.into_iter().enumerate() {
            let ([m, n, k, rank], [a, b]) = (self.sizes(projection), self.layout.ranges(projection));
            let alpha = self.settings.alpha / self.settings.rank as f32;
            let Self { batch, kernels, adapters, gradients, d_low, .. } = self;

            let (params, dweight) =
                (weight_grad::Params { m, n, k: rank, alpha: 1.0 }, &mut gradients.slice_mut(b.clone())?);
            batch.add(&kernels.weight_grad, weight_grad::Args { params, x: low, dy, dweight })?;
            let (params, weight) = (linear_back::Params { m, n, k: rank, alpha }, &adapters.slice(b)?);
            batch.add(&kernels.linear_back, linear_back::Args { params, dy, weight, dx: d_low })?;
            let (params, dweight) =
                (weight_grad::Params { m, n: rank, k, alpha: 1.0 }, &mut gradients.slice_mut(a.clone())?);
            batch.add(&kernels.weight_grad, weight_grad::Args { params, x, dy: d_low, dweight })?;
            let matmul = Matmul { matrix: &projection.matrix, m, n, k, rank, low: d_low, factor: &adapters.slice(a)? };
            matmul.backward(batch, kernels, dy, dx, index > 0)?;
        }
        Ok(())
    }

    /// The tokens, the outputs, the inputs, and the rank of all its adapters together.
    fn sizes(&self, projection: &Projection<T>) -> [u32; 4] {
        [self.rows, projection.outputs(), projection.inputs, projection.parts.len() as u32 * self.settings.rank]
    }
}
