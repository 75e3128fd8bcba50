//! The built-ins that are formulas, and the formulas of the benchmark.

use super::{Kernel, log_sum_exp};
use crate::activation::{Activation, sigmoid, softplus};
use crate::tape::{Row, Tape};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("softmax", |call| run(call, ["x"], [], |[x], []| exp(log_softmax(x)))),
    Kernel::new("log_softmax", |call| run(call, ["x"], [], |[x], []| log_softmax(x))),
    Kernel::new("gated_rmsnorm", |call| {
        run(call, ["x", "gate"], ["weight"], |[x, gate], [weight]| normalize(call, x) * weight * gate * logistic(gate))
    }),
    Kernel::new("l2_normalize", |call| run(call, ["x"], [], |[x], []| x / sqrt((x * x).sum() + call.field("eps")))),
    Kernel::new("sigmoid_gate", |call| run(call, ["x", "gate"], [], |[x, gate], []| x * logistic(gate))),
    Kernel::new("soft_cap", |call| run(call, ["x"], [], |[x], []| tanh(x / call.field("cap")) * call.field("cap"))),
    Kernel::new("mse_loss", |call| run(call, ["x", "targets"], [], |[x, t], []| ((x - t) * (x - t)).mean())),
    Kernel::new("bce_with_logits", |call| {
        run(call, ["x", "targets"], [], |[x, t], []| (x.map(|x| (softplus(x), sigmoid(x))) - x * t).mean())
    }),
    // Those of the benchmark.
    Kernel::new("rmsnorm", |call| run(call, ["x"], ["weight"], |[x], [weight]| normalize(call, x) * weight)),
    Kernel::new("layernorm", |call| {
        run(call, ["x"], ["weight", "bias"], |[x], [weight, bias]| normalize(call, x - x.mean()) * weight + bias)
    }),
    Kernel::new("mish", |call| run(call, ["x"], [], |[x], []| activate(Activation::Mish, x))),
    Kernel::new("bias_gelu", |call| run(call, ["x"], ["bias"], |[x], [bias]| activate(Activation::GeluTanh, x + bias))),
    Kernel::new("cosine_similarity", |call| {
        run(call, ["a", "b"], [], |[a, b], []| (a * b).sum() / sqrt((a * a).sum() * (b * b).sum() + call.field("eps")))
    }),
    Kernel::new("distillation", |call| {
        run(call, ["student", "teacher"], [], |[student, teacher], []| {
            (exp(log_softmax(teacher)) * (log_softmax(teacher) - log_softmax(student))).sum()
        })
    }),
    Kernel::new("huber_loss", |call| {
        let huber = |error: f64| {
            if error.abs() < 1.0 { (0.5 * error * error, error) } else { (error.abs() - 0.5, error.signum()) }
        };
        run(call, ["x", "targets"], [], |[x, targets], []| (x - targets).map(huber).mean())
    }),
    Kernel::new("dynamic_tanh", |call| {
        run(call, ["x"], ["weight", "bias"], |[x], [weight, bias]| weight * tanh(x * call.field("alpha")) + bias)
    }),
    Kernel::new("snake", |call| {
        let square_sine = |angle: f64| (angle.sin().powi(2), (2.0 * angle).sin());
        run(call, ["x"], ["log_frequency"], |[x], [log_frequency]| {
            x + (exp(log_frequency) * x).map(square_sine) / exp(log_frequency)
        })
    }),
    Kernel::new("clamped_swiglu", |call| {
        run(call, ["gate", "up"], [], |[gate, up], []| {
            let gate = gate.map(|x| (x.min(1.5), if x == 1.5 { 0.5 } else { f64::from(x < 1.5) }));
            gate * logistic(gate * 1.702) * (up.map(|x| (x.clamp(-1.5, 1.5), f64::from(x.abs() <= 1.5))) + 1.0)
        })
    }),
    Kernel::new("residual_norm", |call| {
        run(call, ["x", "residual"], ["weight"], |[x, residual], [weight]| {
            normalize(call, x + residual) * (weight + 1.0)
        })
    }),
];

/// Runs a formula of `[rows, cols]` and `[cols]` tensors in the call's direction.
fn run<const M: usize, const V: usize>(
    call: &Call,
    matrices: [&str; M],
    vectors: [&str; V],
    formula: impl for<'a> Fn([Row<'a>; M], [Row<'a>; V]) -> Row<'a>,
) -> Tensors {
    let ([rows, cols], is_forward) =
        (call.sizes(["rows", "cols"]), call.parameter("direction", "forward") == "forward");
    let (mut y, mut matrix_gradients, mut vector_gradients) =
        (Vec::new(), matrices.map(|_| Vec::new()), vectors.map(|_| vec![0.0; cols]));
    for row in 0..rows {
        let tape = Tape::default();
        let matrix_rows = matrices.map(|name| tape.add_input(&call.tensor(name)[row * cols..][..cols]));
        let result = formula(matrix_rows, vectors.map(|name| tape.add_input(call.tensor(name))));
        let start = y.len();
        y.extend(result.get_values());
        if !is_forward {
            let gradients = tape.backpropagate(result, &call.tensor("dy")[start..y.len()]);
            matrix_gradients.iter_mut().zip(&gradients).for_each(|(matrix, row)| matrix.extend(row));
            for (sums, terms) in vector_gradients.iter_mut().zip(&gradients[M..]) {
                sums.iter_mut().zip(terms).for_each(|(sum, term)| *sum += term);
            }
        }
    }
    if is_forward {
        return Tensors::from([("y".to_owned(), y)]);
    }
    let frozen = Vec::from_iter(call.parameter("frozen", "").split(['[', ']', ',', ' ']));
    let gradients = matrices.into_iter().zip(matrix_gradients).chain(vectors.into_iter().zip(vector_gradients));
    gradients.filter(|(name, _)| !frozen.contains(name)).map(|(name, values)| (format!("d{name}"), values)).collect()
}

fn exp(x: Row) -> Row {
    x.map(|x| (x.exp(), x.exp()))
}

fn sqrt(x: Row) -> Row {
    x.map(|x| (x.sqrt(), 0.5 / x.sqrt()))
}

fn tanh(x: Row) -> Row {
    x.map(|x| (x.tanh(), x.cosh().powi(-2)))
}

fn logistic(x: Row) -> Row {
    x.map(|x| (sigmoid(x), sigmoid(x) * sigmoid(-x)))
}

fn activate(activation: Activation, x: Row) -> Row {
    x.map(|x| (activation.forward(&[x])[0], activation.backward(&[x], &[1.0])[0]))
}

fn normalize<'a>(call: &Call, x: Row<'a>) -> Row<'a> {
    x / sqrt((x * x).mean() + call.field("eps"))
}

fn log_softmax(x: Row) -> Row {
    // The result does not depend on the shift, so that is a constant.
    let shifted = x - log_sum_exp(&x.get_values());
    shifted - exp(shifted).sum().map(|sum| (sum.ln(), 1.0 / sum))
}
