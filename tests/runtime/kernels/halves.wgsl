//! Fills five elements, whatever is bound, with the sum of an immediate and a two-byte uniform.
enable f16;

var<immediate> base: f32;
@group(0) @binding(0) var<uniform> extra: f16;
@group(0) @binding(1) var<storage, read_write> y: array<f16>;

@compute @workgroup_size(1)
fn main() {
    for (var i = 0u; i < 5; i++) {
        y[i] = f16(base) + extra;
    }
}
