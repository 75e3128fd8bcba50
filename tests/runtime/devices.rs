//! Modest devices, threads and the async forms.

use kernel_runtime::ErrorKind::{NoAdapter, Unsupported};
use kernel_runtime::wgpu::Features;
use kernel_runtime::{Batch, Buffer, Dispatch, Error, Gpu, Kernel, Program, Result};

use crate::{GPU, fails, halves, plain, scale, scale_f16, scaling, summing, total, uniforms};

fn modest() -> Result<Gpu> {
    Gpu::builder().without_features(Features::all()).default_limits().build()
}

#[test]
fn an_adapter_is_chosen_by_name() -> Result<()> {
    let name = &GPU.info().name;
    assert_eq!(&Gpu::builder().adapter_named(name.to_uppercase()).build()?.info().name, name);
    fails(Gpu::builder().adapter_named("abacus").build(), NoAdapter, &["`abacus`", name]);
    Ok(())
}

#[test]
fn what_a_device_lacks_is_named() -> Result<()> {
    let gpu = modest()?;
    fails(scale_f16::Kernel::new(&gpu), Unsupported, &["scale", "pairs: ", "single: ", "`shader-f16`"]);
    fails(gpu.batch().time(), Unsupported, &["timestamp-query"]);
    fails(gpu.zeros::<f32>(1 << 27), Unsupported, &["536870912 bytes", "268435456"]);
    fails(gpu.zeros::<f32>(usize::MAX), Unsupported, &["limit"]);
    let wide = plain::count::Kernel::with_overrides(&gpu, plain::Overrides { width: Some(512), step: None })?;
    fails(wide.run(plain::count::Args { first: &mut gpu.zeros(1)?, grid: 1.into() }), Unsupported, &["512", "256"]);
    let (kernel, huge, mut y) = (scale::Kernel::new(&gpu)?, gpu.zeros((1 << 25) + 1)?, gpu.upload(&[1.0])?);
    fails(kernel.run(scaling(1, 1.0, &huge, &mut y)), Unsupported, &["scale: `x`", "134217732", "134217728"]);
    kernel.run(scaling(1, 1.0, &huge.slice(..1)?, &mut y))?;
    assert_eq!(y.read()?, [0.0]);
    Ok(())
}

#[test]
fn requirements_follow_from_the_shader() -> Result<()> {
    let needs = halves::Kernel::requirements()?;
    assert_eq!((needs.features, needs.limits.max_immediate_size), (Features::SHADER_F16 | Features::IMMEDIATES, 4));
    Ok(())
}

#[test]
fn uniforms_past_the_dynamic_limit_still_change() -> Result<()> {
    let gpu = modest()?;
    let (kernel, mut sum) = (uniforms::Kernel::new(&gpu)?, gpu.zeros::<u32>(1)?);
    for scale in [1.0, 1000.0] {
        let call = (0..10).fold(kernel.program().call(), |call, i| call.field(&format!("u{i}"), scale * f64::from(i)));
        call.output("sum", &mut sum).grid(1.into()).run()?;
    }
    assert_eq!(sum.read()?, [45_045]);
    Ok(())
}

#[test]
fn many_threads_share_one_gpu_and_one_kernel() -> Result<()> {
    fn shareable<T: Send + Sync>() {}
    shareable::<(Gpu, Buffer<f32>, Program, Batch, Dispatch<total::Kernel>, total::Kernel, Error)>();

    let kernel = total::Kernel::new(&GPU)?;
    let work = |thread: u32| -> Result<()> {
        let (x, mut sum) = (GPU.upload(&[thread; 4000])?, GPU.zeros(1)?);
        for turn in 0..40 {
            let rows = 100 * turn + thread;
            if turn % 2 == 0 {
                kernel.run(summing(rows, 1, &x, &mut sum))?;
            } else {
                let mut batch = GPU.batch();
                batch.add(&kernel, summing(rows, 1, &x, &mut sum))?;
                batch.run()?;
            }
            fails(kernel.run(summing(rows, 13, &x, &mut sum)), kernel_runtime::ErrorKind::Argument, &["13"]);
            assert_eq!(sum.read()?, [rows * thread]);
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads: Vec<_> = (1..=8).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn the_async_forms_need_no_polling_and_are_send() -> Result<()> {
    fn run(work: impl Future<Output = Result<()>> + Send) -> Result<()> {
        pollster::block_on(work)
    }
    run(async {
        let gpu = Gpu::new_async().await?;
        let (x, mut y, mut batch) = (gpu.upload(&[2.0])?, gpu.zeros(1)?, gpu.batch());
        batch.add(&scale::Kernel::new(&gpu)?, scaling(1, 3.0, &x, &mut y))?;
        batch.time_async().await?;
        assert_eq!(batch.profile_async().await?.dispatches.len(), 1);
        gpu.wait_async().await?;
        assert_eq!(y.read_async().await?, [6.0]);
        Ok(())
    })
}
