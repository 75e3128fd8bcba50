//! Repeated timing, for the command line, the benchmarks and tuning.

use std::time::{Duration, Instant};

use super::Batch;
use crate::Result;

/// How [`Batch::benchmark`] samples.
#[derive(Clone, Copy, Debug)]
pub struct BenchmarkOptions<'a> {
    /// How long the batch runs before the first sample. An idle GPU takes a few hundred milliseconds to raise its clocks.
    pub warm_up: Duration,
    /// Sampling stops after this long, once there are `min_samples`.
    pub time_limit: Duration,
    /// The minimum number of samples. There is always one.
    pub min_samples: usize,
    /// The maximum number of samples.
    pub max_samples: usize,
    /// Runs before each sample, followed by an untimed run of the batch, to keep the clocks up under a short batch.
    pub warm_up_workload: Option<&'a Batch>,
}

impl Default for BenchmarkOptions<'_> {
    fn default() -> Self {
        let (warm_up, time_limit) = (Duration::from_millis(500), Duration::from_secs(1));
        Self { warm_up, time_limit, min_samples: 5, max_samples: 201, warm_up_workload: None }
    }
}

/// The times of some runs of a batch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Benchmark {
    /// The median.
    pub median: Duration,
    /// The shortest.
    pub min: Duration,
    /// The longest.
    pub max: Duration,
    /// The number of timed runs.
    pub sample_count: usize,
}

impl Batch {
    /// Runs and times the batch repeatedly: on the GPU's clock, or on the host's if the device has no timestamps.
    ///
    /// # Errors
    /// As [`run`](Self::run).
    pub fn benchmark(&self, options: &BenchmarkOptions<'_>) -> Result<Benchmark> {
        self.warm_up()?;
        let start = Instant::now();
        while start.elapsed() < options.warm_up {
            self.take_sample(options)?;
        }
        let (start, mut samples) = (Instant::now(), vec![self.take_sample(options)?]);
        while samples.len() < options.max_samples
            && (samples.len() < options.min_samples || start.elapsed() < options.time_limit)
        {
            samples.push(self.take_sample(options)?);
        }
        samples.sort();
        let sample_count = samples.len();
        Ok(Benchmark {
            median: samples[sample_count / 2],
            min: samples[0],
            max: samples[sample_count - 1],
            sample_count,
        })
    }

    fn take_sample(&self, options: &BenchmarkOptions<'_>) -> Result<Duration> {
        if let Some(workload) = options.warm_up_workload {
            workload.run()?;
            self.run()?;
        }
        if self.gpu.features().contains(wgpu::Features::TIMESTAMP_QUERY) {
            return self.time();
        }
        self.gpu.wait()?;
        let start = Instant::now();
        self.run()?;
        self.gpu.wait()?;
        Ok(start.elapsed())
    }
}
