//! Recording once and replaying.

use std::time::Duration;

use kernel_runtime::ErrorKind::{Argument, Unsupported};
use kernel_runtime::{Gpu, Kernel, Result};

use crate::{GPU, fails, plain, scale, scaling, summing, total};

#[test]
fn outputs_feed_inputs_and_buffers_change_between_replays() -> Result<()> {
    let kernel = scale::Kernel::new(&GPU)?;
    let (mut x, mut z, mut batch) = (GPU.upload(&[1.0, 2.0])?, GPU.zeros(2)?, GPU.batch());
    {
        let (mut y, mut copy) = (GPU.zeros(2)?, GPU.zeros(2)?);
        batch.add(&kernel, scaling(2, 2.0, &x, &mut y))?;
        batch.copy(&y, &mut copy)?;
        batch.clear(&mut copy.slice_mut(1..)?)?;
        batch.add(&kernel, scaling(2, 5.0, &copy, &mut z))?;
    }
    assert_eq!((z.read()?, kernel.program().compiled_pipelines()), (vec![0.0, 0.0], 0));
    drop(kernel);
    batch.run()?;
    assert_eq!(z.read()?, [10.0, 0.0]);
    x.write(&[3.0, 4.0])?;
    batch.run()?;
    assert_eq!(z.read()?, [30.0, 0.0]);
    Ok(())
}

#[test]
fn setting_uniforms_recomputes_the_grid_or_changes_nothing() -> Result<()> {
    let kernel = scale::Kernel::new(&GPU)?;
    let (x, mut y, mut batch) = (GPU.upload(&[1.0; 4])?, GPU.zeros(4)?, GPU.batch());
    let dispatch = batch.add(&kernel, scaling(2, 2.0, &x, &mut y))?;
    batch.set(&dispatch, &scale::Params { n: 4, factor: 3.0 })?;
    fails(batch.set(&dispatch, &scale::Params { n: 6, factor: 4.0 }), Argument, &["`x` has 4", "needs 6"]);
    fails(batch.set(&dispatch, &scale::Params { n: 3, factor: 5.0 }), Unsupported, &["variant `pairs`"]);
    fails(GPU.batch().set(&dispatch, &scale::Params { n: 2, factor: 6.0 }), Argument, &["another batch"]);
    fails(batch.add(&kernel, scaling(5, 7.0, &x, &mut y)), Argument, &["`x`"]);
    batch.run()?;
    assert_eq!(y.read()?, [3.0; 4]);
    Ok(())
}

#[test]
fn setting_uniforms_grows_the_scratch() -> Result<()> {
    // A device of its own, whose scratch no other test has grown.
    let gpu = Gpu::new()?;
    let kernel = total::Kernel::new(&gpu)?;
    let (x, mut sum, mut batch) = (gpu.upload(&[1; 10_000])?, gpu.zeros(1)?, gpu.batch());
    let dispatch = batch.add(&kernel, summing(10, 10, &x, &mut sum))?;
    for rows in [0, 3, 5000, 10] {
        batch.set(&dispatch, &total::Params { rows, cols: 2 })?;
        batch.run()?;
        assert_eq!(sum.read()?, [2 * rows]);
    }
    Ok(())
}

#[test]
fn each_of_many_dispatches_keeps_its_uniforms() -> Result<()> {
    let (kernel, count) = (scale::Kernel::new(&GPU)?, 1500);
    let (x, mut y, mut batch) = (GPU.upload(&[1.0])?, GPU.zeros(64 * count)?, GPU.batch());
    for i in 0..count {
        batch.add(&kernel, scaling(1, i as f32, &x, &mut y.slice_mut(64 * i..)?))?;
    }
    batch.run()?;
    assert!(y.read()?.into_iter().step_by(64).eq((0..count).map(|i| i as f32)));
    Ok(())
}

#[test]
fn a_long_or_heavy_batch_is_split() -> Result<()> {
    let kernel = plain::count::Kernel::new(&GPU)?;
    let (mut small, mut large) = (GPU.zeros(1)?, GPU.zeros(1 << 25)?);
    let (mut long, mut heavy) = (GPU.batch(), GPU.batch());
    for _ in 0..2100 {
        long.add(&kernel, plain::count::Args { first: &mut small, grid: 1.into() })?;
    }
    for _ in 0..40 {
        heavy.add(&kernel, plain::count::Args { first: &mut large, grid: 1.into() })?;
    }
    assert!((2..5).contains(&long.submission_count()) && heavy.submission_count() > 1);
    long.run()?;
    assert!(long.time()? > Duration::ZERO);
    assert_eq!(long.profile()?.dispatches.len(), 2100);
    assert_eq!(small.read()?, [6300]);
    Ok(())
}

#[test]
fn a_profile_sums_each_kernel() -> Result<()> {
    let kernel = scale::Kernel::new(&GPU)?;
    let (x, mut y, mut batch) = (GPU.upload(&[1.0; 64])?, GPU.zeros(64)?, GPU.batch());
    assert_eq!(batch.time()?, Duration::ZERO);
    batch.clear(&mut y)?;
    for n in [64, 63, 62] {
        batch.add(&kernel, scaling(n, 1.0, &x, &mut y))?;
    }
    let profile = batch.profile()?;
    let mut rows: Vec<_> =
        profile.kernels().iter().map(|row| format!("{} {} {}", row.calls, row.kernel, row.variant)).collect();
    rows.sort();
    assert_eq!(rows, ["1 clear ", "1 scale single", "2 scale pairs"]);
    assert_eq!(profile.kernels().iter().map(|row| row.time).sum::<Duration>(), profile.total());
    assert!(profile.to_string().ends_with("100.0%"), "{profile}");
    assert!(profile.shapes().len() == 4 && format!("{profile:#}").contains("%  n=63\n"), "{profile:#}");
    Ok(())
}
