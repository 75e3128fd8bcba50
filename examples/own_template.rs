//! A hand-written shader, and the template that docs/tutorial.md makes of it.

use kernel_runtime::{Gpu, f16, kernel};

kernel!(mod plain = "examples/kernels/soften.wgsl");
kernel!("examples/kernels/soften.wgsl.tera", dtype = f16, activation = relu, workgroup_size = 128);

fn main() -> kernel_runtime::Result<()> {
    let gpu = Gpu::new()?;
    let (values, len, limit) = ([-2.0, 0.0, 2.0, 6.0], 4, 2.0);

    // Plain WGSL declares no grid, so the caller gives the number of invocations.
    let (x, mut y) = (gpu.upload(&values)?, gpu.zeros(values.len())?);
    let params = plain::Params { len, limit };
    plain::Kernel::new(&gpu)?.run(plain::Args { params, x: &x, y: &mut y, grid: len.into() })?;
    println!("plain WGSL:          {:?}", y.read()?);

    // The template declares its grid and its shapes, so a short buffer is an error.
    let (x, mut y) = (gpu.upload(&values.map(f16::from_f32))?, gpu.zeros(values.len())?);
    let kernel = soften::Kernel::new(&gpu)?;
    kernel.run(soften::Args { params: soften::Params { len, limit }, x: &x, y: &mut y })?;
    println!("f16, after a ReLU:   {:?}", y.read()?);

    let refused = kernel.run(soften::Args { params: soften::Params { len: 5, limit }, x: &x, y: &mut y });
    println!("with a short buffer: {}", refused.unwrap_err());
    Ok(())
}
