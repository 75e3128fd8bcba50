struct Brush { at: u32, colour: vec3<u32>, weight: u32 }

var<immediate> brush: Brush;
@group(0) @binding(0) var<storage, read_write> strokes: array<u32>;

@compute @workgroup_size(1)
fn main() {
    strokes[brush.at] = brush.colour.z * brush.weight;
}
