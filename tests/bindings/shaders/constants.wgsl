// Overrides of each type: one with no default, one keyed by its id, and one that sizes the workgroup and its memory.
override WIDTH: u32 = 12u;
override HEIGHT = WIDTH / 6u;
@id(21) override level: f32;
override offset: i32 = 0;
override mirrored = false;

var<workgroup> columns: array<f32, WIDTH * 2u>;
@group(0) @binding(0) var<storage, read_write> cells: array<f32>;

@compute @workgroup_size(WIDTH, HEIGHT)
fn main(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_id) local: vec3<u32>) {
    if local.y == 0u {
        columns[local.x] = level + f32(offset);
    }
    workgroupBarrier();
    if id.y == 0u {
        cells[id.x] = select(1.0, -1.0, mirrored) * columns[local.x];
    }
}
