// Sizes that are not whole words.
enable f16;

struct Colour { red: f16, green: f16, blue: f16 }

override LIFT: f16 = 0.0h;
@group(0) @binding(0) var<uniform> exposure: f16;
@group(0) @binding(1) var<storage> colour: Colour;
@group(0) @binding(2) var<storage> mixer: mat3x3<f16>;
@group(0) @binding(3) var<storage, read_write> graded: array<f16, 3>;

@compute @workgroup_size(3)
fn main(@builtin(local_invocation_index) channel: u32) {
    graded[channel] = (mixer * vec3(colour.red, colour.green, colour.blue))[channel] * exposure + LIFT;
}
