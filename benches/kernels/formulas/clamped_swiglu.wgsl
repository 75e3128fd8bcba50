//! SwiGLU with both inputs clamped.

//@ formula clamped_swiglu
//@ buffer gate: [rows, cols]
//@ buffer up: [rows, cols]
fn clamped_swiglu(gate: f32, up: f32) -> f32 {
    let limited = min(gate, 1.5);
    return limited * sigmoid(1.702 * limited) * (clamp(up, -1.5, 1.5) + 1.0);
}
