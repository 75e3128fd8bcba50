//! Something for a driver's compiler to work on. Each `salt` makes a shader that no cache has seen.

//@ pass main: workgroups(1)

override salt: u32;

@group(0) @binding(0) var<storage, read_write> y: array<vec4f>;

fn one(sum: vec4f, at: u32) -> vec4f {
    return fma(sum, y[at], sum.yzwx);
}

fn four(sum: vec4f, at: u32) -> vec4f {
    return one(one(one(one(sum, at), at + 64), at + 128), at + 192);
}

fn sixteen(sum: vec4f, at: u32) -> vec4f {
    return four(four(four(four(sum, at), at + 256), at + 512), at + 768);
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) id: u32) {
    y[id] = sixteen(sixteen(vec4f(f32(salt)), id), id + 1024);
}
