// A texture that is filtered, one that is only loaded and so need not be filterable, and a storage texture.
@group(0) @binding(0) var ramp: texture_2d<f32>;
@group(0) @binding(1) var blend: sampler;
@group(0) @binding(2) var depths: texture_2d<f32>;
@group(0) @binding(3) var ids: texture_2d<u32>;
@group(0) @binding(4) var canvas: texture_storage_2d<r32float, write>;
@group(0) @binding(5) var<storage, read_write> texels: array<f32>;

@compute @workgroup_size(2)
fn draw(@builtin(global_invocation_id) id: vec3<u32>) {
    let middle = textureSampleLevel(ramp, blend, vec2(0.5), 0.0).r;
    textureStore(canvas, id.xy, middle + textureLoad(depths, id.xy, 0) * f32(textureLoad(ids, id.xy, 0).r));
}

@compute @workgroup_size(2)
fn fetch(@builtin(global_invocation_id) id: vec3<u32>) {
    texels[id.x] = textureLoad(depths, id.xy, 0).r;
}
