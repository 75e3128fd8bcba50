//! A frozen matrix and a low-rank term, multiplied in one kernel.

use kernel_runtime::{Batch, Elements, Float, Result};

use crate::kernels::{Kernels, dense, dense_back, packed, packed_back};
use crate::projection::Matrix;

/// The fields are those of the linear kernels, and `matrix` is their `weight`.
pub struct Matmul<'a, T> {
    pub matrix: &'a Matrix<T>,
    pub m: u32,
    pub n: u32,
    pub k: u32,
    pub rank: u32,
    pub low: &'a Elements<T>,
    pub factor: &'a Elements<T>,
}

impl<T: Float> Matmul<'_, T> {
    /// `y = x Wᵀ + low factorᵀ`.
    pub fn forward(&self, batch: &mut Batch, kernels: &Kernels<T>, x: &Elements<T>, y: &mut Elements<T>) -> Result<()> {
        let &Self { matrix, m, n, k, rank, low, factor } = self;
        match matrix {
            Matrix::Packed(weight, format) => {
                let params = packed::Params { m, n, k, rank, alpha: 1.0 };
                batch.add(&kernels.packed[format].linear, packed::Args { params, x, weight, low, factor, y }).map(drop)
            }
            Matrix::Dense(weight) => {
                let params = dense::Params { m, n, k, rank, alpha: 1.0 };
                batch.add(&kernels.dense, dense::Args { params, x, weight, low, factor, y }).map(drop)
            }
        }
    }

    /// `dx = dy W + low factor`, or `+=` if it `adds`.
    pub fn backward(
        &self,
        batch: &mut Batch,
        kernels: &Kernels<T>,
        dy: &Elements<T>,
        dx: &mut Elements<T>,
        adds: bool,
    ) -> Result<()> {
        let &Self { matrix, m, n, k, rank, low, factor } = self;
        match matrix {
            Matrix::Packed(weight, format) => {
                let params = packed_back::Params { m, n, k, rank, alpha: 1.0 };
                let args = packed_back::Args { params, dy, weight, low, factor, dx };
                batch.add(&kernels.packed[format].linear_back[usize::from(adds)], args).map(drop)
            }
            Matrix::Dense(weight) => {
                let params = dense_back::Params { m, n, k, rank, alpha: 1.0 };
                let args = dense_back::Args { params, dy, weight, low, factor, dx };
                batch.add(&kernels.dense_back[usize::from(adds)], args).map(drop)
            }
        }
    }
}
