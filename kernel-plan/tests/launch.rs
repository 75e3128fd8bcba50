//! Launch resolution on devices that no test machine needs to have.

use kernel_plan::{
    ChoiceIndex, DeviceProperties, Exclusion, Launch, LaunchError, LaunchErrorKind, LaunchRequest, PassLaunch, Plan,
    Selection, resolve_launch,
};
use serde_json::json;

/// `matrices` needs 16×16 matrices. Both variants split `n` among the compute units, in tiles of 64 or 256.
fn create_plan() -> Plan {
    let create_variant = |shader: usize, matrices: &[[u32; 3]]| {
        json!({
            "shader": shader, "features": [], "matrices": matrices, "when": 1,
            "candidates": [
                { "name": "small", "fields": [{ "name": "tile", "value": 64 }], "when": 1 },
                { "name": "large", "fields": [{ "name": "tile", "value": 256 }], "when": [">=", ["n", "tile"]] },
            ],
            "preferences": [{ "candidate": "large", "when": [">=", ["n", ["*", [256, "device.compute_units"]]]] }],
            "definitions": [{ "name": "tile_count", "value": ["div_ceil", ["n", "tile"]] }],
            "constants": [{ "key": "TILE", "value": "tile" }],
            "derived": [["tile_count"]],
            "scratch": [{ "name": "flags", "size": 1 }, { "name": "partials", "size": ["*", [4, "tile_count"]] }],
            "passes": [{
                "entry_point": "main", "when": 1, "grid": { "folded": "tile_count" }, "workgroup_size": ["tile", 1, 1],
                "workgroup_memory": 0, "slots": [], "immediate": null,
            }],
        })
    };
    let variants = [create_variant(0, &[[16, 2, 4]]), create_variant(1, &[])];
    let entry = json!({ "name": "sum", "bindings": [], "overrides": [], "requirements": [], "variants": variants });
    let shaders = ["matrices", "portable"].map(|name| json!({ "name": name, "wgsl": "" }));
    Plan::from_json(&json!({ "version": 2, "name": "sum", "shaders": shaders, "entries": [entry] }).to_string())
        .unwrap()
}

fn resolve(
    device: &DeviceProperties,
    n: u64,
    tuned_choice: Option<ChoiceIndex>,
    exclusions: &[Exclusion],
) -> Result<Launch, LaunchError> {
    let (plan, values, selection) = (&create_plan(), &[("n", n)], &Selection::default());
    resolve_launch(&LaunchRequest {
        plan,
        entry: &plan.entries[0],
        device,
        values,
        selection,
        tuned_choice,
        exclusions,
    })
}

fn create_choice(variant: usize, candidate: usize) -> ChoiceIndex {
    ChoiceIndex { variant, candidate: Some(candidate) }
}

#[test]
fn a_launch_follows_from_the_device_and_the_uniforms() {
    let large_device = DeviceProperties { matrices: vec![[16, 2, 4]], compute_units: 132, ..Default::default() };
    assert_eq!(resolve(&large_device, 10_000, None, &[]).unwrap().choice, create_choice(0, 0));

    let small_device = DeviceProperties { compute_units: 8, max_workgroups_per_dimension: 16, ..Default::default() };
    let expected = Launch {
        choice: create_choice(1, 1),
        lengths: vec![],
        constants: vec![256],
        derived: vec![40],
        scratch: vec![0..4, 256..416],
        passes: vec![PassLaunch { index: 0, workgroups: Some([14, 3, 1]), workgroup_size: Some([256, 1, 1]) }],
    };
    assert_eq!(resolve(&small_device, 10_000, None, &[]), Ok(expected));
    assert_eq!(resolve(&small_device, 0, None, &[]).unwrap().passes, []);
}

#[test]
fn a_tuned_choice_is_used_only_if_it_is_valid() {
    let get_choice =
        |n, tuned_choice| resolve(&DeviceProperties::default(), n, Some(tuned_choice), &[]).unwrap().choice;
    assert_eq!(get_choice(256, create_choice(1, 1)), create_choice(1, 1));
    assert_eq!(get_choice(255, create_choice(1, 1)), create_choice(1, 0));
    let no_candidate = ChoiceIndex { variant: 1, candidate: None };
    for invalid in [create_choice(0, 0), create_choice(1, 2), create_choice(2, 0), no_candidate] {
        assert_eq!(get_choice(256, invalid), create_choice(1, 0));
    }
}

#[test]
fn the_error_gives_the_reason_for_each_choice() {
    let reason = LaunchError { kind: LaunchErrorKind::Compilation, message: "it does not compile".to_owned() };
    let exclusions = [Exclusion { variant: 1, constants: Some(vec![64]), reason }];
    let device = DeviceProperties { name: "the adapter".to_owned(), ..Default::default() };
    assert_eq!(resolve(&device, 256, None, &exclusions).unwrap().choice, create_choice(1, 1));
    let expected = "no variant can run on the adapter:
  matrices: the device has no 16x16 matrices of f16 with f32 accumulators
  portable/small: it does not compile
  portable/large: it needs `n >= tile` (n = 9, tile = 256)";
    assert_eq!(resolve(&device, 9, None, &exclusions).unwrap_err().to_string(), expected);
}
