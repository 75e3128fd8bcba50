//! What holds of every built-in. They are found by listing, so a new one is covered.

use kernel_compiler::{Coverage, Target, Template, builtins};
use kernel_plan::{BindingKind, DeviceProperties, LaunchRequest, Resource, Scope, Selection, resolve_launch};

fn templates() -> impl Iterator<Item = Template> {
    builtins().map(|name| Template::load(name).unwrap())
}

#[test]
fn every_value_of_every_parameter_is_valid() {
    for template in templates() {
        assert!(template.check_combinations(&[], Coverage::EachValue).unwrap().valid_count > 0);
    }
}

/// The runtime trusts a built-in, so no argument may put text of the caller's into one.
#[test]
fn parameters_are_closed_and_documented() {
    for template in templates() {
        assert!(!template.summary().is_empty(), "`{}` has no `//!` comment", template.name());
        let page = template.describe(&[]).unwrap();
        for (name, _) in template.parameters() {
            let row = page.lines().find(|row| row.starts_with(&format!("| `{name}` |"))).unwrap();
            assert!(!row.contains("| a string |") && !row.ends_with("|  |"), "in `{}`: {row}", template.name());
        }
    }
}

#[test]
fn the_last_variant_is_within_the_default_limits() {
    // The sizes of grids and scratch follow those of the tensors, which a caller must split to fit a small device.
    let device = &DeviceProperties {
        features: vec!["shader-f16".to_owned()],
        max_workgroups_per_dimension: u32::MAX,
        max_binding_size: 1 << 40,
        ..DeviceProperties::default()
    };
    for template in templates() {
        for mut arguments in template.covering_arguments() {
            // These ask for more than the defaults by name.
            arguments.retain(|(name, _)| !["workgroup_size", "reduction"].contains(name));
            let arguments: Vec<_> = arguments.iter().map(|(name, value)| (*name, value.as_str())).collect();
            let plan = &template.compile(&arguments).unwrap().plan(Target::Web).unwrap();
            let entry = &plan.entries[0];
            let variant = entry.variants.last().unwrap();
            let context = format!("{} with {arguments:?}", template.name());
            assert!(variant.features.iter().all(|feature| feature == "shader-f16"), "{context}");
            let selection = &Selection { variant: Some(entry.variants.len() - 1), candidate: None };
            for seed in 0..100 {
                let mut rng = fastrand::Rng::with_seed(seed);
                let mut size = || rng.choice([1, 7, 16, 32, 33, 64, 128, 256, 4096, 100_000]).unwrap();
                let sizes: Vec<_> = entry.fields().map(|(_, field)| (field.name.as_str(), size())).collect();
                if Scope::new(device, &sizes).compute_lengths(entry).is_err() {
                    continue;
                }
                let request = LaunchRequest {
                    plan,
                    entry,
                    device,
                    values: &sizes,
                    selection,
                    tuned_choice: None,
                    exclusions: &[],
                };
                let launch = resolve_launch(&request).unwrap_or_else(|error| panic!("{context} at {sizes:?}: {error}"));
                for pass in launch.passes.iter().map(|pass| &variant.passes[pass.index]) {
                    let storage = pass.slots.iter().filter(|slot| match slot.resource {
                        Resource::Binding(index) => matches!(entry.bindings[index].kind, BindingKind::Storage(_)),
                        other => matches!(other, Resource::Scratch(_)),
                    });
                    assert!(storage.count() <= 8 && pass.slots.iter().all(|slot| slot.group < 4), "{context}");
                }
            }
        }
    }
}
