//! The options that several commands share. Each is `None` unless given, so that a checkpoint can supply it.

use anyhow::Result;
use clap::{Args, ValueEnum, value_parser};
use kernel_runtime::{Gpu, GpuBuilder, f16, wgpu};
use lora::{Element, Settings};

/// The shape and type of the activations.
#[derive(Args, Clone, Copy)]
pub struct ShapeOptions {
    /// Rows in a step [default: 4]
    #[arg(long, value_parser = value_parser!(u32).range(1..=65_536))]
    pub batch: Option<u32>,
    /// Tokens in a row [default: 512]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1_048_576))]
    pub tokens: Option<u32>,
    /// The type of activations [default: f16 where the device has it]
    #[arg(long)]
    pub dtype: Option<Dtype>,
}

impl ShapeOptions {
    pub fn batch_size(&self) -> u32 {
        self.batch.unwrap_or(4)
    }

    pub fn row_length(&self) -> u32 {
        self.tokens.unwrap_or(512)
    }
}

#[derive(Args, Clone, Copy)]
pub struct StepOptions {
    #[command(flatten)]
    pub shape: ShapeOptions,
    /// The adapters' rank [default: 16]
    #[arg(long, value_parser = value_parser!(u32).range(1..=1024))]
    pub rank: Option<u32>,
    /// An adapter's output is multiplied by alpha / rank [default: twice the rank]
    #[arg(long, value_parser = parse_positive)]
    pub alpha: Option<f32>,
    /// Seeds the adapters' initial values and the order of the rows [default: 0]
    #[arg(long)]
    pub seed: Option<u64>,
}

impl StepOptions {
    pub fn to_settings(self) -> Settings {
        let rank = self.rank.unwrap_or(16);
        let (alpha, seed) = (self.alpha.unwrap_or(2.0 * rank as f32), self.seed.unwrap_or(0));
        Settings { batch: self.shape.batch_size(), tokens: self.shape.row_length(), rank, alpha, seed }
    }
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Dtype {
    F16,
    F32,
}

impl Dtype {
    pub fn name(self) -> &'static str {
        match self {
            Self::F16 => "f16",
            Self::F32 => "f32",
        }
    }
}

pub fn parse_positive(text: &str) -> Result<f32, &'static str> {
    text.parse().ok().filter(|value: &f32| value.is_finite() && *value > 0.0).ok_or("give a number above zero")
}

/// The part of a command that is generic over the type of activations.
pub trait GpuCommand: Sized {
    fn run_with<T: Element>(self, gpu: &Gpu) -> Result<()>;

    fn run_on_gpu(self, builder: GpuBuilder, dtype: Option<Dtype>) -> Result<()> {
        let gpu = builder.build()?;
        let default = if gpu.features().contains(wgpu::Features::SHADER_F16) { Dtype::F16 } else { Dtype::F32 };
        match dtype.unwrap_or(default) {
            Dtype::F16 => self.run_with::<f16>(&gpu),
            Dtype::F32 => self.run_with::<f32>(&gpu),
        }
    }
}
