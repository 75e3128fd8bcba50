enable f16;

struct Params { n: u32, lanes: u32 }
struct Counts { total: atomic<u32>, bins: array<atomic<u32>> }

//@ buffer vectors: f32[n]
//@ buffer pairs: f16[n]
//@ buffer halves: f16[n]
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read_write> vectors: array<vec4f>;
@group(0) @binding(2) var<storage> pairs: array<vec2h>;
@group(0) @binding(3) var<storage, read_write> halves: array<vec2h>;
@group(0) @binding(4) var<storage, read_write> counts: Counts;
@group(0) @binding(5) var<storage> source: array<u32>;
@group(0) @binding(6) var<storage, read_write> destination: array<u32>;

@compute @workgroup_size(1)
fn write_components(@builtin(global_invocation_id) id: vec3u) {
    let vector = &vectors[id.x];
    (*vector).x = 1.0;
    for (var lane = 1u; lane < params.lanes; lane++) {
        vectors[id.x][lane] = 2.0;
    }
}

@compute @workgroup_size(1)
fn copy_pairs(@builtin(global_invocation_id) id: vec3u) {
    let pair = pairs[id.x];
    if 2u * id.x + params.lanes <= params.n {
        halves[id.x] = pair;
    } else {
        halves[id.x].x = pair.x;
    }
}

@compute @workgroup_size(1)
fn count(@builtin(global_invocation_id) id: vec3u) {
    atomicAdd(&counts.total, 1u);
    atomicAdd(&counts.bins[id.x], 1u);
}

@compute @workgroup_size(1)
fn copy(@builtin(global_invocation_id) id: vec3u) {
    destination[id.x] = source[id.x];
}
