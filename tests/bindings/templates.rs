//! Users' templates, and arguments that list several values.

use anyhow::Result;
use kernel_runtime::{Kernel, f16, kernel};

use crate::GPU;

kernel!("tests/bindings/templates/moment.wgsl.tera");
kernel!(mod cubes = "tests/bindings/templates/moment.wgsl.tera", power = 3, gain = -0.5, reduction = tree,);
kernel!(
    /// Attributes and a visibility go on the module.
    pub(crate) mod any = "tests/bindings/templates/moment.wgsl.tera",
    activation = [none, relu],
    dtype = [f32, f16],
    power = [1, 3],
    reduction = "tree",
);
kernel!("tests/bindings/templates/square.wgsl.tera");

/// Small integers, whose sums are exact.
fn values(count: u32) -> Vec<f32> {
    (0..count).map(|index| (index % 7) as f32 - 2.0).collect()
}

#[test]
fn a_template_has_parameters_includes_components_scratch_and_passes() -> Result<()> {
    let (squares, cubes) = (moment::Kernel::new(&GPU)?, cubes::Kernel::new(&GPU)?);
    for (rows, cols, variant) in [(3, 400, "vector"), (5, 131, "scalar")] {
        let host = values(rows * cols);
        let (x, mut moment) = (GPU.upload(&host)?, GPU.zeros(1)?);
        squares.run(moment::Args { params: moment::Params { rows, cols }, x: &x, moment: &mut moment })?;
        assert_eq!(moment.read()?, [host.iter().map(|x| x * x).sum::<f32>()]);

        let params = cubes::Params { rows, cols };
        assert_eq!(cubes.with_uniforms(&params).variant()?, variant);
        cubes.run(cubes::Args { params, x: &x, moment: &mut moment })?;
        assert_eq!(moment.read()?, [host.iter().map(|x| -0.5 * x * x * x).sum::<f32>()]);
    }
    Ok(())
}

#[test]
fn shapes_and_requirements_are_checked() -> Result<()> {
    let (kernel, x, mut moment) = (moment::Kernel::new(&GPU)?, GPU.zeros(1001)?, GPU.zeros(1)?);
    let mut error = |rows, cols| {
        let args = moment::Args { params: moment::Params { rows, cols }, x: &x, moment: &mut moment };
        kernel.run(args).unwrap_err().to_string()
    };
    assert!(error(2, 501).starts_with("moment: `x` has 1001 elements, and needs 1002"));
    assert!(error(1001, 1).contains("one invocation adds the rows, so there may be at most 1000"));
    Ok(())
}

#[test]
fn listed_values_are_chosen_at_run_time() -> Result<()> {
    use any::{Activation, Power};
    fn moment<T: any::Dtype>(host: &[T], activation: Activation, power: Power) -> Result<f32> {
        let (params, mut moment) = (any::Params { rows: 1, cols: 7 }, GPU.zeros(1)?);
        any::Kernel::new(&GPU, activation, power)?.run(any::Args {
            params,
            x: &GPU.upload(host)?,
            moment: &mut moment,
        })?;
        Ok(moment.read()?[0])
    }
    let halves: Vec<_> = values(7).into_iter().map(f16::from_f32).collect();
    for (activation, power, expected) in [
        (Activation::None, Power::_1, 7.0),
        (Activation::None, Power::_3, 91.0),
        (Activation::Relu, Power::_1, 10.0),
        (Activation::Relu, Power::_3, 100.0),
    ] {
        assert_eq!([moment(&values(7), activation, power)?, moment(&halves, activation, power)?], [expected; 2]);
    }
    Ok(())
}

#[test]
#[deny(unused_unsafe)]
fn cooperative_matrices_need_an_unsafe_constructor() -> Result<()> {
    // SAFETY: each tile is the whole of a buffer whose shape is 8×8.
    let kernel = unsafe { square::Kernel::new(&GPU) }?;
    let units = GPU.adapter().cooperative_matrix_properties();
    let has_units = units.iter().any(|unit| [unit.m_size, unit.n_size, unit.k_size] == [8; 3]);
    assert_eq!(kernel.with_uniforms(&()).variant()?, if has_units { "matrices" } else { "scalars" });

    let host = values(64);
    let (x, mut y) = (GPU.upload(&Vec::from_iter(host.iter().copied().map(f16::from_f32)))?, GPU.zeros(64)?);
    kernel.run(square::Args { x: &x, y: &mut y })?;
    let expected = (0..64).map(|at| (0..8).map(|k| host[at / 8 * 8 + k] * host[k * 8 + at % 8]).sum::<f32>());
    assert_eq!(y.read()?, expected.collect::<Vec<_>>());
    Ok(())
}
