//! Which candidate runs by default, and forcing another.

use kernel_runtime::ErrorKind::{Argument, Unsupported};
use kernel_runtime::{Call, Gpu, Kernel, Result, kernel};

use crate::{GPU, fails};

kernel!("tests/runtime/kernels/tiled.wgsl.tera");

fn load_kernel(compute_units: u32) -> Result<tiled::Kernel> {
    tiled::Kernel::new(&Gpu::builder().without_tuning_file().default_limits().compute_units(compute_units).build()?)
}

/// Runs the kernel on `n` elements, and returns the choice that the call reports with what the shader reports.
fn run_kernel(kernel: &tiled::Kernel, n: u32, force: impl FnOnce(Call<'_>) -> Call<'_>) -> Result<(String, Vec<u32>)> {
    let gpu = kernel.program().gpu();
    let (mut y, mut report) = (gpu.zeros(n as usize)?, gpu.zeros(3)?);
    let call = force(kernel.call(tiled::Args { n, y: &mut y, report: &mut report }));
    let choice = call.choice()?;
    assert_eq!((call.variant()?, call.candidate()?), (choice.variant.as_str(), choice.candidate.as_deref()));
    call.run()?;
    assert_eq!(y.read()?, vec![1; n as usize]);
    Ok((choice.to_string(), report.read()?))
}

#[test]
fn the_default_is_the_first_preferred_candidate_that_is_valid() -> Result<()> {
    let kernel = load_kernel(4)?;
    for (n, expected_choice, expected_report) in [
        (8, "even/small", [2, 4, 4]),
        // `medium` is preferred, and its own condition fails.
        (15, "any/small", [1, 4, 4]),
        (17, "any/medium", [1, 16, 4]),
        (100, "even/large", [2, 32, 4]),
    ] {
        assert_eq!(run_kernel(&kernel, n, |call| call)?, (expected_choice.to_owned(), expected_report.to_vec()));
    }
    // `large` is preferred, and its workgroup exceeds the device's limit.
    assert_eq!(run_kernel(&load_kernel(33)?, 100, |call| call)?, ("even/medium".to_owned(), vec![2, 16, 33]));
    Ok(())
}

#[test]
fn a_variant_that_is_not_preferred_stays_valid() -> Result<()> {
    let kernel = load_kernel(4)?;
    assert_eq!(run_kernel(&kernel, 1000, |call| call)?.0, "any/large");
    assert_eq!(run_kernel(&kernel, 1000, |call| call.force_variant("even"))?.0, "even/large");

    let mut plan = crate::plans::plan("tiled.wgsl.tera");
    plan.entries[0].variants.pop();
    let only_even = kernel_runtime::Program::new(&GPU, &plan, "tiled", &[])?;
    assert_eq!(only_even.call().field("n", 1000.0).variant()?, "even");
    Ok(())
}

#[test]
fn each_valid_choice_can_be_forced() -> Result<()> {
    let kernel = load_kernel(4)?;
    let choices = kernel.with_uniforms(&16).valid_choices()?;
    let names: Vec<_> = choices.iter().map(ToString::to_string).collect();
    assert_eq!(names, ["even/small", "even/large", "any/small", "any/large"]);
    for (choice, expected_report) in choices.iter().zip([[2, 4, 4], [2, 32, 4], [1, 4, 4], [1, 32, 4]]) {
        let actual = run_kernel(&kernel, 16, |call| call.force_choice(choice))?;
        assert_eq!(actual, (choice.to_string(), expected_report.to_vec()));
    }
    assert_eq!(run_kernel(&kernel, 101, |call| call.force_candidate("small"))?.0, "any/small");
    Ok(())
}

#[test]
fn forcing_an_unknown_or_invalid_candidate_is_an_error() -> Result<()> {
    let kernel = load_kernel(64)?;
    let force = |name| kernel.with_uniforms(&16).force_candidate(name).candidate();
    fails(force("huge"), Argument, &["no candidate `huge`", "`large`, `medium`, `small`"]);
    fails(force("medium"), Unsupported, &["even/medium: it needs `div_ceil(n, tile) > 1` (n = 16, tile = 16)"]);
    fails(force("large"), Unsupported, &["any/large: ", "512", "256"]);
    Ok(())
}

#[test]
fn setting_uniforms_selects_the_candidate_again() -> Result<()> {
    let kernel = load_kernel(4)?;
    let gpu = kernel.program().gpu();
    let (mut y, mut report, mut batch) = (gpu.zeros(100)?, gpu.zeros(3)?, gpu.batch());
    let dispatch = batch.add(&kernel, tiled::Args { n: 8, y: &mut y, report: &mut report })?;
    batch.set(&dispatch, &100)?;
    batch.run()?;
    assert_eq!((y.read()?, report.read()?), (vec![1; 100], vec![2, 32, 4]));
    Ok(())
}

#[test]
fn compute_units_are_those_of_the_adapter() {
    let compute_units = GPU.properties().compute_units as usize;
    if GPU.info().device_type == kernel_runtime::wgpu::DeviceType::Cpu {
        assert_eq!(compute_units, std::thread::available_parallelism().unwrap().get());
    } else if GPU.info().name.contains("H100 80GB HBM3") || GPU.info().name.contains("H200") {
        assert_eq!(compute_units, 132);
    }
    assert!(compute_units > 0);
}
