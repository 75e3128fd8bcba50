//! Living inside a program that has its own device, buffers and encoders.

use kernel_runtime::ErrorKind::{Argument, Rejected};
use kernel_runtime::wgpu::{self, BufferUsages, util::DeviceExt};
use kernel_runtime::{Gpu, Result};

use crate::{GPU, fails, scale, scaling, summing, total};

fn encoder() -> wgpu::CommandEncoder {
    GPU.device().create_command_encoder(&Default::default())
}

/// Runs enough other calls to reuse any uniform memory that is free.
fn churn(kernel: &scale::Kernel) -> Result<()> {
    let (x, mut y) = (GPU.zeros(1)?, GPU.zeros(1)?);
    for factor in 100..140 {
        kernel.run(scaling(1, factor as f32, &x, &mut y))?;
    }
    GPU.wait()
}

#[test]
fn encoders_submitted_late_and_in_reverse_keep_their_uniforms() -> Result<()> {
    let kernel = scale::Kernel::new(&GPU)?;
    let (x, mut a, mut b) = (GPU.upload(&[1.0])?, GPU.zeros(1)?, GPU.zeros(1)?);
    let (mut first, mut second) = (encoder(), encoder());
    kernel.encode(&mut first, scaling(1, 2.0, &x, &mut a))?;
    kernel.encode(&mut second, scaling(1, 3.0, &x, &mut b))?;
    churn(&kernel)?;
    GPU.queue().submit([second.finish()]);
    churn(&kernel)?;
    GPU.queue().submit([first.finish()]);
    assert_eq!((a.read()?, b.read()?), (vec![2.0], vec![3.0]));
    Ok(())
}

#[test]
fn an_encoded_batch_outlives_changes_and_the_batch_itself() -> Result<()> {
    let kernel = scale::Kernel::new(&GPU)?;
    let (x, mut y, mut batch) = (GPU.upload(&[1.0])?, GPU.zeros(1)?, GPU.batch());
    let (mut first, mut second) = (encoder(), encoder());
    let dispatch = batch.add(&kernel, scaling(1, 2.0, &x, &mut y))?;
    batch.encode(&mut first)?;
    batch.set(&dispatch, &scale::Params { n: 1, factor: 3.0 })?;
    batch.encode(&mut second)?;
    drop((batch, x));
    churn(&kernel)?;
    for (encoder, expected) in [(second, 3.0), (first, 2.0)] {
        GPU.queue().submit([encoder.finish()]);
        assert_eq!(y.read()?, [expected]);
    }
    Ok(())
}

#[test]
fn encoders_share_scratch_in_any_order() -> Result<()> {
    let (kernel, x) = (total::Kernel::new(&GPU)?, GPU.upload(&[1; 9000])?);
    let (mut commands, mut sums) = (Vec::new(), Vec::new());
    for rows in [30, 9000, 7] {
        let (mut encoder, mut sum) = (encoder(), GPU.zeros(1)?);
        kernel.encode(&mut encoder, summing(rows, 1, &x, &mut sum))?;
        commands.push(encoder.finish());
        sums.push((sum, rows));
    }
    GPU.queue().submit(commands.into_iter().rev());
    for (sum, rows) in sums {
        assert_eq!(sum.read()?, [rows]);
    }
    Ok(())
}

#[test]
fn a_device_and_its_buffers_are_adopted() -> Result<()> {
    let needs = scale::Kernel::requirements()?;
    let descriptor = wgpu::DeviceDescriptor {
        required_features: needs.features,
        required_limits: needs.limits,
        ..Default::default()
    };
    let (device, queue) = pollster::block_on(GPU.adapter().request_device(&descriptor)).unwrap();
    let raw = |usage| {
        let contents = &2.0_f32.to_le_bytes();
        device.create_buffer_init(&wgpu::util::BufferInitDescriptor { label: None, contents, usage })
    };
    let gpu = Gpu::adopt(GPU.adapter().clone(), device.clone(), queue);
    let (kernel, mut y) = (scale::Kernel::new(&gpu)?, gpu.zeros(1)?);
    let x = gpu.adopt_buffer(raw(BufferUsages::STORAGE))?;
    kernel.run(scaling(1, 4.0, &x, &mut y))?;

    fails(x.read(), Argument, &["COPY_SRC"]);
    fails(gpu.adopt_buffer::<[f32; 2]>(x.raw().clone()), Argument, &["4 bytes", "8"]);
    fails(kernel.run(scaling(1, 1.0, &gpu.adopt_buffer(raw(BufferUsages::VERTEX))?, &mut y)), Argument, &["STORAGE"]);
    fails(kernel.run(scaling(1, 1.0, &gpu.adopt_buffer(y.raw().clone())?, &mut y)), Argument, &["one buffer"]);
    fails(gpu.adopt_buffer::<f32>(GPU.zeros::<f32>(1)?.raw().clone()), Rejected, &["cannot adopt", "Device"]);
    x.raw().destroy();
    fails(kernel.run(scaling(1, 1.0, &x, &mut y)), Rejected, &["destroyed"]);
    assert_eq!(y.read()?, [8.0]);
    Ok(())
}
