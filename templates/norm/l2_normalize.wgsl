//! Scales each row to unit length: `y = x / sqrt(Σ x² + eps)`.

//@ formula l2_normalize
//@ buffer x: [rows, cols]
//@ buffer y: [rows, cols]
/// The output.
fn l2_normalize(
    /// The input.
    x: f32,
    /// Added to the sum of squares before its root is taken.
    eps: f32,
) -> f32 {
    return x * inverseSqrt(row_sum(x * x) + eps);
}
