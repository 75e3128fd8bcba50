//! The copy between strided views.

use super::{Kernel, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[Kernel::new("strided_copy", strided_copy)];

/// The indices in `tensor` of its view's elements, in row-major order.
fn list_indices(call: &Call, tensor: &str) -> Vec<usize> {
    (0..4).fold(vec![call.field(&format!("{tensor}_offset")) as usize], |starts, axis| {
        let [size, stride] = call.sizes([&format!("size{axis}"), &format!("{tensor}_stride{axis}")]);
        starts.into_iter().flat_map(|start| (0..size).map(move |index| start + index * stride)).collect()
    })
}

fn strided_copy(call: &Call) -> Tensors {
    let (x, y_indices, accumulates) = (call.tensor("x"), list_indices(call, "y"), call.flag("accumulate", false));
    let has_gaps = y_indices.iter().any(|&index| index >= y_indices.len());
    let mut y = if has_gaps || accumulates { call.tensor("y").to_vec() } else { vec![0.0; y_indices.len()] };
    for (x_index, y_index) in list_indices(call, "x").into_iter().zip(y_indices) {
        y[y_index] = if accumulates { y[y_index] + x[x_index] } else { x[x_index] };
    }
    named([("y", y)])
}
