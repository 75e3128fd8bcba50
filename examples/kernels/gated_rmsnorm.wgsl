//@ formula gated_rmsnorm
//@ buffer x: [rows, cols]
//@ buffer gate: [rows, cols]
//@ buffer weight: [cols]
fn gated_rmsnorm(x: f32, gate: f32, weight: f32, eps: f32) -> f32 {
    return x * inverseSqrt(row_mean(x * x) + eps) * weight * silu(gate);
}
