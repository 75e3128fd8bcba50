//! The Mish activation.

//@ formula mish
fn mish(x: f32) -> f32 {
    return x * tanh(softplus(x));
}
