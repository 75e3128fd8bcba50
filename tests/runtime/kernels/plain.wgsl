//! Entry points that declare neither shapes nor grids.

override width: u32 = 8;
override step: u32 = 1;

struct List { scale: u32, items: array<u32> }

@group(0) @binding(0) var<storage, read_write> first: array<u32>;
@group(2) @binding(5) var<storage, read_write> second: array<u32>;
@group(0) @binding(1) var<storage, read_write> list: List;

@compute @workgroup_size(width)
fn count(@builtin(global_invocation_id) id: vec3u) {
    if id.x < arrayLength(&first) {
        first[id.x] += step;
    }
}

@compute @workgroup_size(1)
fn both() {
    first[0] = 1;
    second[0] = 2;
}

@compute @workgroup_size(1)
fn scale_list(@builtin(global_invocation_id) id: vec3u) {
    list.items[id.x] *= list.scale;
}
