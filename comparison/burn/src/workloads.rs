//! The norms and dense products as tensor operations, with gradients in closed form.

use burn::tensor::{DType, Device, Distribution, Tensor};
use serde_json::Value;

/// Queues one call and returns its results.
pub type Workload = Box<dyn Fn() -> Vec<Tensor<2>>>;

/// The workload of a row, if its kernel is one of these and it sets no parameter but `dtype`.
pub fn of(row: &Value, device: &Device) -> Option<Workload> {
    if row["parameters"].as_object()?.keys().any(|name| name != "dtype") {
        return None;
    }
    let dtype = if row["parameters"]["dtype"] == "f16" { DType::F16 } else { DType::F32 };
    let size = |name: &str| row["fields"][name].as_u64().map(|size| size as usize);
    let random = |rows, cols| Tensor::<2>::random([rows, cols], Distribution::Uniform(-2.0, 2.0), (device, dtype));

    let kernel = row["kernel"].as_str()?;
    if let Some(direction) = kernel.strip_prefix("linear_") {
        let (m, n, k) = (size("m")?, size("n")?, size("k")?);
        let (a, b) = match direction {
            "forward" => (random(m, k), random(n, k).transpose()),
            "backward_input" => (random(m, n), random(n, k)),
            _ => (random(m, n).transpose(), random(m, k)),
        };
        return Some(Box::new(move || vec![a.clone().matmul(b.clone())]));
    }

    let (norm, direction) = kernel.split_once("norm_")?;
    let (rows, cols) = (size("rows")?, size("cols")?);
    let (x, weight) = (random(rows, cols), random(1, cols));
    let centred = norm == "layer";
    if direction == "forward" {
        let (bias, eps) = (centred.then(|| random(1, cols)), row["fields"]["eps"].as_f64()?);
        return Some(Box::new(move || norm_forward(x.clone(), weight.clone(), bias.clone(), eps)));
    }
    let (dy, mean, rstd) = (random(rows, cols), centred.then(|| random(rows, 1)), random(rows, 1));
    Some(Box::new(move || norm_backward(x.clone(), weight.clone(), dy.clone(), mean.clone(), rstd.clone())))
}

/// LayerNorm with a bias, and RMSNorm without.
fn norm_forward(x: Tensor<2>, weight: Tensor<2>, bias: Option<Tensor<2>>, eps: f64) -> Vec<Tensor<2>> {
    let normalize = |x: Tensor<2>| {
        let rstd = (x.clone().square().mean_dim(1) + eps).sqrt().recip();
        (x * rstd.clone() * weight, rstd)
    };
    let Some(bias) = bias else {
        let (y, rstd) = normalize(x);
        return vec![y, rstd];
    };
    let mean = x.clone().mean_dim(1);
    let (y, rstd) = normalize(x - mean.clone());
    vec![y + bias, mean, rstd]
}

/// LayerNorm with a mean, and RMSNorm without.
fn norm_backward(
    x: Tensor<2>,
    weight: Tensor<2>,
    dy: Tensor<2>,
    mean: Option<Tensor<2>>,
    rstd: Tensor<2>,
) -> Vec<Tensor<2>> {
    let centred = mean.is_some();
    let xhat = mean.into_iter().fold(x, |x, mean| x - mean) * rstd.clone();
    let dxhat = dy.clone() * weight;
    let through_rstd = (dxhat.clone() * xhat.clone()).mean_dim(1);
    let dxhat = if centred { dxhat.clone() - dxhat.mean_dim(1) } else { dxhat };
    let mut results = vec![(dxhat - xhat.clone() * through_rstd) * rstd, (dy.clone() * xhat).sum_dim(0)];
    results.extend(centred.then(|| dy.sum_dim(0)));
    results
}
