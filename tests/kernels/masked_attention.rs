//! Attention with masks other than the causal one, separate lengths and a soft cap.
//!
//! Lengths and windows are uniforms, so most tests share the pipelines of `CACHED` and `CROSS`.

use kernel_compiler::{Target, Template};
use kernel_plan::{DeviceProperties, LaunchRequest, Selection, resolve_launch};
use kernel_testing::{Case, Cases, CheckOptions, Instance, Profile, ReferenceCheck};

use crate::candidates::copy_at_half_size;

const SHAPE: &str = "batch=2 tokens=150 heads=2 kv_heads=1 head_dim=16 scale=0.25";
const CACHED: &str = "separate_lengths=true sliding_window=true window=1000 kv_tokens=150";
const CROSS: &str = "separate_lengths=true causal=false";
const SEGMENTED: &str = "separate_lengths=true causal=false sliding_window=true segments=true soft_cap=true dtype=f16";

/// Both directions on `SHAPE`, whose fields `settings` may replace.
fn create_cases(settings: impl AsRef<str>) -> Cases {
    Cases::new(format!("attention_forward,attention_backward {SHAPE} {}", settings.as_ref()))
}

/// Makes `name` NaN in the rows of 16 elements that `is_selected`.
fn poison_rows(cases: Cases, name: &str, is_selected: fn(usize) -> bool) -> Cases {
    cases.input(name, move |index, random| if is_selected(index / 16) { f64::NAN } else { random })
}

#[test]
fn all_options_on_every_variant() {
    create_cases(format!("{SEGMENTED} kv_tokens=211 kv_capacity=230 window=37 cap=3")).every_variant().check();
}

#[test]
#[ignore = "needs 8 × 8 cooperative matrices, as on lavapipe 26"]
fn all_options_on_matrix16_at_half_size() {
    let directory = copy_at_half_size("attention");
    let settings = "variant=matrix16 candidate=subgroups_8_rows_2 tokens=5,150 kv_tokens=211 window=37,1000 cap=3";
    for direction in ["forward", "backward"] {
        let path = directory.path().join(format!("attention_{direction}.wgsl.tera"));
        let path = path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap_or(&path).display();
        for case in Case::expand(&format!("{path} {SHAPE} {SEGMENTED} {settings}")).unwrap() {
            // SAFETY: this is a built-in whose fragments and tiles are scaled by the same factor.
            let instance = unsafe { Instance::new_trusted(&case, Profile::Full) }.unwrap();
            ReferenceCheck::new(&instance, &CheckOptions::default()).unwrap().check(&instance).unwrap();
        }
    }
}

#[test]
fn self_attention_under_each_mask() {
    create_cases("causal=false tokens=2,64,197").check();
    create_cases("causal=false segments=true fused=true").on(Profile::Baseline).check();
    create_cases("sliding_window=true segments=true window=20,70").check();
}

#[test]
fn windows_that_end_at_and_beside_tile_and_block_edges() {
    create_cases(format!("{CACHED} window=2,4,5,16,63,64,65,149,4294967295")).check();
    create_cases(format!("{SEGMENTED} kv_tokens=150 window=2,16,17,65,4294967295")).check();
    // With one key, the terms of `dq` and `dk` cancel.
    create_cases(format!("{CACHED} window=1")).floor(1.0).check();
}

#[test]
fn causal_diagonal_ends_at_the_last_key() {
    create_cases(format!("{CACHED} tokens=1,7,70 kv_tokens=70,301 kv_capacity=0,320 window=9,1000")).check();
    create_cases(format!("{SEGMENTED} tokens=3,70 kv_tokens=301 window=1000")).check();
}

#[test]
fn cross_attention_with_more_queries_or_more_keys() {
    create_cases(format!("{CROSS} tokens=1,150 kv_tokens=3,64,201")).check();
    create_cases(format!("{CROSS} tokens=70 kv_tokens=33 kv_capacity=40 q_stride=40 kv_stride=24")).check();
    create_cases(format!("{CROSS} batch=11 tokens=70 kv_tokens=201")).on(Profile::NarrowGrid).check();
}

#[test]
fn no_queries_or_no_keys_give_zeros() {
    create_cases(format!("{CROSS} batch=0,2 tokens=0,5 kv_tokens=0,5")).check();
    create_cases(format!("{SEGMENTED} tokens=0 kv_tokens=0,5 window=3")).check();
}

#[test]
fn unused_capacity_is_not_read() {
    for name in ["k", "v"] {
        let cases = create_cases(format!("{CACHED} tokens=5 kv_tokens=37 kv_capacity=64"));
        poison_rows(cases, name, |row| row % 64 >= 37).check();
    }
}

#[test]
fn tiles_outside_the_window_are_not_read() {
    // A masked weight times a NaN is a NaN, so only a skipped tile leaves the other rows finite.
    let forward = Cases::new(format!("attention_forward {SHAPE} {CACHED} batch=1 tokens=5 kv_tokens=300 window=50"));
    poison_rows(forward, "v", |row| row < 246).check();
    // The last query sees the keys from 256 on, which are whole blocks of any size.
    let cases = create_cases(format!("{CACHED} batch=1 heads=1 tokens=513 kv_tokens=513 window=257"));
    poison_rows(cases, "dy", |row| row == 512).check();
}

#[test]
fn rows_whose_window_misses_the_first_tile_find_their_maximum() {
    let forward = Cases::new(format!("attention_forward {SHAPE} {CACHED} window=3,40"));
    let forward = forward.input("q", |_, random| random.abs());
    for slope in [-0.125, 0.125] {
        forward.clone().input("k", move |index, random| random + slope * (index / 16 % 150) as f64).check();
    }
}

#[test]
fn soft_cap_is_accurate_from_linear_to_saturated() {
    let create_capped_cases = |settings: &str| create_cases(format!("soft_cap=true {settings}"));
    create_capped_cases("cap=0.5,5,50,100000").check();
    // Scores reach hundreds of times the cap, where a `tanh` from exponentials overflows.
    create_capped_cases("cap=1 scale=10").check();
    poison_rows(create_capped_cases("heads=1"), "q", |row| row == 149).check();
}

#[test]
fn heads_of_256_run_on_matrix_units() {
    let hopper = DeviceProperties {
        subgroup_min_size: 32,
        subgroup_max_size: 32,
        compute_units: 132,
        workgroup_memory: 48 << 10,
        ..DeviceProperties::default()
    };
    let shape = [("batch", 4), ("tokens", 1024), ("heads", 8), ("kv_heads", 2), ("head_dim", 256)];
    let values = &[&shape[..], &[("q_stride", 0), ("kv_stride", 0), ("window", 512)]].concat();
    for kernel in ["attention_forward", "attention_backward"] {
        let arguments = [("dtype", "f16"), ("segments", "true"), ("sliding_window", "true")];
        let plan = &Template::load(kernel).unwrap().compile(&arguments).unwrap().plan(Target::Native).unwrap();
        let (entry, selection) = (&plan.entries[0], &Selection::default());
        let variant = &entry.variants[0];
        assert_eq!(plan.shaders[variant.shader].name, "matrix16");
        let device = &DeviceProperties {
            features: variant.features.clone(),
            matrices: variant.matrices.clone(),
            ..hopper.clone()
        };
        let request = LaunchRequest { plan, entry, device, values, selection, tuned_choice: None, exclusions: &[] };
        assert_eq!(resolve_launch(&request).unwrap().choice.variant, 0, "{kernel}");
    }
    create_cases("dtype=f16 sliding_window=true window=30 batch=1 tokens=70 head_dim=256 scale=0.0625").check();
}

#[test]
#[should_panic(expected = "`window` must be at least 1")]
fn an_empty_window_is_an_error() {
    create_cases(format!("{CACHED} window=0")).check();
}

#[test]
#[should_panic(expected = "`tokens` exceeds `kv_tokens`")]
fn a_masked_query_without_its_key_is_an_error() {
    create_cases(format!("{CACHED} kv_tokens=149")).check();
}

#[test]
#[should_panic(expected = "`kv_capacity` is less than `kv_tokens`")]
fn a_cache_that_is_too_short_is_an_error() {
    create_cases(format!("{CACHED} kv_capacity=149")).check();
}

#[test]
#[should_panic(expected = "`fused` has one key for each query")]
fn fused_projections_of_different_lengths_are_an_error() {
    create_cases(format!("{CROSS} fused=true kv_tokens=151")).check();
}
