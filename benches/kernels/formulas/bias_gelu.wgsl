//! A bias, then GELU.

//@ formula bias_gelu
//@ buffer x: [rows, cols]
//@ buffer bias: [cols]
fn bias_gelu(x: f32, bias: f32) -> f32 {
    return gelu_tanh(x + bias);
}
