//! What is allocated, on the host and on the device.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use kernel_runtime::{Gpu, Kernel, Result};

use crate::{GPU, constant, scale, scaling, summing, total};

thread_local! {
    /// The bytes that this thread has allocated and not freed, and its number of allocations.
    static HEAP: Cell<(isize, usize)> = const { Cell::new((0, 0)) };
}

#[global_allocator]
static COUNTING: Counting = Counting;

struct Counting;

// SAFETY: it hands every request to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let (bytes, count) = HEAP.get();
        HEAP.set((bytes + layout.size() as isize, count + 1));
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        let (bytes, count) = HEAP.get();
        HEAP.set((bytes - layout.size() as isize, count));
        unsafe { System.dealloc(pointer, layout) }
    }
}

/// The bytes in the device's live buffers once all work has run. Metal does not tell, and leaves only the pools'.
fn device_bytes(gpu: &Gpu) -> Result<u64> {
    gpu.wait()?;
    Ok(gpu.device().generate_allocator_report().map_or(gpu.pooled_bytes(), |report| report.total_allocated_bytes))
}

#[test]
fn gathering_arguments_does_not_allocate() -> Result<()> {
    let (kernel, x, mut y) = (scale::Kernel::new(&GPU)?, GPU.zeros(1)?, GPU.zeros(1)?);
    let before = HEAP.get();
    let _call = kernel.call(scaling(1, 1.0, &x, &mut y));
    assert_eq!(HEAP.get(), before);
    Ok(())
}

#[test]
fn a_hundred_thousand_changing_dispatches_hold_memory_flat() -> Result<()> {
    let gpu = Gpu::new()?;
    let (kernel, mut rng) = (scale::Kernel::new(&gpu)?, fastrand::Rng::with_seed(2));
    let mut peaks = [(0, 0); 2];
    for round in 0..200 {
        let (x, mut y, mut batch) = (gpu.upload(&[1.0; 16])?, gpu.zeros(16)?, gpu.batch());
        let mut never_submitted = gpu.device().create_command_encoder(&Default::default());
        kernel.encode(&mut never_submitted, scaling(1, rng.f32(), &x, &mut y))?;
        for _ in 0..499 {
            let n = rng.u32(1..=16);
            batch.add(&kernel, scaling(n, rng.f32(), &x.slice(..n as usize)?, &mut y))?;
        }
        batch.run()?;
        kernel.run(scaling(16, round as f32, &x, &mut y))?;
        assert_eq!(y.read()?, [round as f32; 16]);
        drop((x, y, batch, never_submitted));
        let (device, host) = &mut peaks[usize::from(round >= 100)];
        (*device, *host) = (device_bytes(&gpu)?.max(*device), HEAP.get().0.max(*host));
    }
    let [(early_device, early_host), (late_device, late_host)] = peaks;
    assert!(late_device <= early_device && late_host - early_host < 256 << 10, "{peaks:?}");
    Ok(())
}

#[test]
fn calls_that_never_wait_do_not_pile_up() -> Result<()> {
    let gpu = Gpu::new()?;
    let (kernel, x, mut y) = (scale::Kernel::new(&gpu)?, gpu.upload(&[1.0])?, gpu.zeros(1)?);
    for factor in 0..=2000 {
        kernel.run(scaling(1, factor as f32, &x, &mut y))?;
    }
    assert_eq!((gpu.pooled_bytes(), y.read()?), (256 << 10, vec![2000.0]));
    Ok(())
}

#[test]
fn pipelines_for_ever_new_constants_are_dropped_unless_a_batch_holds_them() -> Result<()> {
    let (kernel, mut y, mut batch) = (constant::Kernel::new(&GPU)?, GPU.zeros(1)?, GPU.batch());
    batch.add(&kernel, constant::Args { n: 1000, y: &mut y })?;
    for n in 0..140 {
        kernel.run(constant::Args { n, y: &mut y })?;
    }
    assert!(y.read()? == [278] && kernel.program().compiled_pipelines() < 128);
    batch.run()?;
    assert_eq!(y.read()?, [2000]);
    Ok(())
}

#[test]
fn no_cache_keeps_a_dropped_buffer() -> Result<()> {
    let gpu = Gpu::new()?;
    let (kernel, x) = (scale::Kernel::new(&gpu)?, gpu.upload(&[1.0])?);
    kernel.run(scaling(1, 1.0, &x, &mut gpu.zeros(1)?))?;
    let before = device_bytes(&gpu)?;
    kernel.run(scaling(1, 1.0, &x, &mut gpu.zeros(1 << 20)?))?;
    assert_eq!(device_bytes(&gpu)?, before);
    Ok(())
}

#[test]
fn a_batch_holds_only_its_largest_scratch_and_replays_in_it() -> Result<()> {
    let gpu = Gpu::new()?;
    let (kernel, x, mut sum) = (total::Kernel::new(&gpu)?, gpu.upload(&[1; 10_000])?, gpu.zeros(1)?);
    kernel.run(summing(0, 0, &x, &mut sum))?;
    gpu.trim();
    let (before, mut batch) = (device_bytes(&gpu)?, gpu.batch());
    for rows in (1000..=10_000).step_by(1000) {
        batch.add(&kernel, summing(rows, 1, &x, &mut sum))?;
    }
    for _ in 0..3 {
        batch.run()?;
        assert!((40_000..45_000).contains(&(device_bytes(&gpu)? - before)));
    }
    assert_eq!(sum.read()?, [10_000]);
    Ok(())
}
