//! Add, scale, cast and the gated activations.

use super::{Kernel, multiply, named, strided::Rows};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("add", add),
    Kernel::new("scale", scale),
    Kernel::new("cast", |call| named([("y", call.tensor("x").to_vec())])),
    Kernel::new("gated_forward", gated_forward),
    Kernel::new("gated_backward", gated_backward),
];

fn add(call: &Call) -> Tensors {
    let alpha = call.field("alpha");
    let sum = call.tensor("x").iter().zip(call.tensor("other")).map(|(x, other)| x + alpha * other);
    named([(call.output("y", "x"), sum.collect())])
}

fn scale(call: &Call) -> Tensors {
    named([(call.output("y", "x"), multiply(call.tensor("x"), &[call.field("alpha")]))])
}

/// Where `gate` and `up` lie.
fn factors(call: &Call) -> [Rows; 2] {
    let [rows, cols, stride] = call.sizes(["rows", "cols", "stride"]);
    if call.flag("fused", false) {
        Rows::side_by_side("gate_up", rows, [cols, cols], stride)
    } else {
        ["gate", "up"].map(|name| Rows::new(name, rows, cols, stride))
    }
}

fn gated_forward(call: &Call) -> Tensors {
    let [gate, up] = factors(call);
    let y = multiply(&call.activation("silu").forward(&gate.read(call)), &up.read(call));
    if call.flag("in_place", false) { Rows::write(call, [(gate, y)]) } else { named([("y", y)]) }
}

fn gated_backward(call: &Call) -> Tensors {
    let (places, activation, dy) = (factors(call), call.activation("silu"), call.tensor("dy"));
    let [gate, up] = places.each_ref().map(|place| place.read(call));
    let gradients = [activation.backward(&gate, &multiply(dy, &up)), multiply(dy, &activation.forward(&gate))];
    let places = if call.flag("in_place", false) { places } else { places.map(Rows::gradient) };
    Rows::write(call, places.into_iter().zip(gradients))
}
