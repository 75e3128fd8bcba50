//! Two derived uniforms, declared in another order than they are set.

//@ set far.last = n + 5
//@ set near.twice = 2 * n
//@ set far.first = n + 1
//@ pass main: workgroups(1)

struct Near { twice: u32 }
struct Far { first: u32, last: u32 }

@group(0) @binding(0) var<uniform> near: Near;
@group(0) @binding(1) var<uniform> n: u32;
@group(1) @binding(0) var<uniform> far: Far;
@group(0) @binding(2) var<storage, read_write> y: vec4<u32>;

@compute @workgroup_size(1)
fn main() {
    y = vec4(n, near.twice, far.first, far.last);
}
