//! The 2D convolution. Its main loop is the matmul's, which `linear` tests.

use kernel_testing::{Cases, Profile, check};

const ALL: &str = "conv2d_forward,conv2d_backward_input,conv2d_backward_weight";

#[test]
fn every_variant() {
    let sizes = "batch=2 height=7 width=6 in_channels=8 out_channels=16 kernel_size=3 padding=1";
    check(format!("{ALL} dtype=f16 {sizes}"));
    Cases::new(format!("conv2d_backward_input dtype=f16 {sizes}")).every_variant().check();
}

#[test]
fn strides_and_unaligned_channels_with_everything_fused() {
    let sizes = "batch=2 height=9 width=8 in_channels=3 out_channels=5 kernel_size=4 stride=3 padding=2";
    let cases = Cases::new(format!("conv2d_forward activation=gelu bias=true save_preact=true {sizes}"));
    let cases = cases.and(format!("conv2d_backward_input activation=gelu accumulate=true {sizes}"));
    cases.and(format!("conv2d_backward_weight activation=gelu bias=true {sizes}")).on(Profile::Baseline).check();
}

#[test]
fn an_empty_batch() {
    check(format!("{ALL} dtype=f16 batch=0 height=7 width=6 in_channels=8 out_channels=16 kernel_size=3 padding=1"));
}

#[test]
#[should_panic(expected = "`kernel_size` exceeds the padded image")]
fn a_filter_must_fit_the_image() {
    check("conv2d_forward batch=1 height=2 width=6 in_channels=8 out_channels=8 kernel_size=5 padding=1");
}
