//! The locations of errors, and WGSL that naga lacks.

use insta::assert_snapshot;
use kernel_compiler::Target;

use crate::{MAIN, Project, errors};

#[test]
fn an_error_gives_its_parts() {
    let error = Project::shader(&format!("\n/* é */ const HALF = 0.5h;\n{MAIN}")).rust(&[]).unwrap_err();
    let label = error.labels().next().unwrap();
    assert_eq!((label.file, label.start, label.end), ("k.wgsl", (2, 22), (2, 26)));
    assert_eq!(error.message(), "`f16` is used but not enabled");
    assert_eq!(error.get_help(), Some("add `enable f16;` at the top of the file"));
}

fn create_project(declarations_and_statements: &str) -> Project {
    let (declarations, statements) = declarations_and_statements.split_once("---").unwrap();
    let buffer = "@group(0) @binding(0) var<storage, read_write> out: array<u32>;";
    let main = "@compute @workgroup_size(4)\nfn main(@builtin(local_invocation_index) i: u32)";
    Project::shader(&format!("{declarations}\n{buffer}\n{main} {{\n    {statements}\n}}\n"))
}

#[test]
fn errors_in_lowered_shaders_are_at_the_source_line() {
    assert_snapshot!(errors(
        create_project,
        &[
            "fn store(p: ptr<storage, u32, read_write>) {\n    *p = 1.5f;\n}---store(&out[i]);",
            "fn store(p: ptr<storage, f32, read_write>) { *p = 1.5; }---store(&out[i]);",
            "fn store(p: ptr<storage, u32, read_write>) { *p = 1u; }---store(&out[i], 2u);",
            "fn wait(p: ptr<storage, u32, read_write>) { workgroupBarrier(); }---if i == 0u { wait(&out[i]); }",
            "---var v = vec4u();\n    v.xy = vec2(1u);\n    out[i] = missing;",
            "---var v = vec4u();\n    v.xy = vec3(1u);",
            "---var v = vec4u();\n    v.xx = vec2(1u);",
            "---if i == 0u { out[0] = u32(subgroupElect()); }",
            "const INFINITY = bitcast<f32>(0x7f800000u);---",
            "const PACKED = pack2x16float(vec3(1.0));---",
            "const ONE = bitcast<f32>(0x3f800000u);---\n    //@ pass missing: workgroups(1)",
            "requires subgroup_id;---out[i] = ;",
            "@compute @workgroup_size(1) fn other(@builtin(workgroup_index) n: u32) {}---out[i] = ;",
            "requires buffer_view;---",
        ]
    ));
}

#[test]
fn errors_that_naga_gives_no_location_or_gives_at_run_time() {
    assert_snapshot!(errors(
        create_project,
        &[
            "---out[i] = 1u;\n    if i == 0u {\n        _ = vec2(i == 0u) || vec2(true);\n    }\n    out[0] = 2u;",
            "override GAIN = 1.0;\noverride BITS = bitcast<u32>(GAIN);---out[i] = BITS;",
        ]
    ));
}

#[test]
fn a_panic_of_nagas_parser_is_an_error_at_its_statement() {
    let error = create_project("enable f16;---out[0] = 1u;\n    out[1] = u32(f16(70000));").rust(&[]).unwrap_err();
    assert_eq!(error.labels().next().unwrap().start, (6, 5), "{error}");
}

#[test]
fn a_web_error_is_at_the_template_line() {
    let project = Project::template(
        "{% for n in [1, 2] %}\nconst C{{ n }} = bitcast<u32>({{ n }}i);\n{% endfor %}
@compute @workgroup_size(4)\nfn main(@builtin(local_invocation_index) i: u32) {\n    if i < C2 { workgroupBarrier(); }\n}\n",
    );
    let kernel = project.load().unwrap().compile(&[("uniformity", "false")]).unwrap();
    assert_snapshot!(kernel.plan(Target::Web).unwrap_err());
}

#[test]
fn a_shader_that_naga_accepts_is_not_rewritten() {
    let text = "fn clear(p: ptr<function, u32>) { *p = 0u; }
@compute @workgroup_size(1) fn main() { var x = bitcast<u32>(1.0f) >> 1u & 3u; clear(&x); }\n";
    assert_eq!(Project::shader(text).plan(&[]).shaders[0].wgsl, text);
}

#[test]
fn a_directive_in_a_copied_function_applies_once() {
    let function = "fn store(p: ptr<storage, u32, read_write>) {\n//@ buffer out: [4]\n*p = 1u;\n}";
    let other = "@group(0) @binding(1) var<storage, read_write> other: u32;";
    let plan = create_project(&format!("{function}\n{other}---store(&out[i]); store(&other);")).plan(&[]);
    assert_eq!(plan.shaders[0].wgsl.matches("//@ buffer out").count(), 1);
}

#[test]
fn copies_of_functions_are_limited() {
    // Each level calls the next with its arguments rotated and with two of them swapped, which reaches every order.
    let names = ["a", "b", "c", "d", "e", "f", "g", "h"];
    let parameters = names.map(|name| format!("{name}: ptr<workgroup, u32>")).join(", ");
    let variables = names.map(|name| format!("var<workgroup> {name}: u32;")).concat();
    let padding = " ".repeat(4096);
    let levels = (0..40).map(|level| {
        let next = level + 1;
        format!("fn f{level}({parameters}) {{ f{next}(b, c, d, e, f, g, h, a); f{next}(b, a, c, d, e, f, g, h);{padding}}}\n")
    });
    let declarations = format!("{variables}{}fn f40({parameters}) {{}}", levels.collect::<String>());
    let error = create_project(&format!("{declarations}---f0(&a, &b, &c, &d, &e, &f, &g, &h);")).rust(&[]).unwrap_err();
    assert!(error.message().ends_with("exceed the limit of 4 MiB"), "{}", error.message());
}

#[test]
fn only_constants_that_all_variants_share_are_exported() {
    let header = "{# kernel\n[variants.wide]\nset = { width = 4 }\n[variants.narrow]\nset = { width = 1 }\n#}";
    let text = format!("{header}\nconst WIDTH = {{{{ width }}}}u;\n/// In rows.\nconst HEIGHT = 8;\n{MAIN}");
    let rust = Project::template(&text).rust(&[]).unwrap();
    assert!(rust.contains("/// In rows.") && rust.contains("pub const HEIGHT: i32 = 8;"), "{rust}");
    assert!(!rust.contains("pub const WIDTH"), "{rust}");
}

#[test]
fn structs_have_one_layout_only_if_they_are_identical() {
    let get_layout = |members: &str| {
        let project = Project::shader(&format!(
            "struct S {{ {members} }}\n@group(0) @binding(0) var<storage> s: S;\n{MAIN}//@ pass main\n"
        ));
        project.rust(&[]).unwrap().lines().find(|line| line.contains("StructLayout")).unwrap().to_owned()
    };
    assert_eq!(get_layout("a: u32, b: f32"), get_layout("/// Documented.\na: u32, @size(4) b: f32"));
    for different in ["a: u32, c: f32", "a: u32, b: u32", "a: u32, @size(8) b: f32", "b: f32, a: u32"] {
        assert_ne!(get_layout("a: u32, b: f32"), get_layout(different));
    }
}

#[test]
fn a_formula_may_need_lowering() {
    let constant = "const LOWEST = bitcast<f32>(0xff7fffffu /* Longer than the literal that replaces it, by far. */);";
    let create = |body| Project::shader(&format!("//@ formula k\n{constant}\nfn k(x: f32) -> f32 {{\n{body}\n}}\n"));
    let wgsl = |body| create(body).plan(&[]).shaders.remove(0).wgsl;
    assert!(wgsl("return max(sigmoid(x), LOWEST);").contains("exp("));
    let error = create("loop { return x; }").rust(&[]).unwrap_err();
    assert_eq!(error.labels().next().unwrap().start, (4, 1), "{error}");
}
