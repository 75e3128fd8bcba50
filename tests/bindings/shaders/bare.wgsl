// Bindings that are not structs.
@group(0) @binding(0) var<uniform> turn: mat3x3<f32>;
@group(0) @binding(1) var<uniform> shift: vec3<f32>;
@group(0) @binding(2) var<uniform> flatten: mat3x2<f32>;
@group(0) @binding(3) var<uniform> gains: array<vec3<f32>, 2>;
@group(0) @binding(4) var<storage> view: mat4x4<f32>;
@group(0) @binding(5) var<storage, read_write> points: array<vec3<f32>>;
@group(0) @binding(6) var<storage, read_write> shadow: vec2<f32>;

@compute @workgroup_size(1)
fn main() {
    for (var at = 0u; at < arrayLength(&points); at++) {
        points[at] = (view * vec4(turn * points[at] + shift, 1.0)).xyz * gains[at];
    }
    shadow = flatten * shift;
}
