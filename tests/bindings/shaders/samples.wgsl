struct Range { low: f32, high: f32 }
struct Sample { position: vec3<f32>, range: Range, count: u32 }

/// Samples in a workgroup.
const GROUP_SIZE = 2u;
const DOUBLED = 2 * STEP;
const STEP = 3;
const MASK = 0xffffffff;
const ODD = (1 << 60) + 1;
const LARGE = 1e10;
const TINY = 1e-3;
const VAST = 1e300;
const IS_ENABLED = STEP > 2;
const LOWEST = bitcast<f32>(0xff7fffffu);
const AXES = array(vec3(1.0, 0.0, 0.0), vec3(0.0, -1.0, 0.0));
const BASIS = mat2x3f(1, 2, 3, 4, 5, 6);
const UNIT = Range(0, 1);

// Generated code has variables with these names, and so do derived implementations.
const count = 5u;
const gpu = 6u;
const f = 7u;
const other = 8u;

@group(0) @binding(0) var<storage, read_write> samples: array<Sample>;

@compute @workgroup_size(GROUP_SIZE)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
    samples[id.x].count += STEP;
}
