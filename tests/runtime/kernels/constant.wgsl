//! Needs a pipeline for each value.

//@ set value = n
//@ pass main: workgroups(1)

override value: u32;

@group(0) @binding(0) var<uniform> n: u32;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(1)
fn main() {
    y[0] = value + n;
}
