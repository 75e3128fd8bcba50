// Needs more than WebGPU's default limits.
var<workgroup> cache: array<vec4<u32>, 1500>;
@group(5) @binding(0) var<storage, read_write> last: u32;

@compute @workgroup_size(512)
fn main(@builtin(local_invocation_index) index: u32) {
    cache[index + 988u] = vec4(index);
    workgroupBarrier();
    if index == 0u {
        last = cache[1499].x;
    }
}
