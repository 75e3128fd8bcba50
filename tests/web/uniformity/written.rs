//! One short program for each rule of the analysis, on each side of it.

/// A shader with something of every kind in scope. `SYNC` and `SUM` stand for blocks with an operation in them.
pub fn shader(helpers: &str, body: &str) -> String {
    format!(
        "enable subgroups;
@group(0) @binding(0) var<uniform> size: u32;
@group(0) @binding(1) var<storage> input: array<u32>;
@group(0) @binding(2) var<storage, read_write> output: array<u32>;
var<workgroup> tile: array<u32, 4>;
var<workgroup> counter: atomic<u32>;
var<private> own: u32;
{helpers}
@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) i: u32, @builtin(subgroup_id) subgroup: u32) {{
{body}
}}
"
    )
    .replace("SYNC", "{ workgroupBarrier(); }")
    .replace("SUM", "{ _ = subgroupAdd(1); }")
}

const SET: &str = "fn set_to(p: ptr<function, u32>, n: u32) { *p = n; }";
const WAIT: &str = "fn wait(n: u32) { if n > 0 SYNC }";
const IDS: &str = "struct Ids { @builtin(workgroup_id) group: vec3u, @builtin(local_invocation_id) local: vec3u }";
const IMAGES: &str = "@group(1) @binding(0) var fixed: texture_2d<u32>;
@group(1) @binding(1) var canvas: texture_storage_2d<r32uint, read_write>;";

/// Helpers and the body of an entry point.
pub const UNIFORM: &[(&str, &str)] = &[
    ("", "if size > input[size] + arrayLength(&output) SYNC"),
    ("", "if i == 0 { output[0] = 1; } SYNC"),
    ("", "if i == 0 && size > 0 {} SYNC"),
    ("", "if size == 0 { return; } SYNC"),
    ("", "return; if i == 0 SYNC"),
    ("", "switch i { case 0, 1 { break; } default {} } SYNC"),
    ("", "for (var k = i; k < size; k += 64) { if k == 9 { continue; } } SYNC"),
    ("", "for (var step = 32u; step > 0; step /= 2) { if i < step { tile[0] += 1; } SYNC }"),
    ("", "loop { SYNC if i == 0 { break; } break; }"),
    ("", "if workgroupUniformLoad(&tile[size]) > 0 SYNC"),
    ("", "var x = i; x = size; if x > 0 SYNC"),
    ("", "var x = 0u; if size > 0 { x = i; return; } if x > 0 SYNC"),
    ("", "var x = i; loop { x = 0; if size > 0 { break; } x = i; } if x > 0 SYNC"),
    ("", "for (var k = 0u; k < size; k++) { var x: u32; if x > 0 SYNC x = i; }"),
    ("", "var k = size; var x = array(0, 0); let p = &x[k]; k = i; *p = 1; if x[0] > 0 SYNC"),
    ("", "var x = size; let before = x; x = i; if before > 0 SYNC"),
    ("", "if subgroup == 0 SUM"),
    ("", "if subgroupAdd(size) + subgroupBallot(size > 0).x + subgroupBroadcast(size, 1u) > 0 SUM"),
    ("", "_ = subgroupShuffle(i, i) + subgroupShuffleXor(i, size);"),
    ("@diagnostic(off, subgroup_uniformity) fn some() { if own > 0 SUM }", "some();"),
    ("fn ignore(n: u32) -> u32 { return size; }", "if ignore(i) > 0 SYNC"),
    ("@compute @workgroup_size(1) fn other(@builtin(workgroup_id) id: vec3u) { if id.x > 0 SYNC }", ""),
    ("@compute @workgroup_size(1) fn other(@builtin(subgroup_size) n: u32) { if n > 4 SYNC }", ""),
    ("struct Ids { @builtin(local_invocation_index) i: u32 } fn f(ids: Ids) { if ids.i > 0 SYNC }", "f(Ids(size));"),
    (SET, "var x = i; set_to(&x, size); if x > 0 SYNC"),
    (WAIT, "wait(size);"),
    (IMAGES, "if textureLoad(fixed, vec2(size), 0).x > textureDimensions(canvas).x SYNC"),
];

pub const DIVERGENT: &[(&str, &str)] = &[
    ("", "if i == 0 SYNC"),
    ("", "if i == 0 { storageBarrier(); }"),
    ("", "if i == 0 { textureBarrier(); }"),
    ("", "if i >= size { return; } SYNC"),
    ("", "if size > 0 || i == 0 SYNC"),
    ("", "if subgroup == 0 SYNC"),
    ("", "if own > 0 SYNC"),
    ("", "if tile[0] > 0 SYNC"),
    ("", "if output[0] > 0 SYNC"),
    ("", "if input[i] > 0 SYNC"),
    ("", "if atomicLoad(&counter) > 0 SYNC"),
    ("", "if atomicAdd(&counter, 1) > 0 SYNC"),
    ("", "if subgroupAdd(size) > 0 SYNC"),
    ("", "switch i { case 0 SYNC default {} }"),
    ("", "for (var k = i; k < size; k += 64) SYNC"),
    ("", "loop { SYNC if i == 0 { break; } }"),
    ("", "loop { SYNC continuing { break if i == 0; } }"),
    ("", "loop { if i == 0 { continue; } continuing { SYNC break if size > 0; } }"),
    ("", "while size > 0 { if i == 0 { return; } } SYNC"),
    ("", "var x = 0u; if i == 0 { x = 1; } if x > 0 SYNC"),
    ("", "var x = 0u; while size > 0 { if x > 0 SYNC x = i; }"),
    ("", "var x = vec2(i); x.x = 0; if x.x > 0 SYNC"),
    ("", "var x = array(0, 0); x[i] = 1; if x[0] > 0 SYNC"),
    ("", "var x = 0u; let p = &x; *p = i; if x > 0 SYNC"),
    ("", "_ = i == 0 && workgroupUniformLoad(&tile[0]) > 0;"),
    ("", "_ = workgroupUniformLoad(&tile[i]);"),
    ("", "if i == 0 SUM"),
    ("", "if subgroupExclusiveAdd(size) > 0 SUM"),
    ("", "if subgroupAny(i == 0) SUM"),
    ("", "if subgroupBallot(i == 0).x > 0 SUM"),
    ("", "if subgroupBroadcast(i, 1u) > 0 SUM"),
    ("", "if subgroupShuffle(size, 1u) > 0 SUM"),
    ("", "if subgroupShuffleDown(size, 1u) > 0 SUM"),
    ("", "if quadBroadcast(size, 1u) > 0 SUM"),
    ("", "if quadSwapX(size) > 0 SUM"),
    ("", "if i == 0 { _ = quadSwapX(size); }"),
    ("", "if i == 0 { _ = subgroupBallot(true); }"),
    ("", "_ = subgroupShuffleUp(size, i);"),
    (IMAGES, "if textureDimensions(fixed, i).x > 0 SYNC"),
    ("", "_ = subgroupShuffleXor(size, i);"),
    ("fn unused() { if own > 0 SYNC }", ""),
    ("fn pick(n: u32) -> u32 { if n > 0 { return 1; } return 2; }", "if pick(i) > 1 SYNC"),
    ("fn peek(p: ptr<private, u32>) -> u32 { return *p; }", "if peek(&own) > 0 SYNC"),
    ("fn wait(p: ptr<function, u32>) { if *p > 0 SYNC }", "var x = i; wait(&x);"),
    (SET, "var x = 0u; set_to(&x, i); if x > 0 SYNC"),
    (SET, "var x = array(i, i); set_to(&x[0], 0); if x[0] > 0 SYNC"),
    (WAIT, "wait(i);"),
    (WAIT, "if i == 0 { wait(size); }"),
    (IDS, "} @compute @workgroup_size(1) fn other(ids: Ids) { if ids.group.x > 0 SYNC"),
    (IMAGES, "if textureLoad(fixed, vec2(i), 0).x > 0 SYNC"),
    (IMAGES, "if textureLoad(canvas, vec2(0)).x > 0 SYNC"),
];
