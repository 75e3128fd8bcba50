//! Softmax cross-entropy.

use kernel_testing::{Cases, Profile, check};

const KERNEL: &str = "cross_entropy ignore_index=3 scale=64";

#[test]
fn every_variant() {
    Cases::new(format!("{KERNEL} dtype=f32,f16 rows=37 cols=10,1000")).every_variant().check();
}

#[test]
fn devices_without_optional_features() {
    Cases::new(format!("{KERNEL} rows=5 cols=10,49152")).on(Profile::Baseline).check();
}

#[test]
fn empty_and_least_tensors() {
    check(format!("{KERNEL} rows=0,1 cols=0,1,2"));
}

#[test]
fn vocabularies_of_real_models_in_place() {
    check(format!("{KERNEL} dtype=f16 in_place=true loss_scaling=true rows=3 cols=49152,50257 scale=8"));
    check(format!("{KERNEL} in_place=true rows=3 cols=151936"));
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    Cases::new(format!("{KERNEL} in_place=true rows=535 cols=1000")).on(Profile::NarrowGrid).check();
}

#[test]
fn workgroup_sizes() {
    check(format!("{KERNEL} workgroup_size=64,256 rows=5 cols=4100"));
}

#[test]
fn rows_that_outgrow_the_registers() {
    let cases = Cases::new(format!("{KERNEL} dtype=f32,f16 workgroup_size=64 rows=3 cols=1537,3329,3332,5124,9001"));
    cases.clone().input("logits", |i, random| (i % 1500) as f64 / 100.0 + random).check();
    cases.input("logits", |i, random| if i % 1500 < 1200 { f64::NEG_INFINITY } else { random }).check();
}

#[test]
fn the_loss_alone() {
    check("cross_entropy gradient=false dtype=f32,f16 rows=37 cols=10,1000 ignore_index=3");
}

#[test]
fn ignored_and_impossible_targets() {
    let targets = |i, _| [0.0, 3.0, 999.0, 1000.0, f64::from(u32::MAX)][i % 5];
    Cases::new(format!("{KERNEL} rows=37 cols=10,1000 ignore_index=3,4294967295")).input("targets", targets).check();
}

#[test]
fn logits_far_from_zero() {
    let cases = Cases::new(format!("{KERNEL} dtype=f32,f16 rows=37 cols=1000"));
    cases.clone().input("logits", |_, random| 400.0 * random).check();
    cases.input("logits", |_, random| random - 1000.0).check();
}

#[test]
fn masked_and_non_finite_logits() {
    let cases = Cases::new(format!("{KERNEL} dtype=f32,f16 rows=37 cols=10,1000"));
    cases.clone().input("logits", |i, random| if i % 10 < 4 { f64::NEG_INFINITY } else { random }).check();
    for value in [f64::NAN, f64::INFINITY] {
        cases.clone().input("logits", move |i, random| if i % 1234 == 25 { value } else { random }).check();
    }
}

#[test]
fn an_ignored_row_has_a_zero_gradient_whatever_its_logits() {
    for value in [f64::NEG_INFINITY, f64::INFINITY, f64::NAN] {
        let cases = Cases::new(format!("{KERNEL} dtype=f32,f16 in_place=false,true rows=2 cols=1000"));
        let cases = cases.input("targets", |row, _| [3.0, 5.0][row]);
        cases.input("logits", move |i, random| if i < 1000 { value } else { random }).check();
    }
}

#[test]
fn a_zeroed_state_has_a_loss_scale_of_one() {
    Cases::new(format!("{KERNEL} loss_scaling=true rows=5 cols=10")).input("loss_scale", |_, _| 0.0).check();
}
