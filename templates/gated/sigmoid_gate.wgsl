//! Sigmoid gating: `y = x * sigmoid(gate)`.

//@ formula sigmoid_gate
//@ buffer x: [rows, cols]
//@ buffer gate: [rows, cols]
//@ buffer y: [rows, cols]
/// The output.
fn sigmoid_gate(
    /// The input.
    x: f32,
    /// The gate, before its activation.
    gate: f32,
) -> f32 {
    return x * sigmoid(gate);
}
