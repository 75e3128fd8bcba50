//! How a file is saved and where it lies change nothing.

use kernel_compiler::{Template, snapshot};

use crate::Project;

const KERNEL: &str = r#"//! Skaliert um σ².
{# kernel
use = ["dtype"]
parameters.size = { default = 64, doc = "Größe." }
#}
{{ <tensor.prelude /> }}
{% include "teil eins/größe.tera" %}
{{ <tensor.output name="y" type={dtype} shape="länge" doc="Das Maß → 出力." /> }}
//@ pass main: invocations(länge)
@compute @workgroup_size({{ size }})
fn main() {
    y[länge - 1u] = T(2.0);
}
"#;
const PART: &str = "/// Wie viele.\n{{ binding() }} var<uniform> länge: u32;\n";

fn project(folder: &str, kernel: &str, save: impl Fn(&str) -> String) -> Project {
    let names = [format!("{folder}k.wgsl.tera"), format!("{folder}teil eins/größe.tera")];
    Project::new(&[(&names[0], &save(kernel)), (&names[1], &save(PART))])
}

const FORMS: [fn(&str) -> String; 4] = [
    |text| text.replace('\n', "\r\n"),
    |text| text.replace('\n', "\r"),
    |text| format!("\u{feff}{text}"),
    |text| text.replace('\n', " \t\n").trim_end().to_owned(),
];

#[test]
fn output_is_the_same_byte_for_byte() {
    let expected = project("", KERNEL, str::to_owned).rust(&[]).unwrap();
    for save in FORMS {
        let rust = project("my kernels/ядра/", KERNEL, save).rust(&[]).unwrap();
        assert!(rust == expected, "{rust}");
    }
    let upper_case = Project::new(&[("k.WGSL.TERA", KERNEL), ("teil eins/größe.tera", PART)]);
    assert!(upper_case.rust(&[]).unwrap() == expected);
    let built_in = || Template::load("layernorm_backward")?.bindings(&[]).map(|bindings| bindings.to_rust());
    assert_eq!(built_in().unwrap(), built_in().unwrap());
}

#[test]
fn errors_are_at_the_same_place() {
    let broken = KERNEL.replace("T(2.0)", "zwei");
    for save in FORMS {
        let error = project("my kernels/", &broken, save).error();
        assert_eq!(error.lines().nth(1), Some("  --> my kernels/k.wgsl.tera:12:21"), "{error}");
    }
}

#[test]
fn every_file_read_is_known_even_after_an_error() {
    let project = project("", &KERNEL.replace("T(2.0)", "zwei"), str::to_owned);
    let files = ["k.wgsl.tera", "teil eins/größe.tera"].map(|name| project.path(name).canonicalize().unwrap());
    assert_eq!(project.load().unwrap().files(), files);
    assert_eq!(project.rust(&[]).unwrap_err().files(), files);
}

#[test]
fn a_file_that_cannot_be_read_is_named() {
    let project = Project::template("\n{% include \"absent.tera\" %}");
    let error = project.error();
    assert!(error.starts_with("error: cannot read `absent.tera`: ") && error.contains("k.wgsl.tera:2:12"), "{error}");
    project.write("k.wgsl.tera", b"\xff\xfe/\0/\0");
    let expected =
        "error: cannot read `k.wgsl.tera`: invalid utf-8 sequence of 1 bytes from index 0; save it as UTF-8\n";
    assert_eq!(project.error(), expected);
}

#[test]
fn one_line_gives_a_snapshot_of_the_rust_and_the_wgsl() {
    let project = project("", KERNEL, str::to_owned);
    insta::assert_snapshot!(snapshot(project.path("k.wgsl.tera"), &[("dtype", "f16")]));
}
