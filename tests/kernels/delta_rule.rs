//! The gated delta rule. Its pipelines compile slowly, so the cases share two sets of them: a set depends only on the
//! profile, the parameters, the variant and `key_dim / 64`.

use kernel_runtime::wgpu::Features;
use kernel_testing::{Case, Cases, CheckOptions, Instance, Profile, ReferenceCheck};

use crate::candidates::copy_at_half_size;

const FORWARD: &str = "gated_delta_rule_forward";
const BACKWARD: &str = "gated_delta_rule_backward";
const BOTH: &str = "gated_delta_rule_forward,gated_delta_rule_backward";
/// Later settings of a line replace these.
const USUAL: &str = "batch=1 tokens=139 heads=2 key_heads=2 key_dim=16 value_dim=24 scale=0.25";

/// Cases with random segments: on the MMA path where the device has one, and otherwise in f32.
fn create_segmented_cases(kernels: &str, settings: &str) -> Cases {
    let has_matrices = Profile::Full.gpu().unwrap().features().contains(Features::EXPERIMENTAL_COOPERATIVE_MATRIX);
    let dtype = if has_matrices { "f16" } else { "f32" };
    Cases::new(format!("{kernels} dtype={dtype} segments=true {USUAL} {settings}"))
}

/// The same with one segment to a sequence.
fn create_cases(kernels: &str, settings: &str) -> Cases {
    create_segmented_cases(kernels, settings).input("segment_ids", |_, _| 7.0)
}

/// Cases of the `scalar` variant with two key tiles, within WebGPU's default limits.
fn create_unaligned_cases(kernels: &str, settings: &str) -> Cases {
    Cases::new(format!("{kernels} dtype=f16 {USUAL} key_dim=67 value_dim=7 {settings}")).on(Profile::F16Only)
}

#[test]
fn sequences_of_any_length() {
    create_cases(BOTH, "batch=2 tokens=1,64,65").check();
    create_cases(BOTH, "tokens=521 heads=1 key_heads=1").check();
}

#[test]
fn grouped_heads_with_several_value_tiles() {
    create_cases(BOTH, "tokens=70 heads=4 key_dim=64 value_dim=72").check();
}

#[test]
fn odd_heads_within_default_limits() {
    create_unaligned_cases(BOTH, "key_heads=1 value_dim=1,7").check();
}

#[test]
fn empty_tensors() {
    create_cases(BOTH, "batch=0,1 tokens=0").check();
    create_cases(BOTH, "heads=0 key_heads=0").check();
    create_cases(BOTH, "tokens=70 key_dim=0,16 value_dim=0,24").check();
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    create_cases(FORWARD, "batch=37 tokens=3").on(Profile::NarrowGrid).check();
}

#[test]
fn segments_start_from_a_zero_state() {
    create_segmented_cases(BOTH, "batch=2").check();
    for length in [1, 63, 64, 65] {
        let cases = create_segmented_cases(BOTH, "tokens=200 heads=1 key_heads=1");
        cases.input("segment_ids", move |i, _| (1000 - i / length) as f64).check();
    }
}

#[test]
fn strong_decay() {
    // `dlog_decay` is then far below the default floor.
    create_cases(BOTH, "").input("log_decay", |_, random| random / 4.0 - 8.0).floor(1e-9).check();
}

#[test]
fn no_decay_between_resets() {
    for reset in [-30.0, f64::NEG_INFINITY] {
        create_cases(BOTH, "").input("log_decay", move |i, _| if i % 41 == 7 { reset } else { 0.0 }).check();
    }
}

#[test]
fn beta_of_zero_one_and_two() {
    create_cases(BOTH, "").input("beta", |i, _| (i / 2 % 3) as f64).check();
}

#[test]
fn nearly_equal_keys() {
    // These make a chunk's triangular system ill-conditioned.
    let cases = create_cases(BOTH, "").input("k", |_, random| 0.24 + random / 200.0);
    cases.input("beta", |_, random| 0.95 + random / 40.0).input("log_decay", |_, _| -1e-3).check();
}

#[test]
fn gradients_under_loss_scaling() {
    create_cases(BACKWARD, "").input("dy", |_, random| 1024.0 * random).check();
}

#[test]
fn non_finite_values_show_in_outputs_and_stay_in_their_head() {
    let set_element = |index: usize, value: f64| move |i, random| if i == index { value } else { random };
    for value in [f64::NAN, f64::INFINITY] {
        // The second sequence's first token reaches all its outputs, and the first one's last token all its gradients.
        create_cases(FORWARD, "batch=2 tokens=70").input("v", set_element(70 * 48, value)).check();
        create_cases(BACKWARD, "batch=2 tokens=70").input("dy", set_element(69 * 48, value)).check();
    }
    create_cases(FORWARD, "").input("log_decay", |i, _| if i == 64 * 2 { f64::NAN } else { -0.1 }).check();
}

#[test]
fn results_that_overflow_f16_are_infinite() {
    create_unaligned_cases(FORWARD, "tokens=1 scale=1e9").check();
}

#[test]
#[should_panic(expected = "`heads` must be a multiple of `key_heads`")]
fn uneven_groups_are_rejected() {
    create_cases(FORWARD, "heads=3").check();
}

#[test]
#[should_panic(expected = "`key_dim` may be at most 256")]
fn longer_keys_are_rejected() {
    create_cases(FORWARD, "key_dim=264").check();
}

#[test]
#[ignore = "needs 8 × 8 cooperative matrices, as on lavapipe 26"]
fn matrix16_at_half_size() {
    let directory = copy_at_half_size("delta_rule");
    let path = directory.path().join(format!("{FORWARD}.wgsl.tera"));
    let path = path.strip_prefix(env!("CARGO_MANIFEST_DIR")).unwrap_or(&path).display();
    let case = &Case::expand(&format!("{path} variant=matrix16 dtype=f16 {USUAL}")).unwrap()[0];
    // SAFETY: this is a built-in whose fragments are half the size, which leaves them within the same tiles.
    let instance = unsafe { Instance::new_trusted(case, Profile::Full) }.unwrap();
    ReferenceCheck::new(&instance, &CheckOptions::default()).unwrap().check(&instance).unwrap();
}
