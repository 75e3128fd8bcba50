//! Runs the kernels that build.rs compiled: `cargo run --package build-script-example`.

use kernel_runtime::Gpu;

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));

fn main() -> kernel_runtime::Result<()> {
    let (gpu, len) = (Gpu::new()?, 6);
    let (mut x, mut other) = (gpu.zeros(len as usize)?, gpu.zeros(len as usize)?);
    cubes::Kernel::new(&gpu)?.run(cubes::Args { len, powers: &mut x })?;
    powers::Kernel::new(&gpu)?.run(powers::Args { len, powers: &mut other })?;
    add::Kernel::new(&gpu)?.run(add::Args { params: add::Params { len, alpha: -1.0 }, x: &mut x, other: &other })?;
    println!("n³ - n² = {:?}", x.read()?);

    let (params, mut dx) = (square_backward::Params { rows: 1, cols: len }, gpu.zeros(len as usize)?);
    square_backward::Kernel::new(&gpu)?.run(square_backward::Args { params, x: &x, dy: &other, dx: &mut dx })?;
    println!("2 (n³ - n²) n² = {:?}", dx.read()?);
    Ok(())
}
