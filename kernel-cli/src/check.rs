//! `kernelc check`.

use std::collections::HashSet;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use kernel_compiler::{Coverage, Error, Template};
use notify::{EventKind, RecursiveMode, Watcher, event::ModifyKind};

use crate::diagnostics::convert_error;
use crate::source::Source;

/// An editor's save is several events within about this long.
const SAVE_TIME: Duration = Duration::from_millis(40);

#[derive(clap::Args)]
pub struct Check {
    #[command(flatten)]
    source: Source,
    /// Validate the combinations of the parameters that are not given; if there are too many, report those left out
    #[arg(long)]
    all: bool,
    /// As --all, with every combination however long that takes
    #[arg(long)]
    exhaustive: bool,
    /// Check again whenever the file, or one that it includes, changes
    #[arg(long)]
    watch: bool,
    /// How to print errors and the result
    #[arg(long, value_enum, value_name = "FORMAT", default_value_t)]
    message_format: MessageFormat,
}

#[derive(Clone, Copy, Default, clap::ValueEnum)]
enum MessageFormat {
    /// Errors with excerpts of the source, on standard error
    #[default]
    Human,
    /// One JSON object for each error, one a line, on standard output
    Json,
}

/// The text that says what was validated, or each distinct error.
type Outcome = Result<String, Vec<Error>>;

impl Check {
    pub fn execute(&self, out: &mut impl Write) -> Result<()> {
        if self.watch {
            return self.watch(out);
        }
        self.write_outcome(out, self.check(self.source.load()))
    }

    /// Fails if the outcome has errors.
    fn write_outcome(&self, out: &mut impl Write, outcome: Outcome) -> Result<()> {
        match (self.message_format, outcome) {
            (MessageFormat::Human, Ok(summary)) => Ok(writeln!(out, "{summary}")?),
            (MessageFormat::Human, Err(errors)) => {
                Err(anyhow!(errors.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\nerror: ")))
            }
            (MessageFormat::Json, outcome) => {
                let errors = outcome.as_ref().err().map_or(&[][..], Vec::as_slice);
                errors.iter().try_for_each(|error| writeln!(out, "{}", convert_error(error)))?;
                if self.watch {
                    // An editor replaces its diagnostics at this line.
                    writeln!(out, "{}", serde_json::json!({ "level": "finished", "error_count": errors.len() }))?;
                }
                outcome.iter().for_each(|summary| eprintln!("{summary}"));
                ensure!(errors.is_empty(), "found {} error{}", errors.len(), if errors.len() == 1 { "" } else { "s" });
                Ok(())
            }
        }
    }

    fn check(&self, template: Result<Template, Error>) -> Outcome {
        let template = template.map_err(|error| vec![error])?;
        let (name, arguments) = (template.name(), self.source.arguments());
        if !self.all && !self.exhaustive {
            template.bindings(&arguments).map_err(|error| vec![error])?;
            return Ok(format!("{name}: ok"));
        }
        let coverage = if self.exhaustive { Coverage::Exhaustive } else { Coverage::Bounded };
        let report = template.check_combinations(&arguments, coverage)?;
        let help = match coverage {
            _ if report.skipped_count == 0 && report.sampled_parameters.is_empty() => "",
            Coverage::Exhaustive => "\nhelp: give another value as `k=v` to check it",
            _ => "\nhelp: `--exhaustive` checks every combination and every integer of a range; `k=v` fixes a value",
        };
        Ok(format!("{name}: {report}{help}"))
    }

    fn watch(&self, out: &mut impl Write) -> Result<()> {
        let (sender, events) = mpsc::channel();
        let mut watcher = notify::recommended_watcher(sender)?;
        let (mut files, mut folders) = (HashSet::<PathBuf>::new(), HashSet::new());
        loop {
            let loaded = self.source.load();
            files.extend(
                loaded
                    .as_ref()
                    .map_or_else(|error| error.files().to_vec(), |it| it.list_files(&self.source.arguments())),
            );
            if files.is_empty() {
                loaded.map(drop).or_else(|error| self.write_outcome(out, Err(vec![error])))?;
                return Err(anyhow!("a built-in never changes; give `--watch` the path of a file"));
            }
            // Folders are watched, since editors save by renaming a new file over the old one.
            let watched = folders.len();
            for folder in files.iter().filter_map(|file| file.parent()).map(Path::to_owned) {
                if folders.insert(folder.clone()) {
                    let watching = watcher.watch(&folder, RecursiveMode::NonRecursive);
                    watching.with_context(|| format!("cannot watch `{}`", folder.display()))?;
                }
            }
            if folders.len() > watched {
                // An edit may have come between reading and watching.
                continue;
            }
            let awaits_file = loaded.is_err();
            match self.write_outcome(out, self.check(loaded)) {
                Err(error) if error.is::<std::io::Error>() => return Err(error),
                Err(error) => crate::report(&error),
                Ok(()) => {}
            }
            let matters = |event: notify::Event| match event.kind {
                EventKind::Access(_) => false,
                EventKind::Create(_) | EventKind::Modify(ModifyKind::Name(_)) if awaits_file => true,
                _ => event.need_rescan() || event.paths.iter().any(|path| files.contains(path)),
            };
            while !matters(events.recv()??) {}
            std::thread::sleep(SAVE_TIME);
            events.try_iter().for_each(drop);
        }
    }
}
