//! Shaders that naga accepts and Chrome rejects, as declarations and statements.

/// Each with its output. The web target spells them as WGSL requires.
pub const RESPELLED: &[(&str, &str, &[u32])] = &[
    (
        "",
        "let n = zero + 6u;
        out[0] = n >> 1u & 2u; out[1] = n + 1u << 1u + 1u; out[2] = n & 3u | n ^ 5u & 4u; out[3] = n << 1u << 1u;
        out[4] = u32(n == 6u || n == 1u && n == 2u); out[5] = u32(n < 7u == true); out[6] = u32(n == 6u & n * 2u != 0u);",
        &[2, 28, 2, 24, 1, 1, 1],
    ),
    (
        "const LOWEST = -3.40282347e38;",
        "out[0] = bitcast<u32>(min(f32(zero), LOWEST)); out[1] = bitcast<u32>(max(f32(zero), 3.4028235e+38f));",
        &[0xff7f_ffff, 0x7f7f_ffff],
    ),
    ("", "out[0] = u32(max(f16(zero), 65505.0h));", &[65504]),
    ("", "out[0] = countOneBits(subgroupBallot().x);", &[1]),
    ("const HEIGHT = 1i; @compute @workgroup_size(1u, HEIGHT) fn main() { out[0] = 3u; }", "", &[3]),
];

/// Each with the text that the web target's error points at.
pub const REJECTED: &[(&str, &str, &str)] = &[
    ("", "out[0] = u32(min(f32(zero), bitcast<f32>(0x7f800000u)));", "bitcast<f32>(0x7f800000u)"),
    ("const NAN = 0x7e00u;", "_ = unpack2x16float(NAN);", "unpack2x16float(NAN)"),
    ("", "_ = pack2x16float(vec2(1e6));", "pack2x16float(vec2(1e6))"),
    ("", "_ = bitcast<f32>(0x7f7fffffu) * 2.0;", "bitcast<f32>(0x7f7fffffu) * 2.0"),
    ("", "let x: f16 = 65505;", "65505"),
    ("", "let x = 3000000000;", "3000000000"),
    ("const MASKS = array(1, 0xffffffff);", "out[0] = u32(MASKS[zero]);", "MASKS"),
    ("", "let x = f16(1e6f);", "1e6f"),
    ("", "_ = clamp(zero, 3u, 1u);", "clamp"),
    ("", "_ = smoothstep(1.0, 1.0, f32(zero));", "smoothstep"),
    ("", "_ = ldexp(f32(zero), 129);", "ldexp"),
    ("", "_ = subgroupShuffle(zero, 128u);", "subgroupShuffle"),
    ("", "_ = quadBroadcast(zero, 4u); _ = subgroupAdd(1u);", "quadBroadcast"),
    ("", "if zero == 1u { loop {} }", "loop {}"),
    ("", "loop { if zero == 1u { continue; } let done = true; continuing { break if done; } }", "done"),
    ("var<workgroup> count: atomic<u32>;", "count = 1u;", "count = 1u"),
    ("@group(0) @binding(1) var<storage> count: atomic<u32>;", "", "var<storage> count: atomic<u32>;"),
    ("@workgroup_size(1) fn helper() {}", "helper();", "@workgroup_size(1)"),
    ("@id(1) const WIDTH = 1u;", "out[0] = WIDTH;", "@id(1)"),
    ("var<private> table: array<u32, 65536>;", "out[0] = table[zero];", "var<private> table: array<u32, 65536>;"),
    ("struct Table { words: array<u32, 65536> }", "var table: Table;", "var table: Table"),
    ("@group(0) @binding(1) var<storage> table: array<u32, 65536>;", "let copy = table;", "table"),
    (
        "fn copy(target_value: ptr<function, u32>, source: ptr<function, u32>) { *target_value = *source; }",
        "var pair = array(1u, 2u); copy(&pair[0], &pair[1]);",
        "copy(&pair[0], &pair[1])",
    ),
    (
        "var<private> total: u32; fn read() -> u32 { return total; } fn bump(p: ptr<private, u32>) { *p = read() + 1u; }",
        "bump(&total);",
        "bump(&total)",
    ),
];
