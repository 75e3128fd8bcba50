//! `kernelc tune`.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result};
use kernel_runtime::{Gpu, TuningProgress};

use crate::launch::{Launch, Lengths, Settings};

#[derive(clap::Args)]
pub struct Tune {
    #[command(flatten)]
    launch: Launch,
    #[command(flatten)]
    settings: Settings,
    #[command(flatten)]
    lengths: Lengths,
    /// The tuning file to update, in place of KERNELC_TUNING_FILE or the one in the user's cache directory
    #[arg(long, value_name = "FILE")]
    output: Option<PathBuf>,
}

impl Tune {
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        let builder = self.output.iter().fold(Gpu::builder(), |builder, path| builder.tuning_file(path));
        let kernel = self.launch.load(builder, &self.settings.settings)?;
        let gpu = kernel.program.gpu();
        let bindings = self.lengths.complete_shapes(kernel.list_storage_bindings()?)?;
        // These only give the batch its sizes. Tuning creates the buffers that it runs on.
        let buffers = bindings.iter().map(|binding| gpu.zeros::<u8>(binding.size().unwrap_or(0)));
        let (mut buffers, mut batch) = (buffers.collect::<Result<Vec<_>, _>>()?, gpu.batch());
        batch.add_call(kernel.create_synthetic_call().buffers(&mut buffers))?;

        let report = batch.tune_with_progress(|progress| {
            if !matches!(progress, TuningProgress::Finished(_)) {
                eprintln!("{progress}");
            }
        })?;
        let result = report.results.first().context("the call dispatches no workgroup, so there is nothing to tune")?;
        writeln!(out, "{result}")?;
        match gpu.tuning_file() {
            Some(path) => writeln!(out, "saved for {} in {}", gpu.info().name, path.display())?,
            None => writeln!(out, "not saved, since there is no tuning file; name one with `--output`")?,
        }
        Ok(())
    }
}
