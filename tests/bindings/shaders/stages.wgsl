// Entry points with their own bindings. Groups 0 and 2 are empty, and two variables share a slot.
@group(3) @binding(7) var<storage, read_write> squares: array<u32>;
@group(3) @binding(7) var<storage> terms: array<f32>;
@group(1) @binding(40) var<storage, read_write> sum: f32;
@group(1) @binding(3) var<storage> kept: array<u32>;
@group(1) @binding(4) var<storage> ignored: array<u32>;

@compute @workgroup_size(4, 2)
fn square(@builtin(global_invocation_id) id: vec3<u32>) {
    squares[id.y * 8u + id.x] = id.x * id.x + id.y;
}

fn term(at: u32) -> f32 {
    return terms[at];
}

fn pair() -> f32 {
    return term(0u) - term(1u);
}

@compute @workgroup_size(1)
fn subtract() {
    _ = &kept;
    sum = pair();
}

@compute @workgroup_size(1)
fn idle() {}

// It has no default, and the other entry points do without it.
override WIDTH: u32;

@compute @workgroup_size(WIDTH)
fn wide() {}

@fragment
fn paint() -> @location(0) vec4<f32> {
    return vec4(f32(ignored[0]));
}
