//! RMSNorm, to compare with the built-in.

//@ formula rmsnorm
//@ buffer x: [rows, cols]
//@ buffer weight: [cols]
fn rmsnorm(x: f32, weight: f32, eps: f32) -> f32 {
    return x * inverseSqrt(row_mean(x * x) + eps) * weight;
}
