//! The depthwise causal convolution.

use super::segments::{compute_positions, generate_segment_ids};
use super::{Kernel, add_bias, column_sums, extend_inputs, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("causal_conv1d_forward", forward).with_inputs(generate_segment_ids),
    Kernel::new("causal_conv1d_backward", backward)
        .with_inputs(|call| extend_inputs(call, generate_segment_ids, backward_inputs)),
];

fn forward(call: &Call) -> Tensors {
    named([("y", call.activation("silu").forward(&preact(call)))])
}

fn backward(call: &Call) -> Tensors {
    let (x, weight) = (call.tensor("x"), call.tensor("weight"));
    let dpreact = call.activation("silu").backward(&preact(call), call.tensor("dy"));
    let (mut dx, mut dweight) = (vec![0.0; x.len()], vec![0.0; weight.len()]);
    for_each_term(call, |output, tap, input| {
        dweight[tap] += dpreact[output] * input.map_or(0.0, |input| x[input]);
        if let Some(input) = input {
            dx[input] += dpreact[output] * weight[tap];
        }
    });

    let mut outputs = named([("dx", dx)]);
    if call.flag("weight_grad", true) {
        let [channels] = call.sizes(["channels"]);
        outputs.extend([call.accumulated("dweight", dweight)]);
        outputs.extend(call.flag("bias", false).then(|| call.accumulated("dbias", column_sums(&dpreact, channels))));
    }
    outputs
}

fn backward_inputs(call: &Call) -> Tensors {
    named([("dy", call.activation("silu").clear_of_kinks(&preact(call), call.tensor("dy")))])
}

fn preact(call: &Call) -> Vec<f64> {
    let (x, weight) = (call.tensor("x"), call.tensor("weight"));
    let mut preact = vec![0.0; x.len()];
    for_each_term(call, |output, tap, input| preact[output] += weight[tap] * input.map_or(0.0, |input| x[input]));
    if call.flag("bias", false) {
        add_bias(&mut preact, call.tensor("bias"));
    }
    preact
}

/// Visits each product of the convolution: its index in `y`, in `weight` and, unless it is padding, in `x`.
fn for_each_term(call: &Call, mut visit: impl FnMut(usize, usize, Option<usize>)) {
    let [channels] = call.sizes(["channels"]);
    let taps: usize = call.parameter("taps", "4").parse().expect("`taps` is a number");
    for (row, position) in compute_positions(call).into_iter().enumerate() {
        for tap in 0..taps {
            let delay = taps - 1 - tap;
            let source = (delay <= position).then(|| row - delay);
            for channel in 0..channels {
                visit(row * channels + channel, channel * taps + tap, source.map(|row| row * channels + channel));
            }
        }
    }
}
