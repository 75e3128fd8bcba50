//! Softmax over each row: `y = exp(x) / Σ exp(x)`.

//@ formula softmax
//@ buffer x: [rows, cols]
//@ buffer y: [rows, cols]
/// The probabilities.
fn softmax(
    /// The logits. One of -inf has the probability 0.
    x: f32,
) -> f32 {
    let weight = exp(x - row_max(x));
    return weight / row_sum(weight);
}
