//! The gradient norm, AdamW and SGD.

use kernel_testing::{Cases, Profile, check};

const NORM: &str = "gradient_norm max_norm=1 growth_interval=100";
const ADAMW: &str = "adamw lr=0.5 beta1=0.9 beta2=0.999 weight_decay=0.1";
const SGD: &str = "sgd lr=0.5 momentum=0.9 dampening=0.25 weight_decay=0.1";

fn both(settings: &str) -> Cases {
    Cases::new(format!("{NORM} {settings}")).and(format!("{ADAMW} {settings}"))
}

#[test]
fn every_variant_and_length() {
    both("dtype=f32,f16 len=0,1,4099,8196").every_variant().check();
}

#[test]
fn devices_without_optional_features() {
    both("len=7,8196").on(Profile::Baseline).check();
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    both("len=274436").on(Profile::NarrowGrid).check();
}

#[test]
fn more_partial_sums_than_the_last_pass_loads_at_once() {
    check(format!("{NORM} dtype=f16 workgroup_size=64 len=4300004"));
}

#[test]
fn clipping_and_the_growth_of_the_scale() {
    check("gradient_norm len=7 max_norm=0,5,1000 growth_interval=0,3,4");
}

#[test]
fn squares_add_up_over_several_buffers() {
    let state = |i, _| [2.0, 1.0, 1.0, 0.0, 1.0, 1.0, 9.0, 0.0][i];
    Cases::new(format!("{NORM} len=7")).and("gradient_norm finish=false len=7").input("state", state).check();
}

#[test]
fn squares_are_f32_under_f16() {
    Cases::new(format!("{NORM} dtype=f16 len=4096")).input("grad", |_, _| 800.0).check();
}

#[test]
fn a_non_finite_gradient_raises_the_flag_and_lowers_the_scale() {
    for value in [f64::NAN, f64::NEG_INFINITY] {
        let cases = Cases::new(format!("{NORM} dtype=f32,f16 growth_interval=0,100 len=8196"));
        cases.input("grad", move |i, random| if i == 5000 { value } else { random }).check();
    }
}

#[test]
fn a_raised_flag_skips_the_step() {
    let state = |i, _| [2.0, 1.0, f64::NAN, 1.0, 0.0, 0.0, 0.0, 1.0][i];
    Cases::new(format!("{ADAMW} f16_copy=true len=8")).input("state", state).input("grad", |_, _| f64::NAN).check();
}

#[test]
fn bias_correction_at_early_and_late_steps() {
    for step in [1.0, 2.0, 777.0, 1e6] {
        let state = move |i, _| [2.0, step, 1.0, 0.0, 0.5, 0.0, 0.0, 0.0][i];
        Cases::new(format!("{ADAMW} beta1=0,0.9 len=8196")).input("state", state).check();
    }
}

#[test]
fn a_copy_of_the_weights_in_f16() {
    check(format!("{ADAMW} f16_copy=true len=7,8196"));
}

#[test]
fn a_zeroed_state_is_a_valid_start() {
    both("dtype=f32,f16 len=8").and("gradient_norm finish=false len=8").input("state", |_, _| 0.0).check();
}

#[test]
fn a_zero_gradient_without_epsilon_only_decays_the_weights() {
    let zero = |_, _| 0.0;
    let cases = Cases::new(format!("{ADAMW} eps=0 len=8")).input("state", zero);
    cases.input("grad", zero).input("m", zero).input("v", zero).check();
}

#[test]
fn adamw_writes_no_nan_from_finite_inputs() {
    kernel_runtime::kernel!("adamw");
    let gpu = Profile::Full.gpu().unwrap();
    let kernel = adamw::Kernel::new(&gpu).unwrap();
    let values = [0.0, 1e-40, 1e-25, -1.0, 1e25, f32::MAX, f32::MIN];
    let generate = |period: usize| Vec::from_iter((0..343).map(|i| values[i / period % 7]));
    let grad = gpu.upload(&generate(1)).unwrap();
    for (beta, eps, lr, multiplier) in [(0.9, 1e-8, 0.1, 0.0), (0.0, 0.0, 0.0, 1e10), (1.0, 0.0, 0.1, 1e10)] {
        let state = gpu.upload(&[0.0, 0.0, 0.0, 0.0, multiplier, 0.0, 0.0, 0.0]).unwrap();
        let [weight, m, v] = &mut [vec![1.0; 343], generate(7), generate(49)].map(|data| gpu.upload(&data).unwrap());
        let params = adamw::Params { len: 343, lr, beta1: beta, beta2: beta, eps, weight_decay: 0.1 };
        kernel.run(adamw::Args { params, grad: &grad, state: &state, weight, m, v }).unwrap();
        for (name, output) in [("weight", weight), ("m", m), ("v", v)] {
            let nan_index = output.read().unwrap().iter().position(|value| value.is_nan());
            assert_eq!(nan_index, None, "`{name}` with beta = {beta}");
        }
    }
}

#[test]
fn non_finite_and_overflowing_squares_carry_over_to_the_last_buffer() {
    let cases = Cases::new(format!("{NORM} len=7")).and("gradient_norm finish=false len=7");
    for value in [f64::NAN, 1e30] {
        cases.clone().input("grad", move |i, random| if i == 6 { value } else { random }).check();
    }
    cases.input("state", |i, _| [2.0, 1.0, 1.0, 0.0, 1.0, 1.0, f64::NAN, 0.0][i]).check();
}

#[test]
fn sgd_on_every_variant_and_method() {
    Cases::new(format!("{SGD} len=0,1,4099,8196")).every_variant().check();
    check(format!("{SGD} method=nesterov dtype=f16 f16_copy=true len=8196"));
    Cases::new("sgd method=plain lr=0.5 weight_decay=0.1 len=7").on(Profile::Baseline).check();
}

#[test]
fn sgd_has_no_dampening_in_the_first_step_or_without_momentum() {
    for step in [0.0, 1.0, 2.0] {
        let state = move |i, _| [2.0, step, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0][i];
        Cases::new(format!("{SGD} momentum=0,0.9 len=8")).input("state", state).check();
    }
}

#[test]
fn a_raised_flag_skips_the_step_of_sgd() {
    let state = |i, _| [2.0, 1.0, f64::NAN, 1.0, 0.0, 0.0, 0.0, 1.0][i];
    let cases = Cases::new(format!("{SGD} method=nesterov dtype=f16 f16_copy=true len=8"));
    cases.input("state", state).input("grad", |_, _| f64::NAN).check();
}
