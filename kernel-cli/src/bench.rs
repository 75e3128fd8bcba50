//! `kernelc bench`.

use std::io::Write;

use anyhow::{Error, Result, ensure};
use kernel_compiler::{Argument, Template};
use kernel_runtime::{BenchmarkOptions, Choice, Gpu};
use serde_json::{Map, Value, json};

use crate::launch::{ForcedChoice, Launch, Lengths, Setting, parse_number};
use crate::source::pair;
use crate::sweep::{Axis, list_combinations, list_parameter_axes, split_list};

#[derive(clap::Args)]
#[command(after_help = "A parameter or a setting may be a list, as in `dtype=f32,f16 --set rows=1024,4096`. \
    Each combination is timed, and is a row of a table.")]
pub struct Bench {
    #[command(flatten)]
    launch: Launch,
    /// A uniform's field or an override constant, such as rows=1024 or rows=1024,4096
    #[arg(long = "set", value_name = "name=values", value_parser = parse_setting_axis)]
    settings: Vec<Axis>,
    #[command(flatten)]
    forced: ForcedChoice,
    #[command(flatten)]
    lengths: Lengths,
    /// Print one JSON object for each combination, one a line
    #[arg(long)]
    json: bool,
}

/// The times of one combination, in microseconds.
struct Measurement {
    kernel: String,
    adapter: String,
    choice: Choice,
    run_count: usize,
    median: f64,
    min: f64,
    max: f64,
    /// The bytes of all buffers.
    size: usize,
}

impl Bench {
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        let template = self.launch.source.load()?;
        let mut axes = list_parameter_axes(&template, &self.launch.source.arguments());
        let parameter_count = axes.len();
        for (index, axis) in self.settings.iter().enumerate() {
            let is_replaced = self.settings[index + 1..].iter().any(|(name, _)| *name == axis.0);
            axes.extend((!is_replaced).then(|| axis.clone()));
        }
        let combinations = list_combinations(&axes)?;
        let (mut gpu, mut table, mut failure_count) = (None, Table::new(&axes), 0);
        for combination in &combinations {
            let (arguments, settings) = combination.split_at(parameter_count);
            let parse = |&(name, value): &Argument<'_>| Ok((name.to_owned(), parse_number(value).map_err(Error::msg)?));
            let settings = settings.iter().map(parse).collect::<Result<Vec<_>>>()?;
            match self.measure(&template, arguments, &settings, &mut gpu) {
                Ok(measurement) if self.json => writeln!(out, "{}", measurement.to_json(arguments, &settings))?,
                Ok(measurement) if combinations.len() == 1 => measurement.write_summary(out)?,
                Ok(measurement) => table.write_row(out, combination, &measurement)?,
                Err(error) if combinations.len() == 1 => return Err(error),
                Err(error) => {
                    let values = Vec::from_iter(combination.iter().map(|(name, value)| format!("{name}={value}")));
                    crate::report(&error.context(values.join(" ")));
                    failure_count += 1;
                }
            }
        }
        ensure!(failure_count == 0, "{failure_count} of {} combinations failed", combinations.len());
        Ok(())
    }

    /// The first combination that compiles opens the GPU.
    fn measure(
        &self,
        template: &Template,
        arguments: &[Argument<'_>],
        settings: &[Setting],
        gpu: &mut Option<Gpu>,
    ) -> Result<Measurement> {
        let compiled = self.launch.compile(template, arguments)?;
        let gpu = match gpu {
            Some(gpu) => gpu,
            None => gpu.insert(Gpu::new()?),
        };
        let kernel = compiled.load(gpu, settings, &self.launch.options)?;
        let mut buffers = gpu.create_random_buffers(&self.lengths.complete_shapes(kernel.list_storage_bindings()?)?)?;
        let mut batch = gpu.batch();
        batch.add_call(self.forced.apply(kernel.create_synthetic_call()).buffers(&mut buffers))?;
        let benchmark = batch.benchmark(&BenchmarkOptions::default())?;
        let [median, min, max] = [benchmark.median, benchmark.min, benchmark.max].map(|it| it.as_nanos() as f64 / 1e3);
        Ok(Measurement {
            kernel: kernel.program.entry().name.clone(),
            adapter: gpu.info().name.clone(),
            // Only now does it reflect a pipeline that failed to compile.
            choice: self.forced.apply(kernel.create_synthetic_call()).choice()?,
            run_count: benchmark.sample_count,
            median,
            min,
            max,
            size: buffers.iter().map(|buffer| buffer.len()).sum(),
        })
    }
}

impl Measurement {
    /// In GB/s, unless the time is zero.
    fn compute_bandwidth(&self) -> Option<f64> {
        (self.median > 0.0).then(|| self.size as f64 / self.median / 1e3)
    }

    fn to_json(&self, arguments: &[Argument<'_>], settings: &[Setting]) -> Value {
        let Self { kernel, adapter, choice, run_count, median, min, max, size } = self;
        let convert_number = |value: f64| if value as i64 as f64 == value { json!(value as i64) } else { json!(value) };
        json!({
            "kernel": kernel, "variant": choice.variant, "candidate": choice.candidate, "adapter": adapter,
            "runs": run_count, "gpu_us": median, "min_us": min, "max_us": max, "bytes": size,
            "parameters": Map::from_iter(arguments.iter().map(|&(name, value)| (name.to_owned(), value.into()))),
            "settings": Map::from_iter(settings.iter().map(|(name, value)| (name.clone(), convert_number(*value)))),
        })
    }

    fn write_summary(&self, out: &mut impl Write) -> Result<()> {
        let Self { kernel, adapter, choice, run_count, median, min, max, size } = self;
        writeln!(out, "{kernel} ({choice}) on {adapter}")?;
        writeln!(out, "{median:.1} us, the median of {run_count} runs from {min:.1} to {max:.1}")?;
        if let Some(bandwidth) = self.compute_bandwidth() {
            writeln!(out, "{bandwidth:.1} GB/s over the {size} bytes of its buffers")?;
        }
        Ok(())
    }
}

/// Prints each row as soon as it is measured, with a column for each axis that has several values.
struct Table {
    /// The index of each such axis, and its column's width.
    columns: Vec<(usize, usize)>,
    has_header: bool,
}

impl Table {
    fn new(axes: &[Axis]) -> Self {
        let compute_width = |(name, values): &Axis| values.iter().map(String::len).fold(name.len(), usize::max);
        let varying = axes.iter().enumerate().filter(|(_, (_, values))| values.len() > 1);
        Self { columns: varying.map(|(index, axis)| (index, compute_width(axis))).collect(), has_header: false }
    }

    fn write_row(
        &mut self,
        out: &mut impl Write,
        combination: &[Argument<'_>],
        measurement: &Measurement,
    ) -> Result<()> {
        let Measurement { kernel, adapter, choice, median, min, max, .. } = measurement;
        let (names, values): (Vec<_>, Vec<_>) = combination.iter().copied().unzip();
        if !std::mem::replace(&mut self.has_header, true) {
            writeln!(out, "{kernel} on {adapter}")?;
            writeln!(out, "{}variant", self.format_cells(&names, ["median us", "min us", "max us", "GB/s"]))?;
        }
        let figures = [Some(*median), Some(*min), Some(*max), measurement.compute_bandwidth()];
        let figures = figures.map(|figure| figure.map_or("-".to_owned(), |figure| format!("{figure:.1}")));
        Ok(writeln!(out, "{}{choice}", self.format_cells(&values, figures.each_ref().map(String::as_str)))?)
    }

    fn format_cells(&self, axes: &[&str], figures: [&str; 4]) -> String {
        let cells = self.columns.iter().map(|&(index, width)| (axes[index], width)).chain(figures.map(|it| (it, 10)));
        cells.map(|(text, width)| format!("{text:>width$}  ")).collect()
    }
}

fn parse_setting_axis(text: &str) -> Result<Axis, String> {
    let (name, list) = pair::<String>(text)?;
    let values = split_list(&list);
    values.iter().try_for_each(|value| parse_number(value).map(drop))?;
    Ok((name, values))
}
