//! One function for both element types, in f16 where the device has it. Pass `gelu` to fuse that activation.

use kernel_runtime::{Gpu, Result, f16, kernel, wgpu::Features};

// A list for `dtype` makes the module generic, and any other list becomes an enum.
kernel!(mod norm = "rmsnorm_forward", dtype = [f32, f16], activation = [none, gelu]);

fn normalize<T: norm::Dtype>(gpu: &Gpu, activation: norm::Activation, row: [T; 4], gain: T) -> Result<Vec<T>> {
    let (x, weight) = (gpu.upload(&row)?, gpu.upload(&[gain; 4])?);
    let (mut y, mut rstd) = (gpu.zeros(4)?, gpu.zeros(1)?);
    let params = norm::Params { rows: 1, cols: 4, eps: 1e-6 };
    norm::Kernel::new(gpu, activation)?.run(norm::Args {
        params,
        x: &x,
        weight: &weight,
        y: &mut y,
        rstd: &mut rstd,
    })?;
    y.read()
}

fn main() -> Result<()> {
    let gpu = Gpu::new()?;
    let wants_gelu = std::env::args().any(|argument| argument == "gelu");
    let activation = if wants_gelu { norm::Activation::Gelu } else { norm::Activation::None };
    let row = [1.0, -2.0, 3.0, -4.0];
    if gpu.features().contains(Features::SHADER_F16) {
        println!("f16: {:.3?}", normalize(&gpu, activation, row.map(f16::from_f32), f16::ONE)?);
    } else {
        println!("f32: {:.3?}", normalize(&gpu, activation, row, 1.0)?);
    }
    Ok(())
}
