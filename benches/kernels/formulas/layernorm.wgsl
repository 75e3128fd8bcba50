//! LayerNorm.

//@ formula layernorm
//@ buffer x: [rows, cols]
//@ buffer weight: [cols]
//@ buffer bias: [cols]
fn layernorm(x: f32, weight: f32, bias: f32, eps: f32) -> f32 {
    let centered = x - row_mean(x);
    return centered * inverseSqrt(row_mean(centered * centered) + eps) * weight + bias;
}
