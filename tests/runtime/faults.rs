//! Each fault is an error, and the `Gpu` stays usable where its device does.

use kernel_runtime::ErrorKind::{Argument, DeviceLost};
use kernel_runtime::{Gpu, Grid, Result};

use crate::{GPU, fails, plain, scale, scaling};

#[test]
fn whatever_first_meets_a_destroyed_device_says_so() -> Result<()> {
    for action in 0..11 {
        let gpu = Gpu::new()?;
        let (kernel, cold) = (scale::Kernel::new(&gpu)?, scale::Kernel::new(&gpu)?);
        let (x, mut y, mut batch) = (gpu.upload(&[1.0])?, gpu.zeros(1)?, gpu.batch());
        batch.add(&kernel, scaling(1, 1.0, &x, &mut y))?;
        batch.run()?;
        gpu.device().destroy();
        let outcome = match action {
            0 => kernel.run(scaling(1, 2.0, &x, &mut y)),
            1 => cold.run(scaling(1, 2.0, &x, &mut y)),
            2 => batch.run(),
            3 => batch.time().map(drop),
            4 => y.read().map(drop),
            5 => pollster::block_on(y.read_async()).map(drop),
            6 => y.write(&[1.0]),
            7 => gpu.zeros::<f32>(1).map(drop),
            8 => gpu.upload(&[1.0]).map(drop),
            9 => y.clear(),
            _ => gpu.wait(),
        };
        fails(outcome, DeviceLost, &["lost or destroyed"]);
        fails(gpu.wait(), DeviceLost, &["open a new `Gpu`"]);
    }
    Ok(())
}

#[test]
fn another_devices_buffer_or_kernel_is_refused() -> Result<()> {
    let (other, kernel) = (Gpu::new()?, scale::Kernel::new(&GPU)?);
    let (x, foreign, mut y) = (GPU.upload(&[1.0])?, other.upload(&[1.0])?, GPU.zeros(1)?);
    fails(kernel.run(scaling(1, 1.0, &foreign, &mut y)), Argument, &["scale: `x`", "another `Gpu`"]);
    fails(y.copy_from(&foreign), Argument, &["another `Gpu`"]);
    fails(other.batch().add(&kernel, scaling(1, 1.0, &x, &mut y)), Argument, &["another `Gpu`"]);
    fails(other.batch().clear(&mut y), Argument, &["another `Gpu`"]);
    kernel.run(scaling(1, 2.0, &x, &mut y))?;
    assert_eq!(y.read()?, [2.0]);
    Ok(())
}

#[test]
fn slices_of_one_buffer_may_both_be_written_but_not_mixed() -> Result<()> {
    let mut floats = GPU.zeros(128)?;
    let (x, mut y) = floats.split_at_mut(64)?;
    fails(scale::Kernel::new(&GPU)?.run(scaling(1, 1.0, &x, &mut y)), Argument, &["`x` and `y`", "one buffer"]);

    let (both, mut words) = (plain::both::Kernel::new(&GPU)?, GPU.zeros(128)?);
    let mut alias = GPU.adopt_buffer(words.raw().clone())?;
    let (mut first, mut second) = words.split_at_mut(64)?;
    let overlapping = both.run(plain::both::Args { first: &mut alias, second: &mut second, grid: 1.into() });
    fails(overlapping, Argument, &["overlap"]);
    let counting = plain::count::Args { first: &mut first, grid: Grid::indirect(&second) };
    fails(plain::count::Kernel::new(&GPU)?.run(counting), Argument, &["`grid` and `first`"]);
    both.run(plain::both::Args { first: &mut first, second: &mut second, grid: 1.into() })?;
    assert_eq!((first.read()?[0], second.read()?[0]), (1, 2));
    Ok(())
}

/// A software driver's memory is the process's, so this runs by itself in a child that limits its address space.
/// A real GPU's memory is left alone.
#[test]
#[cfg(target_os = "linux")]
fn running_out_of_memory_leaves_the_gpu_usable() -> Result<()> {
    use std::process::{self, Command};

    const CHILD: &str = "KERNELC_TEST_CHILD";
    if GPU.info().device_type != kernel_runtime::wgpu::DeviceType::Cpu {
        return Ok(());
    }
    if std::env::var_os(CHILD).is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        let output = child.arg("running_out_of_memory_leaves_the_gpu_usable").env(CHILD, "1").output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        assert!(report.contains("ok. 1 passed"), "{report}{}", String::from_utf8_lossy(&output.stderr));
        return Ok(());
    }
    let (kernel, x, mut y) = (scale::Kernel::new(&GPU)?, GPU.upload(&[1.0])?, GPU.zeros(1)?);
    kernel.run(scaling(1, 2.0, &x, &mut y))?;
    GPU.wait()?;
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix("VmSize:")?.strip_suffix("kB")).unwrap();
    let limit = (kib.trim().parse::<u64>().unwrap() << 10) + (1 << 30);
    let limited = Command::new("prlimit").args([format!("--pid={}", process::id()), format!("--as={limit}")]).status();
    assert!(limited.unwrap().success());

    let hoard = (0..10).map(|_| GPU.zeros::<u8>(200 << 20)).collect::<Result<Vec<_>>>().map(drop);
    // Later releases of lavapipe allocate from a sparse file, and never refuse.
    if hoard.is_err() || GPU.info().driver_info.starts_with("Mesa 22.") {
        fails(hoard, kernel_runtime::ErrorKind::OutOfMemory, &["209715200 bytes", "out of memory"]);
    }
    kernel.run(scaling(1, 3.0, &x, &mut y))?;
    assert_eq!(y.read()?, [3.0]);
    assert_eq!(GPU.zeros::<u8>(200 << 20)?.slice(..1)?.read()?, [0]);
    Ok(())
}
