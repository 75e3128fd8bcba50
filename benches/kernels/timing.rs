//! Timing a row at its full size.

use std::time::Duration;

use anyhow::Result;
use kernel_runtime::{Batch, BenchmarkOptions, Buffer, Gpu};
use kernel_testing::Tensor;
use serde::Serialize;

use crate::{checked_row::CheckedRow, work};

/// Calls rotate among copies of their tensors until those are three times the size of an H100's L2 cache.
const UNCACHED_BYTES: usize = 150 << 20;
const MAX_COPIES: usize = 32;
/// The minimum number of calls between two timestamps.
const MIN_CALLS: usize = 8;
/// An offset that every device can bind.
const ALIGNMENT: usize = 256;

#[derive(Serialize)]
pub struct Timing {
    /// The median time of one call, with all its passes.
    pub us: f64,
    copies: usize,
    calls: usize,
    /// The GPU memory that a call needs beyond its tensors.
    pub scratch_bytes: u64,
}

pub fn measure(CheckedRow { instance, reference_check, .. }: &CheckedRow, warm_up_workload: &Batch) -> Result<Timing> {
    let (gpu, tensors) = (instance.program.gpu(), instance.tensors()?);
    let bytes: usize = tensors.iter().map(Tensor::size).sum();
    let copies = UNCACHED_BYTES.div_ceil(bytes.max(1)).min(MAX_COPIES);
    let calls = MIN_CALLS.next_multiple_of(copies);

    // A tensor's copies share a buffer. wgpu then puts a barrier between calls, as it would in a model.
    let stride = |tensor: &Tensor| tensor.size().next_multiple_of(ALIGNMENT);
    let fill = |tensor: &Tensor| {
        let ids = work::scattered_ids(instance, tensor).or_else(|| work::generate_segment_ids(instance, tensor));
        tiled(gpu, ids.as_deref().or(reference_check.contents(&tensor.name)), stride(tensor), copies)
    };
    let mut buffers = tensors.iter().map(fill).collect::<Result<Vec<_>>>()?;

    let mut batch = gpu.batch();
    for copy in (0..copies).cycle().take(calls) {
        let range = |tensor| copy * stride(tensor)..copy * stride(tensor) + Tensor::size(tensor);
        let slices = tensors.iter().zip(&mut buffers).map(|(tensor, buffer)| buffer.slice_mut(range(tensor)));
        let mut slices = slices.collect::<Result<Vec<_>, _>>()?;
        batch.add_call(instance.call().buffers(&mut slices))?;
    }
    let scratch_bytes = instance.call().scratch_bytes()?;
    Ok(Timing { us: measure_median_seconds(&batch, warm_up_workload)? * 1e6, copies, calls, scratch_bytes })
}

/// The time of one item of a batch. `warm_up_workload` is long work that runs before each sample: a GPU that is not
/// kept busy lowers its clocks, an H200's to a quarter, and takes a few hundred milliseconds to raise them.
pub fn measure_median_seconds(batch: &Batch, warm_up_workload: &Batch) -> Result<f64> {
    let benchmark = batch.benchmark(&BenchmarkOptions {
        warm_up: Duration::ZERO,
        time_limit: Duration::from_millis(500),
        min_samples: 3,
        max_samples: 11,
        warm_up_workload: Some(warm_up_workload),
    })?;
    Ok(benchmark.median.as_secs_f64() / batch.len() as f64)
}

/// Raises the clocks after a pause.
pub fn warm_up(workload: &Batch) -> Result<()> {
    let warm_up = Duration::from_millis(600);
    let warm_up_workload = Some(workload);
    workload.benchmark(&BenchmarkOptions { warm_up, max_samples: 1, warm_up_workload, ..Default::default() })?;
    Ok(())
}

/// A buffer of `copies` parts of `stride` bytes, each filled by repeating a pattern, or with zeros.
pub fn tiled(gpu: &Gpu, pattern: Option<&[u8]>, stride: usize, copies: usize) -> Result<Buffer<u8>> {
    let mut buffer = gpu.zeros(stride * copies)?;
    let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else { return Ok(buffer) };
    // The device copies whole words, and large pieces best.
    let tile = gpu.upload(&pattern.repeat(stride.min(4 << 20).div_ceil(pattern.len()).next_multiple_of(4)))?;
    let mut batch = gpu.batch();
    for part in (0..copies).map(|copy| copy * stride) {
        for start in (0..stride).step_by(tile.len()) {
            let len = tile.len().min(stride - start);
            batch.copy(&*tile.slice(..len)?, &mut *buffer.slice_mut(part + start..part + start + len)?)?;
        }
    }
    batch.run()?;
    Ok(buffer)
}
