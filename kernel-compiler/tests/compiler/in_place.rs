//! Writable buffers that are inputs too.

use kernel_plan::{BindingKind, Entry};

use crate::Project;

const BINDINGS: &str = "@group(0) @binding(0) var<storage> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<storage, read_write> total: atomic<u32>;
fn load_y() -> f32 { return y[0]; }";

fn format_shader(directives: &str, body: &str) -> String {
    format!("{directives}\n{BINDINGS}\n@compute @workgroup_size(1)\nfn main() {{ {body} }}\n")
}

fn list_in_place(entry: &Entry) -> Vec<&str> {
    let bindings = entry.bindings.iter();
    let in_place =
        bindings.filter(|binding| matches!(&binding.kind, BindingKind::Storage(storage) if storage.in_place));
    in_place.map(|binding| binding.name.as_str()).collect()
}

#[test]
fn loads_and_atomic_updates_make_a_buffer_in_place() {
    let cases: [(_, _, &[&str]); 8] = [
        ("", "y[0] = x[0]; atomicStore(&total, 1u);", &[]),
        ("", "let element = &y[arrayLength(&y) - 1u]; *element = 1.0;", &[]),
        ("", "y[0] += x[0];", &["y"]),
        ("", "y[1] = load_y();", &["y"]),
        ("", "atomicAdd(&total, 1u);", &["total"]),
        ("//@ buffer y: [2] overwritten", "y[0] = 1.0; y[1] = y[0];", &[]),
        ("//@ buffer y: f32[2] overwritten exactly", "y[0] = 1.0; y[1] = y[0];", &[]),
        ("//@ buffer y: [2] exactly", "y[1] = y[0];", &["y"]),
    ];
    for (directives, body, expected) in cases {
        let plan = Project::shader(&format_shader(directives, body)).plan(&[]);
        assert_eq!(list_in_place(&plan.entries[0]), expected, "{directives} {body}");
    }
}

#[test]
fn only_dispatched_entry_points_count() {
    let shader = format_shader("", "y[0] = 1.0;") + "@compute @workgroup_size(1)\nfn double() { y[0] *= 2.0; }\n";
    let plan = Project::shader(&shader).plan(&[]);
    assert_eq!(Vec::from_iter(plan.entries.iter().map(list_in_place)), [vec![], vec!["y"]]);
    for (passes, expected) in [("//@ pass main", vec![]), ("//@ pass main\n//@ pass double", vec!["y"])] {
        assert_eq!(list_in_place(&Project::shader(&format!("{shader}{passes}")).plan(&[]).entries[0]), expected);
    }
}

#[test]
fn one_variant_makes_the_entry_in_place() {
    for reader in ["a", "b", "c"] {
        let header = "{# kernel\nvariants = { a = {}, b = {}, c = {} }\n#}\n";
        let directive = format!("//@ buffer y: [1] {{{{ '' if variant == '{reader}' else 'overwritten' }}}}");
        let project = Project::template(&format!("{header}{}", format_shader(&directive, "y[0] *= 2.0;")));
        assert_eq!(list_in_place(&project.plan(&[]).entries[0]), ["y"]);
        assert!(project.load().unwrap().describe(&[]).unwrap().contains("| `y` | read and written |"));
    }
}

#[test]
fn a_read_only_buffer_cannot_be_overwritten() {
    let error = Project::shader(&format_shader("//@ buffer x: [1] overwritten", "")).error();
    assert!(error.contains("`x` is `overwritten`, so it must be `var<storage, read_write>`"), "{error}");
}
