//! The mean binary cross-entropy of each row, from logits.
//!
//! `y = mean(-targets * log(sigmoid(x)) - (1 - targets) * log(1 - sigmoid(x)))`.

//@ formula bce_with_logits
//@ buffer x: [rows, cols]
//@ buffer targets: [rows, cols]
//@ buffer y: [rows]
/// Each row's loss.
fn bce_with_logits(
    /// The logits.
    x: f32,
    /// The probabilities of the positive class.
    targets: f32,
) -> f32 {
    // With this sign, a small loss is not the difference of two large terms.
    let is_positive = x > 0.0;
    return row_mean(softplus(select(x, -x, is_positive)) + x * select(-targets, 1.0 - targets, is_positive));
}
