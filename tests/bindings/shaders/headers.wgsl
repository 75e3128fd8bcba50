// Structs that end in a runtime array.
enable f16;

struct Bounds { low: vec3<f32>, margin: vec2<f32> }
struct Path { bounds: Bounds, length: u32, stops: array<vec2<f32>> }
// The array starts at byte 6, which the header's own alignment does not divide.
struct Samples { rate: f32, bias: f16, values: array<f16> }
struct Words { values: array<u32> }

@group(0) @binding(0) var<storage, read_write> path: Path;
@group(0) @binding(1) var<storage> samples: Samples;
@group(0) @binding(2) var<storage> words: Words;

@compute @workgroup_size(1)
fn main() {
    path.length = arrayLength(&path.stops) + words.values[1];
    path.stops[1] = path.bounds.margin + vec2(path.bounds.low.z * samples.rate, f32(samples.bias + samples.values[2]));
}
