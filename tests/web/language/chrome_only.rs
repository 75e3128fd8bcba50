//! WGSL that Chrome accepts and naga lacks.

/// Declarations, statements and the output. One that declares `main` runs on a grid of 2 by 3 workgroups.
pub const SHADERS: &[(&str, &str, &[u32])] = &[
    // Pointers into each address space, through an alias and through a second call.
    (
        "requires unrestricted_pointer_parameters, pointer_composite_access;
        alias Words = ptr<storage, array<u32>, read_write>;
        var<workgroup> tile: array<atomic<u32>, 4>;
        var<private> counts: array<u32, 3>;
        fn store(word: ptr<storage, u32, read_write>, value: u32) { *word = value; }
        fn store_last(all: Words, value: u32,) { store(&all[arrayLength(all) - 1u], value); }
        fn add(sum: ptr<workgroup, atomic<u32>>, value: u32) -> u32 { return atomicAdd(sum, value) + value; }
        fn increment(count: ptr<private, u32>) { (*count)++; }
        fn unused(word: ptr<uniform, u32>) {}",
        "store(&out[0], add(&tile[1], 2u) + add(&tile[zero + 1u], 3u));
        increment(&counts[2]); increment(&counts[i32(zero) + 2]); store_last(&out, counts[2]);",
        &[7, 0, 2],
    ),
    // Elements, members and columns of local variables, and a whole variable for the same function.
    (
        "struct Cell { id: u32, basis: mat2x2f, history: array<u32, 2> }
        fn add(sum: ptr<function, u32>, value: u32) { *sum += value; }
        fn log(cell: ptr<function, Cell>, slot: u32) { add(&cell.history[slot], cell.id); }
        fn fill(column: ptr<function, vec2f>) { *column = vec2(4.0, 5.0); }",
        "var cells = array<Cell, 2>(); var whole = 1u;
        add(&cells[1].id, 3u); add(&whole, 1u); log(&cells[zero + 1u], 1u); fill(&cells[0].basis[zero + 1u]);
        out[0] = cells[1].history[1]; out[1] = whole; out[2] = u32(cells[0].basis[1].y); out[3] = cells[0].id;",
        &[3, 2, 5, 0],
    ),
    // An index is evaluated once, where the pointer is formed, and its root may be shadowed before the call.
    (
        "var<private> calls: u32;
        fn next() -> u32 { calls++; return calls; }
        fn add(sum: ptr<function, u32>, value: u32) { *sum += value; }",
        "var grid = array<array<u32, 3>, 3>(); var row = 1u;
        let line = &grid[row]; row = 2u; let cell = &(*line)[next()];
        { let grid = 9u; add(cell, grid); add(&*cell, 1u); }
        for (let element = &grid[row][next()]; *element < 4u; add(element, 2u)) { row = 0u; continue; }
        out[0] = grid[1][1]; out[1] = grid[2][2]; out[2] = calls;",
        &[10, 4, 2],
    ),
    // A parameter whose name is that of a pointer followed by an index.
    ("fn store(p: ptr<storage, u32, read_write>, p_0: u32) { *p = p_0; }", "store(&out[1], 7u);", &[0, 7]),
    // Overrides that are declared after an array which is sized by an expression of overrides.
    (
        "var<workgroup> first: array<u32, WIDTH * 2u>; override WIDTH = 4u;
        var<workgroup> second: array<u32, HEIGHT + WIDTH>; override HEIGHT = WIDTH - 1u; override UNUSED = 1.0;
        override FILL = 9u;",
        "first[7] = FILL; second[6] = HEIGHT; out[0] = first[zero + 7u]; out[1] = second[zero + 6u];",
        &[9, 3],
    ),
    // Parameters with the names of the variables that they point into, and a call inside an index.
    (
        "override LENGTH = 2u;
        var<workgroup> a: array<u32, LENGTH>; var<workgroup> b: array<u32, 2>;
        fn subtract(a: ptr<workgroup, u32>, b: ptr<workgroup, u32>, out: u32) -> u32 { return *a - *b + out; }
        fn fill(all: ptr<workgroup, array<u32, LENGTH>>) { all[0] = 1u; all[1] = 2u; }",
        "fill(&a); b = array(2u, 7u); out[0] = subtract(&b[subtract(&b[0], &a[0], 0u)], &a[1], 100u);",
        &[105],
    ),
    // Swizzles: permuted, compound, chained, through pointers and in a loop's header.
    (
        "requires swizzle_assignment;
        struct Pixel { rg: vec2u, color: vec4u }
        var<private> calls: u32;
        fn next() -> u32 { calls++; return calls; }
        fn swap(v: ptr<function, vec4u>) { v.xy = v.yx; (*v).wz *= vec2(2u, 4u); }",
        "var v = vec4(1u, 2u, 3u, 4u); swap(&v);
        var all = array<vec3u, 3>(); all[next()].zx += vec2(5, 6); all[1].zyx.xz *= 2;
        var pixel = Pixel(); pixel.rg = vec2(1u); pixel.color.rg = vec2(8u, 9u); pixel.rg.yx = vec2(2u, 3u);
        var w = vec4u(); for (w.zw = vec2(1u); w.z < 4u; w.wz += vec2(10u, 1u)) { if w.z == 2u { continue; } w.x++; }
        w.wy.y = 7u; w.zy[zero + 1u] += 1u;
        out[0] = dot(v, vec4(1000000, 10000, 100, 1)); out[1] = dot(all[1], vec3(10000, 100, 1)); out[2] = calls;
        out[3] = pixel.color.y * 10u + pixel.rg.x; out[4] = dot(w, vec4(1000000, 10000, 100, 1));",
        &[2_011_208, 120_010, 1, 93, 2_080_431],
    ),
    // Constants in each context that needs one, in any order and under shadowing.
    (
        "const COUNT = pack4xU8(vec4(TWO, 0, 0, 0)); const TWO = bitcast<u32>(unpack4xI8(2u).x);
        const PARTS = frexp(vec2(12.0, 0.5)); var<private> one = bitcast<f32>(0x3f800000);
        struct Sized { @size(COUNT * 8) words: array<u32, COUNT> }
        const_assert (COUNT) == 2;",
        "const TWO = 3u; { const TWO = TWO + 1u; const BITS = bitcast<i32>(TWO); out[0] = u32(BITS); }
        switch zero + 2u { case bitcast<u32>(2i) { out[1] = Sized().words[1] + 1u; } default {} }
        let half: f16 = ldexp(3.0, -1); out[2] = u32(half * 2) + u32(one); out[3] = u32(PARTS.exp.x);
        out[4] = bitcast<u32>(-2); out[5] = u32(4 - -bitcast<f32>(0xbf800000u));",
        &[4, 1, 4, 4, 0xffff_fffe, 3],
    ),
    // Subgroup inputs in three dimensions, with an extent that is an override.
    (
        "requires subgroup_id, subgroup_uniformity;
        override DEPTH = 2u;
        struct Ids { @builtin(global_invocation_id) global: vec3u, @builtin(subgroup_invocation_id) lane: u32 }
        var<workgroup> sums: array<atomic<u32>, 2>;
        @compute @workgroup_size(4, 2, DEPTH)
        fn main(ids: Ids, @builtin(local_invocation_id) local: vec3u, @builtin(subgroup_id) subgroup: u32,
                @builtin(num_subgroups) count: u32, @builtin(local_invocation_index) index: u32) {
            atomicAdd(&sums[0], u32(subgroupElect()));
            atomicAdd(&sums[1], u32(subgroup < count && subgroupShuffle(index, i32(0)) <= index));
            workgroupBarrier();
            if all(ids.global == vec3(6, 3, 1)) {
                out[0] = dot(local, vec3(100, 10, 1)); out[1] = index;
                out[2] = u32(atomicLoad(&sums[0]) == count); out[3] = atomicLoad(&sums[1]);
            }
        }",
        "",
        &[211, 14, 1, 16],
    ),
    (
        "requires linear_indexing;
        struct Ids { @builtin(global_invocation_id) global: vec3u, @builtin(global_invocation_index) index: u32 }
        @compute @workgroup_size(4, 2, 2) fn main(ids: Ids, @builtin(workgroup_index) group: u32) {
            if all(ids.global == vec3(6, 5, 1)) { out[0] = ids.index; out[1] = group; }
        }",
        "",
        &[6 + 5 * 8 + 8 * 6, 5],
    ),
    // A uniform with the layout of a storage buffer.
    (
        "requires uniform_buffer_standard_layout;
        struct Pair { low: u32, high: i32 }
        struct Words { first: u32, pair: Pair, list: array<u32, 5>, pairs: array<Pair, 2>, vectors: array<vec2u, 3>,
                       basis: mat2x2f, halves: array<f16, 4> }
        @group(0) @binding(1) var<uniform> words: Words;
        fn get_high(pair: ptr<uniform, Pair>) -> i32 { return pair.high; }",
        "let list = &words.list; let copy = words;
        out[0] = words.pair.low; out[1] = list[words.pair.high]; out[2] = u32(get_high(&words.pairs[zero + 1u]));
        out[3] = words.vectors[zero + 2u].yx.x; out[4] = copy.list[4]; out[5] = bitcast<u32>(words.basis[1][zero]);
        if words.first == 0u { workgroupBarrier(); out[6] = u32(words.halves[zero + 1u] == 0.0); }",
        &[1, 5, 11, 17, 7, 20, 1],
    ),
    // Parts of composites that become constant when a pipeline is made.
    (
        "override WIDTH = 3u; struct Tile { size: vec2u }",
        "let size = vec2(WIDTH, 2u); let tile = Tile(size * 2u); let table = array(5u, 6u);
        out[0] = size.x + zero * size.x + size.y; out[1] = tile.size.x + tile.size[1];
        out[2] = table[1] + table[zero] + array(WIDTH, 1u)[0];",
        &[5, 10, 14],
    ),
    // A `let` is not a constant, so these wrap and divide by zero at run time.
    ("override SEED = 1u;", "let key = 0xf0000001u; out[0] = (key << 4u) + SEED;", &[17]),
    ("", "let divisor = 0u; out[0] = (zero + 7u) / divisor;", &[7]),
    // Control flow and attributes.
    (
        "requires fragment_depth, texture_formats_tier1;
        fn find_square(min: u32) -> u32 { var n = 0u; loop { n++; if n * n >= min { return n * n; } } }
        @fragment fn paint() -> @builtin(frag_depth, less) f32 { return 0.0; }",
        "out[0] = find_square(zero + 10u);
        @diagnostic(off, subgroup_uniformity) if zero == 0u { out[1] = subgroupAdd(2u) + subgroupShuffleXor(1u, 0); }",
        &[16, 3],
    ),
];

/// Comparisons that are true in each component.
pub const CONSTANT_IDENTITIES: &[&str] = &[
    "bitcast<u32>(1.0) == 0x3f800000",
    "bitcast<i32>(-2.0f) == -0x40000000",
    "bitcast<u32>(array(1, 0xffffffff)[0]) == 1",
    "bitcast<f32>(1) == 0x1p-149f",
    "bitcast<vec2u>(vec2(-1, 4294967295)) == vec2(4294967295)",
    "bitcast<vec2<f16>>(0xc0003c00u) == vec2(1.0, -2.0)",
    "bitcast<vec2u>(vec4<f16>(1, 0, 0, 1)) == vec2(0x3c00, 0x3c000000)",
    "pack2x16float(vec2(0.1, -65504)) == 0xfbff2e66",
    "pack2x16snorm(vec2(-2, 0.5)) == 0x40008001",
    "pack2x16unorm(vec2(0.5, 2)) == 0xffff8000",
    "pack4x8snorm(vec4(-1, -0.5, 0.5, 1)) == 0x7f40c181",
    "pack4x8unorm(vec4(-1, 0.1, 0.5, 1)) == 0xff801a00",
    "pack4xI8(vec4(-1, 257, -128, 2)) == 0x028001ff",
    "pack4xU8(vec4(1, 258, 3, 255)) == 0xff030201",
    "pack4xI8Clamp(vec4(-200, 200, -1, 0)) == 0x00ff7f80",
    "pack4xU8Clamp(vec4(300, 1, 0, 255)) == 0xff0001ff",
    "unpack2x16float(0x0001c500) == vec2(-5, 0x1p-24)",
    "unpack2x16snorm(0x7fff8000) == vec2(-1, 1)",
    "unpack2x16unorm(0xffff0000) == vec2(0, 1)",
    "unpack4x8snorm(0x7f008180) == vec4(-1, -1, 0, 1)",
    "unpack4x8unorm(0xff003300) == vec4(0, 0.2, 0, 1)",
    "unpack4xI8(0x80ff017f) == vec4(127, 1, -1, -128)",
    "unpack4xU8(0x80ff017f) == vec4(127, 1, 255, 128)",
    "quantizeToF16(vec2(1.0001, 2048.5)) == vec2(1, 2048)",
    "ldexp(vec2(1.5, -1), vec2(600, -3)) == vec2(0x1.8p600, -0.125)",
    "ldexp(1.5, 2i) == 6.0f",
    "mix(vec2(1, 2), vec2(3.0f, 6), 0.25) == vec2(1.5, 3)",
    "smoothstep(vec3(0), vec3(4), vec3(-1, 1, 5)) == vec3(0, 0.15625, 1)",
    "vec2(modf(-2.75).fract, modf(-2.75f).whole) == vec2(-0.75, -2)",
    "frexp(vec3(8, -0.3125, 0)).fract == vec3(0.5, -0.625, 0)",
    "frexp(vec3(8, -0.3125, 0)).exp == vec3(4, -1, 0)",
    "transpose(mat2x3(1, 2, 3, 4, 5, 6))[2] == vec2(3, 6)",
    "determinant(mat3x3f(2, 0, 1, 1, 3, 2, 1, 1, 4)) == 18",
    "determinant(mat4x4(0, 2, 0, 0, 3, 0, 0, 0, 0, 0, 4, 1, 0, 0, 1, 1)) == -18",
];
