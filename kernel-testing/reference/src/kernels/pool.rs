//! Max and average pooling of images with channels last.

use super::{Kernel, named};
use crate::{Call, Tensors, random};

pub(super) const KERNELS: &[Kernel] =
    &[Kernel::new("pool2d_forward", forward), Kernel::new("pool2d_backward", backward).with_inputs(generate_indices)];

/// The inputs of one output element.
struct Window {
    /// The index in `x` of its channel in the image's first pixel.
    base: usize,
    channels: usize,
    /// Its pixels within the image, as `row * width + column`.
    pixels: Vec<usize>,
    divisor: f64,
}

impl Window {
    fn get_index(&self, pixel: usize) -> usize {
        self.base + pixel * self.channels
    }

    /// The pixel of the last NaN, or else of the first maximum.
    fn find_max(&self, x: &[f64]) -> usize {
        let load = |pixel| x[self.get_index(pixel)];
        let select = |best, pixel| if load(pixel) > load(best) || load(pixel).is_nan() { pixel } else { best };
        self.pixels.iter().copied().reduce(select).expect("the padding is smaller than the window")
    }
}

/// The coordinates within the image that each window covers along the `axis` "height" or "width".
fn list_spans(call: &Call, axis: &str) -> Vec<std::ops::Range<usize>> {
    let [size, window, stride, padding] =
        ["", "window_", "stride_", "padding_"].map(|prefix| call.field(&format!("{prefix}{axis}")) as usize);
    let starts = (0..=size + 2 * padding - window).step_by(stride);
    starts.map(|start| start.saturating_sub(padding)..(start + window - padding).min(size)).collect()
}

/// In the order of `y`.
fn list_windows(call: &Call) -> Vec<Window> {
    let [batch, height, width, channels] = call.sizes(["batch", "height", "width", "channels"]);
    let (row_spans, column_spans) = (list_spans(call, "height"), list_spans(call, "width"));
    let area = call.flag("count_padding", true).then(|| call.field("window_height") * call.field("window_width"));
    let mut windows = Vec::new();
    for (image, rows) in (0..batch).flat_map(|image| row_spans.iter().map(move |rows| (image, rows))) {
        for (columns, channel) in column_spans.iter().flat_map(|span| (0..channels).map(move |index| (span, index))) {
            let pixels = rows.clone().flat_map(|row| columns.clone().map(move |column| row * width + column));
            let pixels: Vec<_> = pixels.collect();
            let (base, divisor) = (image * height * width * channels + channel, area.unwrap_or(pixels.len() as f64));
            windows.push(Window { base, channels, pixels, divisor });
        }
    }
    windows
}

fn is_max(call: &Call) -> bool {
    call.parameter("op", "max") == "max"
}

fn get_input_len(call: &Call) -> usize {
    call.sizes(["batch", "height", "width", "channels"]).iter().product()
}

/// What the forward kernel saves for a random input.
fn generate_indices(call: &Call) -> Tensors {
    let x = random(0, get_input_len(call));
    named([("indices", list_windows(call).iter().map(|window| window.find_max(&x) as f64).collect())])
}

fn forward(call: &Call) -> Tensors {
    let (x, windows) = (call.tensor("x"), list_windows(call));
    if !is_max(call) {
        let sum = |window: &Window| window.pixels.iter().map(|&pixel| x[window.get_index(pixel)]).sum::<f64>();
        return named([("y", windows.iter().map(|window| sum(window) / window.divisor).collect())]);
    }
    let maxima = windows.iter().map(|window| (window, window.find_max(x)));
    let (y, indices) = maxima.map(|(window, pixel)| (x[window.get_index(pixel)], pixel as f64)).unzip();
    if call.flag("save_indices", true) { named([("y", y), ("indices", indices)]) } else { named([("y", y)]) }
}

fn backward(call: &Call) -> Tensors {
    let (mut dx, indices) = (vec![0.0; get_input_len(call)], is_max(call).then(|| call.tensor("indices")));
    for (index, (window, dy)) in list_windows(call).iter().zip(call.tensor("dy")).enumerate() {
        match indices {
            Some(indices) => dx[window.get_index(indices[index] as usize)] += dy,
            None => window.pixels.iter().for_each(|&pixel| dx[window.get_index(pixel)] += dy / window.divisor),
        }
    }
    named([("dx", dx)])
}
