//! Rotary position embedding.

use super::{Kernel, indices_below, named, strided::Rows};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("rope_forward", |call| rotate(call, "x", "y", 1.0)).with_inputs(generate_positions),
    Kernel::new("rope_backward", |call| rotate(call, "dy", "dx", -1.0)).with_inputs(generate_positions),
];

fn generate_positions(call: &Call) -> Tensors {
    named([("positions", indices_below(1 << 20, call.tensors.get("positions").map_or(0, Vec::len)))])
}

fn rotate(call: &Call, input: &str, output: &str, direction: f64) -> Tensors {
    let [batch, tokens, heads, head_dim] = call.sizes(["batch", "tokens", "heads", "head_dim"]);
    let [stride, first_position] = call.sizes(["stride", "first_position"]);
    let interleaved = call.parameter("pairing", "half_split") == "interleaved";
    let [rotary_dim] = if call.flag("partial", false) { call.sizes(["rotary_dim"]) } else { [head_dim] };
    let positions = call.flag("explicit_positions", false).then(|| call.tensor("positions"));
    let get_rows = |name| Rows::new(name, batch * tokens, heads * head_dim, stride);
    let (mut values, frequencies) = (get_rows(input).read(call), call.tensor("frequencies"));
    for (index, head) in values.chunks_mut(head_dim.max(1)).enumerate() {
        let token = index / heads;
        let position = first_position as f64 + positions.map_or((token % tokens) as f64, |positions| positions[token]);
        for (pair, frequency) in frequencies.iter().enumerate() {
            let (sin, cos) = (direction * position * frequency).sin_cos();
            let (a, b) = if interleaved { (2 * pair, 2 * pair + 1) } else { (pair, pair + rotary_dim / 2) };
            (head[a], head[b]) = (head[a] * cos - head[b] * sin, head[b] * cos + head[a] * sin);
        }
    }
    Rows::write(call, [(get_rows(call.output(output, input)), values)])
}
