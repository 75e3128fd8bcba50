//! A linear layer, its two gradients, and the batched matmul.

use super::strided::Rows;
use super::{Kernel, add_bias, column_sums};
use crate::activation::Activation;
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("linear_forward", forward),
    Kernel::new("linear_backward_input", backward_input),
    Kernel::new("linear_backward_weight", backward_weight),
    Kernel::new("batched_matmul", multiply_batches),
];

fn forward(call: &Call) -> Tensors {
    let [m, n, k] = call.sizes(["m", "n", "k"]);
    let weight = transpose(&call.weights("weight"), n, k);
    let mut preact = product(call.field("alpha"), call.tensor("x"), &weight, [m, k, n]);
    add_low_rank(call, &mut preact, n, |factor, rank| transpose(factor, n, rank));
    if call.flag("bias", false) {
        add_bias(&mut preact, call.tensor("bias"));
    }
    let mut y = call.activation("none").forward(&preact);
    if call.flag("accumulate", false) {
        y.iter_mut().zip(read_output(call, "y")).for_each(|(value, before)| *value += before);
    }
    let outputs = [("y", y)].into_iter().chain(call.flag("save_preact", false).then_some(("preact", preact)));
    Rows::write(call, outputs.map(|(name, values)| (locate_output(call, name), values)))
}

fn multiply_batches(call: &Call) -> Tensors {
    let [batch, m, n, k] = call.sizes(["batch", "m", "n", "k"]);
    let read_matrix = |name: &str, index: usize, rows: usize, cols: usize| {
        let matrix = &call.tensor(name)[index * rows * cols..][..rows * cols];
        if call.flag(&format!("transpose_{name}"), false) { transpose(matrix, cols, rows) } else { matrix.to_vec() }
    };
    let multiply =
        |index| product(call.field("alpha"), &read_matrix("a", index, m, k), &read_matrix("b", index, k, n), [m, k, n]);
    [call.accumulated("y", (0..batch).flat_map(multiply).collect())].into()
}

/// Locates `y`, `dy` or `preact` in its tensor.
fn locate_output(call: &Call, name: &str) -> Rows {
    let [m, n] = call.sizes(["m", "n"]);
    Rows::new(name, m, n, if call.flag("strided", false) { call.field("stride") as usize } else { 0 })
}

fn read_output(call: &Call, name: &str) -> Vec<f64> {
    if call.flag("strided", false) { locate_output(call, name).read(call) } else { call.tensor(name).to_vec() }
}

fn backward_input(call: &Call) -> Tensors {
    let [m, n, k] = call.sizes(["m", "n", "k"]);
    let mut dx = product(call.field("alpha"), &dpreact(call), &call.weights("weight"), [m, n, k]);
    add_low_rank(call, &mut dx, k, |factor, _| factor.to_vec());
    [call.accumulated("dx", dx)].into()
}

fn backward_weight(call: &Call) -> Tensors {
    let [m, n, k] = call.sizes(["m", "n", "k"]);
    let dpreact = dpreact(call);
    let dweight = product(call.field("alpha"), &transpose(&dpreact, m, n), call.tensor("x"), [n, m, k]);
    let mut outputs = Tensors::from([call.accumulated("dweight", dweight)]);
    outputs.extend(call.flag("bias", false).then(|| call.accumulated("dbias", column_sums(&dpreact, n))));
    outputs
}

/// `upright` lays the factor out as `[rank, cols]`.
fn add_low_rank(call: &Call, sums: &mut [f64], cols: usize, upright: impl Fn(&[f64], usize) -> Vec<f64>) {
    if call.flag("low_rank", false) {
        let [m, rank] = call.sizes(["m", "rank"]);
        let terms =
            product(call.field("alpha"), call.tensor("low"), &upright(call.tensor("factor"), rank), [m, rank, cols]);
        sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
    }
}

pub(super) fn dpreact(call: &Call) -> Vec<f64> {
    match call.activation("none") {
        Activation::None => read_output(call, "dy"),
        activation => activation.backward(&read_output(call, "preact"), &read_output(call, "dy")),
    }
}

/// `alpha` times the product of `a[rows, depth]` and `b[depth, cols]`.
fn product(alpha: f64, a: &[f64], b: &[f64], [rows, depth, cols]: [usize; 3]) -> Vec<f64> {
    let mut out = vec![0.0; rows * cols];
    for row in 0..rows {
        let sums = &mut out[row * cols..][..cols];
        for step in 0..depth {
            let factor = a[row * depth + step];
            sums.iter_mut().zip(&b[step * cols..][..cols]).for_each(|(sum, b)| *sum += factor * b);
        }
        sums.iter_mut().for_each(|sum| *sum *= alpha);
    }
    out
}

fn transpose(matrix: &[f64], rows: usize, cols: usize) -> Vec<f64> {
    (0..cols).flat_map(|col| (0..rows).map(move |row| matrix[row * cols + col])).collect()
}
