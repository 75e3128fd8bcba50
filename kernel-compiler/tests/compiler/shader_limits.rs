//! WGSL on which naga or a later stage would exhaust the stack or memory is rejected, and WGSL just within each limit
//! compiles.

use crate::{MAIN, Project};

fn repeat(count: usize, format_item: impl Fn(usize) -> String) -> String {
    (0..count).map(format_item).collect()
}

fn format_function(body: &str) -> String {
    format!("fn run(a: f32, i: u32) {{ {body} }}")
}

#[track_caller]
fn assert_compiles(text: &str) {
    Project::shader(&format!("{text}\n{MAIN}")).rust(&[]).unwrap();
}

#[track_caller]
fn assert_rejected(text: &str, expected: &str) {
    let error = Project::shader(&format!("{text}\n{MAIN}")).error();
    assert!(error.starts_with(&format!("error: {expected}")) && error.len() < 2000, "{error}");
}

#[test]
fn expression_depth() {
    let format_chains = |length: usize| {
        let chains = [
            format!("a{}", " + a".repeat(length)),
            format!("a{}", " - a * vec2(a).x".repeat(length)),
            format!("a{}", " * 1e-5".repeat(length)),
            format!("a{}", " + array<f32, 1>(a)[0]".repeat(length)),
            format!("true{}", " && a > 1".repeat(length)),
            format!("{}a", "- ".repeat(length)),
            format!("vec2(a){}", ".xy".repeat(length)),
            format!("(a{0}){0}", " + a".repeat(length / 2)),
        ];
        chains.map(|chain| format_function(&format!("_ = {chain};")))
    };
    format_chains(4090).iter().for_each(|text| assert_compiles(text));
    for text in format_chains(4096) {
        assert_rejected(&text, "an expression may be at most 4096 levels deep");
    }
    // Arguments are siblings, however many operators they have together.
    assert_compiles(&format_function(&format!("_ = array({});", "a + a + a + a, ".repeat(2000))));
}

#[test]
fn else_if_depth() {
    let format_chain =
        |length, last: &str| format!("if i == 0 {{}}{} else {{ {last} }}", " else if i == 1 {}".repeat(length));
    let deepest_sum = format!("_ = a{}; workgroupBarrier();", " + a".repeat(4090));
    assert_compiles(&format_function(&format_chain(1024, &deepest_sum).repeat(2)));
    assert_rejected(&format_function(&format_chain(1025, "")), "at most 1024 `else if`s");
    assert_rejected(&format_function(&format_chain(600, &format_chain(600, ""))), "at most 1024 `else if`s");
}

#[test]
fn constant_expansion() {
    let format_level = |level: usize| format!("const c{} = array(c{level}, c{level});\n", level + 1);
    let format_doubling = |count| format!("const c0 = array(1.0, 2.0);\n{}", repeat(count, format_level));
    let table = format!("const table = array({});", "1.0, ".repeat(2000));
    let structs = repeat(27, |level| {
        format!("struct S{0} {{ a: S{level}, b: S{level} }} const c{0} = S{0}(c{level}, c{level});\n", level + 1)
    });
    let shadowing = format!("const c = 1.0; {}{}", "{ const c = array(c, (c)); ".repeat(40), "}".repeat(40));
    let runaways = [
        format_doubling(28),
        format_doubling(28).lines().rev().collect(),
        format_function(&format_doubling(28)),
        format_function(&shadowing),
        format!("alias S0 = f32; const c0 = 1.0;\n{structs}"),
        format!("{table}\n{}", format_function(&"_ = table[0];".repeat(2000))),
    ];
    for text in runaways {
        assert_rejected(&text, "constants expand to more than the limit of 2097152 elements");
    }
    assert_compiles(&format_doubling(10));
    // An element of a composite, and a function of scalars, are no larger than their operands.
    let derived = repeat(60, |level| {
        format!("const t{} = array(t{level}[1], max(t{level}[0], t{level}[1]) - t{level}[0]);\n", level + 1)
    });
    assert_compiles(&format!("const t0 = array(1, 2);\n{derived}"));
}

#[test]
fn function_size() {
    let expected = "type inference exceeds the limit of 4294967296 steps in `run`";
    let format_sums = |count| format_function(&format!("var s = a;\n{}", "s = s + a;\n".repeat(count)));
    assert_rejected(&format_sums(50_000), expected);
    // Each use of the table adds 2,000 expressions to its function.
    let table = format!("const table = array({});\n", "1.0, ".repeat(2000));
    let (reads, sums) = ("_ = table[i];\n".repeat(100), "_ = a + a;\n".repeat(10_000));
    assert_rejected(&(table.clone() + &format_function(&format!("{reads}{sums}"))), expected);
    assert_compiles(&format!("{table}fn read(i: u32) {{ {reads} }}\n{}", format_function(&sums)));
}

#[test]
fn a_chain_of_functions_that_ends_in_a_barrier() {
    let format_chain = |length: usize| {
        let links = repeat(length, |index| format!("fn g{index}() {{ g{}(); }}\n", index + 1));
        format!("{links}fn g{length}() {{ workgroupBarrier(); }}\n")
    };
    assert_compiles(&format_chain(4000));
    assert_rejected(&format_chain(50_000), "a shader may have at most 16384 `fn` declarations");
    let caller =
        "@compute @workgroup_size(2)\nfn caller(@builtin(local_invocation_index) i: u32) { if i == 0 { g0(); } }";
    let error = Project::shader(&(format_chain(100) + caller)).error();
    assert!(
        error.contains("if i == 0 { g0(); }") && error.matches("reached through this call").count() == 4,
        "{error}"
    );
}

#[test]
fn uniformity_steps() {
    let variables = repeat(500, |index| format!("var v{index} = 0.0;"));
    let assignments = repeat(500, |index| format!("v{index} = a;"));
    let branches = "if i == 0 {} else ".repeat(1000);
    let text = format_function(&format!("{variables} {branches} {{ {assignments} }} workgroupBarrier();"));
    assert_rejected(&text, "the uniformity analysis of `run` takes more than the limit of 4194304 steps");
}

#[test]
fn declarations_and_types() {
    let format_aliases = |count| {
        let aliases = repeat(count, |level| format!("alias A{} = array<A{level}, 1>;\n", level + 1));
        format!("alias A0 = f32;\n{aliases}@group(0) @binding(0) var<storage> x: A{count};\n//@ pass main")
    };
    assert_compiles(&format_aliases(64));
    assert_rejected(&format_aliases(65), "arrays and structs may be nested at most 64 deep");
    let doubling = repeat(24, |level| format!("struct S{} {{ a: S{level}, b: S{level} }}\n", level + 1));
    let uniform = format!("alias S0 = vec4u;\n{doubling}@group(0) @binding(0) var<uniform> u: S24;\n//@ set u.a = 1");
    let cases = [
        (uniform, "the names of the uniforms' fields may take at most 1 MiB"),
        (repeat(4097, |index| format!("var<private> v{index}: f32;\n")), "a shader may have at most 4096 `var`"),
        (repeat(256, |index| MAIN.replace("main", &format!("e{index}"))), "a shader may have at most 256 entry points"),
        (
            format!("fn run({}) {{}}", repeat(256, |index| format!("p{index}: u32, "))),
            "a function may have at most 255",
        ),
        (format!("struct S {{ {} }}", repeat(16_384, |index| format!("m{index}: u32, "))), "a struct may have at most"),
        ("//@ when 1\n".repeat(4097), "a shader may have at most 4096 directives"),
        (repeat(57, |index| format!("//@ when device.max_invocations > {index}\n")), "at most 56 different conditions"),
    ];
    for (text, expected) in cases {
        assert_rejected(&text, expected);
    }
}
