//! The results, as text and as JSON.

use std::fmt;

use anyhow::Result;
use kernel_runtime::Gpu;
use serde::{Serialize, Serializer};
use serde_json::Value;

use crate::checked_row::CheckedRow;
use crate::timing::Timing;
use crate::work;

/// A row with fewer operations than this to a byte counts as bound by memory.
const BALANCE: f64 = 32.0;

#[derive(Serialize)]
pub struct Report {
    tool: &'static str,
    device: String,
    driver: String,
    pub copy_gb_per_s: f64,
    pub rows: Vec<Row>,
}

#[derive(Serialize)]
pub struct Row {
    case: String,
    kernel: String,
    #[serde(serialize_with = "in_order")]
    parameters: Vec<(String, String)>,
    #[serde(serialize_with = "in_order")]
    fields: Vec<(String, Value)>,
    variant: String,
    #[serde(flatten)]
    timing: Timing,
    bytes: usize,
    copy_share: f64,
    /// Absent where memory is the bound.
    tflops: Option<f64>,
    checked_as: String,
    relative_error: f64,
}

impl Report {
    pub fn new(gpu: &Gpu, copy_gb_per_s: f64) -> Self {
        let info = gpu.info();
        let driver = format!("{} {}", info.driver, info.driver_info);
        Self { tool: "kernelc", device: info.name.clone(), driver, copy_gb_per_s, rows: Vec::new() }
    }

    pub fn heading(&self) -> String {
        let Self { device, driver, copy_gb_per_s, .. } = self;
        let columns = format!("{:>9} {:>13} {:>7}  case [variant]", "us", "rate", "scratch");
        format!("{device}, {driver}: copies at {copy_gb_per_s:.0} GB/s\n{columns}")
    }
}

impl Row {
    pub fn new(checked: &CheckedRow, relative_error: f64, timing: Timing, copy_gb_per_s: f64) -> Result<Self> {
        let instance = &checked.instance;
        let (bytes, flops) = (work::bytes(instance, &checked.reference_check)?, work::flops(instance));
        let fields = instance.fields.iter().map(|field| {
            (field.name.clone(), if field.is_size { (field.value as i64).into() } else { field.value.into() })
        });
        Ok(Self {
            case: instance.to_string(),
            kernel: instance.kernel.clone(),
            parameters: instance.parameters.clone(),
            fields: fields.collect(),
            variant: instance.call().variant()?.to_owned(),
            bytes,
            copy_share: bytes as f64 / timing.us / 1e3 / copy_gb_per_s,
            tflops: (flops > BALANCE * bytes as f64).then(|| flops / timing.us / 1e6),
            timing,
            checked_as: checked.sample.to_string(),
            relative_error,
        })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rate = match self.tflops {
            Some(tflops) => format!("{tflops:.1} TFLOP/s"),
            None => format!("{:.0}% of copy", 100.0 * self.copy_share),
        };
        let scratch = self.timing.scratch_bytes as f64 / f64::from(1 << 20);
        write!(f, "{:9.1} {rate:>13} {scratch:6.1}M  {} [{}]", self.timing.us, self.case, self.variant)
    }
}

fn in_order<S: Serializer>(pairs: &[(String, impl Serialize)], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(pairs.iter().map(|(name, value)| (name, value)))
}
