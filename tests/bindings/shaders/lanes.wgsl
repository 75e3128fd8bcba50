enable subgroups;

@group(0) @binding(0) var<storage, read_write> total: atomic<u32>;

@compute @workgroup_size(32)
fn main(@builtin(local_invocation_index) index: u32, @builtin(subgroup_invocation_id) lane: u32) {
    let sum = subgroupAdd(index);
    if lane == 0u {
        atomicAdd(&total, sum);
    }
}
