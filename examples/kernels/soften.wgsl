//! Squeezes values into the range from -limit to limit.

struct Params {
    len: u32,
    /// What the largest values tend to.
    limit: f32,
}

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < params.len {
        let value = x[id.x];
        y[id.x] = value / (1.0 + abs(value) / params.limit);
    }
}
