//! Times the rows of the benchmark's JSON output in Burn, by the wall clock, and writes JSON of the same form.

mod workloads;

use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, bail};
use burn::tensor::{Device, DeviceKind};
use serde_json::{Value, json};

use crate::workloads::Workload;

const CALLS: u32 = 30;
const SAMPLES: usize = 5;

fn main() -> Result<()> {
    let arguments: Vec<_> = env::args().skip(1).collect();
    let [benchmark, output, words @ ..] = arguments.as_slice() else {
        bail!("usage: burn-comparison BENCHMARK.json OUTPUT.json [WORD]...; a row must hold all the words");
    };
    let benchmark = fs::read_to_string(benchmark).with_context(|| format!("cannot read {benchmark}"))?;
    let benchmark: Value = serde_json::from_str(&benchmark)?;
    let device = Device::vulkan(DeviceKind::DefaultDevice);

    let mut rows = Vec::new();
    for row in benchmark["rows"].as_array().context("the file has no rows; write it with the benchmark's --json")? {
        let case = row["case"].as_str().context("a row has no case")?;
        if !words.iter().all(|word| case.contains(word)) {
            continue;
        }
        let Some(workload) = workloads::of(row, &device) else { continue };
        let us = median_us(&workload, &device)?;
        println!("{us:10.1} us  {case}");
        rows.push(json!({ "case": case, "us": us }));
        fs::write(output, format!("{:#}", json!({ "tool": "Burn", "version": "0.22", "rows": rows })))?;
        device.memory_cleanup();
    }
    if rows.is_empty() {
        bail!("no row matches the words and has a counterpart in Burn");
    }
    Ok(())
}

fn median_us(workload: &Workload, device: &Device) -> Result<f64> {
    let sample = |calls: u32| -> Result<f64> {
        let start = Instant::now();
        for _ in 0..calls {
            // Fusion drops work whose results are gone by the time that it runs.
            let _results = workload();
            device.flush()?;
        }
        device.sync()?;
        Ok(start.elapsed().as_secs_f64() * 1e6 / f64::from(calls))
    };
    // Compiling and autotuning happen here.
    for _ in 0..3 {
        sample(2)?;
    }
    let mut samples = (0..SAMPLES).map(|_| sample(CALLS)).collect::<Result<Vec<_>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[SAMPLES / 2])
}
