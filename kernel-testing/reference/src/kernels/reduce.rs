//! Sums and means along an axis, and argmax.

use super::{Kernel, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("reduce_forward", forward),
    Kernel::new("reduce_backward", backward).with_inputs(|call| named([("counts", count_terms(call))])),
    Kernel::new("argmax", argmax),
];

fn is_mean(call: &Call) -> bool {
    call.parameter("op", "sum") == "mean"
}

/// Whether each position of `[outer, len]` takes part.
fn list_flags(call: &Call) -> Vec<bool> {
    if call.flag("masked", false) {
        call.tensor("mask").iter().map(|&flag| flag != 0.0).collect()
    } else {
        vec![true; call.sizes(["outer", "len"]).iter().product()]
    }
}

fn count_terms(call: &Call) -> Vec<f64> {
    let (flags, [outer, len]) = (list_flags(call), call.sizes(["outer", "len"]));
    (0..outer).map(|index| flags[index * len..][..len].iter().filter(|&&flag| flag).count() as f64).collect()
}

/// Each included element's index in `x`, with that of its result in `y`.
fn list_terms(call: &Call) -> impl Iterator<Item = (usize, usize)> {
    let [len, inner] = call.sizes(["len", "inner"]);
    let rows = list_flags(call).into_iter().enumerate().filter(|&(_, flag)| flag);
    rows.flat_map(move |(row, _)| (0..inner).map(move |col| (row * inner + col, row / len * inner + col)))
}

fn forward(call: &Call) -> Tensors {
    let (x, counts, [outer, inner]) = (call.tensor("x"), count_terms(call), call.sizes(["outer", "inner"]));
    let mut y = vec![0.0; outer * inner];
    list_terms(call).for_each(|(x_index, y_index)| y[y_index] += x[x_index]);
    if is_mean(call) {
        y.iter_mut().enumerate().for_each(|(index, sum)| *sum /= counts[index / inner]);
    }
    if is_mean(call) && call.flag("masked", false) { named([("y", y), ("counts", counts)]) } else { named([("y", y)]) }
}

fn backward(call: &Call) -> Tensors {
    let (dy, [outer, len, inner]) = (call.tensor("dy"), call.sizes(["outer", "len", "inner"]));
    let divisors = if is_mean(call) { count_terms(call) } else { vec![1.0; outer] };
    let mut dx = vec![0.0; outer * len * inner];
    list_terms(call).for_each(|(x_index, y_index)| dx[x_index] = dy[y_index] / divisors[y_index / inner]);
    named([("dx", dx)])
}

fn argmax(call: &Call) -> Tensors {
    let find_max = |row: &[f64]| {
        let max = row.iter().copied().fold(f64::NEG_INFINITY, f64::max);
        let first_nan = row.iter().position(|value| value.is_nan());
        first_nan.or_else(|| row.iter().position(|&value| value == max)).expect("the row is not empty") as f64
    };
    named([("indices", call.tensor("x").chunks((call.field("cols") as usize).max(1)).map(find_max).collect())])
}
