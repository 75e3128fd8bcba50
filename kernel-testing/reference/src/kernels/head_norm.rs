//! RMSNorm of the heads of a strided tensor.

use std::ops::Range;

use super::{Kernel, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("head_rmsnorm_forward", run_forward),
    Kernel::new("head_rmsnorm_backward", run_backward).with_inputs(|call| named([("rstd", compute_rstd(call, 1e-5))])),
];

/// The elements of each head of each token, in the layout "x" or "y".
fn list_heads(call: &Call, layout: &str) -> Vec<Range<usize>> {
    let [tokens, heads, head_dim] = call.sizes(["tokens", "heads", "head_dim"]);
    let [offset, stride, head_stride] =
        ["offset", "stride", "head_stride"].map(|name| call.field(&format!("{layout}_{name}")) as usize);
    let head_stride = if head_stride == 0 { head_dim } else { head_stride };
    let stride = if stride == 0 { heads * head_stride } else { stride };
    let starts = (0..tokens).flat_map(|token| (0..heads).map(move |head| offset + token * stride + head * head_stride));
    starts.map(|start| start..start + head_dim).collect()
}

/// The tensor `name` with the packed `values` in its `heads`. Its other elements keep their values.
fn scatter_heads(call: &Call, name: &str, heads: Vec<Range<usize>>, values: Vec<f64>) -> (String, Vec<f64>) {
    if heads.last().is_none_or(|last| last.end == values.len()) {
        return (name.to_owned(), values);
    }
    let mut tensor = call.tensor(name).to_vec();
    heads.into_iter().flatten().zip(values).for_each(|(index, value)| tensor[index] = value);
    (name.to_owned(), tensor)
}

fn compute_rstd(call: &Call, eps: f64) -> Vec<f64> {
    let x = call.tensor("x");
    let compute_mean_square = |head: &[f64]| head.iter().map(|x| x * x).sum::<f64>() / head.len() as f64;
    list_heads(call, "x").into_iter().map(|head| (compute_mean_square(&x[head]) + eps).sqrt().recip()).collect()
}

fn run_forward(call: &Call) -> Tensors {
    let (x, weight, rstd) = (call.tensor("x"), call.tensor("weight"), compute_rstd(call, call.field("eps")));
    let mut y = Vec::new();
    for (head, rstd) in list_heads(call, "x").into_iter().zip(&rstd) {
        y.extend(x[head].iter().zip(weight).map(|(x, weight)| x * rstd * weight));
    }
    let output = call.output("y", "x");
    Tensors::from([scatter_heads(call, output, list_heads(call, output), y), ("rstd".to_owned(), rstd)])
}

fn run_backward(call: &Call) -> Tensors {
    let [x, weight, dy, rstd] = ["x", "weight", "dy", "rstd"].map(|name| call.tensor(name));
    let (x_heads, dy_heads) = (list_heads(call, "x"), list_heads(call, call.output("y", "x")));
    let (mut dx, mut dweight) = (Vec::new(), vec![0.0; weight.len()]);
    for ((x_head, dy_head), rstd) in x_heads.iter().zip(dy_heads).zip(rstd) {
        let (x, dy) = (&x[x_head.clone()], &dy[dy_head]);
        let drstd: f64 = (0..x.len()).map(|index| dy[index] * weight[index] * x[index]).sum();
        for (index, dweight) in dweight.iter_mut().enumerate() {
            dx.push(dy[index] * weight[index] * rstd - drstd * rstd.powi(3) * x[index] / x.len() as f64);
            *dweight += dy[index] * x[index] * rstd;
        }
    }
    let mut outputs = Tensors::from([scatter_heads(call, call.output("dx", "dy"), x_heads, dx)]);
    outputs.extend(call.flag("weight_grad", true).then(|| call.accumulated("dweight", dweight)));
    outputs
}
