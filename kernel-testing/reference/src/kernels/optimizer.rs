//! The gradient norm, with clipping and loss scaling, AdamW and SGD.

use super::{Kernel, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("gradient_norm", gradient_norm).with_inputs(inputs),
    Kernel::new("adamw", adamw).with_inputs(inputs),
    Kernel::new("sgd", sgd).with_inputs(inputs),
];

/// A run that is a few steps old.
fn inputs(call: &Call) -> Tensors {
    let mut inputs = named([("state", vec![0.25, 3.0, 1.0, 0.0, 0.5, 2.0, 0.0, 1.0])]);
    inputs.extend(call.tensors.get("v").map(|v| ("v".to_owned(), v.iter().map(|v| v.abs()).collect())));
    inputs
}

fn get_loss_scale(stored: f64) -> f64 {
    if stored == 0.0 { 1.0 } else { stored }
}

fn gradient_norm(call: &Call) -> Tensors {
    let mut state: [f64; 8] = call.tensor("state").try_into().expect("the state has eight numbers");
    let [scale, steps, norm, non_finite, multiplier, clean_steps, pending, skipped] = &mut state;
    let loss_scale = get_loss_scale(*scale);
    *pending += call.tensor("grad").iter().map(|grad| (grad / loss_scale).powi(2)).sum::<f64>();
    if *pending >= 2_f64.powi(127) {
        *pending = f64::INFINITY;
    }
    if call.flag("finish", true) {
        *scale = loss_scale;
        let (max_norm, interval) = (call.field("max_norm"), call.field("growth_interval"));
        *norm = std::mem::take(pending).sqrt();
        *non_finite = f64::from(!norm.is_finite());
        if norm.is_finite() {
            *multiplier = if max_norm > 0.0 { (max_norm / (*norm + 1e-6)).min(1.0) } else { 1.0 } / *scale;
            (*steps, *clean_steps) = (*steps + 1.0, *clean_steps + 1.0);
            if interval > 0.0 && *clean_steps >= interval {
                (*scale, *clean_steps) = (*scale * 2.0, 0.0);
            }
        } else {
            (*multiplier, *clean_steps, *skipped) = (0.0, 0.0, *skipped + 1.0);
            *scale /= if interval > 0.0 { 2.0 } else { 1.0 };
        }
    }
    named([("state", state.to_vec())])
}

/// The number of the step, and the gradient after unscaling and clipping. A skipped step has no elements.
fn read_step(call: &Call) -> (f64, Vec<f64>) {
    let &[scale, step, norm, non_finite, multiplier, ..] = call.tensor("state") else {
        panic!("the state is too short")
    };
    let multiplier = if multiplier == 0.0 && norm == 0.0 { 1.0 / get_loss_scale(scale) } else { multiplier };
    (step.max(1.0), call.tensor("grad").iter().filter(|_| non_finite == 0.0).map(|grad| grad * multiplier).collect())
}

/// Adds the output of `f16_copy`.
fn add_copy(call: &Call, mut outputs: Tensors, is_skipped: bool) -> Tensors {
    if call.flag("f16_copy", false) {
        let copy = if is_skipped { call.tensor("copy") } else { &outputs["weight"] };
        outputs.insert("copy".to_owned(), copy.to_vec());
    }
    outputs
}

fn adamw(call: &Call) -> Tensors {
    let (step, gradient) = read_step(call);
    let [lr, beta1, beta2, eps, decay] = ["lr", "beta1", "beta2", "eps", "weight_decay"].map(|name| call.field(name));
    let [mut weight, mut m, mut v] = ["weight", "m", "v"].map(|name| call.tensor(name).to_vec());
    for (i, grad) in gradient.iter().enumerate() {
        m[i] = beta1 * m[i] + (1.0 - beta1) * grad;
        v[i] = beta2 * v[i] + (1.0 - beta2) * grad * grad;
        let (mean, square) = (m[i] / (1.0 - beta1.powf(step)), v[i] / (1.0 - beta2.powf(step)));
        let denominator = square.sqrt() + eps;
        weight[i] = weight[i] * (1.0 - lr * decay) - if denominator == 0.0 { 0.0 } else { lr * mean / denominator };
    }
    add_copy(call, named([("weight", weight), ("m", m), ("v", v)]), gradient.is_empty())
}

fn sgd(call: &Call) -> Tensors {
    let ((step, gradient), method) = (read_step(call), call.parameter("method", "momentum"));
    let (mut weight, decay) = (call.tensor("weight").to_vec(), call.field("weight_decay"));
    let mut directions: Vec<_> = gradient.iter().zip(&weight).map(|(grad, weight)| grad + decay * weight).collect();
    let mut outputs = Tensors::new();
    if method != "plain" {
        let (mut velocities, momentum) = (call.tensor("velocity").to_vec(), call.field("momentum"));
        let dampening = if step == 1.0 || momentum == 0.0 { 0.0 } else { call.field("dampening") };
        for (direction, velocity) in directions.iter_mut().zip(&mut velocities) {
            *velocity = momentum * *velocity + (1.0 - dampening) * *direction;
            *direction = if method == "nesterov" { *direction + momentum * *velocity } else { *velocity };
        }
        outputs.insert("velocity".to_owned(), velocities);
    }
    let lr = call.field("lr");
    weight.iter_mut().zip(directions).for_each(|(weight, direction)| *weight -= lr * direction);
    outputs.insert("weight".to_owned(), weight);
    add_copy(call, outputs, gradient.is_empty())
}
