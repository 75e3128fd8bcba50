//! A learned tanh, in place of a norm.

//@ formula dynamic_tanh
//@ buffer x: [rows, cols]
//@ buffer weight: [cols]
//@ buffer bias: [cols]
fn dynamic_tanh(x: f32, weight: f32, bias: f32, alpha: f32) -> f32 {
    return weight * tanh(alpha * x) + bias;
}
