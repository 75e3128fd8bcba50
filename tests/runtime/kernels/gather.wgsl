//! Adds `x[ids[i]]` to `y[i]`. The candidate `wrong` adds twice that, and an index out of range makes all differ.

//@ buffer ids: [n]
//@ buffer x: [rows]
//@ buffer y: [n]
//@ candidate narrow: size = 1, factor = 1
//@ candidate wide: size = 64, factor = 1 if n % 2 == 0
//@ candidate wrong: size = 128, factor = 2
//@ set SIZE = size
//@ set FACTOR = factor
//@ pass main: invocations(n)

override SIZE: u32;
override FACTOR: u32;

struct Params { n: u32, rows: u32, seed: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> ids: array<u32>;
@group(0) @binding(2) var<storage> x: array<f32>;
@group(0) @binding(3) var<storage, read_write> y: array<f32>;

@compute @workgroup_size(SIZE)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.n {
        y[id.x] += select(f32(SIZE), f32(FACTOR) * x[ids[id.x]], ids[id.x] < params.rows);
    }
}
