//! Mistakes in plain WGSL, and what is derived from a valid shader.

use insta::assert_snapshot;
use kernel_compiler::Target;

use crate::{MAIN, Project, errors};

fn in_main(statements: &str) -> Project {
    let buffer = "@group(0) @binding(0) var<storage, read_write> out: array<f32>;";
    let main = "@compute @workgroup_size(4)\nfn main(@builtin(local_invocation_index) i: u32)";
    Project::shader(&format!("{buffer}\n{main} {{\n    {statements}\n}}\n"))
}

fn before_main(declarations: &str) -> Project {
    Project::shader(&format!("{declarations}\n{MAIN}"))
}

#[test]
fn mistakes_in_statements() {
    assert_snapshot!(errors(
        in_main,
        &[
            "out[i] = 1.0",
            "out[i] = missing;",
            "/* größer → ∑ */ out[i] = out[i] + i;",
            "let both = vec2(out[0]) * vec3(out[1]);",
            "out[i] = select(1.0, 2.0, i);",
            "out[i] = i;",
            "if i == 0u { workgroupBarrier(); }",
        ]
    ));
}

#[test]
fn common_mistakes_get_a_hint() {
    assert_snapshot!(errors(
        before_main,
        &[
            "@group(0) @binding(0) var<storage> halves: array<f16>;",
            "const HALF = 0.5h;",
            "const SIZE = {{ size }};",
            "#import common",
        ]
    ));
}

#[test]
fn layouts_that_naga_and_the_specification_disagree_on() {
    let bound = |structs: &str| before_main(&format!("{structs}\n@group(0) @binding(0) var<storage> it: Whole;"));
    assert_snapshot!(errors(
        bound,
        &[
            "struct Line { @align(64) first: u32 }\nstruct Whole { id: u32, line: Line }",
            "const WIDE = 8;\nstruct Line { @align(2 * WIDE) first: u32 }\nstruct Whole { lines: array<Line, 2>, id: u32 }",
            "struct Line { @align(16) first: u32 }\nstruct Whole { count: u32, lines: array<Line> }",
        ]
    ));
    for portable in ["id: u32, @align(64) line: Line", "line: Line, @size(64) id: u32"] {
        bound(&format!("struct Line {{ @align(64) first: u32 }}\nstruct Whole {{ {portable} }}")).rust(&[]).unwrap();
    }
}

#[test]
fn shaders_that_cannot_be_kernels() {
    assert_snapshot!(errors(
        Project::shader,
        &[
            "",
            "@fragment fn paint() {}",
            "\n@compute @workgroup_size(0) fn main() {}",
            "\nvar<private> vast: array<vec4<f32>, 1000000000>;",
            "@group(0) @binding(0) var<uniform> big: array<vec4<f32>, 4097>;\n@compute @workgroup_size(1) fn main() { _ = big[0]; }",
            "@group(0) @binding(0) var<storage> a: u32;\n@group(0) @binding(0) var<storage> b: u32;\n@compute @workgroup_size(1) fn main() { _ = a + b; }",
        ]
    ));
}

#[test]
fn features_are_those_that_the_shader_uses() {
    let features = |project: Project| project.plan(&[]).entries.remove(0).variants.remove(0).features.join(" ");
    assert_eq!(features(in_main("let subgroup_size = 1.0; out[i] = subgroup_size;")), "");
    assert_eq!(features(in_main("out[i] = subgroupAdd(1.0);")), "subgroups");
    assert_eq!(features(in_main("out[i] = quadSwapX(out[i]);")), "subgroups");
    assert_eq!(features(in_main("out[i] = f32(u64(i) << 40u);")), "wgpu-shader-int64");
    assert_eq!(features(before_main("enable f16;\nvar<immediate> gain: f32;")), "shader-f16 immediates");
    assert_eq!(features(before_main("@fragment fn paint(@location(0) @interpolate(linear) at: f32) {}")), "");
}

#[test]
fn enable_subgroups_goes_only_to_browsers() {
    for directives in ["enable subgroups;\nenable f16;", "enable f16, /* and */\n subgroups,;", "enable f16;"] {
        let main = "@compute @workgroup_size(4) fn main(@builtin(subgroup_size) width: u32) { _ = f16(width); }";
        let kernel = Project::shader(&format!("{directives}\n{main}")).load().unwrap().compile(&[]).unwrap();
        let wgsl = |target| kernel.plan(target).unwrap().shaders.remove(0).wgsl;
        assert_eq!(wgsl(Target::Web).matches("subgroups").count(), 1);
        assert!(wgsl(Target::Web).starts_with("enable subgroups;") && wgsl(Target::Web).contains("enable f16;"));
        naga::front::wgsl::parse_str(&wgsl(Target::Native)).unwrap();
    }
}

#[test]
fn comments_become_rustdoc() {
    let project = Project::shader(
        "//! Blurs an image.
        /** A tap,
          * of many. */
        struct Tap {
            /// In texels, as in offset[0] or `a[1]`.
            @align(16) offset: vec2<i32>,
            // Not documentation.
            weight: f32,
        }
        /// ```
        /// not Rust
        /// ```
        @group(0) @binding(0)
        var<storage, read_write> taps: array<Tap>;
        //// Nor this.
        @group(0) @binding(1) var<storage> weight: f32;
        /// How far it reaches.
        @id(3) override RADIUS = 2;
        /// Along rows.
        @compute @workgroup_size(1) fn rows() {
            /// A comment where naga would take none.
            var weight = 1.0;
            taps[RADIUS].weight = weight;
        }
        @compute @workgroup_size(1) fn columns() { _ = weight; }",
    );
    let rust = project.rust(&[]).unwrap();
    let lines: Vec<_> = rust.lines().map(str::trim).collect();
    let doc_of = |item: &str| {
        let at = lines.iter().position(|line| line.starts_with(item)).unwrap();
        let above = lines[..at].rsplit(|line| line.is_empty() || line.contains("pub ")).next().unwrap();
        above.iter().filter_map(|line| line.strip_prefix("/// ")).collect::<Vec<_>>().join("\n")
    };
    assert_eq!(doc_of("pub mod k"), "Blurs an image.");
    assert_eq!(doc_of("pub struct Tap"), "A tap,\nof many.");
    assert_eq!(doc_of("pub offset"), r"In texels, as in offset\[0\] or `a[1]`.");
    assert_eq!(doc_of("pub weight: f32"), "The member `weight`.");
    assert_eq!(doc_of("pub taps"), "```text\nnot Rust\n```");
    assert_eq!(doc_of("pub weight: &"), "The binding `weight`.");
    assert_eq!(doc_of("pub RADIUS"), "How far it reaches.");
    assert_eq!(doc_of("pub mod rows"), "Along rows.");
}

#[test]
fn json_preserves_quotes_and_control_characters() {
    let comment = "// \"größer\" \\n \t \u{1} \u{1f} \u{7f} \\";
    let plan = Project::shader(&format!("{comment}\n{MAIN}")).plan(&[]);
    assert!(plan.shaders[0].wgsl.starts_with(comment));
    assert_eq!(kernel_plan::Plan::from_json(&plan.to_json()).unwrap(), plan);
}
