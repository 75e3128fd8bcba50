//! Includes that declare `inputs` and `requires`.

use insta::assert_snapshot;

use crate::{MAIN, Project};

const INCLUDE: &str = "{% include \"part.tera\" %}";

/// A kernel with the parameters `dtype` and `bias`, and `part.tera` with this header and body.
fn create_project(kernel: &str, header: &str, body: &str) -> Project {
    Project::new(&[
        ("k.wgsl.tera", &format!("{{# kernel\nuse = [\"dtype\", \"bias\"]\n#}}\n{kernel}\n{MAIN}")),
        ("part.tera", &format!("{{# kernel\n{header}\n#}}\n{body}")),
    ])
}

#[track_caller]
fn render(project: &Project) -> String {
    project.plan(&[]).shaders[0].wgsl.strip_suffix(MAIN).unwrap().trim().to_owned()
}

#[test]
fn an_include_sees_its_inputs_and_its_own_parameters() {
    let project = create_project(
        &format!(
            "{{% set taps = 9 %}}\n{{% for tile_m in [8, 16] %}}\n    {INCLUDE}\n{{% endfor %}}\n// {{{{ taps }}}}"
        ),
        "inputs = [\"tile_m\"]\nuse = [\"dtype\"]\nparameters.taps.default = 4",
        "// {{ tile_m }} {{ dtype }} {{ taps }} {{ binding() }}\n{% set_global taps = 0 %}",
    );
    assert_eq!(render(&project), "// 8 f32 4 @group(0) @binding(0)\n// 16 f32 4 @group(0) @binding(1)\n// 9");
}

#[test]
fn implicit_arguments_come_from_the_scope_of_the_include() {
    let kernel = format!(
        "{{% component show(@lanes = 1, @dtype = \"hidden\") %}}{{{{ lanes }}}} {{{{ dtype }}}}{{% endcomponent %}}\n\
         {{% set lanes = 4 %}}\n{INCLUDE}"
    );
    assert_eq!(render(&create_project(&kernel, "inputs = []", "// {{ <show /> }}")), "// 1 hidden");
    assert_eq!(render(&create_project(&kernel, "inputs = [\"lanes\"]", "// {{ <show /> }}")), "// 4 hidden");
    assert_eq!(render(&create_project(&kernel, "", "// {{ <show /> }}")), "// 4 f32");
}

#[test]
fn includes_nest_with_and_without_contracts() {
    let body = "{% set tile_n = 2 %}\n{% include \"plain.tera\" %}\n{% include \"inner.tera\" %}";
    let project = create_project(&format!("{{% set tile_m = 1 %}}\n{INCLUDE}"), "inputs = [\"tile_m\"]", body);
    project.write("plain.tera", "{# kernel\nuse = [\"bias\"]\n#}\n// {{ tile_m }} {{ tile_n }} {{ bias }}");
    project.write("inner.tera", "{# kernel\ninputs = [\"tile_n\"]\nuse = [\"dtype\"]\n#}\n// {{ tile_n }} {{ dtype }}");
    assert_eq!(render(&project), "// 1 2 false\n// 2 f32");
    project.write("plain.tera", "// {{ dtype }}");
    assert!(project.error().starts_with("error: the variable `dtype` is not declared\n --> plain.tera:1:7"));
}

#[test]
fn any_module_scope_declaration_meets_a_requirement() {
    let kernel = format!(
        "alias A = f32; const B = 1; @id(0) override C = 1;\n{INCLUDE}\n\
         struct D {{ a: A }} var<private> e: D; @must_use fn\nf() -> A {{ return e.a; }}"
    );
    let project = create_project(&kernel, r#"requires = ["A", "B", "C", "D", "e", "f"]"#, "// included");
    assert!(render(&project).contains("// included"));
    let skipped = format!("{{% if bias %}}{INCLUDE}{{% endif %}}");
    assert_eq!(render(&create_project(&skipped, "requires = [\"load\"]", "")), "");
}

#[test]
fn broken_contracts() {
    let (tile, load) = ("inputs = [\"tile_m\"]", "requires = [\"load\"]");
    let cases = [
        (format!("{{% set tlie_m = 8 %}}\n{INCLUDE}"), tile, "const M = {{ tile_m }};"),
        (format!("{{% set tile_m = 8 %}}\n{INCLUDE}"), "inputs = [\"tile_mm\"]", "const M = {{ tile_m }};"),
        (format!("{{% if bias %}}{{% set tile_m = 8 %}}{{% endif %}}\n{INCLUDE}"), tile, ""),
        (format!("{{% set tile_m = 8 %}}\n{INCLUDE}"), tile, "{% if bias %}{% endif %}"),
        (format!("{INCLUDE}\n{{% if tile_n %}}{{% endif %}}"), "inputs = []", "{% set tile_n = 8 %}"),
        (format!("fn laod() {{}}\n{INCLUDE}"), load, "fn run() { load(); }"),
        (format!("// fn load\nfn other() {{ const load = 1; }}\n{INCLUDE}"), load, ""),
        ("{% extends \"part.tera\" %}".to_owned(), load, ""),
    ];
    let errors = cases.map(|(kernel, header, body)| create_project(&kernel, header, body).error());
    let as_kernel = Project::template("{# kernel\ninputs = []\n#}").error();
    assert_snapshot!(format!("{}\n{as_kernel}", errors.join("\n")));
}

#[test]
fn errors_inside_an_include_show_its_tag() {
    let bodies = ["const A = B;", "const A = 1;\nconst B = {{ 1 // 0 }};", "{{ <tensor.prelude /> }}"];
    assert_snapshot!(bodies.map(|body| create_project(INCLUDE, "inputs = []", body).error()).join("\n"));
}

#[test]
fn a_throw_inside_an_include_rejects_the_combination() {
    let body = "{% if bias %}{{ throw(message=\"no bias\") }}{% endif %}";
    let template = create_project(INCLUDE, "inputs = [\"bias\"]", body).load().unwrap();
    assert_eq!(template.check_all(&[]).unwrap(), 2);
}

#[test]
fn recursion_through_a_component_is_bounded() {
    let kernel = format!("{{% component again() %}}{INCLUDE}{{% endcomponent %}}{{{{ <again /> }}}}");
    let error = create_project(&kernel, "inputs = []", "{{ <again /> }}").error();
    assert!(error.starts_with("error: includes, blocks and component calls may be nested at most 64 deep"), "{error}");
}
