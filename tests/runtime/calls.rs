//! Single calls: variants, grids, shapes and every kind of binding.

use kernel_runtime::ErrorKind::{Argument, Unsupported};
use kernel_runtime::{Elements, Grid, Kernel, Prefixed, Result, f16};

use crate::{GPU, fails, halves, plain, scale, scale_f16, scaling, summing, total};

#[test]
fn the_first_variant_that_suits_runs_and_only_it_compiles() -> Result<()> {
    let kernel = scale::Kernel::new(&GPU)?;
    let (x, mut y) = (GPU.upload(&[1.0, 2.0, 3.0])?, GPU.zeros(3)?);
    assert_eq!(kernel.call(scaling(2, 2.0, &x, &mut y)).variant()?, "pairs");
    assert_eq!(kernel.call(scaling(3, 2.0, &x, &mut y)).variant()?, "single");
    kernel.run(scaling(0, 2.0, &x, &mut y))?;
    assert_eq!(kernel.program().compiled_pipelines(), 0);
    kernel.run(scaling(2, 2.0, &x, &mut y))?;
    assert_eq!((y.read()?, kernel.program().compiled_pipelines()), (vec![2.0, 4.0, 0.0], 1));
    kernel.call(scaling(2, 3.0, &x, &mut y)).force_variant("single").run()?;
    assert_eq!((y.read()?, kernel.program().compiled_pipelines()), (vec![3.0, 6.0, 0.0], 2));
    let forced = kernel.call(scaling(3, 1.0, &x, &mut y)).force_variant("pairs").run();
    fails(forced, Unsupported, &["`pairs`", "n % 2 == 0", "n = 3"]);
    Ok(())
}

#[test]
fn warming_up_compiles_without_buffers() -> Result<()> {
    let (scale, total) = (scale::Kernel::new(&GPU)?, total::Kernel::new(&GPU)?);
    GPU.warm_up([
        scale.with_uniforms(&scale::Params { n: 4, factor: 1.0 }),
        scale.with_uniforms(&scale::Params { n: 6, factor: 1.0 }),
        total.with_uniforms(&total::Params { rows: 2, cols: 2 }),
    ])?;
    assert_eq!([scale.program().compiled_pipelines(), total.program().compiled_pipelines()], [1, 2]);
    Ok(())
}

#[test]
fn a_grid_past_the_limit_is_folded() -> Result<()> {
    let n = 131_073;
    let x: Vec<_> = (0..n + 1).map(|i| i as f32).collect();
    let mut y = GPU.upload(&vec![-1.0; x.len()])?;
    scale::Kernel::new(&GPU)?.run(scaling(n, 1.0, &GPU.upload(&x)?, &mut y))?;
    assert!(y.read()? == [&x[..n as usize], &[-1.0]].concat());
    Ok(())
}

#[test]
fn passes_share_scratch_and_empty_tensors_work() -> Result<()> {
    let (kernel, mut sum) = (total::Kernel::new(&GPU)?, GPU.upload(&[99])?);
    for (rows, cols) in [(100, 3), (0, 5), (5, 0), (1, 1)] {
        let x: Vec<_> = (1..=rows * cols).collect();
        kernel.run(summing(rows, cols, &GPU.upload(&x)?, &mut sum))?;
        assert_eq!(sum.read()?, [x.iter().sum::<u32>()]);
    }
    Ok(())
}

#[test]
fn wrong_shapes_are_errors_that_write_nothing() -> Result<()> {
    let (kernel, x, mut sum) = (total::Kernel::new(&GPU)?, GPU.upload(&[1; 26])?, GPU.upload(&[99, 99])?);
    fails(kernel.run(summing(2, 2, &x, &mut sum)), Argument, &["total: `sum` has 2 elements, and needs exactly 1"]);
    let mut sum = sum.slice_mut(..1)?;
    assert_eq!(
        kernel.run(summing(9, 3, &x, &mut sum)).unwrap_err().to_string(),
        "total: `x` has 26 elements, and needs 27 for its shape [rows, cols] (rows = 9, cols = 3)"
    );
    fails(kernel.run(summing(2, 13, &x, &mut sum)), Argument, &["total: cols must not be 13 (cols = 13)"]);
    fails(kernel.run(summing(1 << 16, 1 << 16, &x, &mut sum)), Argument, &["total: `x`", "4294967296", "4294967295"]);
    assert_eq!(sum.read()?, [99]);
    Ok(())
}

#[test]
fn an_odd_f16_slice_leaves_its_neighbour_alone() -> Result<()> {
    let (x, mut y) = (GPU.upload(&[f16::ONE; 3])?, GPU.upload(&[f16::MAX; 140])?);
    let params = scale_f16::Params { n: 3, factor: -1.0 };
    scale_f16::Kernel::new(&GPU)?.run(scale_f16::Args { params, x: &x, y: &mut y.slice_mut(128..131)? })?;
    assert_eq!(y.slice(127..132)?.read()?, [f16::MAX, f16::NEG_ONE, f16::NEG_ONE, f16::NEG_ONE, f16::MAX]);
    Ok(())
}

#[test]
fn an_unshaped_binding_never_reaches_a_neighbour() -> Result<()> {
    let (kernel, mut y) = (halves::Kernel::new(&GPU)?, GPU.zeros(5)?);
    let fill = |y: &mut Elements<f16>| kernel.run(halves::Args { base: 2.0, extra: f16::ONE, y, grid: 1.into() });
    fails(fill(&mut y.slice_mut(..3)?), Argument, &["`y`", "neighbour"]);
    fill(&mut y)?;
    assert_eq!(y.read()?, [f16::from_f32(3.0); 5]);
    Ok(())
}

#[test]
fn a_caller_gives_the_grid_in_three_ways() -> Result<()> {
    let kernel = plain::count::Kernel::with_overrides(&GPU, plain::Overrides { width: Some(2), step: Some(10) })?;
    let (mut first, counts) = (GPU.zeros(7)?, GPU.upload(&[9, 1, 1, 1])?);
    let one_workgroup = counts.slice(1..)?;
    for grid in [Grid::invocations(5), Grid::workgroups([2, 1]), Grid::indirect(&one_workgroup), 0.into()] {
        kernel.run(plain::count::Args { first: &mut first, grid })?;
    }
    let mut run = |grid| kernel.run(plain::count::Args { first: &mut first, grid });
    fails(run(Grid::workgroups(u32::MAX)), Unsupported, &["plain::count", "4294967295"]);
    let short = counts.slice(2..)?;
    fails(run(Grid::indirect(&short)), Argument, &["needs 3", "has 2"]);
    assert_eq!(first.read()?, [30, 30, 20, 20, 10, 10, 0]);
    Ok(())
}

#[test]
fn a_header_is_bound_with_its_elements() -> Result<()> {
    let mut list = Prefixed::upload(&GPU, &kernel_runtime::bytemuck::cast(3_u32), &[1, 2])?;
    plain::scale_list::Kernel::new(&GPU)?.run(plain::scale_list::Args { list: &mut list, grid: 2.into() })?;
    assert_eq!(list.read()?.1, [3, 6]);
    Ok(())
}

#[test]
fn each_derived_uniform_follows_the_call() -> Result<()> {
    let (kernel, mut y) = (crate::derived::Kernel::new(&GPU)?, GPU.zeros(1)?);
    for n in [10, 70] {
        kernel.run(crate::derived::Args { n, y: &mut y })?;
        assert_eq!(y.read()?, [[n, 2 * n, n + 1, n + 5]]);
    }
    Ok(())
}

#[test]
fn untyped_calls_check_what_types_otherwise_would() -> Result<()> {
    let kernel = scale::Kernel::new(&GPU)?;
    let (program, x, mut y) = (kernel.program(), GPU.upload(&1.5_f32.to_le_bytes())?, GPU.zeros::<f32>(1)?);
    assert_eq!(program.lengths(&[("n", 7.0)])?, [("x", 7), ("y", 7)]);
    let call = || program.call().field("n", 1.0).field("factor", 2.0);
    fails(program.call().field("n", 1.0).run(), Argument, &["need a value: `factor`"]);
    fails(call().field("m", 1.0).run(), Argument, &["no field `m`", "`n`, `factor`"]);
    for value in [-1.0, 0.5, 2_f64.powi(32), f64::NAN] {
        fails(call().field("n", value).run(), Argument, &["`n`", "u32", "cannot hold"]);
    }
    fails(call().uniform("params", &1_u32).run(), Argument, &["8 bytes", "given 4"]);
    fails(call().input("x", &x).run(), Argument, &["`y` was not given"]);
    fails(call().input("y", &x).run(), Argument, &["`y` is written"]);
    let shorts = GPU.zeros::<u16>(2)?;
    fails(call().input("x", &shorts).run(), Argument, &["`x` takes elements of 4 bytes"]);
    call().input("x", &x).output("y", &mut y).run()?;
    assert_eq!(y.read()?, [3.0]);
    Ok(())
}
