//! The causal convolution.

use kernel_testing::{Cases, Profile, check};

const BOTH: &str = "causal_conv1d_forward,causal_conv1d_backward";
const BACKWARD: &str = "causal_conv1d_backward";

#[test]
fn every_variant() {
    Cases::new(format!("{BOTH} bias=true dtype=f32,f16 batch=3 tokens=67 channels=7,130,264")).every_variant().check();
}

#[test]
fn devices_without_optional_features() {
    Cases::new(format!("{BOTH} bias=true batch=2 tokens=67 channels=7,264")).on(Profile::Baseline).check();
    Cases::new(format!("{BACKWARD} bias=true taps=16 batch=2 tokens=67 channels=264")).on(Profile::Baseline).check();
}

#[test]
fn empty_tensors() {
    check(format!("{BOTH} bias=true batch=0,2 tokens=0,5 channels=0,264"));
    check(format!("{BACKWARD} bias=true accumulate=true batch=2 tokens=0 channels=264"));
}

#[test]
fn sequences_of_any_length_start_from_zeros() {
    check(format!("{BOTH} batch=1,5 tokens=1,2,3,4,8,31,32,33,257 channels=1,264"));
}

#[test]
fn long_sequences_and_large_batches() {
    check(format!("{BOTH} bias=true batch=1 tokens=100003 channels=7"));
    check(format!("{BOTH} bias=true batch=70001 tokens=3 channels=7"));
    check(format!("{BOTH} bias=true batch=1 tokens=5 channels=100000"));
}

#[test]
fn more_workgroups_than_a_grid_holds() {
    check(format!("{BOTH} workgroup_size=64 taps=1 activation=none batch=4200001 tokens=1 channels=1"));
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    Cases::new(format!("{BOTH} bias=true batch=67 tokens=37 channels=1028")).on(Profile::NarrowGrid).check();
}

#[test]
fn every_number_of_taps() {
    check("causal_conv1d_forward taps=1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16 batch=2 tokens=37 channels=8");
    check(format!("{BACKWARD} taps=1,2,3,5,8,16 batch=2 tokens=3,37 channels=8"));
    check(format!("{BOTH} taps=7 dtype=f16 batch=2 tokens=37 channels=7"));
}

#[test]
fn activations() {
    check(format!("{BOTH} activation=none,relu,gelu,gelu_tanh,silu bias=true batch=2 tokens=37 channels=8"));
}

#[test]
fn activations_far_from_zero() {
    for size in [11.0, 100.0] {
        Cases::new(format!("{BOTH} activation=relu,gelu,gelu_tanh,silu bias=true batch=2 tokens=37 channels=8"))
            .input("weight", |_, random| random / 16.0)
            .input("bias", move |i, _| if i % 2 == 0 { size } else { -size })
            .check();
    }
}

#[test]
fn weights_of_another_type() {
    check(format!("{BOTH} dtype=f32 weight_dtype=f16 bias=true taps=3 batch=2 tokens=37 channels=7"));
    check(format!("{BOTH} dtype=f16 weight_dtype=f32 bias=true batch=2 tokens=37 channels=8"));
}

#[test]
fn workgroup_sizes() {
    check(format!("{BOTH} workgroup_size=64,128,256 batch=2 tokens=131 channels=264"));
}

#[test]
fn frozen_weights() {
    check(format!("{BACKWARD} weight_grad=false bias=false,true batch=2 tokens=67 channels=7,264"));
}

#[test]
fn runs_of_several_strides() {
    check(format!("{BACKWARD} dtype=f16 weight_grad=false,true batch=3 tokens=1009 channels=514"));
    check(format!("{BOTH} taps=9 batch=3 tokens=1009 channels=515"));
}

#[test]
fn accumulation() {
    check(format!("{BACKWARD} accumulate=true bias=true batch=2 tokens=67 channels=7,264"));
}

#[test]
fn sums_are_f32_under_f16() {
    Cases::new(format!("{BACKWARD} bias=true dtype=f16 batch=1 tokens=4096 channels=264"))
        .input("x", |_, _| 4.0)
        .input("weight", |_, _| 4.0)
        .input("dy", |_, _| 4.0)
        .check();
}

#[test]
fn non_finite_values_show_in_outputs_and_stay_in_their_sequence() {
    let cases = Cases::new(format!("{BOTH} activation=none,relu,silu bias=true batch=2 tokens=37 channels=8"));
    // The first sequence's last token and the second's first.
    let at_the_seam = |value| move |i, random| if i == 36 * 8 + 1 || i == 37 * 8 + 2 { value } else { random };
    for value in [f64::NAN, f64::INFINITY] {
        cases.clone().input("x", at_the_seam(value)).check();
        cases.clone().input("dy", at_the_seam(value)).check();
    }
}

#[test]
fn results_that_overflow_f16_are_infinite() {
    Cases::new(format!("{BOTH} bias=true dtype=f16 batch=1 tokens=37 channels=264"))
        .input("weight", |_, _| 4.0)
        .input("x", |i, random| if i == 2000 { 60000.0 } else { random })
        .input("dy", |i, random| if i == 2000 { 60000.0 } else { random })
        .check();
}

#[test]
fn segments_start_from_zeros() {
    check(format!("{BOTH} segments=true batch=3 tokens=0,1,2,257 channels=264"));
    check(format!("{BOTH} segments=true dtype=f16 bias=true taps=7 batch=2 tokens=131 channels=7"));
    for length in [1, 2, 5] {
        let cases = Cases::new(format!("{BOTH} segments=true batch=2 tokens=37 channels=264"));
        cases.input("segment_ids", move |i, _| (1000 - i / length) as f64).check();
    }
}

#[test]
fn non_finite_values_stay_in_their_segment() {
    let cases = Cases::new(format!("{BOTH} segments=true batch=1 tokens=37 channels=264"));
    let cases = cases.input("segment_ids", |i, _| (7 + i / 20) as f64);
    // The first segment's last token and the second's first.
    let at_boundary = |i, random| if i == 19 * 264 + 1 || i == 20 * 264 + 2 { f64::NAN } else { random };
    cases.clone().input("x", at_boundary).check();
    cases.input("dy", at_boundary).check();
}
