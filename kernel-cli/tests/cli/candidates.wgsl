//! Writes the number of the candidate that runs, so the two disagree.

//@ buffer y: [n]
//@ candidate first: number = 1
//@ candidate second: number = 2
//@ set NUMBER = number
//@ pass main: workgroups(n)

override NUMBER: u32;

@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(1)
fn main(@builtin(workgroup_id) id: vec3u) {
    y[id.x] = f32(NUMBER);
}
