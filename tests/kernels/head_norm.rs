//! RMSNorm of the heads of a strided tensor.

use kernel_testing::{Cases, Profile, check};

const BOTH: &str = "head_rmsnorm_forward,head_rmsnorm_backward tokens=37 heads=3 head_dim=64";
/// The keys of a projection with 6 heads of queries, and 3 each of keys and values.
const FUSED_KEYS: &str = "x_offset=384 x_stride=768";

#[test]
fn every_variant() {
    Cases::new(format!("{BOTH} dtype=f16 {FUSED_KEYS} y_offset=8 y_stride=400 y_head_stride=72"))
        .every_variant()
        .check();
}

#[test]
fn devices_without_optional_features() {
    Cases::new(format!("{BOTH} head_dim=7,4096")).on(Profile::Baseline).check();
}

#[test]
fn empty_tensors() {
    check(format!("{BOTH} tokens=0,1 heads=0,3 x_offset=0,4"));
    check(format!("{BOTH} head_dim=0"));
}

#[test]
fn queries_that_alternate_with_gates() {
    check(format!("{BOTH} head_dim=256 x_head_stride=512 x_offset=0,256"));
}

#[test]
fn unaligned_f16_heads_leave_their_neighbors_unchanged() {
    check(format!("{BOTH} dtype=f16 x_offset=1 x_head_stride=65 x_stride=197 y_offset=3 y_head_stride=67"));
}

#[test]
fn in_place_on_a_fused_projection() {
    check(format!("{BOTH} in_place=true dtype=f16 weight_dtype=f32 head_dim=80 {FUSED_KEYS}"));
}

#[test]
fn frozen_and_accumulated_weights() {
    check("head_rmsnorm_backward weight_grad=false tokens=37 heads=3 head_dim=64");
    check("head_rmsnorm_backward accumulate=true tokens=0,37 heads=3 head_dim=64");
}

#[test]
fn several_rows_per_team_on_a_folded_grid() {
    let cases = Cases::new("head_rmsnorm_backward tokens=400009 heads=3 head_dim=4");
    cases.and("head_rmsnorm_forward in_place=true tokens=5003 heads=3 head_dim=4").on(Profile::NarrowGrid).check();
}

#[test]
fn squares_that_overflow_f16() {
    Cases::new(format!("{BOTH} dtype=f16")).input("x", |_, random| 400.0 * random).check();
}

#[test]
fn non_finite_values_stay_in_their_head() {
    for (name, value) in [("x", f64::NAN), ("x", f64::INFINITY), ("dy", f64::INFINITY)] {
        Cases::new(BOTH).input(name, move |index, random| if index == 110 * 64 + 5 { value } else { random }).check();
    }
}

#[test]
#[should_panic(expected = "`x_head_stride` is shorter than a row")]
fn overlapping_heads_are_an_error() {
    check(format!("{BOTH} x_head_stride=60"));
}
