// Atomics alone, in an array and in a struct.
struct Extremes { lowest: atomic<i32>, claimed: atomic<u32> }

@group(0) @binding(0) var<storage, read_write> total: atomic<u32>;
@group(0) @binding(1) var<storage, read_write> remainders: array<atomic<u32>>;
@group(0) @binding(2) var<storage, read_write> extremes: Extremes;

@compute @workgroup_size(10)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    atomicAdd(&total, id.x);
    atomicAdd(&remainders[id.x % 3u], 1u);
    atomicMin(&extremes.lowest, 5 - i32(id.x));
    if id.x == 4u {
        while !atomicCompareExchangeWeak(&extremes.claimed, 0u, id.x).exchanged {}
    }
}
