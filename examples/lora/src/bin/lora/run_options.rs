//! The options of `lora train` that a checkpoint stores.

use std::collections::BTreeMap;

use anyhow::{Result, anyhow, ensure};
use clap::{Args, Parser, value_parser};

use crate::options::{ShapeOptions, StepOptions, parse_positive};

/// Without `--steps`, a run is at least this long, however small its data.
const MIN_DEFAULT_STEPS: u32 = 100;
const MAX_DEFAULT_WARMUP: u32 = 10;
/// A resumed run may change these. Any other option would make it a different run.
const ADJUSTABLE_OPTIONS: [&str; 3] = ["--dtype", "--save-every", "--steps"];

#[derive(Args, Clone, Copy)]
pub struct RunOptions {
    /// The step to stop at [default: one epoch, and at least 100]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    steps: Option<u32>,
    /// AdamW's learning rate [default: 0.0002]
    #[arg(long, value_parser = parse_positive)]
    learning_rate: Option<f32>,
    /// The steps over which the learning rate rises from zero [default: a tenth of the steps, and at most 10]
    #[arg(long)]
    warmup: Option<u32>,
    /// The steps between checkpoints [default: 100]
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    save_every: Option<u32>,
    #[command(flatten)]
    pub step: StepOptions,
}

#[derive(Parser)]
#[command(no_binary_name = true)]
struct StoredOptions {
    #[command(flatten)]
    options: RunOptions,
}

/// When the optimizer steps and saves, with defaults applied.
#[derive(Clone, Copy)]
pub struct Schedule {
    pub step_count: u32,
    pub learning_rate: f32,
    pub warmup_steps: u32,
    pub save_interval: u32,
}

impl Schedule {
    /// `step` counts from 1.
    pub fn compute_learning_rate(&self, step: u32) -> f32 {
        self.learning_rate * (step as f32 / self.warmup_steps as f32).min(1.0)
    }
}

impl RunOptions {
    pub fn to_schedule(self, row_count: usize) -> Schedule {
        let steps_per_epoch = (row_count as u32).div_ceil(self.step.shape.batch_size());
        let step_count = self.steps.unwrap_or(steps_per_epoch.max(MIN_DEFAULT_STEPS));
        Schedule {
            step_count,
            learning_rate: self.learning_rate.unwrap_or(2e-4),
            warmup_steps: self.warmup.unwrap_or((step_count / 10).min(MAX_DEFAULT_WARMUP)),
            save_interval: self.save_every.unwrap_or(100),
        }
    }

    /// Takes the options that were not given from a checkpoint's `stored` ones. The given ones must agree with them.
    pub fn merge_stored(self, stored: &BTreeMap<String, String>) -> Result<Self> {
        let mut merged = stored.clone();
        for (name, given) in self.list_given() {
            if let Some(stored) = stored.get(&name).filter(|_| !ADJUSTABLE_OPTIONS.contains(&name.as_str())) {
                ensure!(
                    *stored == given,
                    "its {name} is {stored}, and this run's is {given}; omit the option or choose another --output"
                );
            }
            merged.insert(name, given);
        }
        let parsed = StoredOptions::try_parse_from(merged.iter().map(|(name, value)| format!("{name}={value}")));
        Ok(parsed.map_err(|error| anyhow!("it is damaged (its options are invalid: {})", error.kind()))?.options)
    }

    /// What a checkpoint stores: the adjustable options that were given, and the effective value of every other.
    pub fn to_stored(self, schedule: Schedule) -> BTreeMap<String, String> {
        let settings = self.step.to_settings();
        let shape = ShapeOptions { batch: Some(settings.batch), tokens: Some(settings.tokens), ..self.step.shape };
        let step =
            StepOptions { shape, rank: Some(settings.rank), alpha: Some(settings.alpha), seed: Some(settings.seed) };
        Self { learning_rate: Some(schedule.learning_rate), warmup: Some(schedule.warmup_steps), step, ..self }
            .list_given()
    }

    fn list_given(self) -> BTreeMap<String, String> {
        fn format_value(value: Option<impl ToString>) -> Option<String> {
            value.map(|value| value.to_string())
        }
        let Self { steps, learning_rate, warmup, save_every, step: StepOptions { shape, rank, alpha, seed } } = self;
        let values = [
            ("--alpha", format_value(alpha)),
            ("--batch", format_value(shape.batch)),
            ("--dtype", format_value(shape.dtype.map(|dtype| dtype.name()))),
            ("--learning-rate", format_value(learning_rate)),
            ("--rank", format_value(rank)),
            ("--save-every", format_value(save_every)),
            ("--seed", format_value(seed)),
            ("--steps", format_value(steps)),
            ("--tokens", format_value(shape.tokens)),
            ("--warmup", format_value(warmup)),
        ];
        values.into_iter().filter_map(|(name, value)| Some((name.to_owned(), value?))).collect()
    }
}
