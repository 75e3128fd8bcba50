enable f16;

struct Range { low: i32, high: i32 }
struct Params { @size(16) range: Range, size: vec2u, alpha: f32, beta: f32, eps: f16 }

//@ default range.low = -3
//@ default size.y = 7
//@ default alpha = 0.1
//@ default eps = 0.25
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> y: array<f32, 5>;

//@ pass main: workgroups(1)
@compute @workgroup_size(1)
fn main() {
    y = array(f32(params.range.low), f32(params.size.y), params.alpha, params.beta, f32(params.eps));
}
