//! Formulas: their interface, their generated code and their errors.

use insta::assert_snapshot;
use kernel_compiler::Template;

use crate::{Project, errors};

/// A formula of `x`, a `[cols]` tensor and a `[rows]` one, with this body and these further declarations.
fn create_project(text: &str) -> Project {
    let (body, declarations) = text.split_once(" ## ").unwrap_or((text, ""));
    Project::shader(&format!(
        "//@ formula f\n//@ buffer x: [rows, cols]\n//@ buffer weight: [cols]\n//@ buffer gain: [rows]\n\
         fn f(x: f32, weight: f32, gain: f32, eps: f32) -> f32 {{\n    {body}\n}}\n{declarations}"
    ))
}

/// Lists each argument as `name: type[shape]`, with `!` after an output.
fn list_arguments(project: &Project, arguments: &[(&str, &str)]) -> String {
    let page = project.load().unwrap().describe(arguments).unwrap().replace('`', "");
    let rows = page.lines().skip_while(|line| *line != "## Arguments").skip(5).take_while(|line| !line.is_empty());
    let describe_row = |row: &str| {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        format!("{}: {}{}{}", cells[1], cells[3], cells[4], if cells[2] == "written" { "!" } else { "" })
    };
    Vec::from_iter(rows.map(describe_row)).join(" ")
}

fn count_stages(kernel: &Template, direction: &str) -> usize {
    let plan = kernel.compile(&[("direction", direction)]).unwrap().plan(kernel_compiler::Target::Native).unwrap();
    plan.shaders[0].wgsl.matches("\nstruct Stage").count()
}

#[test]
fn the_interface_follows_from_the_arguments() {
    let project = create_project("return row_sum(x * weight) * gain + eps;");
    let inputs = "x: f16[rows, cols] weight: f16[cols] gain: f16[rows]";
    assert_eq!(list_arguments(&project, &[("dtype", "f16")]), format!("{inputs} y: f16[rows]!"));
    assert_eq!(
        list_arguments(&project, &[("dtype", "f16"), ("direction", "backward")]),
        format!("{inputs} dy: f16[rows] dx: f16[rows, cols]! dweight: f32[cols]! dgain: f32[rows]!")
    );
    assert_eq!(
        list_arguments(&project, &[("dtype", "f16"), ("direction", "backward"), ("frozen", "[gain, x]")]),
        format!("{inputs} dy: f16[rows] dweight: f32[cols]!")
    );
    let fields = Vec::from_iter(project.plan(&[]).entries[0].fields().map(|(_, field)| field.name.clone()));
    assert_eq!(fields, ["rows", "cols", "eps"]);
}

#[test]
fn a_file_as_windows_saves_it_gives_the_same_plan() {
    let text = "//@ formula größe\n//@ buffer höhe : [ rows,cols ] \n//@ default eps = 0.5\n\
                fn größe(höhe: f32, eps: f32) -> f32 { return höhe / (row_max(höhe) + eps); }";
    let saved = Project::shader(&format!("\u{feff}{}", text.replace('\n', "\r\n")));
    let arguments = [("direction", "backward")];
    assert_eq!(saved.plan(&arguments), Project::shader(text).plan(&arguments));
}

#[test]
fn reductions_that_can_share_a_barrier_do() {
    for (kernel, expected) in
        [("l2_normalize", [1, 1]), ("gated_rmsnorm", [1, 1]), ("softmax", [2, 2]), ("mse_loss", [1, 0])]
    {
        let template = Template::load(kernel).unwrap();
        assert_eq!(["forward", "backward"].map(|direction| count_stages(&template, direction)), expected, "{kernel}");
    }
    let mixed = create_project("return x / row_max(abs(x)) - row_mean(x) * row_sum(weight);");
    assert_eq!(count_stages(&mixed.load().unwrap(), "forward"), 1);
}

#[test]
fn a_tensor_compiles_or_is_rejected_at_its_name_whatever_that_is() {
    // Every word of two generated kernels, as the name of each kind of tensor.
    let body = "let v = tanh(x) + gelu(x) + pow(x, weight) + relu(x) + softplus(x) + atan(x) + sinh(gain) + exp2(x)";
    let projects =
        [format!("{body}; return v / row_max(v);"), format!("{body}; return v;")].map(|body| create_project(&body));
    let arguments = [[("dtype", "f16"), ("direction", "backward")], [("dtype", "f16"), ("direction", "forward")]];
    let shaders =
        Vec::from_iter(projects.iter().zip(&arguments).map(|(project, it)| project.plan(it).shaders.remove(0).wgsl));
    let declared = shaders.iter().flat_map(|wgsl| wgsl.lines()).filter_map(|line| {
        let (_, rest) = line.split_once("> ").filter(|_| line.contains("var<")).or_else(|| line.split_once(' '))?;
        let is_declaration =
            ["fn ", "var<", "@group", "alias ", "struct ", "const ", "override "].iter().any(|it| line.starts_with(it));
        rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().filter(|_| is_declaration)
    });
    let own = ["x", "weight", "gain", "dx", "dweight", "dgain"];
    for name in declared.filter(|name| !own.contains(name)) {
        let text = format!("//@ formula f\nfn f({name}: f32) -> f32 {{ return {name}; }}");
        let message = Project::shader(&text).error();
        assert!(message.contains("the generated kernel reserves") && message.contains("k.wgsl:2:6"), "{message}");
    }
    for name in ["value", "index", "row", "col", "start", "total", "loaded", "group", "A", "Scale"] {
        let text = format!("//@ formula f\n//@ buffer {name}: [cols]\nfn f({name}: f32) -> f32 {{ return {name}; }}");
        arguments.iter().for_each(|arguments| _ = Project::shader(&text).plan(arguments));
    }
}

#[test]
fn what_cannot_be_differentiated() {
    let bodies = [
        "var y = x;\n    for (var i = 0; i < 3; i++) { y *= x; }\n    return y;",
        "return square(x); ## fn square(x: f32) -> f32 {\n    loop { return x * x; }\n}",
        "return frexp(x).fract;",
        "return bitcast<f32>(bitcast<u32>(x) & 0x7fffffffu);",
        "return dot(vec2(x, weight), vec2(gain));",
        "switch u32(x) { default: { return x; } }",
        "return x * table; ## var<private> table: f32;",
        "if x > 0.0 {\n        return row_sum(x);\n    }\n    return x;",
        "if weight > 0.0 { return x; }\n    return normalize_row(x); ## fn normalize_row(x: f32) -> f32 { return x / row_max(x); }",
        "if gain > 0.0 { return row_sum(x); }\n    return x * eps; ## //@ buffer y: [rows]",
        "return row_sum(x, weight);",
        "return row_min(x);",
    ];
    assert_snapshot!(errors(create_project, &bodies));
}

#[test]
fn an_argument_that_conflicts_with_the_generated_kernel_is_rejected_at_its_name() {
    for (directive, name) in [("", "size"), ("", "team"), ("//@ buffer workgroupBarrier: [cols]", "workgroupBarrier")] {
        let message = Project::shader(&format!(
            "//@ formula f\n//@ buffer x: [rows, cols]\n{directive}\n\
             fn f(x: f32, {name}: f32) -> f32 {{ return row_sum(x * {name}); }}"
        ))
        .error();
        assert!(message.contains(&format!("reserves `{name}`")) && message.contains("k.wgsl:4:14"), "{message}");
    }
}

#[test]
fn errors_without_a_span_in_the_file_are_at_their_line() {
    for (code, expected_message, expected_line) in [
        ("return x", "expected `;`", 3),
        ("return silu(x);", "expected", 3),
        ("var y = x;\nclear(&y);\nreturn y; }\nfn clear(y: ptr<function, f32>) { *y = 0.0; }", "a pointer", 4),
        ("if x > 0.0 { return x; } }", "must return a value on every path", 2),
    ] {
        let error = Project::shader(&format!("//@ formula f\nfn f(x: f32) -> f32 {{\n{code}\n")).rust(&[]).unwrap_err();
        assert!(error.message().contains(expected_message), "{error}");
        assert_eq!(error.labels().next().unwrap().start.0, expected_line, "{error}");
    }
}

#[test]
fn invalid_signatures() {
    let texts = [
        "//@ formula swish\nfn swosh(x: f32) -> f32 { return x; }",
        "//@ formula f\nfn f(x: f32) -> u32 { return 1u; }",
        "//@ formula f\nfn f(x: f32) -> f32 { return x / row_sum(x); }",
        "//@ formula f\nfn f(x: f32, eps: f32) -> f32 { return x; }",
        "//@ formula f\n//@ buffer x: [cols, rows]\nfn f(x: f32) -> f32 { return x; }",
        "//@ formula f\n//@ buffer wieght: [cols]\nfn f(weight: f32) -> f32 { return weight; }",
        "//@ formula f\n//@ buffer x: [cols]\nfn f(x: u32) -> f32 { return 1.0; }",
        "//@ formula f\n//@ buffer x: [cols]\nfn f(x: f32, flag: bool) -> f32 { return x; }",
        "//@ formula f\n//@ buffer x: [cols]\n//@ buffer dx: [cols]\nfn f(x: f32, dx: f32) -> f32 { return x; }",
        "//@ formula f\n//@ pass f: workgroups(1)\nfn f(x: f32) -> f32 { return x; }",
        "//@ formula f\n//@ default esp = 1\nfn f(x: f32) -> f32 { return x; }",
    ];
    assert_snapshot!(errors(Project::shader, &texts));
}

#[test]
fn invalid_arguments() {
    let project = create_project("return x * weight * gain;");
    let frozen = ["[wieght]", "[x, weight, gain]"]
        .map(|names| project.error_with(&[("direction", "backward"), ("frozen", names)]));
    project.write("plain.wgsl", "fn f(x: f32) -> f32 { return x; }");
    project.write("row.wgsl", "//@ formula f\n//@ buffer x: [rows, cols]\nfn f(x: f32) -> f32 { return row_max(x); }");
    let gated = Template::load_from(project.folder.path(), "gated_forward").unwrap();
    let activations = ["k.wgsl", "plain.wgsl", "row.wgsl"]
        .map(|path| format!("error: {}\n", gated.compile(&[("activation", path)]).err().unwrap()));
    assert_snapshot!([&frozen[..], &activations].concat().join("\n"));
    let missing = gated.compile(&[("activation", "missing.wgsl")]).err().unwrap();
    assert!(missing.message().starts_with("cannot read `missing.wgsl`"), "{missing}");
}

#[test]
fn an_activation_is_among_the_files_that_a_build_watches() {
    let project = Project::shader("//@ formula f\nfn f(x: f32) -> f32 { return x * x; }");
    let gated = Template::load_from(project.folder.path(), "gated_forward").unwrap();
    assert_eq!(gated.list_files(&[("activation", "[relu, k.wgsl]")]), project.load().unwrap().files());
    assert!(gated.is_trusted() && gated.files().is_empty());
}

#[test]
fn exponential_inlining_is_rejected() {
    let functions = Vec::from_iter(
        (1..60).map(|level| format!("fn g{level}(x: f32) -> f32 {{ return g{0}(x) + g{0}(x); }}\n", level - 1)),
    );
    let project =
        create_project(&format!("return g59(x); ## fn g0(x: f32) -> f32 {{ return x; }}\n{}", functions.concat()));
    assert!(project.error().starts_with("error: the formula is too large"));
}
