//! Checks built-in kernels against the reference, then times them on the GPU's clock. See `docs/benchmarks.md`.

mod bandwidth;
mod checked_row;
mod report;
mod suites;
mod timing;
mod work;

use std::path::PathBuf;
use std::{fs, thread};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Parser;
use kernel_runtime::Batch;
use kernel_testing::{Case, Instance, Profile};

use crate::checked_row::CheckedRow;
use crate::report::{Report, Row};

#[derive(Parser)]
#[command(about = "Checks built-in kernels, then times them on the GPU's clock")]
struct Options {
    /// `table`, `widths`, `sweep`, or cases such as `rmsnorm_forward dtype=f16,f32 rows=4096 cols=768`
    rows: Vec<String>,
    /// Also run the cases in this file, one line each
    #[arg(long)]
    file: Vec<PathBuf>,
    /// Only the rows that hold all of these words; if repeated, those that match any one filter
    #[arg(long)]
    filter: Vec<String>,
    /// The seed of `sweep`
    #[arg(long, default_value_t = 0)]
    seed: u64,
    /// The rows of `sweep` for each kernel and dtype
    #[arg(long, default_value_t = 3)]
    count: usize,
    /// Time each variant that is valid for a row
    #[arg(long)]
    every_variant: bool,
    /// Time each valid candidate of each of those variants
    #[arg(long)]
    every_candidate: bool,
    /// Check large rows at their full size, which can take minutes
    #[arg(long)]
    full_check: bool,
    /// Print the cases and run nothing
    #[arg(long)]
    list: bool,
    /// Write the results to this file, for the scripts in comparison/
    #[arg(long)]
    json: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<()> {
    let options = Options::parse();
    let cases = options.cases()?;
    if options.list {
        cases.iter().for_each(|case| println!("{case}"));
        return Ok(());
    }
    let gpu = Profile::Native.gpu()?;
    let (copy_gb_per_s, warm_up_workload) = bandwidth::measure(&gpu)?;
    let mut report = Report::new(&gpu, copy_gb_per_s);
    println!("{}", report.heading());

    // A core each compiles and checks a row. Then all rest, so that nothing else is on the GPU while it is timed.
    let mut failures = 0;
    for cases in cases.chunks(thread::available_parallelism()?.get()) {
        let checks: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = cases.iter().map(|case| scope.spawn(|| options.check(case))).collect();
            threads.into_iter().map(|thread| thread.join().unwrap_or_else(|_| Err(anyhow!("it panicked")))).collect()
        });
        timing::warm_up(&warm_up_workload)?;
        for (case, checks) in cases.iter().zip(checks) {
            let checks = checks.map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(Ok).collect());
            for checked in checks {
                if let Err(error) = checked.and_then(|checked| time(checked, &warm_up_workload, &mut report)) {
                    println!("FAILED {case}: {error:#}");
                    failures += 1;
                }
            }
        }
        if let Some(path) = &options.json {
            let json = serde_json::to_string_pretty(&report)?;
            fs::write(path, json).with_context(|| format!("cannot write {}", path.display()))?;
        }
    }
    ensure!(failures == 0, "{failures} of the rows failed");
    Ok(())
}

/// Times a row and adds it to the report. A wrong one has its time in the error, for whoever is tuning it.
fn time(checked: CheckedRow, warm_up_workload: &Batch, report: &mut Report) -> Result<()> {
    let timing = timing::measure(&checked, warm_up_workload)?;
    let variant = checked.instance.call().variant()?;
    let error = checked.result.as_ref().map_err(|error| {
        anyhow!("`{variant}` took {:.1} us, and is wrong on `{}`: {error:#}", timing.us, checked.sample)
    })?;
    let row = Row::new(&checked, *error, timing, report.copy_gb_per_s)?;
    println!("{row}");
    report.rows.push(row);
    Ok(())
}

impl Options {
    fn cases(&self) -> Result<Vec<Case>> {
        let mut lines = Vec::new();
        for argument in &self.rows {
            match argument.as_str() {
                "table" => lines.extend(suites::table()),
                "widths" => lines.extend(suites::widths()),
                "sweep" => lines.extend(suites::sweep(self.seed, self.count)),
                // An unquoted case arrives a word at a time.
                setting if !setting.contains(' ') && setting.contains('=') => {
                    *lines.last_mut().with_context(|| format!("`{setting}` follows no kernel"))? +=
                        &format!(" {setting}");
                }
                line => lines.push(line.to_owned()),
            }
        }
        for path in &self.file {
            let text = fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
            lines.extend(text.trim_start_matches('\u{feff}').lines().map(str::to_owned));
        }
        if self.rows.is_empty() && self.file.is_empty() {
            lines = suites::table();
        }
        let mut cases = lines.iter().map(|line| Case::expand(line)).collect::<Result<Vec<_>>>()?.concat();
        let matches = |case: &Case, filter: &str| filter.split_whitespace().all(|word| case.to_string().contains(word));
        cases.retain(|case| self.filter.is_empty() || self.filter.iter().any(|filter| matches(case, filter)));
        ensure!(!cases.is_empty(), "no row matches the filter");
        Ok(cases)
    }

    fn check(&self, case: &Case) -> Result<Vec<CheckedRow>> {
        // SAFETY: as `docs/benchmarks.md` says, whoever names an edited copy of a built-in vouches for it.
        let instance = unsafe { Instance::new_trusted(case, Profile::Native) }?;
        // Fails where no variant is valid.
        instance.call().variant()?;
        let instances = match (self.every_candidate, self.every_variant) {
            (true, _) => instance.on_each_candidate()?,
            (false, true) => instance.on_each_variant(),
            (false, false) => vec![instance],
        };
        instances.into_iter().map(|instance| CheckedRow::new(instance, self.full_check)).collect()
    }
}
