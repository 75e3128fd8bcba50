//! The harness itself: each kind of fault, planted in a small kernel, is found.

use kernel_testing::{Case, CheckOptions, Instance, Profile, ReferenceCheck};

/// What the harness says of `faulty/linear_forward.wgsl.tera` with a fault.
fn check_fault(fault: &str) -> Result<f64, String> {
    let line = format!("tests/kernels/faulty/linear_forward.wgsl.tera fault={fault} m=3 n=5 k=7");
    let instance = Instance::new(&Case::expand(&line).unwrap()[0], Profile::Full).unwrap();
    ReferenceCheck::new(&instance, &CheckOptions::default())
        .unwrap()
        .check(&instance)
        .map_err(|error| error.to_string())
}

#[test]
fn a_right_kernel_passes() {
    assert!(check_fault("none").unwrap() < 1e-6);
}

#[test]
fn each_fault_is_found() {
    for (fault, message) in [
        ("imprecise", "`y` has a relative error of"),
        ("skips_an_element", "`y` element 14 of 15 is NaN"),
        ("reads_past_the_end", "is NaN"),
        ("writes_past_the_end", "memory past the end of `y` was written"),
        ("unrepeatable", "`y` differs between two runs"),
    ] {
        let error = check_fault(fault).unwrap_err();
        assert!(error.contains(message), "{fault}: {error}");
    }
}
