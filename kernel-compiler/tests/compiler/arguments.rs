//! Arguments for parameters, lists of them, and trying them all.

use insta::assert_snapshot;
use kernel_compiler::{Culprit, Template, builtins};

use crate::{MAIN, Project};

const TEMPLATE: &str = r#"{# kernel
use = ["dtype", "bias"]
parameters.taps = { range = [1, 16], default = 4 }
parameters.gain.default = 1.0
#}
enable f16;
{{ binding() }} var<storage, read_write> y: array<{{ dtype }}>;
{% if bias %}{{ binding() }} var<storage> bias: array<f32>;{% endif %}
//@ pass main: workgroups({{ taps }})
"#;

#[test]
fn mistakes() {
    let project = Project::template(&format!("{TEMPLATE}{MAIN}"));
    let mistakes: [&[_]; 11] = [
        &[("dtpye", "f16")],
        &[("colour", "red")],
        &[("dtype", "f64")],
        &[("taps", "17")],
        &[("gain", "inf")],
        &[("bias", "yes")],
        &[("taps", "1"), ("taps", "2")],
        &[("dtype", "[]")],
        &[("dtype", "[f32, f32]")],
        &[("dtype", "[f32, i8]")],
        &[("bias", "[false, true]"), ("dtype", "[f32, f16]")],
    ];
    let report = |arguments| {
        let error = project.rust(arguments).unwrap_err();
        format!("{:?}\nerror: {error}\n", error.culprit())
    };
    assert_snapshot!(mistakes.map(report).join("\n"));
}

#[test]
fn an_unknown_kernel_lists_the_built_ins() {
    let error = Template::load("rmsnorm_backwards").err().unwrap();
    let expected = format!(
        "no built-in kernel is named `rmsnorm_backwards`
 |
 = note: a file of your own is given by its path, such as \"kernels/blur.wgsl\"
 = help: did you mean `rmsnorm_backward`?
         expected one of: {}",
        builtins().collect::<Vec<_>>().join(", ")
    );
    assert_eq!((error.to_string(), error.culprit()), (expected, &Culprit::Kernel));
}

#[test]
fn check_all_reports_each_mistake_once() {
    let text = "{% if taps == 11 %}const A = B;{% endif %}\n{% if dtype == \"f16\" %}const C = D;{% endif %}";
    let template = Project::template(&format!("{TEMPLATE}{text}\n{MAIN}")).load().unwrap();
    let errors = template.check_all(&[]).unwrap_err();
    assert_snapshot!(errors.iter().map(|error| format!("error: {error}\n")).collect::<Vec<_>>().join("\n"));
    assert_eq!(template.check_all(&[("dtype", "f32"), ("taps", "2")]).unwrap(), 2);
}

#[test]
fn check_all_passes_over_what_a_template_turns_down() {
    let text = "{# kernel\nuse = [\"dtype\", \"bias\"]\n#}\n\
        {% if bias and dtype == \"f16\" %}{{ throw(message=\"a bias needs f32\") }}{% endif %}";
    let template = Project::template(&format!("{text}\n{MAIN}")).load().unwrap();
    assert_eq!(template.check_all(&[]).unwrap(), 3);
    let errors = template.check_all(&[("dtype", "f16"), ("bias", "true")]).unwrap_err();
    assert!(errors[0].to_string().starts_with("a bias needs f32\n"));
}
