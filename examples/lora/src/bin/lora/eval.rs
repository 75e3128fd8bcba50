//! `lora eval`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};
use kernel_runtime::Gpu;
use lora::{AdapterFile, Element, Evaluator};

use crate::input::{InputPaths, format_count};
use crate::options::{GpuCommand, ShapeOptions};

#[derive(Args)]
pub struct Eval {
    #[command(flatten)]
    inputs: InputPaths,
    /// A GGUF adapter to apply, such as the adapter.gguf of a run
    #[arg(long, value_name = "FILE")]
    adapter: Option<PathBuf>,
    #[command(flatten)]
    shape: ShapeOptions,
    /// Prints JSON: "loss", the mean over the learned tokens, and "tokens", their number
    #[arg(long)]
    json: bool,
}

impl Eval {
    pub fn run(self) -> Result<()> {
        let dtype = self.shape.dtype;
        self.run_on_gpu(Gpu::builder(), dtype)
    }
}

impl GpuCommand for Eval {
    fn run_with<T: Element>(self, gpu: &Gpu) -> Result<()> {
        let adapter = match &self.adapter {
            Some(path) => {
                AdapterFile::read(path).with_context(|| format!("cannot use the adapter {}", path.display()))?
            }
            None => AdapterFile::default(),
        };
        let dataset = self.inputs.load_dataset(self.shape.row_length())?;
        let model = self.inputs.load_model::<T>(gpu)?;
        let batch_size = self.shape.batch_size().min(dataset.row_count() as u32);
        let mut evaluator = Evaluator::new(gpu, &model, &adapter, batch_size, self.shape.row_length())?;

        let batches = dataset.sequential_batches(batch_size as usize);
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}  {eta} left")?;
        let bar = ProgressBar::new(batches.len() as u64).with_style(style).with_finish(ProgressFinish::AndClear);
        let loss_sum = batches.progress_with(bar).map(|rows| evaluator.compute_loss_sum(&rows)).sum::<Result<f64>>()?;
        let token_count = dataset.statistics().target_count;
        let loss = loss_sum / token_count as f64;
        ensure!(loss.is_finite(), "the loss is {loss}; use `--dtype f32`, or check that the weights are not damaged");
        if self.json {
            println!("{}", serde_json::json!({ "loss": loss, "tokens": token_count }));
        } else {
            println!(
                "loss {loss:.4}, perplexity {:.2}, over {}",
                loss.exp(),
                format_count(token_count, "learned token")
            );
        }
        Ok(())
    }
}
