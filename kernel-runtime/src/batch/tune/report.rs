//! What tuning reports, while it runs and at its end.

use std::fmt;
use std::time::Duration;

use crate::{Choice, Result};

/// The results of [`Batch::tune`](crate::Batch::tune). It displays as one line for each.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TuningReport {
    /// One for each kernel and shape class, in the batch's order.
    pub results: Vec<TuningResult>,
}

/// The measurements of one call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TuningResult {
    /// The kernel's name.
    pub kernel: String,
    /// The integers among its uniforms, as `rows=3 cols=5`.
    pub shape: String,
    /// What runs without tuning.
    pub default: Choice,
    /// The time of one call of `default`.
    pub default_time: Duration,
    /// What runs from now on. It is `default` unless another choice is at least 3% faster.
    pub best: Choice,
    /// The time of one call of `best`.
    pub best_time: Duration,
    /// Each valid choice, the default first.
    pub choices: Vec<ChoiceResult>,
}

/// The measurement of one choice.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ChoiceResult {
    /// The variant and the candidate.
    pub choice: Choice,
    /// The time of one call, or why the choice was excluded: it failed to run, or its results differ from the default's.
    pub time: Result<Duration>,
}

/// A step of tuning. It displays as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum TuningProgress<'a> {
    /// The choices of a call are about to compile.
    Started {
        /// The number of calls that have been tuned.
        index: usize,
        /// The number of calls to tune.
        call_count: usize,
        /// As [`TuningResult::kernel`].
        kernel: &'a str,
        /// As [`TuningResult::shape`].
        shape: &'a str,
    },
    /// A choice is about to run, for a comparison of its results.
    Checking {
        /// The number of choices that have been checked.
        index: usize,
        /// The number of valid choices.
        choice_count: usize,
        /// The variant and the candidate.
        choice: &'a Choice,
    },
    /// A choice has its first time, which later rounds may lower.
    Measured(&'a ChoiceResult),
    /// The call is tuned.
    Finished(&'a TuningResult),
}

impl TuningResult {
    /// The default's time over the best time.
    pub fn speedup(&self) -> f64 {
        if self.best == self.default { 1.0 } else { self.default_time.div_duration_f64(self.best_time) }
    }
}

impl fmt::Display for TuningReport {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&Vec::from_iter(self.results.iter().map(TuningResult::to_string)).join("\n"))
    }
}

impl fmt::Display for TuningResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kernel, shape, default, best, .. } = self;
        let [default_time, best_time] = [self.default_time, self.best_time].map(to_microseconds);
        write!(f, "{kernel} {shape}: {best} takes {best_time:.1} us, {:.2}x the speed of the default", self.speedup())?;
        if best == default { f.write_str(", which it is") } else { write!(f, ", {default} at {default_time:.1} us") }
    }
}

impl fmt::Display for ChoiceResult {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.time {
            Ok(time) => write!(f, "{:12.1} us  {}", to_microseconds(*time), self.choice),
            Err(reason) => write!(f, "{:>15}  {}: {reason}", "excluded", self.choice),
        }
    }
}

impl fmt::Display for TuningProgress<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Started { index, call_count, kernel, shape } => {
                write!(f, "tuning {kernel} {shape} ({} of {call_count})", index + 1)
            }
            Self::Checking { index, choice_count, choice } => {
                write!(f, "checking {choice} ({} of {choice_count})", index + 1)
            }
            Self::Measured(result) => result.fmt(f),
            Self::Finished(result) => result.fmt(f),
        }
    }
}

fn to_microseconds(time: Duration) -> f64 {
    time.as_secs_f64() * 1e6
}
