//! Runs built-in kernels in a browser. Nothing may block there, so each call that waits takes its async form.

#![cfg(target_family = "wasm")]

use kernel_runtime::{Batch, Buffer, Gpu, Result, kernel, wgpu::Features};
use wasm_bindgen::prelude::*;

kernel!("rmsnorm_forward");
kernel!("rmsnorm_backward");
kernel!("layernorm_forward");

const ROWS: u32 = 256;
const COLS: u32 = 768;

/// One row of the page's table.
#[wasm_bindgen(getter_with_clone)]
pub struct Outcome {
    pub kernel: String,
    pub output: String,
    pub values: Vec<f32>,
    /// Absent where the browser offers no timestamps.
    pub milliseconds: Option<f64>,
}

#[wasm_bindgen]
pub async fn run() -> Result<Vec<Outcome>, JsError> {
    let gpu = Gpu::new_async().await?;
    let wave = |len: u32, rate: f64| gpu.upload(&Vec::from_iter((0..len).map(|i| (f64::from(i) * rate).sin() as f32)));
    let (x, dy) = (&wave(ROWS * COLS, 0.37)?, &wave(ROWS * COLS, 0.11)?);
    let (weight, bias) = (&wave(COLS, 0.05)?, &wave(COLS, 0.7)?);
    let (mut y, mut dx, mut dweight) = (gpu.zeros(x.len())?, gpu.zeros(x.len())?, gpu.zeros(weight.len())?);
    let (mut mean, mut rstd) = (gpu.zeros(ROWS as usize)?, gpu.zeros(ROWS as usize)?);
    let mut outcomes = Vec::new();

    let mut batch = gpu.batch();
    let params = rmsnorm_forward::Params { rows: ROWS, cols: COLS, eps: 1e-5 };
    let args = rmsnorm_forward::Args { params, x, weight, y: &mut y, rstd: &mut rstd };
    batch.add(&rmsnorm_forward::Kernel::new(&gpu)?, args)?;
    outcomes.push(measure(&gpu, &batch, "rmsnorm_forward", "y", &y).await?);

    let mut batch = gpu.batch();
    let params = rmsnorm_backward::Params { rows: ROWS, cols: COLS };
    let args = rmsnorm_backward::Args { params, x, weight, dy, rstd: &rstd, dx: &mut dx, dweight: &mut dweight };
    batch.add(&rmsnorm_backward::Kernel::new(&gpu)?, args)?;
    outcomes.push(measure(&gpu, &batch, "rmsnorm_backward", "dweight", &dweight).await?);

    let mut batch = gpu.batch();
    let params = layernorm_forward::Params { rows: ROWS, cols: COLS, eps: 1e-5 };
    let args = layernorm_forward::Args { params, x, weight, bias, y: &mut y, mean: &mut mean, rstd: &mut rstd };
    batch.add(&layernorm_forward::Kernel::new(&gpu)?, args)?;
    outcomes.push(measure(&gpu, &batch, "layernorm_forward", "y", &y).await?);

    Ok(outcomes)
}

/// Runs a batch, reads one of its outputs, and times a replay.
async fn measure(gpu: &Gpu, batch: &Batch, kernel: &str, output: &str, buffer: &Buffer<f32>) -> Result<Outcome> {
    batch.run()?;
    let values = buffer.read_async().await?;
    let time = if gpu.features().contains(Features::TIMESTAMP_QUERY) { Some(batch.time_async().await?) } else { None };
    let milliseconds = time.map(|time| time.as_secs_f64() * 1e3);
    Ok(Outcome { kernel: kernel.to_owned(), output: output.to_owned(), values, milliseconds })
}
