//! The check that comes before a row is timed.

use anyhow::Result;
use kernel_testing::{CheckOptions, Instance, ReferenceCheck};

use crate::work;

/// What the reference gets through in about a second.
const MAX_ELEMENTS: usize = 4 << 20;
const MAX_FLOPS: f64 = 2e9;
/// A size shrinks by multiples of this, so that it stays as aligned or as unaligned as it was.
const STEP: f64 = 256.0;

pub struct CheckedRow {
    pub instance: Instance,
    /// The same variant and candidate on the shape that was checked.
    pub sample: Instance,
    pub reference_check: ReferenceCheck,
    /// The largest relative error.
    pub result: Result<f64>,
}

impl CheckedRow {
    pub fn new(instance: Instance, at_full_size: bool) -> Result<Self> {
        let sample = if at_full_size { instance.clone() } else { shrink(&instance)? };
        instance.program.gpu().warm_up([instance.call()])?;
        let reference_check = ReferenceCheck::new(&sample, &CheckOptions::default())?;
        Ok(Self { result: reference_check.check(&sample), instance, sample, reference_check })
    }
}

/// Halves sizes, the leading ones first, for as long as the shape is too large and the choice is still valid.
fn shrink(instance: &Instance) -> Result<Instance> {
    let mut sample = instance.clone();
    let choice = instance.call().choice()?;
    (sample.forced_variant, sample.forced_candidate) = (Some(choice.variant), choice.candidate);
    for index in (0..instance.fields.len()).filter(|&index| instance.fields[index].is_size) {
        while sample.fields[index].value >= 2.0 * STEP && is_too_large(&sample)? {
            let mut smaller = sample.clone();
            let size = &mut smaller.fields[index].value;
            *size -= (*size / (2.0 * STEP)).floor() * STEP;
            if smaller.call().variant().is_err() {
                break;
            }
            sample = smaller;
        }
    }
    if let Some(index) = sample.fields.iter().position(|field| field.name == "batch") {
        while sample.fields[index].value >= 2.0 && is_too_large(&sample)? {
            sample.fields[index].value = (sample.fields[index].value / 2.0).floor();
        }
    }
    Ok(sample)
}

fn is_too_large(instance: &Instance) -> Result<bool> {
    let elements: usize = instance.tensors()?.iter().map(|tensor| tensor.len).sum();
    Ok(elements > MAX_ELEMENTS || work::flops(instance) > MAX_FLOPS)
}
