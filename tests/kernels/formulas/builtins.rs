//! The built-ins that are formulas, and through them the kernels around any formula.

use kernel_testing::{Cases, Profile, check};

const BOTH: &str = "direction=forward,backward";

#[test]
fn each_in_both_dtypes() {
    let sizes = format!("{BOTH} dtype=f32,f16 rows=5 cols=72");
    check(format!("softmax,log_softmax,gated_rmsnorm,l2_normalize,sigmoid_gate,mse_loss,bce_with_logits {sizes}"));
    check(format!("soft_cap {sizes} cap=0.5,1000"));
}

#[test]
fn every_variant() {
    Cases::new(format!("softmax,gated_rmsnorm {BOTH} dtype=f16 rows=37 cols=520")).every_variant().check();
    Cases::new("sigmoid_gate direction=backward dtype=f16 rows=4 cols=7").every_variant().check();
}

#[test]
fn empty_and_odd_sizes() {
    check(format!("gated_rmsnorm,mse_loss,soft_cap {BOTH} dtype=f16 rows=0,3 cols=0,1,131"));
}

#[test]
fn rows_that_do_not_fit_in_registers() {
    Cases::new(format!("log_softmax,gated_rmsnorm {BOTH} rows=3 cols=100000")).on(Profile::Baseline).check();
}

#[test]
fn workgroups_iterate_over_many_rows() {
    Cases::new("gated_rmsnorm direction=backward rows=70001 cols=4").on(Profile::Native).check();
    Cases::new("gated_rmsnorm,softmax direction=backward rows=301 cols=520").on(Profile::NarrowGrid).check();
}

#[test]
fn frozen_tensors_get_no_gradient() {
    check("gated_rmsnorm direction=backward frozen=[weight],x rows=5 cols=72");
}

#[test]
fn non_finite_logits_give_what_pytorch_gives() {
    let specials = [f64::NEG_INFINITY, f64::NAN, -f64::NAN, f64::INFINITY];
    let logits =
        move |index: usize, random| if index % 72 == 9 && index < 4 * 72 { specials[index / 72] } else { random };
    Cases::new(format!("softmax,log_softmax {BOTH} rows=5 cols=72")).input("x", logits).check();
}

#[test]
fn large_inputs_do_not_overflow() {
    let extremes = |index: usize, random: f64| [11.0, -11.0, 100.0, -100.0, 800.0, random][index % 6];
    let kernels = "softmax,log_softmax,gated_rmsnorm,l2_normalize,sigmoid_gate,bce_with_logits,soft_cap";
    let cases = Cases::new(format!("{kernels} {BOTH} dtype=f16 rows=5 cols=72"));
    cases.clone().input("x", extremes).check();
    cases.input("gate", extremes).check();
}

#[test]
fn a_mean_is_subtracted_before_the_square() {
    let layernorm = Cases::new(format!("benches/kernels/formulas/layernorm.wgsl {BOTH} rows=2 cols=1000"));
    layernorm.input("x", |index, _| 100.0 + (index % 1000) as f64 / 1000.0).check();
}
