//! y += factor x

//@ buffer x: [n]
//@ buffer y: [n]
//@ pass main: invocations(n)

struct Params { n: u32, factor: u32 }

@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage> x: array<u32>;
@group(0) @binding(2) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    if id.x < params.n {
        y[id.x] += params.factor * x[id.x];
    }
}
