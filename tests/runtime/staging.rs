//! Slices at offsets that a device cannot bind give the same results as on a device that can.

use std::sync::LazyLock;

use kernel_runtime::ErrorKind::Argument;
use kernel_runtime::wgpu::{self, Limits, util::DeviceExt};
use kernel_runtime::{Gpu, Grid, Result, f16};

use crate::{GPU, fails, plain, scale, scale_f16, scaling};

kernel_runtime::kernel!("tests/runtime/kernels/copy_words.wgsl");

/// Binds only at multiples of 256 bytes. Its narrow grid also splits a copy into chunks of 1,792 bytes.
static STRICT_GPU: LazyLock<Gpu> = LazyLock::new(|| {
    let limits = Limits { max_compute_workgroups_per_dimension: 7, ..Limits::defaults() };
    assert_eq!(limits.min_storage_buffer_offset_alignment, 256);
    Gpu::builder().limits(limits).build().unwrap()
});

#[test]
fn a_slice_at_any_word_offset_is_read_and_written_in_place() -> Result<()> {
    let numbers: Vec<_> = (0..200).map(|index| index as f32).collect();
    for gpu in [&*GPU, &STRICT_GPU] {
        let (kernel, x) = (scale::Kernel::new(gpu)?, gpu.upload(&numbers)?);
        for (x_start, y_start) in [(0, 1), (3, 0), (8, 16), (65, 127)] {
            let mut y = gpu.upload(&[-1.0; 200])?;
            // The slice of `y` is longer than the part that is written.
            kernel.run(scaling(5, 2.0, &x.slice(x_start..)?, &mut y.slice_mut(y_start..y_start + 9)?))?;
            let mut expected = vec![-1.0; 200];
            (0..5).for_each(|index| expected[y_start + index] = 2.0 * numbers[x_start + index]);
            assert_eq!(y.read()?, expected);
        }
    }
    Ok(())
}

#[test]
fn a_long_slice_keeps_its_length_and_its_contents() -> Result<()> {
    let gpu = &*STRICT_GPU;
    let kernel = plain::count::Kernel::with_overrides(gpu, plain::Overrides { width: Some(256), step: Some(1) })?;
    let mut counts = gpu.upload(&Vec::from_iter(0..1500))?;
    kernel.run(plain::count::Args { first: &mut counts.slice_mut(5..1405)?, grid: Grid::workgroups(7) })?;
    assert_eq!(counts.read()?, Vec::from_iter((0..1500).map(|index| index + u32::from((5..1405).contains(&index)))));
    Ok(())
}

#[test]
fn batches_and_encoders_stage_at_each_run() -> Result<()> {
    let gpu = &*STRICT_GPU;
    let (kernel, mut batch) = (scale::Kernel::new(gpu)?, gpu.batch());
    let (mut x, mut y, mut z) = (gpu.upload(&[0.0, 1.0, 2.0])?, gpu.zeros(4)?, gpu.zeros(5)?);
    batch.add(&kernel, scaling(2, 2.0, &x.slice(1..)?, &mut y.slice_mut(2..)?))?;
    let second = batch.add(&kernel, scaling(2, 5.0, &y.slice(2..)?, &mut z.slice_mut(3..)?))?;
    batch.run()?;
    assert_eq!(z.read()?, [0.0, 0.0, 0.0, 10.0, 20.0]);

    x.write(&[0.0, 3.0, 4.0])?;
    batch.set(&second, &scale::Params { n: 2, factor: 1.0 })?;
    let mut encoder = gpu.device().create_command_encoder(&Default::default());
    batch.encode(&mut encoder)?;
    kernel.encode(&mut encoder, scaling(1, 1.0, &x.slice(2..)?, &mut z.slice_mut(1..)?))?;
    gpu.trim();
    gpu.queue().submit([encoder.finish()]);
    assert_eq!(z.read()?, [0.0, 4.0, 0.0, 6.0, 8.0]);
    Ok(())
}

#[test]
fn two_outputs_may_share_a_buffer_that_cannot_be_copied() -> Result<()> {
    let gpu = &*STRICT_GPU;
    let (contents, usage) = (&[0; 16], wgpu::BufferUsages::STORAGE);
    let raw = gpu.device().create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage });
    let mut words = gpu.adopt_buffer::<u32>(raw)?;
    let mut tail = words.slice_mut(1..)?;
    let (mut first, mut second) = tail.split_at_mut(2)?;
    plain::both::Kernel::new(gpu)?.run(plain::both::Args { first: &mut first, second: &mut second, grid: 1.into() })?;

    let mut copy = gpu.zeros::<u32>(4)?;
    copy_words::Kernel::new(gpu)?.run(copy_words::Args { x: &words, y: &mut copy })?;
    assert_eq!(copy.read()?, [0, 1, 0, 2]);
    Ok(())
}

#[test]
fn an_f16_slice_starts_at_a_word_on_every_device() -> Result<()> {
    for gpu in [&*GPU, &STRICT_GPU] {
        let (kernel, params) = (scale_f16::Kernel::new(gpu)?, scale_f16::Params { n: 3, factor: -1.0 });
        let (x, mut y) = (gpu.upload(&[f16::ONE; 4])?, gpu.upload(&[f16::MAX; 6])?);
        let inside_word = kernel.run(scale_f16::Args { params, x: &x.slice(1..)?, y: &mut y });
        fails(inside_word, Argument, &["scale: `x`", "misaligned", "byte 2", "multiple of 4"]);
        kernel.run(scale_f16::Args { params, x: &x, y: &mut y.slice_mut(2..5)? })?;
        assert_eq!(y.read()?, [f16::MAX, f16::MAX, f16::NEG_ONE, f16::NEG_ONE, f16::NEG_ONE, f16::MAX]);
    }
    Ok(())
}
