//! `lora train`.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use clap::Args;
use indicatif::{ProgressBar, ProgressStyle};
use kernel_runtime::{Gpu, GpuBuilder};
use lora::{AdapterFile, Dataset, Element, Settings, Trainer};

use crate::checkpoint::{Checkpoint, RunIdentity};
use crate::curve;
use crate::input::{InputPaths, format_count};
use crate::options::GpuCommand;
use crate::output::{ADAPTER, CHECKPOINT, OutputDirectory};
use crate::run_options::{RunOptions, Schedule};

#[derive(Args)]
#[command(after_help = "When a run resumes, the options that are not given come from its checkpoint.")]
pub struct Train {
    #[command(flatten)]
    inputs: InputPaths,
    /// The directory for the adapter, the checkpoint and the losses
    #[arg(long, short)]
    output: PathBuf,
    #[command(flatten)]
    options: RunOptions,
    /// Resumes although the data gives other rows than the checkpoint was trained on
    #[arg(long)]
    accept_new_rows: bool,
}

/// The command with its options completed from the checkpoint, if there is one.
struct PreparedTrain {
    command: Train,
    resumed: Option<(OutputDirectory, Checkpoint)>,
}

impl Train {
    pub fn run(mut self) -> Result<()> {
        let mut resumed = None;
        if self.output.join(CHECKPOINT).exists() {
            let output = OutputDirectory::lock(&self.output)?;
            let checkpoint = output.read_checkpoint().with_context(|| self.format_resume_context())?;
            match self.options.merge_stored(&checkpoint.identity.options) {
                Err(_) if checkpoint.losses.is_empty() => {
                    eprintln!("starting a new run: the checkpoint has other options and no steps");
                    output.remove_checkpoint()?;
                }
                options => {
                    self.options = options.with_context(|| self.format_resume_context())?;
                    resumed = Some((output, checkpoint));
                }
            }
        }
        let dtype = self.options.step.shape.dtype;
        // Other variants and candidates round differently, so a resumed run keeps those that it started with.
        let tuning = resumed.as_ref().and_then(|(_, checkpoint)| checkpoint.tuning.clone());
        let builder = tuning.into_iter().fold(Gpu::builder(), GpuBuilder::pin_tuning);
        PreparedTrain { command: self, resumed }.run_on_gpu(builder, dtype)
    }

    fn format_resume_context(&self) -> String {
        format!("cannot resume from {}", self.output.join(CHECKPOINT).display())
    }
}

impl GpuCommand for PreparedTrain {
    fn run_with<T: Element>(self, gpu: &Gpu) -> Result<()> {
        let Self { command, resumed } = self;
        let settings = command.options.step.to_settings();
        let dataset = command.inputs.load_dataset(settings.tokens)?;
        let model = command.inputs.load_model::<T>(gpu)?;
        let schedule = command.options.to_schedule(dataset.row_count());
        let (options, hyperparameters) = (command.options.to_stored(schedule), model.config.to_metadata());
        let identity = RunIdentity::new(options, hyperparameters, model.checksum, dataset.compute_checksum());
        let mut trainer = Trainer::new(gpu, &model, settings)?;

        let tuning = Some(gpu.tuning());
        let (output, checkpoint) = match resumed {
            Some((output, stored)) => {
                let checked = stored.identity.check_continuation(&identity, command.accept_new_rows);
                checked
                    .and_then(|()| trainer.restore(&stored.state))
                    .with_context(|| command.format_resume_context())?;
                eprintln!("resuming after step {}", stored.losses.len());
                (output, Checkpoint { identity, tuning, ..stored })
            }
            None => {
                let output = OutputDirectory::lock(&command.output)?;
                output.check_unused()?;
                (output, Checkpoint { identity, tuning, state: trainer.state()?, losses: Vec::new() })
            }
        };
        // This records the options at once, and finds a write error before any step is spent.
        output.write_checkpoint(&checkpoint)?;
        print_plan(settings, schedule, dataset.row_count(), &gpu.info().name);

        let mut run = Run { trainer, settings, schedule, output, checkpoint };
        run.take_steps(&dataset)?;
        println!("{}", curve::chart(&run.checkpoint.losses));
        if let skipped @ 1.. = run.checkpoint.state.scaler.steps_skipped() {
            println!("{skipped} steps overflowed, and only lowered the loss scale");
        }
        println!("wrote {}", command.output.join(ADAPTER).display());
        Ok(())
    }
}

fn print_plan(settings: Settings, schedule: Schedule, row_count: usize, device_name: &str) {
    let (Settings { batch, rank, alpha, .. }, Schedule { step_count, learning_rate, warmup_steps, .. }) =
        (settings, schedule);
    let epochs = f64::from(step_count) * f64::from(batch) / row_count as f64;
    eprintln!(
        "plan: {} of {} ({epochs:.1} epochs), learning rate {learning_rate}, warm-up {}, rank {rank}, alpha {alpha}, \
         on {device_name}",
        format_count(step_count as usize, "step"),
        format_count(batch as usize, "row"),
        format_count(warmup_steps as usize, "step")
    );
}

struct Run<T: Element> {
    trainer: Trainer<T>,
    settings: Settings,
    schedule: Schedule,
    output: OutputDirectory,
    checkpoint: Checkpoint,
}

impl<T: Element> Run<T> {
    /// Takes the steps that remain, and saves the result.
    fn take_steps(&mut self, dataset: &Dataset) -> Result<()> {
        let (completed_count, step_count) = (self.checkpoint.losses.len() as u32, self.schedule.step_count);
        if completed_count >= step_count {
            eprintln!("no steps remain; give --steps above {completed_count} to continue");
        }
        let style = ProgressStyle::with_template("{wide_bar} {pos}/{len}  {msg}  {eta} left")?;
        let bar = ProgressBar::new(step_count.into()).with_style(style).with_position(completed_count.into());
        bar.reset_eta();
        bar.tick();
        let batches =
            dataset.shuffled_batches(self.settings.batch as usize, self.settings.seed, completed_count as usize);
        for (step, rows) in (completed_count + 1..=step_count).zip(batches) {
            let loss = self.trainer.step(&rows, self.schedule.compute_learning_rate(step))?;
            ensure!(
                loss.is_finite(),
                "the loss is {loss} at step {step}; start again in another --output with `--dtype f32` or a lower \
                 --learning-rate, or check that the model's weights are not damaged"
            );
            self.checkpoint.losses.push(loss);
            bar.set_message(format!("loss {loss:.4} {:20}", curve::sparkline(&self.checkpoint.losses)));
            bar.inc(1);
            if bar.is_hidden() {
                eprintln!("step {step}/{step_count}: loss {loss:.4}");
            }
            if step.is_multiple_of(self.schedule.save_interval) && step < step_count {
                self.save_outputs()?;
            }
        }
        bar.finish_and_clear();
        self.save_outputs()
    }

    fn save_outputs(&mut self) -> Result<()> {
        self.checkpoint.state = self.trainer.state()?;
        self.output.write_checkpoint(&self.checkpoint)?;
        let adapter =
            AdapterFile::serialize(self.trainer.layout(), &self.checkpoint.state.weights, self.settings.alpha)?;
        self.output.write_results(&adapter, &self.checkpoint.losses)
    }
}
