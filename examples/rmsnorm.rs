//! RMSNorm forward and backward in f16, checked against the mathematics and timed.

use kernel_runtime::{Gpu, f16, kernel};

kernel!("rmsnorm_forward", dtype = f16);
kernel!("rmsnorm_backward", dtype = f16);

fn main() -> Result<(), kernel_runtime::Error> {
    let (rows, cols) = (2048, 1024);
    let wave = |length: u32, rate: f32| (0..length).map(|i| f16::from_f32((i as f32 * rate).sin())).collect::<Vec<_>>();

    let gpu = Gpu::new()?;
    let host_x = wave(rows * cols, 0.37);
    let (x, dy) = (&gpu.upload(&host_x)?, &gpu.upload(&wave(rows * cols, 0.371))?);
    let weight = &gpu.upload(&wave(cols, 0.05))?;
    let (y, dx) = (&mut gpu.zeros(x.len())?, &mut gpu.zeros(x.len())?);
    let (rstd, dweight) = (&mut gpu.zeros(rows as usize)?, &mut gpu.zeros(cols as usize)?);

    // A single call...
    let forward = rmsnorm_forward::Kernel::new(&gpu)?;
    let params = rmsnorm_forward::Params { rows, cols, eps: 1e-6 };
    forward.run(rmsnorm_forward::Args { params, x, weight, y, rstd })?;

    // ...and a batch, which can be replayed and timed.
    let backward = rmsnorm_backward::Kernel::new(&gpu)?;
    let mut batch = gpu.batch();
    let params = rmsnorm_backward::Params { rows, cols };
    batch.add(&backward, rmsnorm_backward::Args { params, x, weight, dy, rstd, dx, dweight })?;
    batch.run()?;

    // Scaling a row does not change its output, so a row's gradient is orthogonal to it.
    let row = |values: &[f16]| values[..cols as usize].iter().map(|value| value.to_f32()).collect::<Vec<_>>();
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f32>();
    let (x, dx) = (row(&host_x), row(&dx.read()?));
    let cosine = dot(&x, &dx) / (dot(&x, &x) * dot(&dx, &dx)).sqrt();
    assert!(cosine.abs() < 1e-3, "the cosine of x and dx is {cosine}");

    println!("rmsnorm_backward, {rows} x {cols} in f16, on {}", gpu.info().name);
    println!("dx[0][..4]    = {:.4?}", &dx[..4]);
    println!("dweight[..4]  = {:.4?}", &dweight.read()?[..4]);
    println!("cos(x, dx)    = {cosine:.1e}");
    println!("time on GPU   = {:.1?}", batch.time()?);
    Ok(())
}
