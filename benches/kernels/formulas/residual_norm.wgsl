//! A residual sum, then RMSNorm with a gain of 1 + weight.

//@ formula residual_norm
//@ buffer x: [rows, cols]
//@ buffer residual: [rows, cols]
//@ buffer weight: [cols]
fn residual_norm(x: f32, residual: f32, weight: f32, eps: f32) -> f32 {
    let sum = x + residual;
    return sum / sqrt(row_mean(sum * sum) + eps) * (1.0 + weight);
}
