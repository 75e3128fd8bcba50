//! Sums and means along an axis, their gradients, and argmax.

use kernel_testing::{Case, Cases, Instance, Profile, check};

const BOTH: &str = "reduce_forward,reduce_backward";
const MASKED_MEAN: &str = "op=mean masked=true";

#[test]
fn every_variant() {
    Cases::new(format!("{BOTH} outer=3 len=1,300 inner=1,132")).every_variant().check();
    Cases::new(format!("{BOTH} dtype=f16 {MASKED_MEAN} outer=3 len=300 inner=1,132")).every_variant().check();
}

#[test]
fn rows_of_any_length() {
    check("reduce_forward outer=1,37 len=3,4,131,1028,8193,100000");
    check(format!("reduce_forward dtype=f16 {MASKED_MEAN} outer=2 len=100000,100003"));
}

#[test]
fn a_mean_without_a_mask_and_a_sum_with_one() {
    check(format!("{BOTH} op=mean outer=5 len=0,12"));
    check(format!("{BOTH} masked=true outer=5 len=4001 inner=3"));
}

#[test]
fn empty_tensors() {
    check(format!("{BOTH} outer=0,3 len=0,4 inner=0,1"));
}

#[test]
fn masked_elements_have_no_effect() {
    // The mask of the second of three rows is all zeros.
    let is_included = |position: usize| position / 300 != 1 && position % 7 < 4;
    for inner in [1, 132] {
        let cases = Cases::new(format!("{BOTH} dtype=f16 {MASKED_MEAN} outer=3 len=300 inner={inner}"));
        let cases = cases.input("mask", move |i, _| if is_included(i) { 256.0 } else { 0.0 });
        cases.clone().check();
        cases.input("x", move |i, random| if is_included(i / inner) { random } else { f64::NAN }).check();
    }
}

#[test]
fn non_finite_values_show_in_their_own_sums() {
    let x = |i, random| if i % 20_000 == 299 { f64::INFINITY } else { random };
    Cases::new("reduce_forward outer=3 len=300 inner=1,132").input("x", x).check();
}

#[test]
fn sums_are_f32_under_f16() {
    let cases = Cases::new(format!("reduce_forward dtype=f16 {MASKED_MEAN} len=100000"));
    cases.input("x", |_, _| 800.0).check();
}

#[test]
fn workgroup_sizes() {
    check("reduce_forward workgroup_size=64,1024 outer=2 len=1100 inner=132");
    // More partial sums than the second pass loads at once.
    check("reduce_forward workgroup_size=64 len=1100001");
}

#[test]
fn other_devices() {
    Cases::new(format!("reduce_forward {MASKED_MEAN} len=9000 inner=4"))
        .and("argmax rows=37 cols=260")
        .on(Profile::Baseline)
        .check();
    Cases::new(format!("{BOTH} outer=67 len=260 inner=36"))
        .and("argmax rows=531 cols=260")
        .on(Profile::NarrowGrid)
        .check();
}

#[test]
fn argmax_on_every_variant() {
    Cases::new("argmax rows=0,37 cols=260").every_variant().check();
    check("argmax dtype=f16 rows=37 cols=1,7,260");
    check("argmax rows=3 cols=100000");
}

#[test]
fn argmax_takes_the_first_of_equal_elements_and_of_nans() {
    let patterns: [fn(usize, f64) -> f64; 6] = [
        |_, random| random.round(),
        |_, random| -random.abs() - 1.0,
        |_, _| f64::NEG_INFINITY,
        |_, random| if random > 1.8 { f64::NAN } else { f64::INFINITY },
        |_, random| if random > 1.8 { -f64::NAN } else { random },
        |_, random| if random.abs() > 1.8 { 0.0_f64.copysign(random) } else { -1.0 },
    ];
    for pattern in patterns {
        Cases::new("argmax rows=37 cols=260").and("argmax dtype=f16 rows=37 cols=7,260").input("x", pattern).check();
    }
}

#[test]
fn argmax_of_an_empty_row_is_an_error() {
    let case = &Case::expand("argmax rows=1 cols=0").unwrap()[0];
    let error = Instance::new(case, Profile::Full).unwrap().call().variant().unwrap_err().to_string();
    assert!(error.contains("`cols` must be at least 1"), "{error}");
}
