//! A typical hand-written compute shader: two structs, four bindings, workgroup memory and a few functions.

struct Settings {
    /// The box that particles bounce in.
    bounds: vec4<f32>,
    count: u32,
    step: f32,
    softening: f32,
    drag: f32,
}

struct Particle {
    position: vec4<f32>,
    velocity: vec4<f32>,
}

@group(0) @binding(0) var<uniform> settings: Settings;
@group(0) @binding(1) var<storage, read> masses: array<f32>;
@group(0) @binding(2) var<storage, read> before: array<Particle>;
@group(0) @binding(3) var<storage, read_write> after: array<Particle>;

const TILE = 64u;
var<workgroup> bodies: array<vec4<f32>, TILE>;

fn pull(position: vec3<f32>, body: vec4<f32>) -> vec3<f32> {
    let offset = body.xyz - position;
    let inverse = inverseSqrt(dot(offset, offset) + settings.softening);
    return offset * (body.w * inverse * inverse * inverse);
}

fn bounce(position: vec3<f32>, velocity: vec3<f32>) -> Particle {
    let limit = settings.bounds.xyz;
    let outside = abs(position) > limit;
    let kept = clamp(position, -limit, limit);
    let turned = select(velocity, -velocity * settings.bounds.w, outside);
    return Particle(vec4(kept, 1.0), vec4(turned, 0.0));
}

@compute @workgroup_size(TILE)
fn advance(@builtin(global_invocation_id) id: vec3<u32>, @builtin(local_invocation_index) lane: u32) {
    let own = before[min(id.x, settings.count - 1u)];
    var force = vec3(0.0);
    for (var start = 0u; start < settings.count; start += TILE) {
        // Each invocation fetches one body of the tile, and all of them read the whole tile.
        var body = vec4(0.0);
        if start + lane < settings.count {
            body = vec4(before[start + lane].position.xyz, masses[start + lane]);
        }
        bodies[lane] = body;
        workgroupBarrier();
        for (var other = 0u; other < TILE; other++) {
            force += pull(own.position.xyz, bodies[other]);
        }
        workgroupBarrier();
    }
    if id.x >= settings.count {
        return;
    }
    let velocity = own.velocity.xyz * (1.0 - settings.drag) + force * settings.step;
    after[id.x] = bounce(own.position.xyz + velocity * settings.step, velocity);
}
