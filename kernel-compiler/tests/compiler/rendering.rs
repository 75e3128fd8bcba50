//! Tera's part: what it renders, and errors at the template's own lines.

use insta::assert_snapshot;

use crate::{MAIN, Project, errors};

const HEADER: &str = "{# kernel\nuse = [\"dtype\"]\n#}\n";

fn with_dtype(text: &str) -> Project {
    Project::template(&format!("{HEADER}{text}\n{MAIN}"))
}

#[test]
fn naga_errors_through_loops_includes_and_components() {
    let looped = Project::template(
        "{# kernel\nparameters.taps.range = [3, 8]\n#}\nconst TAP_0 = 1.0;\nconst TAP_1 = 0.5;\nfn total() -> f32 {\n    \
         var sum = 0.0;\n    {% for tap in range(end=taps) %}\n    sum += TAP_{{ tap }};\n    {% endfor %}\n    return sum;\n}",
    );
    let included = Project::new(&[
        ("kernels/k.wgsl.tera", "// größer\n{% include \"parts/outer.tera\" %}"),
        ("kernels/parts/outer.tera", "const A = 1;\n{% include \"../inner.wgsl\" %}"),
        ("kernels/inner.wgsl", "const B = 2;\n    const µ = A + C;"),
    ]);
    let called = Project::new(&[
        ("k.wgsl.tera", "{% include \"maths.tera\" %}\nconst A = {{ <twice of=\"2.0\" /> }};"),
        ("maths.tera", "{% component twice(of: string) %}\n({{ of }} * TWO)\n{% endcomponent %}"),
    ]);
    let in_a_body = Project::template(
        "{% component block() %}\n{\n    {{ body }}\n}\n{% endcomponent %}\nfn f() {\n    {% <block> %}\n    let a = b;\n    {% </block> %}\n}",
    );
    let in_one_variant = Project::template(&format!(
        "{{# kernel\n[variants]\nwide.set.lanes = 4\nodd.set.lanes = 5\n#}}\nalias V = vec{{{{ lanes }}}}<f32>;\n{MAIN}"
    ));
    let errors = [looped, included, called, in_a_body, in_one_variant].map(|project| project.error());
    assert_snapshot!(errors.join("\n"));
}

#[test]
fn tera_errors() {
    let in_an_include = Project::new(&[
        ("k.wgsl.tera", "{% include \"maths.tera\" %}\nconst A = {{ <half of=\"x\" /> }};"),
        ("maths.tera", "{% component half(of) %}\n{{ of // 2 }}\n{% endcomponent %}"),
    ]);
    let others = errors(
        with_dtype,
        &[
            "const A = {{ 1 + }};",
            "{% if true %}\n{% for i in [1] %}{% endfor %}",
            "const A = {{ 1;",
            "{% for i in range(end=2) %}\nconst A{{ i }} = {{ 1 // (1 - i) }};\n{% endfor %}",
            "alias T = {{ dtype | uper }};",
            "{% component twice() %}{% endcomponent %}{{ <twcie /> }}",
            "{% set sizes = {\"a\": 1} %}{{ sizes.b }}",
            "{{ 1 | join }}",
            "{{ <tensor.vector /> }}",
            "{{ <tensor.vector type={4} /> }}",
            "{{ throw(message=\"this needs f16\") }}",
            "{% include \"kernelc/parts/absent.tera\" %}",
            "{% include \"k.wgsl.tera\" %}",
        ],
    );
    assert_snapshot!(format!("{}\n{others}", in_an_include.error()));
}

#[test]
fn undeclared_variables() {
    assert_snapshot!(errors(
        with_dtype,
        &[
            "alias T = {{ dtpye }};",
            "{% if dtpye == \"f16\" %}enable f16;{% endif %}",
            "{% if false %}{% if never %}{% endif %}{% endif %}",
            "{% component alias() %}\n{% if dtype %}{% endif %}\n{% endcomponent %}",
        ]
    ));
}

#[test]
fn declared_variables_are_accepted() {
    let text = r#"{% set sizes = {"a": 1, "b": 2} %}{% set note %}sizes{% endset %}
        {% for name, size in sizes %}
        const {{ name | upper }} = {{ size if loop.first else sizes.b * 10 }}; // {{ note }} {{ variant }}
        {% endfor %}
        // {{ [n * 2 for n in range(start=3, end=0, step_by=-1) if n is odd] | join(sep=",") }}
        {% raw %}// {{ undeclared }}{% endraw %}"#;
    let expected = "const A = 1; // sizes main\nconst B = 20; // sizes main\n// 6,2\n// {{ undeclared }}\n";
    assert_eq!(with_dtype(text).plan(&[]).shaders[0].wgsl, expected.to_owned() + MAIN);
}

#[test]
fn metering_changes_no_value() {
    let cases = [
        (r#"1 + 2 * 3 == 7 and not 1 is even"#, "true"),
        (r#"-1 ~ "a" ~ ("b" if false else "c") ~ "abc"["1" | int:]"#, "-1acbc"),
        (r#"{"a": 1 ~ 2, ...{"b": 3},} | values | join(sep="|") | length"#, "4"),
        (r#"[...[1, 2], 2, 1,] | unique | join"#, "12"),
        (r#""a,b" | split(pat=",") | last | replace(from="b", to="c") | upper"#, "C"),
        (r#"[a ~ "!" for a in [1, 2] | reverse if a > 0] | first"#, "2!"),
        (r#"[{"a": [4, 5]}][0]["a"][-1] + -[1, 2][0]"#, "4"),
        (r#"map?.absent?[0] | default(value=dtype[1:][::-1])"#, "23"),
        (r#"[dtype not in [variant], dtype is not containing(pat=variant), dtype >= variant] | join"#, "truetruefalse"),
        (r#"binding()[:9] ~ binding()[9:]"#, "@group(0) @binding(1)"),
        (r#"map.absent or map.absent | default(value="none")"#, "none"),
    ];
    for (expression, value) in cases {
        let project = with_dtype(&format!("{{% set map = {{}} %}}// {{{{ {expression} -}}}}  ."));
        assert_eq!(project.plan(&[]).shaders[0].wgsl, format!("// {value}.\n{MAIN}"), "{expression}");
    }
}

#[test]
fn output_is_laid_out_as_if_written_by_hand() {
    let text = "{% component twice() %}\n  for (var i = 0; i < 2; i++) {\n{{ body }}\n}\n{% endcomponent %}\n\n\n\
        fn f() {\n\n        {% if true %}\n   var a = 1\n+ 2;\n  {% endif %}\n {# note #}\n\n\n\
        {% <twice> %}\n a++;  \n{% </twice> %}\n\n}";
    let expected =
        "fn f() {\n    var a = 1\n        + 2;\n\n    for (var i = 0; i < 2; i++) {\n        a++;\n    }\n}\n";
    assert_eq!(with_dtype(text).plan(&[]).shaders[0].wgsl, expected.to_owned() + MAIN);
}

const FOLD: &str = r#"{% component fold(op: string) %}
{% set op = op | one_of(values=["sum", "max"]) %}
// {{ op }}
{% endcomponent %}
{% component wrap() %}{{ body }}{% endcomponent %}"#;

#[test]
fn one_of_reports_the_call() {
    let calls = [
        "{{ <fold op=\"max\" /> }}\n/* größer */ {{ <fold op=\"min\" /> }}",
        "{% <wrap> %}\n{{ <fold op=\"min\" /> }}\n{% </wrap> %}",
        "{{ 1 | one_of(values=[\"1\", 2]) }}",
        "{{ 1 | one_of(values=1) }}",
    ];
    assert_snapshot!(errors(
        |call| Project::new(&[("k.wgsl.tera", &format!("{{% include \"fold.tera\" %}}\n{call}")), ("fold.tera", FOLD)]),
        &calls
    ));
}

#[test]
fn check_all_treats_an_invalid_choice_as_an_error() {
    let project = with_dtype(&format!("{FOLD}\n{{{{ <fold op={{'sum' if dtype == 'f32' else 'min'}} /> }}}}"));
    assert!(project.plan(&[]).shaders[0].wgsl.contains("// sum"));
    let errors = project.load().unwrap().check_all(&[]).unwrap_err();
    assert!(errors[0].to_string().starts_with(r#""min" is not one of "sum", "max""#), "{errors:?}");
}

#[test]
fn a_template_extends_another() {
    let project = Project::new(&[
        ("k.wgsl.tera", "{% extends \"base.tera\" %}\n{% block items %}{{ super() }} b{% endblock %}"),
        ("base.tera", &format!("// {{% block items %}}a{{% endblock %}} c\n{MAIN}")),
    ]);
    assert_eq!(project.plan(&[]).shaders[0].wgsl, format!("// a b c\n{MAIN}"));
}

#[test]
fn errors_account_for_library_components_that_are_not_called() {
    let misspelled = Project::template("{{ <tensor.scrach /> }}").error();
    assert!(misspelled.contains("did you mean `tensor.scratch`?"), "{misspelled}");
}

#[test]
fn a_component_of_the_template_shadows_that_of_the_library() {
    let definition = "{% component tensor.load() %}const A = 1;{% endcomponent %}";
    let project = Project::template(&format!("{definition}{{{{ <tensor.load /> }}}}\n{MAIN}"));
    assert_eq!(project.plan(&[]).shaders[0].wgsl, format!("const A = 1;\n{MAIN}"));
}
