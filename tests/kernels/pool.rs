//! Max and average pooling, and their gradients.

use kernel_testing::{Case, Cases, Instance, Profile, check};

const BOTH: &str = "pool2d_forward,pool2d_backward";
const OVERLAPPING: &str =
    "window_height=3 window_width=2 stride_height=2 stride_width=1 padding_height=1 padding_width=1";
/// Leaves some pixels in no window.
const SPARSE: &str = "window_height=2 window_width=2 stride_height=2 stride_width=3";

#[test]
fn every_variant() {
    Cases::new(format!("{BOTH} batch=2 height=9 width=7 channels=12 {OVERLAPPING}")).every_variant().check();
    check(format!("{BOTH} dtype=f16 batch=2 height=9 width=7 channels=12 {SPARSE}"));
}

#[test]
fn averages() {
    check(format!("{BOTH} op=mean count_padding=true,false batch=2 height=1,8,9 width=7 channels=12 {OVERLAPPING}"));
    check(format!("{BOTH} op=mean dtype=f16 batch=2 height=9 width=7 channels=3 {SPARSE}"));
}

#[test]
fn empty_tensors_and_single_pixels() {
    check(format!("{BOTH} batch=0,1 height=1 width=1 channels=0,12 {OVERLAPPING}"));
}

#[test]
fn the_largest_window() {
    let window = "window_height=64 window_width=64 stride_height=63 stride_width=63";
    check(format!("{BOTH} op=mean batch=1 height=128 width=127 channels=1 {window}"));
}

#[test]
fn ties_and_non_finite_values() {
    let sizes = format!("batch=2 height=9 width=7 channels=12 {OVERLAPPING}");
    let patterns: [fn(usize, f64) -> f64; 3] = [
        |_, random| random.round(),
        |_, _| f64::NEG_INFINITY,
        |_, random| if random.abs() > 1.6 { f64::NAN.copysign(random) } else { random },
    ];
    for pattern in patterns {
        let cases = Cases::new(format!("{BOTH} {sizes}")).and(format!("{BOTH} op=mean count_padding=true {sizes}"));
        cases.clone().input("x", pattern).check();
        cases.input("dy", pattern).check();
    }
}

#[test]
fn other_devices() {
    let sizes = format!("batch=7 height=65 width=64 channels=12 {SPARSE}");
    Cases::new(format!("pool2d_forward save_indices=false {sizes}")).on(Profile::Baseline).check();
    Cases::new(format!("{BOTH} {sizes} batch=9")).on(Profile::NarrowGrid).check();
}

#[test]
fn an_invalid_geometry_is_an_error() {
    for (setting, expected) in [
        ("stride_width=0", "`stride_width` must be from 1 to 64"),
        ("window_height=0", "`window_height` must be from 1 to 64"),
        ("padding_width=2", "`padding_width` must be at most half of `window_width`"),
        ("height=1", "with its padding at least `window_height`"),
    ] {
        let line = format!("pool2d_forward batch=1 height=4 width=4 channels=1 {SPARSE} {setting}");
        let instance = Instance::new(&Case::expand(&line).unwrap()[0], Profile::Full).unwrap();
        let error = instance.call().variant().unwrap_err().to_string();
        assert!(error.contains(expected), "{setting}: {error}");
    }
}
