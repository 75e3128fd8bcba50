//! The gated delta rule, a token at a time.

use std::ops::Range;

use super::segments::{compute_positions, generate_segment_ids};
use super::{Kernel, add_scaled, dot, extend_inputs, named};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("gated_delta_rule_forward", forward).with_inputs(generate_inputs).with_tolerance_factor(3.0),
    Kernel::new("gated_delta_rule_backward", backward)
        .with_inputs(|call| extend_inputs(call, generate_inputs, forward))
        .with_tolerance_factor(5.0),
];

/// The tokens from one saved state to the next.
const SAVE_INTERVAL: usize = 64;

/// Maps the harness's random numbers to inputs under which the state stays bounded. Values that are in range already,
/// as a test's own are, stay as they are.
fn generate_inputs(call: &Call) -> Tensors {
    let [heads, key_dim] = call.sizes(["heads", "key_dim"]);
    let mut inputs = generate_segment_ids(call);
    for name in ["q", "k"] {
        let normalize = |head: &[f64]| {
            let norm = dot(head, head).sqrt().max(1.0);
            head.iter().map(|value| value / norm).collect::<Vec<_>>()
        };
        inputs.insert(name.to_owned(), call.tensor(name).chunks(key_dim.max(1)).flat_map(normalize).collect());
    }
    let (beta, log_decay) = (call.tensor("beta"), call.tensor("log_decay"));
    if beta.iter().any(|&value| value < 0.0) {
        inputs.insert("beta".to_owned(), beta.iter().map(|random| (random + 2.0) / 4.0).collect());
    }
    if log_decay.iter().any(|&value| value > 0.0) {
        // From one head to the next, the state lasts for about 200, 20 and 2 tokens.
        let rates = [0.005, 0.05, 0.5].into_iter().cycle().take(heads).cycle();
        let values = log_decay.iter().zip(rates).map(|(random, rate)| -random.abs() * rate);
        inputs.insert("log_decay".to_owned(), values.collect());
    }
    inputs
}

/// One head of one token. The ranges index the tensors of keys and of values.
struct Token {
    gate_index: usize,
    keys: Range<usize>,
    values: Range<usize>,
    decay: f64,
    beta: f64,
}

/// The tokens of each head of each sequence.
fn list_heads(call: &Call) -> impl Iterator<Item = Vec<Token>> {
    let [batch, tokens, heads, key_heads] = call.sizes(["batch", "tokens", "heads", "key_heads"]);
    let [key_dim, value_dim] = call.sizes(["key_dim", "value_dim"]);
    let (log_decay, beta, positions) = (call.tensor("log_decay"), call.tensor("beta"), compute_positions(call));
    (0..batch * heads).map(move |index| {
        let (sequence, head) = (index / heads, index % heads);
        let locate = |row: usize| {
            let (gate_index, key_index) = (row * heads + head, row * key_heads + head % key_heads);
            Token {
                gate_index,
                keys: key_index * key_dim..(key_index + 1) * key_dim,
                values: gate_index * value_dim..(gate_index + 1) * value_dim,
                decay: if positions[row] == 0 { 0.0 } else { log_decay[gate_index].exp() },
                beta: beta[gate_index],
            }
        };
        (sequence * tokens..(sequence + 1) * tokens).map(locate).collect()
    })
}

/// A state or its gradient, `[key_dim, value_dim]`.
#[derive(Clone)]
struct State {
    rows: Vec<Vec<f64>>,
    value_dim: usize,
}

impl State {
    /// Takes the elements in row-major order.
    fn new(call: &Call, mut next_element: impl FnMut() -> f64) -> Self {
        let [key_dim, value_dim] = call.sizes(["key_dim", "value_dim"]);
        Self { rows: (0..key_dim).map(|_| (0..value_dim).map(|_| next_element()).collect()).collect(), value_dim }
    }

    fn scale(&mut self, factor: f64) {
        self.rows.iter_mut().flatten().for_each(|element| *element *= factor);
    }

    fn add_outer_product(&mut self, factor: f64, key: &[f64], value: &[f64]) {
        self.rows.iter_mut().zip(key).for_each(|(row, key)| add_scaled(row, factor * key, value));
    }

    fn multiply(&self, value: &[f64]) -> Vec<f64> {
        self.rows.iter().map(|row| dot(row, value)).collect()
    }

    fn multiply_transposed(&self, key: &[f64]) -> Vec<f64> {
        let mut product = vec![0.0; self.value_dim];
        self.rows.iter().zip(key).for_each(|(row, &key)| add_scaled(&mut product, key, row));
        product
    }

    /// Returns the error `v − Sᵀk` of the decayed state, and that state.
    fn advance(&mut self, token: &Token, k: &[f64], v: &[f64]) -> (Vec<f64>, Self) {
        let key = &k[token.keys.clone()];
        self.scale(token.decay);
        let (mut error, decayed) = (v[token.values.clone()].to_vec(), self.clone());
        add_scaled(&mut error, -1.0, &self.multiply_transposed(key));
        self.add_outer_product(token.beta, key, &error);
        (error, decayed)
    }
}

fn forward(call: &Call) -> Tensors {
    let ([q, k, v], scale) = (["q", "k", "v"].map(|name| call.tensor(name)), call.field("scale"));
    let (mut y, mut states) = (vec![0.0; v.len()], Vec::new());
    for tokens in list_heads(call) {
        let mut state = State::new(call, || 0.0);
        for (index, token) in tokens.iter().enumerate() {
            if index > 0 && index % SAVE_INTERVAL == 0 {
                states.extend(state.rows.iter().flatten());
            }
            state.advance(token, k, v);
            add_scaled(&mut y[token.values.clone()], scale, &state.multiply_transposed(&q[token.keys.clone()]));
        }
    }
    named([("y", y), ("states", states)])
}

fn backward(call: &Call) -> Tensors {
    let ([q, k, v, dy], scale) = (["q", "k", "v", "dy"].map(|name| call.tensor(name)), call.field("scale"));
    let [mut dq, mut dk, mut dv, mut dlog_decay, mut dbeta] =
        ["q", "k", "v", "log_decay", "beta"].map(|name| vec![0.0; call.tensor(name).len()]);
    let mut saved = call.tensor("states").iter().copied();
    for tokens in list_heads(call) {
        let load_state =
            |index| State::new(call, || if index == 0 { 0.0 } else { saved.next().expect("a saved state") });
        let states: Vec<_> = (0..tokens.len().div_ceil(SAVE_INTERVAL)).map(load_state).collect();
        let mut dstate = State::new(call, || 0.0);
        for (tokens, mut state) in tokens.chunks(SAVE_INTERVAL).zip(states).rev() {
            let mut steps = Vec::new();
            for token in tokens {
                steps.push(state.advance(token, k, v));
                add_scaled(&mut dq[token.keys.clone()], scale, &state.multiply(&dy[token.values.clone()]));
            }
            for (token, (error, decayed)) in tokens.iter().zip(steps).rev() {
                let (key, dkey) = (&k[token.keys.clone()], &mut dk[token.keys.clone()]);
                dstate.add_outer_product(scale, &q[token.keys.clone()], &dy[token.values.clone()]);

                let (dupdate, derror) = (dstate.multiply_transposed(key), &mut dv[token.values.clone()]);
                dbeta[token.gate_index] = dot(&dupdate, &error);
                add_scaled(derror, token.beta, &dupdate);
                add_scaled(dkey, token.beta, &dstate.multiply(&error));

                add_scaled(dkey, -1.0, &decayed.multiply(derror));
                dstate.add_outer_product(-1.0, key, derror);

                dlog_decay[token.gate_index] = dstate.rows.iter().zip(&decayed.rows).map(|(a, b)| dot(a, b)).sum();
                dstate.scale(token.decay);
            }
        }
    }
    named([("dq", dq), ("dk", dk), ("dv", dv), ("dlog_decay", dlog_decay), ("dbeta", dbeta)])
}
