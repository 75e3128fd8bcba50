//! The device's copy bandwidth, which bounds every kernel that reads and writes each byte once.

use anyhow::Result;
use kernel_runtime::{Batch, Gpu, Grid, Kernel, kernel};
use reference::Element;

use crate::timing::{measure_median_seconds, tiled, warm_up};

kernel!("benches/kernels/copy.wgsl");

/// The bytes that a row of the copy's grid moves.
const GRID_ROW: usize = 1 << 20;
const WORKGROUP_BYTES: usize = 256 * 16;

/// GB/s read and written, by the faster of a shader and the driver's own copy, and the shader's batch, to serve as the
/// warm-up workload.
pub fn measure(gpu: &Gpu) -> Result<(f64, Batch)> {
    let limit = gpu.limits().max_storage_buffer_binding_size.min(512 << 20);
    let size = limit as usize / GRID_ROW * GRID_ROW;
    let source = tiled(gpu, Some(&Element::F32.encode(&reference::random(0, 1 << 16))), size, 1)?;
    let mut destination = gpu.zeros::<u8>(size)?;

    let kernel = copy::Kernel::new(gpu)?;
    let grid = Grid::workgroups([GRID_ROW / WORKGROUP_BYTES, size / GRID_ROW].map(|count| count as u32));
    let (mut by_shader, mut by_driver) = (gpu.batch(), gpu.batch());
    for _ in 0..4 {
        let call = kernel.program().call().input("source", &source).output("destination", &mut destination);
        by_shader.add_call(call.grid(grid))?;
        by_driver.copy(&source, &mut destination)?;
    }
    warm_up(&by_shader)?;
    let seconds = measure_median_seconds(&by_shader, &by_shader)?.min(measure_median_seconds(&by_driver, &by_shader)?);
    Ok((2.0 * size as f64 / seconds / 1e9, by_shader))
}
