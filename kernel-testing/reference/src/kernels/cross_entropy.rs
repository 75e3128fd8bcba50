//! Softmax cross-entropy.

use super::{Kernel, indices_below, log_sum_exp, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[Kernel::new("cross_entropy", run).with_inputs(inputs)];

fn inputs(call: &Call) -> Tensors {
    let [rows, cols] = call.sizes(["rows", "cols"]);
    named([("targets", indices_below(cols, rows)), ("loss_scale", vec![1024.0])])
}

fn run(call: &Call) -> Tensors {
    let (logits, [cols, ignore_index]) = (call.tensor("logits"), call.sizes(["cols", "ignore_index"]));
    let (mut loss, mut dlogits) = (Vec::new(), Vec::new());
    for (row, &target) in call.tensor("targets").iter().enumerate() {
        let (logits, target) = (&logits[row * cols..][..cols], target as usize);
        let lse = log_sum_exp(logits);
        let (row_loss, weight) = match logits.get(target) {
            _ if target == ignore_index => (0.0, 0.0),
            Some(logit) => (lse - logit, 1.0),
            None => (f64::NAN, f64::NAN),
        };
        loss.push(row_loss);
        let gradient = |col: usize| weight * ((logits[col] - lse).exp() - f64::from(col == target));
        dlogits.extend((0..cols).map(|col| if target == ignore_index { 0.0 } else { gradient(col) }));
    }

    let mut outputs = named([("loss", loss)]);
    if call.flag("gradient", true) {
        let loss_scale = if call.flag("loss_scaling", false) { call.tensor("loss_scale")[0] } else { 1.0 };
        let scale = call.field("scale") * if loss_scale == 0.0 { 1.0 } else { loss_scale };
        outputs.insert(call.output("dlogits", "logits").to_owned(), dlogits.iter().map(|d| d * scale).collect());
    }
    outputs
}
