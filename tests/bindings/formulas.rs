//! Formulas through `kernel!`.

use anyhow::Result;
use kernel_runtime::{f16, kernel};

use crate::GPU;

kernel!("examples/kernels/gated_rmsnorm.wgsl", dtype = f16);
kernel!(mod backward = "examples/kernels/gated_rmsnorm.wgsl", dtype = [f32, f16], direction = backward, frozen = [x, gate]);
kernel!("gated_forward", activation = [relu, "tests/kernels/formulas/signed_power.wgsl"]);

#[test]
fn the_pages_show_the_tested_formula() {
    for page in [include_str!("../../README.md"), include_str!("../../docs/formulas.md")] {
        assert!(page.contains(include_str!("../../examples/kernels/gated_rmsnorm.wgsl")));
    }
}

#[test]
fn one_file_gives_both_directions() -> Result<()> {
    // The mean square is 4, and silu(32) is 32.
    let upload = |values: [f32; 2]| GPU.upload(&values.map(f16::from_f32));
    let (x, gate, weight, dy) = (upload([2.0, -2.0])?, upload([32.0, 32.0])?, upload([1.0, 0.5])?, upload([3.0, 1.0])?);
    let (mut y, mut dweight) = (GPU.zeros(2)?, GPU.zeros::<f32>(2)?);

    let params = gated_rmsnorm::Params { rows: 1, cols: 2, eps: 0.0 };
    gated_rmsnorm::Kernel::new(&GPU)?.run(gated_rmsnorm::Args {
        params,
        x: &x,
        gate: &gate,
        weight: &weight,
        y: &mut y,
    })?;
    assert_eq!(y.read()?, [32.0, -16.0].map(f16::from_f32));

    let params = backward::Params { rows: 1, cols: 2, eps: 0.0 };
    backward::Kernel::new(&GPU)?.run(backward::Args {
        params,
        x: &x,
        gate: &gate,
        weight: &weight,
        dy: &dy,
        dweight: &mut dweight,
    })?;
    assert_eq!(Vec::from_iter(dweight.read()?.into_iter().map(f32::round)), [96.0, -32.0]);
    Ok(())
}

#[test]
fn a_listed_activation_is_named_after_its_file() -> Result<()> {
    use gated_forward::{Activation, Args, Kernel, Params};
    let (gate, up, mut y) = (GPU.upload(&[4.0, -9.0])?, GPU.upload(&[1.0, 2.0])?, GPU.zeros::<f32>(2)?);
    for (activation, expected) in [(Activation::Relu, [4.0, 0.0]), (Activation::SignedPower, [8.0, -54.0])] {
        let params = Params { rows: 1, cols: 2, ..Default::default() };
        Kernel::new(&GPU, activation)?.run(Args { params, gate: &gate, up: &up, y: &mut y })?;
        assert_eq!(Vec::from_iter(y.read()?.into_iter().map(f32::round)), expected);
    }
    Ok(())
}
