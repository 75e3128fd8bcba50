//! RMSNorm with a SiLU gate: `y = x / sqrt(mean(x²) + eps) * weight * silu(gate)`.

//@ formula gated_rmsnorm
//@ buffer x: [rows, cols]
//@ buffer gate: [rows, cols]
//@ buffer weight: [cols]
//@ buffer y: [rows, cols]
/// The output.
fn gated_rmsnorm(
    /// The input.
    x: f32,
    /// The gate, before its activation.
    gate: f32,
    /// The gain of each column.
    weight: f32,
    /// Added to the mean square before its root is taken.
    eps: f32,
) -> f32 {
    let rstd = inverseSqrt(row_mean(x * x) + eps);
    return x * rstd * weight * silu(gate);
}
