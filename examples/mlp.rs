//! Trains a two-layer network to tell three interleaved spirals apart, by replaying two batches.

use std::f32::consts::TAU;

use kernel_runtime::{Gpu, Result, kernel};

kernel!(mod hidden_forward = "linear_forward", bias = true, activation = relu, save_preact = true);
kernel!(mod hidden_backward = "linear_backward_weight", bias = true, activation = relu);
kernel!("linear_forward");
kernel!("linear_backward_input");
kernel!("linear_backward_weight");
kernel!("cross_entropy", in_place = true);
kernel!("gradient_norm");
kernel!("adamw");

const POINTS: u32 = 384;
const HIDDEN: u32 = 64;
const CLASSES: u32 = 3;
const STEPS: u32 = 300;

/// Noisy points in the plane, and the arm that each lies on.
fn spirals(random: &mut fastrand::Rng) -> (Vec<f32>, Vec<u32>) {
    let arms: Vec<_> = (0..POINTS).map(|index| index % CLASSES).collect();
    let points = arms.iter().flat_map(|&arm| {
        let radius = 0.1 + random.f32();
        let angle = TAU * (radius + arm as f32 / CLASSES as f32) + 0.8 * random.f32();
        [radius * angle.cos(), radius * angle.sin()]
    });
    (points.collect(), arms)
}

fn main() -> Result<()> {
    let (gpu, mut random) = (Gpu::new()?, fastrand::Rng::with_seed(1));
    let (points, arms) = spirals(&mut random);
    let (x, targets) = (&mut gpu.upload(&points)?, &gpu.upload(&arms)?);

    // All parameters share a buffer, as do their gradients, so that the optimizer is one call.
    let (bias_at, output_at, len) = (2 * HIDDEN as usize, 3 * HIDDEN as usize, (3 + CLASSES) * HIDDEN);
    let weights = &mut gpu.upload(&(0..len).map(|_| random.f32() - 0.5).collect::<Vec<_>>())?;
    let zeros = |len: u32| gpu.zeros::<f32>(len as usize);
    let (grad, m, v) = (&mut zeros(len)?, &mut zeros(len)?, &mut zeros(len)?);
    let (preact, h, dh) = (&mut zeros(POINTS * HIDDEN)?, &mut zeros(POINTS * HIDDEN)?, &mut zeros(POINTS * HIDDEN)?);
    let (logits, loss) = (&mut zeros(POINTS * CLASSES)?, &mut zeros(POINTS)?);
    let (w1, bias, w2) = (weights.slice(..bias_at)?, weights.slice(bias_at..output_at)?, weights.slice(output_at..)?);

    // logits = relu(x w1ᵀ + bias) w2ᵀ
    let mut forward = gpu.batch();
    let params = hidden_forward::Params { m: POINTS, n: HIDDEN, k: 2, alpha: 1.0 };
    let args = hidden_forward::Args { params, x, weight: &w1, bias: &bias, preact, y: h };
    forward.add(&hidden_forward::Kernel::new(&gpu)?, args)?;
    let params = linear_forward::Params { m: POINTS, n: CLASSES, k: HIDDEN, alpha: 1.0 };
    forward.add(&linear_forward::Kernel::new(&gpu)?, linear_forward::Args { params, x: h, weight: &w2, y: logits })?;

    // The loss replaces the logits with their gradient, which then goes back through both layers.
    let mut learn = gpu.batch();
    let params =
        cross_entropy::Params { rows: POINTS, cols: CLASSES, ignore_index: u32::MAX, scale: 1.0 / POINTS as f32 };
    learn.add(&cross_entropy::Kernel::new(&gpu)?, cross_entropy::Args { params, logits, targets, loss })?;
    let (mut hidden_grad, mut dw2) = grad.split_at_mut(output_at)?;
    let params = linear_backward_weight::Params { m: POINTS, n: CLASSES, k: HIDDEN, alpha: 1.0 };
    let args = linear_backward_weight::Args { params, x: h, dy: logits, dweight: &mut dw2 };
    learn.add(&linear_backward_weight::Kernel::new(&gpu)?, args)?;
    let params = linear_backward_input::Params { m: POINTS, n: CLASSES, k: HIDDEN, alpha: 1.0 };
    let args = linear_backward_input::Args { params, dy: logits, weight: &w2, dx: dh };
    learn.add(&linear_backward_input::Kernel::new(&gpu)?, args)?;
    let (mut dw1, mut dbias) = hidden_grad.split_at_mut(bias_at)?;
    let params = hidden_backward::Params { m: POINTS, n: HIDDEN, k: 2, alpha: 1.0 };
    let args = hidden_backward::Args { params, x, dy: dh, preact, dweight: &mut dw1, dbias: &mut dbias };
    learn.add(&hidden_backward::Kernel::new(&gpu)?, args)?;

    // The optimizer's state starts with the loss scale, and f32 needs none.
    let state = &mut gpu.upload(&[1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0])?;
    let params = gradient_norm::Params { len, max_norm: 1.0, growth_interval: 0 };
    learn.add(&gradient_norm::Kernel::new(&gpu)?, gradient_norm::Args { params, grad, state })?;
    let params = adamw::Params { len, lr: 0.04, beta1: 0.9, beta2: 0.99, eps: 1e-8, weight_decay: 0.0 };
    learn.add(&adamw::Kernel::new(&gpu)?, adamw::Args { params, grad, state, weight: weights, m, v })?;

    for step in 0..=STEPS {
        forward.run()?;
        learn.run()?;
        if step % 50 == 0 {
            println!("step {step:3}: loss {:.4}", loss.read()?.iter().sum::<f32>() / POINTS as f32);
        }
    }

    let (points, arms) = spirals(&mut random);
    x.write(&points)?;
    forward.run()?;
    let best = |scores: &[f32]| (0..CLASSES).max_by(|&a, &b| scores[a as usize].total_cmp(&scores[b as usize]));
    let right =
        logits.read()?.chunks(CLASSES as usize).zip(arms).filter(|&(scores, arm)| best(scores) == Some(arm)).count();
    let accuracy = right as f32 / POINTS as f32;
    println!("accuracy on new points: {:.1}%", 100.0 * accuracy);
    assert!(accuracy >= 0.95, "the network did not learn");
    Ok(())
}

#[test]
fn learns() -> Result<()> {
    main()
}
