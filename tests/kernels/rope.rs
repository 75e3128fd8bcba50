//! Rotary position embedding.

use kernel_testing::{Cases, Profile, check};

const BOTH: &str = "rope_forward,rope_backward pairing=half_split,interleaved";

#[test]
fn every_variant() {
    Cases::new(format!("{BOTH} dtype=f32,f16 batch=2 tokens=19 heads=9 head_dim=6,64")).every_variant().check();
}

#[test]
fn devices_without_optional_features() {
    Cases::new("rope_forward batch=2 tokens=19 heads=3 head_dim=6,64").on(Profile::Baseline).check();
}

#[test]
fn empty_and_least_tensors() {
    check("rope_forward batch=0,1 tokens=0,1 heads=0,1 head_dim=0,2 first_position=5");
}

#[test]
fn in_place_on_some_heads_of_a_row() {
    check(format!("{BOTH} in_place=true batch=2 tokens=19 heads=12 head_dim=8 stride=120"));
    check("rope_forward dtype=f16 in_place=false,true batch=2 tokens=19 heads=5 head_dim=8 stride=41");
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    let cases = Cases::new("rope_forward in_place=true batch=1 tokens=2143 heads=1 head_dim=64");
    cases.on(Profile::NarrowGrid).check();
}

#[test]
fn long_positions_keep_their_precision() {
    let cases = Cases::new(format!("{BOTH} batch=2 tokens=19 heads=9 head_dim=64 first_position=131000,16777197"));
    cases.clone().input("frequencies", |i, _| 500_000_f64.powf(i as f64 / -32.0)).check();
    cases.input("frequencies", |_, random| 8.0 * random).check();
}

#[test]
fn non_finite_values_stay_in_their_pair() {
    let cases = Cases::new(format!("{BOTH} batch=2 tokens=19 heads=9 head_dim=64"));
    cases.input("x", |i, random| if i == 700 { f64::NAN } else { random }).check();
}

#[test]
fn explicit_positions_in_any_order() {
    let cases = Cases::new("rope_forward,rope_backward explicit_positions=true batch=2 tokens=19 heads=9 head_dim=64");
    cases
        .clone()
        .and("rope_forward explicit_positions=true batch=2 tokens=19 heads=9 head_dim=64 first_position=9")
        .check();
    cases.input("positions", |index, _| (16_777_215 - index % 7) as f64).check();
}

#[test]
fn a_rotary_dimension_below_the_head_size() {
    let shape = "partial=true batch=2 tokens=19 heads=5 head_dim=40";
    Cases::new(format!("{BOTH} {shape} rotary_dim=16")).every_variant().check();
    check(format!("rope_forward {shape} in_place=false,true rotary_dim=0,6,40"));
    check(format!("{BOTH} {shape} rotary_dim=8 dtype=f16 in_place=true explicit_positions=true stride=240"));
}

#[test]
fn non_finite_values_past_the_rotary_dimension_stay_in_their_element() {
    let cases =
        Cases::new("rope_forward pairing=half_split partial=true batch=2 tokens=19 heads=5 head_dim=40 rotary_dim=16");
    cases.input("x", |index, random| if index == 59 { f64::INFINITY } else { random }).check();
}

#[test]
#[should_panic(expected = "`rotary_dim` must be even and at most `head_dim`")]
fn a_rotary_dimension_above_the_head_size_is_an_error() {
    check("rope_forward partial=true batch=1 tokens=1 heads=1 head_dim=8 rotary_dim=10");
}

#[test]
#[should_panic(expected = "`head_dim` must be even")]
fn an_odd_head_is_refused() {
    check("rope_forward batch=1 tokens=1 heads=1 head_dim=7");
}
