//! Grouped-query attention.

use std::ops::Range;

use super::{
    Kernel, add_scaled, dot, extend_inputs, log_sum_exp, named, segments::generate_segment_ids, strided::Rows,
};
use crate::{Call, Tensors};

pub(super) const KERNELS: &[Kernel] = &[
    Kernel::new("attention_forward", forward).with_inputs(generate_segment_ids),
    Kernel::new("attention_backward", backward).with_inputs(|call| extend_inputs(call, generate_segment_ids, forward)),
];

/// The keys of a sequence, the rows from one sequence to the next in `k` and `v`, and the rows of those tensors.
fn get_key_layout(call: &Call) -> [usize; 3] {
    let names = if call.flag("separate_lengths", false) { ["kv_tokens", "kv_capacity"] } else { ["tokens"; 2] };
    let ([batch], [key_count, capacity]) = (call.sizes(["batch"]), call.sizes(names));
    let capacity = capacity.max(key_count);
    [key_count, capacity, if batch * key_count == 0 { 0 } else { (batch - 1) * capacity + key_count }]
}

/// One head of one token, and the keys that it sees. The ranges index packed tensors.
struct Query {
    span: Range<usize>,
    lse: usize,
    keys: Vec<Range<usize>>,
}

fn queries(call: &Call) -> impl Iterator<Item = Query> {
    let [batch, tokens, heads, kv_heads, dim] = call.sizes(["batch", "tokens", "heads", "kv_heads", "head_dim"]);
    let head_at = move |index: usize| index * dim..(index + 1) * dim;
    let segment_ids = call.flag("segments", false).then(|| call.tensor("segment_ids"));
    let window = call.flag("sliding_window", false).then(|| call.field("window") as usize);
    let (is_causal, [key_count, capacity, _]) = (call.flag("causal", true), get_key_layout(call));
    (0..batch * heads * tokens).map(move |lse| {
        let (sequence, head, token) = (lse / tokens / heads, lse / tokens % heads, lse % tokens);
        let rows = sequence * capacity..sequence * capacity + key_count;
        // The last query is aligned with the last key. Only a call without masks can have more queries than keys.
        let aligned_row = (rows.end + token).saturating_sub(tokens);
        let is_visible = |&row: &usize| {
            (!is_causal || row <= aligned_row)
                && window.is_none_or(|window| row.abs_diff(aligned_row) < window)
                && segment_ids.is_none_or(|ids| ids[row] == ids[aligned_row])
        };
        let keys = rows.filter(is_visible).map(|row| head_at(row * kv_heads + head / (heads / kv_heads)));
        Query { span: head_at((sequence * tokens + token) * heads + head), lse, keys: keys.collect() }
    })
}

/// Where `q`, `k` and `v` lie.
fn projections(call: &Call) -> [Rows; 3] {
    let [batch, tokens, heads, kv_heads, dim] = call.sizes(["batch", "tokens", "heads", "kv_heads", "head_dim"]);
    if call.flag("fused", false) {
        let [stride] = call.sizes(["stride"]);
        return Rows::side_by_side("qkv", batch * tokens, [heads * dim, kv_heads * dim, kv_heads * dim], stride);
    }
    let ([q_stride, kv_stride], [.., kv_rows]) = (call.sizes(["q_stride", "kv_stride"]), get_key_layout(call));
    let [k, v] = ["k", "v"].map(|name| Rows::new(name, kv_rows, kv_heads * dim, kv_stride));
    [Rows::new("q", batch * tokens, heads * dim, q_stride), k, v]
}

/// Returns a function from the product of a query and a key to their score, and the score's derivative.
fn create_score_function(call: &Call) -> impl Fn(f64) -> (f64, f64) {
    let (scale, cap) = (call.field("scale"), call.flag("soft_cap", false).then(|| call.field("cap")));
    move |product| match cap {
        Some(cap) => (cap * (scale * product / cap).tanh(), scale / (scale * product / cap).cosh().powi(2)),
        None => (scale * product, scale),
    }
}

/// Gives the rows of a cache past `kv_tokens` the values that `gradient` has before the call.
fn restore_unused_rows(call: &Call, gradient: &Rows, values: &mut [f64]) {
    let [key_count, capacity, row_count] = get_key_layout(call);
    if row_count <= key_count || capacity == key_count {
        return;
    }
    let width = values.len() / row_count;
    for (index, old_value) in gradient.read(call).into_iter().enumerate() {
        if index / width % capacity >= key_count {
            values[index] = old_value;
        }
    }
}

fn forward(call: &Call) -> Tensors {
    let ([q, k, v], compute_score) = (projections(call).map(|span| span.read(call)), create_score_function(call));
    let (mut y, mut lse) = (vec![0.0; q.len()], Vec::new());
    for Query { span, keys, .. } in queries(call) {
        let scores: Vec<_> = keys.iter().map(|key| compute_score(dot(&q[span.clone()], &k[key.clone()])).0).collect();
        let total = log_sum_exp(&scores);
        for (key, score) in keys.into_iter().zip(scores) {
            add_scaled(&mut y[span.clone()], (score - total).exp(), &v[key]);
        }
        lse.push(total);
    }
    named([("y", y), ("lse", lse)])
}

fn backward(call: &Call) -> Tensors {
    let ([q, k, v], compute_score) = (projections(call).map(|span| span.read(call)), create_score_function(call));
    let (y, saved_lse, dy) = (call.tensor("y"), call.tensor("lse"), call.tensor("dy"));
    let [mut dq, mut dk, mut dv] = [&q, &k, &v].map(|input| vec![0.0; input.len()]);
    for Query { span, lse, keys } in queries(call) {
        let (q, dy) = (&q[span.clone()], &dy[span.clone()]);
        let expected = dot(dy, &y[span.clone()]);
        for key in keys {
            let (score, slope) = compute_score(dot(q, &k[key.clone()]));
            let probability = (score - saved_lse[lse]).exp();
            let dproduct = slope * probability * (dot(dy, &v[key.clone()]) - expected);
            add_scaled(&mut dq[span.clone()], dproduct, &k[key.clone()]);
            add_scaled(&mut dk[key.clone()], dproduct, q);
            add_scaled(&mut dv[key], probability, dy);
        }
    }
    let gradients = projections(call).map(Rows::gradient);
    restore_unused_rows(call, &gradients[1], &mut dk);
    restore_unused_rows(call, &gradients[2], &mut dv);
    Rows::write(call, gradients.into_iter().zip([dq, dk, dv]))
}
