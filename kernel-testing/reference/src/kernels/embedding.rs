//! Embedding lookup.

use super::{Kernel, indices_below, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("embedding_forward", forward).with_inputs(ids),
    Kernel::new("embedding_backward", backward).with_inputs(ids),
];

fn get_vocab_offset(call: &Call) -> usize {
    if call.flag("sharded", false) { call.field("vocab_offset") as usize } else { 0 }
}

fn ids(call: &Call) -> Tensors {
    let [tokens, vocab] = call.sizes(["tokens", "vocab"]);
    named([("ids", indices_below(get_vocab_offset(call) + vocab, tokens))])
}

/// For each element of `y`, its index in the bound rows of the table, if it is there.
fn list_weight_indices(call: &Call) -> impl Iterator<Item = Option<usize>> {
    let (offset, [vocab, cols]) = (get_vocab_offset(call), call.sizes(["vocab", "cols"]));
    let rows = call.tensor("ids").iter().map(move |&id| (id as usize).checked_sub(offset).filter(|&row| row < vocab));
    rows.flat_map(move |row| (0..cols).map(move |col| Some(row? * cols + col)))
}

fn forward(call: &Call) -> Tensors {
    let (weight, previous) = (call.weights("weight"), (get_vocab_offset(call) > 0).then(|| call.tensor("y")));
    let y = list_weight_indices(call).enumerate().map(|(index, weight_index)| match weight_index {
        Some(weight_index) => weight[weight_index],
        None => previous.map_or(f64::NAN, |y| y[index]),
    });
    named([("y", y.collect())])
}

fn backward(call: &Call) -> Tensors {
    let mut dweight = vec![0.0; call.sizes(["vocab", "cols"]).iter().product()];
    for (weight_index, dy) in list_weight_indices(call).zip(call.tensor("dy")) {
        if let Some(weight_index) = weight_index {
            dweight[weight_index] += dy;
        }
    }
    [call.accumulated("dweight", dweight)].into()
}
