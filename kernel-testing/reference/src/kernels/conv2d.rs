//! The 2D convolution and its two gradients.

use super::linear::dpreact;
use super::{Kernel, add_bias, column_sums};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("conv2d_forward", forward),
    Kernel::new("conv2d_backward_input", backward_input),
    Kernel::new("conv2d_backward_weight", backward_weight),
];

fn forward(call: &Call) -> Tensors {
    let (x, weight) = (call.tensor("x"), call.tensor("weight"));
    let mut preact =
        vec![0.0; [call.sizes(["batch", "out_channels"]), compute_output_size(call)].concat().iter().product()];
    visit_products(call, |input, filter, output| preact[output] += x[input] * weight[filter]);
    if call.flag("bias", false) {
        add_bias(&mut preact, call.tensor("bias"));
    }
    let mut outputs = Tensors::from([("y".to_owned(), call.activation("none").forward(&preact))]);
    outputs.extend(call.flag("save_preact", false).then(|| ("preact".to_owned(), preact)));
    outputs
}

fn backward_input(call: &Call) -> Tensors {
    let (dpreact, weight) = (dpreact(call), call.tensor("weight"));
    let mut dx = vec![0.0; call.sizes(["batch", "height", "width", "in_channels"]).iter().product()];
    visit_products(call, |input, filter, output| dx[input] += dpreact[output] * weight[filter]);
    [call.accumulated("dx", dx)].into()
}

fn backward_weight(call: &Call) -> Tensors {
    let (dpreact, x, [out_channels]) = (dpreact(call), call.tensor("x"), call.sizes(["out_channels"]));
    let mut dweight =
        vec![0.0; call.sizes(["out_channels", "kernel_size", "kernel_size", "in_channels"]).iter().product()];
    visit_products(call, |input, filter, output| dweight[filter] += dpreact[output] * x[input]);
    let mut outputs = Tensors::from([call.accumulated("dweight", dweight)]);
    outputs.extend(call.flag("bias", false).then(|| call.accumulated("dbias", column_sums(&dpreact, out_channels))));
    outputs
}

/// Returns the height and the width of `y`.
fn compute_output_size(call: &Call) -> [usize; 2] {
    let [size, stride, padding] = call.sizes(["kernel_size", "stride", "padding"]);
    call.sizes(["height", "width"]).map(|extent| (extent + 2 * padding - size) / stride + 1)
}

/// Visits the indices in `x`, `weight` and `y` of each term of the convolution.
fn visit_products(call: &Call, mut visit: impl FnMut(usize, usize, usize)) {
    let [batch, height, width, in_channels, out_channels] =
        call.sizes(["batch", "height", "width", "in_channels", "out_channels"]);
    let ([size, stride, padding], [out_height, out_width]) =
        (call.sizes(["kernel_size", "stride", "padding"]), compute_output_size(call));
    for pixel in 0..batch * out_height * out_width {
        for tap in 0..size * size {
            let row =
                (pixel / out_width % out_height * stride + tap / size).checked_sub(padding).filter(|&row| row < height);
            let column =
                (pixel % out_width * stride + tap % size).checked_sub(padding).filter(|&column| column < width);
            let (Some(row), Some(column)) = (row, column) else { continue };
            let input = ((pixel / (out_height * out_width) * height + row) * width + column) * in_channels;
            for filter in 0..out_channels {
                for channel in 0..in_channels {
                    visit(
                        input + channel,
                        (filter * size * size + tap) * in_channels + channel,
                        pixel * out_channels + filter,
                    );
                }
            }
        }
    }
}
