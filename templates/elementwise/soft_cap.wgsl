//! Soft-capping: `y = cap * tanh(x / cap)`.

//@ formula soft_cap
//@ buffer x: [rows, cols]
//@ buffer y: [rows, cols]
//@ default cap = 1
/// The output, between `-cap` and `cap`.
fn soft_cap(
    /// The input.
    x: f32,
    /// The limit of the output's magnitude.
    cap: f32,
) -> f32 {
    return cap * tanh(x / cap);
}
