// Gaps before, between and after members, a scalar in a vec3's tail, and explicit alignment and size.
struct Ray { energy: f32, heading: vec3<f32> }
struct Extent { origin: vec3<i32>, depth: i32, corner: vec3<i32>, layer: i32 }
struct Spaced { first: u32, @align(32) second: u32, @size(20) third: u32, fourth: u32 }
struct Nest { flag: u32, @align(32) inner: array<Spaced, 2>, last: vec2<u32> }

@group(0) @binding(0) var<storage> rays: array<Ray>;
@group(0) @binding(1) var<uniform> extent: Extent;
@group(0) @binding(2) var<storage> nest: Nest;
@group(0) @binding(3) var<storage, read_write> seen: array<f32, 9>;

@compute @workgroup_size(1)
fn main() {
    let spaced = nest.inner[1];
    seen = array(
        rays[2].energy, rays[2].heading.y,
        f32(extent.depth), f32(extent.corner.x), f32(extent.layer),
        f32(spaced.second), f32(spaced.third), f32(spaced.fourth), f32(nest.last.y),
    );
}
