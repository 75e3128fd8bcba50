//! Dropout and its gradient.

use kernel_testing::{Cases, Profile, check};

const FORWARD: &str = "dropout_forward seed=4000000000 stream=3 step=77";
const BACKWARD: &str = "dropout_backward seed=4000000000 stream=3 step=77";

#[test]
fn every_variant_and_length() {
    Cases::new(format!("{FORWARD} dtype=f32,f16 p=0.1 len=0,1,4099,8196")).every_variant().check();
}

#[test]
fn the_backward_kernel_regenerates_the_mask() {
    check(format!("{BACKWARD} p=0.1 len=8196"));
    check(format!("{BACKWARD} in_place=true p=0.1 len=4099"));
}

#[test]
fn probabilities_at_and_past_the_limits() {
    check(format!("{FORWARD} p=0,1e-9,0.999,1,-0.1,1.5,NaN len=8196"));
}

#[test]
fn a_dropped_non_finite_element_is_nan() {
    Cases::new(format!("{FORWARD} dtype=f32,f16 p=0.5 len=64")).input("x", |_, _| f64::INFINITY).check();
}

#[test]
fn other_devices() {
    Cases::new(format!("{FORWARD} p=0.5 len=7")).on(Profile::Baseline).check();
    Cases::new(format!("{FORWARD} p=0.5 len=274436")).on(Profile::NarrowGrid).check();
}

#[test]
fn masks_have_the_expected_density_and_are_independent() {
    const LEN: usize = 1 << 16;
    kernel_runtime::kernel!("dropout_forward");
    let gpu = Profile::Full.gpu().unwrap();
    let (kernel, x) = (dropout_forward::Kernel::new(&gpu).unwrap(), gpu.upload(&vec![1.0_f32; LEN]).unwrap());
    let generate_mask = |seed, stream, step| {
        let params = dropout_forward::Params { len: LEN as u32, p: 0.25, seed, stream, step };
        let mut y = gpu.zeros(LEN).unwrap();
        kernel.run(dropout_forward::Args { params, x: &x, y: &mut y }).unwrap();
        Vec::from_iter(y.read().unwrap().into_iter().map(|value| value == 0.0))
    };
    let mask = generate_mask(0, 0, 0);
    let assert_both_dropped = |other: &[bool], expected: f64| {
        let actual = mask.iter().zip(other).filter(|&(a, b)| a & b).count() as f64 / other.len() as f64;
        let deviation = (expected * (1.0 - expected) / other.len() as f64).sqrt();
        assert!((actual - expected).abs() < 4.0 * deviation, "a share of {actual}, not {expected}");
    };
    assert_both_dropped(&mask, 0.25);
    for other in [&generate_mask(1, 0, 0), &generate_mask(0, 1, 0), &generate_mask(0, 0, 1), &mask[1..], &mask[4..]] {
        assert_both_dropped(other, 0.0625);
    }
}
