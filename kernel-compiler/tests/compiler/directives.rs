//! The `//@` comments.

use insta::assert_snapshot;
use kernel_plan::Grid;

use crate::{Project, errors};

const SHADER: &str = "struct Params { rows: u32, cols: u32, gain: f32 }
struct Derived { first: u32, second: u32 }
override WIDTH = 8u;
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> x: array<f32>;
@group(0) @binding(2) var<storage, read_write> y: array<f32>;
@group(0) @binding(3) var<uniform> derived: Derived;
@compute @workgroup_size(WIDTH)
fn main() { y[derived.first] = x[0] * params.gain; }";

fn with(directives: &str) -> Project {
    Project::shader(&format!("{directives}\n{SHADER}"))
}

#[test]
fn mistakes_in_syntax() {
    assert_snapshot!(errors(
        with,
        &[
            "//@ bufer x: [rows]",
            "//@ buffer x [rows]",
            "//@ buffer x: float[rows]",
            "//@ buffer x: [rows] only",
            "//@ require rows > 0",
            "//@ when rows >> 1",
            "//@ when rows > 0.5",
            "//@ when sqrt(rows)",
            "//@ when if rows { 1 }",
            "//@ when (rows",
            "//@   ",
        ]
    ));
}

#[test]
fn mistakes_in_meaning() {
    assert_snapshot!(errors(
        with,
        &[
            "//@ buffer z: [rows]",
            "//@ buffer x: [rows, col]",
            "//@ buffer x: [gain]",
            "//@ buffer x: [rows]\n//@ buffer x: [cols]",
            "//@ scratch x: [rows]",
            "//@ let rows = 4",
            "//@ let a = b + 1\n//@ let b = a\n//@ when a",
            "//@ set width = cols",
            "//@ set WIDTH = cols\n//@ set WIDTH = rows",
            "//@ set derived.first = cols",
            "//@ set derived.frist = cols",
            "//@ pass mian",
            "//@ pass main: threads(rows)",
            "//@ pass main: folded(rows, cols)",
        ]
    ));
}

#[test]
fn expressions_follow_rust() {
    let directives = "//@ pass main: workgroups(wide, clamp(rows, 2, 5), if !(cols % 2 == 0) { 1 + 2 * 3 } else { 9 })
        //@ let wide = next_power_of_two(div_ceil(rows * cols, 4)) - min(1, device.max_invocations)";
    let plan = with(directives).plan(&[]);
    let Grid::Workgroups(grid) = &plan.entries[0].variants[0].passes[0].grid else { panic!("the grid is declared") };
    let values = |name: &str| Some(if name == "rows" { 7 } else { 3 });
    assert_eq!(grid.each_ref().map(|extent| extent.eval(&values).unwrap()), [7, 5, 7]);
}

#[test]
fn a_directive_is_a_whole_line_comment() {
    let when = |text| with(text).plan(&[]).entries[0].variants[0].when.to_string();
    for directive in ["//@ when rows", "\t//@when rows", "const A = 1; //@ when rows // why"] {
        assert_eq!(when(directive), "rows");
    }
    for other in ["/*\n//@ when rows\n*/", "// //@ when rows", "//@group(0) @binding(9) var<uniform> old: u32;"] {
        assert_eq!(when(other), "1");
    }
}

#[test]
fn variants_must_agree() {
    let variants = |text: &str| {
        Project::template(&format!("{{# kernel\n[variants]\nfast.set.n = 4\nslow.set.n = 2\n#}}\n{text}\n{SHADER}"))
    };
    assert_snapshot!(errors(
        variants,
        &[
            "//@ buffer x: [{{ n }}]",
            "//@ pass main\n@group(1) @binding(0) var<storage> z: array<vec{{ n }}<f32>>;",
            "//@ require rows > {{ n }}, \"too few\"",
            "override SIZE_{{ n }} = 1;",
        ]
    ));
}

#[test]
fn arguments_keep_the_order_of_the_text() {
    let plan = with("fn early() { y[0] = f32(derived.second); }").plan(&[]);
    assert!(plan.entries[0].bindings.iter().map(|binding| &binding.name).eq(["params", "x", "y", "derived"]));
}

#[test]
fn a_plan_has_the_lowest_version_that_covers_it() {
    let main = "@compute @workgroup_size(1) fn main() {}";
    let get_version = |directives: &str| Project::shader(&format!("{directives}\n{main}")).plan(&[]).version;
    assert_eq!(get_version("//@ when device.max_invocations > 1"), 1);
    assert_eq!(get_version("//@ when device.compute_units > 1"), 2);
    assert_eq!(get_version("//@ prefer if device.max_invocations > 1"), 2);
    assert_eq!(get_version("//@ candidate small: tile = 1\n//@ when tile > 0"), 2);
}
