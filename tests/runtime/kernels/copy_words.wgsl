//! Copies `x` to `y`, for a buffer that lacks the usage `COPY_SRC`.

//@ pass main: workgroups(1)

@group(0) @binding(0) var<storage> x: array<u32>;
@group(0) @binding(1) var<storage, read_write> y: array<u32>;

@compute @workgroup_size(1)
fn main() {
    for (var i = 0u; i < arrayLength(&x); i++) {
        y[i] = x[i];
    }
}
