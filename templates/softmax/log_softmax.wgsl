//! The logarithm of softmax over each row: `y = x - log(Σ exp(x))`.

//@ formula log_softmax
//@ buffer x: [rows, cols]
//@ buffer y: [rows, cols]
/// The log-probabilities.
fn log_softmax(
    /// The logits.
    x: f32,
) -> f32 {
    let shifted = x - row_max(x);
    return shifted - log(row_sum(exp(shifted)));
}
