//! Timing stays within what Metal allows. wgpu's trace log shows the calls that reach it.

use std::time::Duration;

use kernel_runtime::{Gpu, Result};

use crate::logs::capture_logs;
use crate::{GPU, plain, scale, scaling};

#[test]
fn all_threads_and_submissions_share_one_query_set() -> Result<()> {
    let gpu = Gpu::new()?;
    let kernel = plain::count::Kernel::new(&gpu)?;
    let mut large = gpu.zeros(1 << 25)?;
    let mut heavy = gpu.batch();
    while heavy.submission_count() <= 33 {
        heavy.add(&kernel, plain::count::Args { first: &mut large, grid: 1.into() })?;
    }
    let count_query_sets = || {
        let (result, created) = capture_logs("Device::create_query_set", || heavy.profile());
        assert_eq!(result.unwrap().dispatches.len(), heavy.len());
        created.len()
    };
    let query_set_count: usize = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..34).map(|_| scope.spawn(count_query_sets)).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    });
    assert_eq!(query_set_count, 1);
    assert_eq!(large.slice(..1)?.read()?, [34 * heavy.len() as u32]);
    assert!(heavy.time()? > Duration::ZERO);
    Ok(())
}

#[test]
fn each_timestamp_is_in_a_pass_that_dispatches() -> Result<()> {
    let (kernel, x, mut y) = (scale::Kernel::new(&GPU)?, GPU.upload(&[1.0])?, GPU.zeros(1)?);
    let [mut clear, mut empty_call, mut call] = [(); 3].map(|()| GPU.batch());
    clear.clear(&mut y)?;
    empty_call.add(&kernel, scaling(0, 1.0, &x, &mut y))?;
    call.add(&kernel, scaling(1, 1.0, &x, &mut y))?;
    // The first two have a pass for each of their two timestamps, and the last has one for both.
    for (batch, expected_count) in [(clear, 2), (empty_call, 2), (call, 1)] {
        let (result, dispatches) = capture_logs("ComputePass::dispatch [1, 1, 1]", || batch.time());
        result?;
        assert_eq!(dispatches.len(), expected_count);
    }
    Ok(())
}
