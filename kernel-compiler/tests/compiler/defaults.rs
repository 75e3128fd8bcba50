//! The `//@ default` directive.

use insta::assert_snapshot;

use crate::{Project, errors};

const SHADER: &str = "enable f16;
struct Range { low: i32, high: i32 }
struct Params { rows: u32, alpha: f32, size: vec2u, eps: f16, big: u64, @align(16) range: Range }
struct Derived { count: u32 }
//@ set derived.count = 1
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<uniform> first: Range;
@group(0) @binding(2) var<uniform> second: Range;
@group(0) @binding(3) var<uniform> gain: f32;
@group(0) @binding(4) var<uniform> derived: Derived;
//@ pass main: workgroups(1)
@compute @workgroup_size(1)
fn main() {}";

fn create_project(directives: &str) -> Project {
    Project::shader(&format!("{directives}\n{SHADER}"))
}

#[test]
fn defaults_reach_the_plan_and_the_reference_page() {
    let project = create_project(
        "//@ default params.alpha = 1\n//@ default alpha = 1.0\n//@ default size.y = 0xffffffff\n\
         //@ default eps = 1e-4\n//@ default first.low = -3\n//@ default gain = -0.5",
    );
    let plan = project.plan(&[]);
    let defaults = plan.entries[0].fields().filter_map(|(_, field)| Some((field.name.as_str(), field.default?)));
    let expected = [
        ("alpha", 1.0),
        ("size.y", 4_294_967_295.0),
        ("eps", 1e-4),
        ("range.low", -3.0),
        ("first.low", -3.0),
        ("second.low", -3.0),
        ("gain", -0.5),
    ];
    assert_eq!(Vec::from_iter(defaults), expected);
    assert_eq!(plan.to_json().matches("\"default\"").count(), expected.len());
    let page = project.load().unwrap().describe(&[]).unwrap();
    assert!(page.contains("| `alpha` | 1.0 |\n| `size.y` | 4294967295 |\n"), "{page}");
}

#[test]
fn invalid_defaults() {
    assert_snapshot!(errors(
        create_project,
        &[
            "//@ default alpah = 1",
            "//@ default low = 1",
            "//@ default derived.count = 1",
            "//@ default alpha = rows",
            "//@ default alpha = 1 + 1",
            "//@ default alpha = 1e39",
            "//@ default eps = 1e-8",
            "//@ default rows = -1",
            "//@ default rows = 0.5",
            "//@ default big = 9007199254740993",
            "//@ default alpha = 1\n//@ default alpha = 2",
            "//@ default first.low = 1\n//@ default second.low = 2",
        ]
    ));
}

#[test]
fn variants_must_agree_on_defaults() {
    let header = "{# kernel\n[variants]\nfast.set.n = 4\nslow.set.n = 2\n#}";
    let error = Project::template(&format!("{header}\n//@ default alpha = {{{{ n }}}}\n{SHADER}")).error();
    assert!(error.contains("the variants `fast` and `slow` disagree on the default of `alpha`"), "{error}");
}
