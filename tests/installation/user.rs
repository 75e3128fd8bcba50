//! The program that `scripts/check-installation` builds outside the checkout.

use kernel_runtime::{Gpu, f16, kernel};

kernel!("rmsnorm_backward", dtype = f16);

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let gpu = Gpu::new()?;
    let upload = |values: [f32; 4]| gpu.upload(&values.map(f16::from_f32));
    let (x, weight, dy) = (upload([2.0, -2.0, 2.0, 2.0])?, upload([1.0, 2.0, 3.0, 4.0])?, upload([1.0; 4])?);
    let rstd = gpu.upload(&[0.5])?;
    let (mut dx, mut dweight) = (gpu.zeros(4)?, gpu.zeros(4)?);
    rmsnorm_backward::Kernel::new(&gpu)?.run(rmsnorm_backward::Args {
        params: rmsnorm_backward::Params { rows: 1, cols: 4 },
        x: &x,
        weight: &weight,
        dy: &dy,
        rstd: &rstd,
        dx: &mut dx,
        dweight: &mut dweight,
    })?;

    // The normalized row is n = (1, -1, 1, 1), so dx = rstd (weight - n mean(weight n)) and dweight = n.
    assert_eq!(dx.read()?, [-0.25, 1.75, 0.75, 1.25].map(f16::from_f32));
    assert_eq!(dweight.read()?, [1.0, -1.0, 1.0, 1.0]);
    println!("rmsnorm_backward is right");
    Ok(())
}
