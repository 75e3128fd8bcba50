// The derivative is 0 * inf at 0.
//@ formula signed_power
fn signed_power(x: f32) -> f32 {
    return x * sqrt(abs(x));
}
