override gain: f32 = 1;

@group(0) @binding(0) var<uniform> turn: mat2x2f;
@group(0) @binding(1) var<storage, read_write> points: array<vec2f>;

@compute @workgroup_size(1)
fn rotate(@builtin(global_invocation_id) id: vec3u) {
    points[id.x] = gain * turn * points[id.x];
}

@compute @workgroup_size(1)
fn negate(@builtin(global_invocation_id) id: vec3u) {
    points[id.x] = -points[id.x];
}
