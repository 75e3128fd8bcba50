//! The kernels, one family to a module. To add a family, list its `KERNELS` in [`FAMILIES`].

mod attention;
mod conv;
mod conv2d;
mod copy;
mod cross_entropy;
mod delta_rule;
mod dropout;
mod elementwise;
mod embedding;
mod formulas;
mod head_norm;
mod linear;
mod norm;
mod optimizer;
mod pool;
mod reduce;
mod rope;
mod segments;
mod strided;

use crate::{Call, Tensors};

const FAMILIES: &[&[Kernel]] = &[
    attention::KERNELS,
    conv::KERNELS,
    conv2d::KERNELS,
    copy::KERNELS,
    cross_entropy::KERNELS,
    delta_rule::KERNELS,
    dropout::KERNELS,
    elementwise::KERNELS,
    embedding::KERNELS,
    formulas::KERNELS,
    head_norm::KERNELS,
    linear::KERNELS,
    norm::KERNELS,
    optimizer::KERNELS,
    pool::KERNELS,
    reduce::KERNELS,
    rope::KERNELS,
    // One family to a line.
];

pub(crate) struct Kernel {
    name: &'static str,
    pub(crate) run: fn(&Call) -> Tensors,
    pub(crate) dependent_inputs: fn(&Call) -> Tensors,
    pub(crate) tolerance_factor: f64,
}

impl Kernel {
    /// A kernel whose inputs may all be random.
    const fn new(name: &'static str, run: fn(&Call) -> Tensors) -> Self {
        Self { name, run, dependent_inputs: |_| Tensors::new(), tolerance_factor: 1.0 }
    }

    /// See [`Call::dependent_inputs`].
    const fn with_inputs(self, dependent_inputs: fn(&Call) -> Tensors) -> Self {
        Self { dependent_inputs, ..self }
    }

    /// See [`Call::get_tolerance_factor`].
    const fn with_tolerance_factor(self, tolerance_factor: f64) -> Self {
        Self { tolerance_factor, ..self }
    }
}

pub(crate) fn find(name: &str) -> &'static Kernel {
    let mut kernels = FAMILIES.iter().copied().flatten();
    kernels.find(|kernel| kernel.name == name).unwrap_or_else(|| panic!("the kernel `{name}` has no reference"))
}

fn named<const N: usize>(tensors: [(&str, Vec<f64>); N]) -> Tensors {
    tensors.into_iter().map(|(name, values)| (name.to_owned(), values)).collect()
}

/// The inputs that `generate` gives, with those that `derive` computes from them.
fn extend_inputs(call: &Call, generate: fn(&Call) -> Tensors, derive: fn(&Call) -> Tensors) -> Tensors {
    let (mut call, mut inputs) = (call.clone(), generate(call));
    call.tensors.extend(inputs.clone());
    inputs.extend(derive(&call));
    inputs
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add_scaled(sum: &mut [f64], factor: f64, values: &[f64]) {
    sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += factor * value);
}

/// The sum of each column of a matrix.
fn column_sums(matrix: &[f64], cols: usize) -> Vec<f64> {
    let mut sums = vec![0.0; cols];
    matrix.iter().zip((0..cols).cycle()).for_each(|(value, col)| sums[col] += value);
    sums
}

/// Adds `bias` to each row of a matrix.
fn add_bias(matrix: &mut [f64], bias: &[f64]) {
    matrix.iter_mut().zip(bias.iter().cycle()).for_each(|(value, bias)| *value += bias);
}

/// The element-wise product, with `b` repeated where it is one row.
fn multiply(a: &[f64], b: &[f64]) -> Vec<f64> {
    a.iter().zip(b.iter().cycle()).map(|(a, b)| a * b).collect()
}

/// log(Σ exp(value)), which is NaN where PyTorch's softmax is.
fn log_sum_exp(values: &[f64]) -> f64 {
    let peak = values.iter().copied().fold(f64::NEG_INFINITY, f64::max);
    peak + values.iter().map(|value| (value - peak).exp()).sum::<f64>().ln()
}

/// Seeded whole numbers under `bound`.
fn indices_below(bound: usize, len: usize) -> Vec<f64> {
    let mut rng = fastrand::Rng::with_seed(0);
    (0..len).map(|_| rng.usize(..bound.max(1)) as f64).collect()
}
