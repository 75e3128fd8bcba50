//! Loads the model and the data that a command names.

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::Args;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kernel_runtime::Gpu;
use lora::{Config, Dataset, Element, Model, ModelFile, RecordEncoder, Statistics};

/// Where standard error is not a terminal, a file of this size or more logs its progress in lines.
const MIN_LOGGED_BYTES: u64 = 1 << 20;

#[derive(Args)]
pub struct InputPaths {
    /// A GGUF file of the Llama architecture
    model: PathBuf,
    /// Plain text, or records in JSON Lines, JSON, CSV or Parquet
    pub data: PathBuf,
}

impl InputPaths {
    pub fn load_encoder(&self) -> Result<RecordEncoder> {
        self.use_model_file(|file| RecordEncoder::from_gguf(&file))
    }

    pub fn load_model<T: Element>(&self, gpu: &Gpu) -> Result<Model<T>> {
        self.use_model_file(|file| Model::load(gpu, file))
    }

    /// Prints what packing did with the records.
    pub fn load_dataset(&self, row_length: u32) -> Result<Dataset> {
        // An unsupported model is reported before the time to tokenize the data is spent.
        let encoder = self.use_model_file(|file| Config::read(&file).and_then(|_| RecordEncoder::from_gguf(&file)))?;
        let dataset = Dataset::read(&self.data, &encoder, row_length as usize, &mut self.create_progress_reporter()?);
        let dataset = dataset.with_context(|| self.format_data_context())?;
        let Statistics {
            record_count,
            target_count,
            truncated_count,
            overlong_count,
            empty_count,
            required_row_length,
        } = dataset.statistics();
        let (records, rows) = (format_count(record_count, "record"), format_count(dataset.row_count(), "row"));
        eprintln!(
            "data: {records} in {rows} of {row_length} tokens, with {}",
            format_count(target_count, "learned token")
        );
        if truncated_count + overlong_count > 0 {
            eprintln!(
                "longer than a row: {} cut at the end, {overlong_count} left out because the prompt fills the row; \
                 --tokens {required_row_length} would fit them",
                format_count(truncated_count, "record")
            );
        }
        if empty_count > 0 {
            eprintln!("no learned token: {} left out", format_count(empty_count, "record"));
        }
        Ok(dataset)
    }

    /// A callback that takes the fraction of the data file that has been tokenized.
    pub fn create_progress_reporter(&self) -> Result<impl FnMut(f64)> {
        let style = ProgressStyle::with_template("reading data {wide_bar} {pos}%  {eta} left")?;
        let bar = ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear);
        let logs_lines = bar.is_hidden() && self.data.metadata().is_ok_and(|file| file.len() >= MIN_LOGGED_BYTES);
        Ok(move |fraction: f64| {
            let (previous, percent) = (bar.position(), (100.0 * fraction) as u64);
            if percent > previous {
                bar.set_position(percent);
            }
            if logs_lines && percent / 10 > previous / 10 {
                eprintln!("reading data: {percent}%");
            }
        })
    }

    pub fn format_data_context(&self) -> String {
        format!("cannot use the data {}", self.data.display())
    }

    fn use_model_file<T>(&self, load: impl FnOnce(ModelFile) -> Result<T>) -> Result<T> {
        let result = ModelFile::open(&self.model).and_then(load);
        result.with_context(|| format!("cannot use the model {}", self.model.display()))
    }
}

pub fn format_count(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}
