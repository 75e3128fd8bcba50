//! RMSNorm and LayerNorm. The first is the second with a mean of zero and no bias.

use super::{Kernel, add_bias, column_sums, multiply, named};
use crate::activation::Activation;
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("rmsnorm_forward", |call| Norm::Rms.forward(call)),
    Kernel::new("rmsnorm_backward", |call| Norm::Rms.backward(call)).with_inputs(|call| Norm::Rms.inputs(call)),
    Kernel::new("layernorm_forward", |call| Norm::Layer.forward(call)),
    Kernel::new("layernorm_backward", |call| Norm::Layer.backward(call)).with_inputs(|call| Norm::Layer.inputs(call)),
];

/// The `eps` of the forward call that a backward call's saved statistics come from.
const USUAL_EPS: f64 = 1e-5;

#[derive(Clone, Copy, PartialEq)]
enum Norm {
    Rms,
    Layer,
}

/// One number of each kind for each row.
struct Statistics {
    mean: Vec<f64>,
    rstd: Vec<f64>,
}

impl Norm {
    fn forward(self, call: &Call) -> Tensors {
        let mut x = call.tensor("x").to_vec();
        if call.flag("residual", false) {
            add(&mut x, call.tensor("residual"));
        }
        let statistics = self.statistics(call, &x, call.field("eps"));
        let preact = self.affine(call, &statistics.normalize(&x));
        let mut outputs = named([("y", call.activation("none").forward(&preact)), ("rstd", statistics.rstd)]);
        if self == Self::Layer {
            outputs.insert("mean".into(), statistics.mean);
        }
        outputs.extend(call.flag("residual", false).then(|| ("sum".into(), x)));
        outputs
    }

    fn backward(self, call: &Call) -> Tensors {
        let ([rows, cols], x) = (call.sizes(["rows", "cols"]), call.tensor("x"));
        let statistics = match (self, call.flag("saved_stats", true)) {
            (_, false) => self.statistics(call, x, call.field("eps")),
            (Self::Rms, _) => Statistics { mean: vec![0.0; rows], rstd: call.tensor("rstd").to_vec() },
            (Self::Layer, _) => Statistics { mean: call.tensor("mean").to_vec(), rstd: call.tensor("rstd").to_vec() },
        };
        let xhat = statistics.normalize(x);
        let dpreact = match call.activation("none") {
            Activation::None => call.tensor("dy").to_vec(),
            activation => activation.backward(&self.affine(call, &xhat), call.tensor("dy")),
        };
        let dxhat = multiply(&dpreact, call.tensor("weight"));

        let mut dx = Vec::with_capacity(rows * cols);
        for (row, rstd) in statistics.rstd.iter().enumerate() {
            let (xhat, dxhat) = (&xhat[row * cols..][..cols], &dxhat[row * cols..][..cols]);
            let (through_mean, through_rstd) = (self.centre(dxhat), mean(&multiply(dxhat, xhat)));
            dx.extend(dxhat.iter().zip(xhat).map(|(dxhat, xhat)| rstd * (dxhat - through_mean - xhat * through_rstd)));
        }

        if call.flag("residual", false) {
            add(&mut dx, call.tensor("dx"));
        }
        let mut outputs = named([("dx", dx)]);
        if call.flag("weight_grad", true) {
            outputs.extend([call.accumulated("dweight", column_sums(&multiply(&dpreact, &xhat), cols))]);
            outputs.extend((self == Self::Layer).then(|| call.accumulated("dbias", column_sums(&dpreact, cols))));
        }
        outputs
    }

    fn inputs(self, call: &Call) -> Tensors {
        let x = call.tensor("x");
        let statistics = self.statistics(call, x, call.fields.get("eps").copied().unwrap_or(USUAL_EPS));
        let dy = match call.activation("none") {
            Activation::None => call.tensor("dy").to_vec(),
            activation => activation.clear_of_kinks(&self.affine(call, &statistics.normalize(x)), call.tensor("dy")),
        };
        named([("mean", statistics.mean), ("rstd", statistics.rstd), ("dy", dy)])
    }

    fn statistics(self, call: &Call, x: &[f64], eps: f64) -> Statistics {
        let [rows, cols] = call.sizes(["rows", "cols"]);
        let of_row = |row: usize| {
            let x = &x[row * cols..][..cols];
            let centre = self.centre(x);
            let squares: Vec<_> = x.iter().map(|x| (x - centre) * (x - centre)).collect();
            (centre, 1.0 / (mean(&squares) + eps).sqrt())
        };
        let (mean, rstd) = (0..rows).map(of_row).unzip();
        Statistics { mean, rstd }
    }

    fn centre(self, row: &[f64]) -> f64 {
        if self == Self::Layer { mean(row) } else { 0.0 }
    }

    fn affine(self, call: &Call, xhat: &[f64]) -> Vec<f64> {
        let mut preact = multiply(xhat, call.tensor("weight"));
        if self == Self::Layer {
            add_bias(&mut preact, call.tensor("bias"));
        }
        preact
    }
}

impl Statistics {
    fn normalize(&self, x: &[f64]) -> Vec<f64> {
        let cols = x.len() / self.mean.len().max(1);
        x.iter().enumerate().map(|(i, x)| (x - self.mean[i / cols]) * self.rstd[i / cols]).collect()
    }
}

fn mean(row: &[f64]) -> f64 {
    row.iter().sum::<f64>() / row.len() as f64
}

fn add(sums: &mut [f64], terms: &[f64]) {
    sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
}
