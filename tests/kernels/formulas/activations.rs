//! A formula of one argument as the `activation` of each built-in that has one.

use kernel_compiler::{Template, builtins};
use kernel_testing::check;

const MISH: &str = "activation=benches/kernels/formulas/mish.wgsl";

#[test]
fn every_builtin_with_an_activation_takes_a_formula() {
    let cases = [
        "rmsnorm_forward,rmsnorm_backward,layernorm_forward,layernorm_backward rows=5 cols=72",
        "gated_forward,gated_backward rows=3 cols=7",
        "causal_conv1d_forward,causal_conv1d_backward batch=1 tokens=19 channels=6",
        "conv2d_forward,conv2d_backward_input,conv2d_backward_weight batch=1 height=4 width=3 in_channels=8 out_channels=8 \
         kernel_size=2 padding=0",
        "linear_forward,linear_backward_input,linear_backward_weight m=19 n=24 k=16",
    ];
    for name in builtins() {
        let has_activation = Template::load(name).unwrap().parameters().any(|(name, _)| name == "activation");
        assert_eq!(has_activation, cases.iter().any(|line| line.split([',', ' ']).any(|word| word == name)), "{name}");
    }
    cases.iter().for_each(|line| check(format!("{line} dtype=f16 {MISH}")));
}

#[test]
fn a_derivative_that_is_undefined_at_zero_ignores_the_padding_of_tiles() {
    check(
        "linear_backward_input,linear_backward_weight activation=tests/kernels/formulas/signed_power.wgsl m=19 n=21 k=16",
    );
}
