//! Timing a batch on the GPU's clock.

use std::ops::Range;
use std::time::Duration;

use super::recording::Item;
use super::replay::{has_dispatches, record_dispatches, record_items, split_passes, split_submissions};
use super::{Batch, Profile, Timing};
use crate::Result;
use crate::error::ensure;

/// The bytes of a span's two timestamps.
const SPAN_SIZE: u64 = 2 * wgpu::QUERY_SIZE as u64;

impl Batch {
    /// Runs the batch, waits, and returns how long the GPU worked on it.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the device has no timestamps.
    #[cfg(not(target_family = "wasm"))]
    pub fn time(&self) -> Result<Duration> {
        self.gpu.block_on(self.measure_total())
    }

    /// The async form of `time`.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the device has no timestamps.
    pub async fn time_async(&self) -> Result<Duration> {
        self.gpu.drive(self.measure_total()).await
    }

    /// Runs the batch with each item timed by itself, and waits. Items then cannot overlap, so their times add up to
    /// somewhat more than the batch's.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the device has no timestamps.
    #[cfg(not(target_family = "wasm"))]
    pub fn profile(&self) -> Result<Profile> {
        self.gpu.block_on(self.measure_items())
    }

    /// The async form of `profile`.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if the device has no timestamps.
    pub async fn profile_async(&self) -> Result<Profile> {
        self.gpu.drive(self.measure_items()).await
    }

    async fn measure_total(&self) -> Result<Duration> {
        Ok(self.measure_spans(usize::MAX).await?.into_iter().sum())
    }

    async fn measure_items(&self) -> Result<Profile> {
        let times = self.measure_spans(1).await?;
        let recording = self.recording.read();
        let timings = recording.items.iter().zip(times).map(|(item, time)| {
            let (kernel, variant, shape) = match item {
                Item::Dispatch(call) => {
                    let (program, configuration) = (&call.program.0, &call.bound.configuration);
                    let variant = program.get_variant_name(configuration.launch.choice.variant);
                    (program.name.as_str(), variant, program.values.describe_integers(&configuration.bytes))
                }
                Item::Transfer(transfer) => {
                    (if transfer.is_copy() { "copy" } else { "clear" }, "", format!("bytes={}", transfer.bytes()))
                }
            };
            Timing { kernel: kernel.to_owned(), variant: variant.to_owned(), shape, calls: 1, time }
        });
        Ok(Profile { dispatches: timings.collect() })
    }

    /// Runs the batch and times each span of up to `span_length` items within a submission.
    async fn measure_spans(&self, span_length: usize) -> Result<Vec<Duration>> {
        let (timestamps, ranges) = self.submit_timed(span_length)?;
        let size = ranges.last().map_or(0, |last| last.end);
        let copy = |encoder: &mut wgpu::CommandEncoder, staging: &wgpu::Buffer| {
            encoder.copy_buffer_to_buffer(&timestamps, 0, staging, 0, size);
        };
        let ticks: Vec<[u64; 2]> = self.gpu.download(size, 0..size as usize, copy).await?;
        let nanoseconds_per_tick = f64::from(self.gpu.queue().get_timestamp_period());
        let spans = ranges.iter().flat_map(|it| &ticks[(it.start / SPAN_SIZE) as usize..(it.end / SPAN_SIZE) as usize]);
        let elapsed = |&[start, end]: &[u64; 2]| (end.saturating_sub(start) as f64 * nanoseconds_per_tick) as u64;
        Ok(spans.map(elapsed).map(Duration::from_nanos).collect())
    }

    /// Submits the batch, and returns a buffer of timestamps with the byte range that each submission fills.
    fn submit_timed(&self, span_length: usize) -> Result<(wgpu::Buffer, Vec<Range<u64>>)> {
        let gpu = &self.gpu;
        ensure!(
            gpu.features().contains(wgpu::Features::TIMESTAMP_QUERY),
            Unsupported,
            "the device lacks the feature `timestamp-query`; use the wall clock around `run` and `wait`"
        );
        let recording = self.prepare()?;
        let timer = Timer { query_set: gpu.get_query_set()?, empty_pipeline: gpu.get_empty_pipeline()? };
        let (mut ranges, mut size) = (Vec::new(), 0_u64);
        for items in split_submissions(gpu, &recording.items) {
            let start = size.next_multiple_of(wgpu::QUERY_RESOLVE_BUFFER_ALIGNMENT);
            size = start + SPAN_SIZE * items.chunks(span_length).len() as u64;
            ranges.push(start..size);
        }
        let timestamps = gpu.create_buffer(size, wgpu::BufferUsages::QUERY_RESOLVE | wgpu::BufferUsages::COPY_SRC)?;
        for (items, range) in split_submissions(gpu, &recording.items).zip(&ranges) {
            gpu.submit(|encoder| {
                let mut query_count = 0;
                for span in items.chunks(span_length) {
                    timer.record_span(span, encoder, query_count);
                    query_count += 2;
                }
                encoder.resolve_query_set(&timer.query_set, 0..query_count, &timestamps, range.start);
            })?;
        }
        Ok((timestamps, ranges))
    }
}

struct Timer {
    query_set: wgpu::QuerySet,
    empty_pipeline: wgpu::ComputePipeline,
}

impl Timer {
    /// Records some items between the timestamps `first_query` and `first_query + 1`.
    fn record_span(&self, span: &[Item], encoder: &mut wgpu::CommandEncoder, first_query: u32) {
        let mut recorded_count = 0;
        for items in split_passes(span) {
            let start = (recorded_count == 0).then_some(first_query);
            recorded_count += items.len();
            let end = (recorded_count == span.len()).then_some(first_query + 1);
            if has_dispatches(items) {
                record_dispatches(items, &mut self.begin_pass(encoder, start, end));
            } else {
                self.record_marker(encoder, None, start);
                record_items(items, encoder);
                self.record_marker(encoder, end, None);
            }
        }
    }

    /// Writes a timestamp where no dispatch of the batch can carry it. WebGPU writes them only at the boundaries of a
    /// pass, and on Metal those of an empty pass read zero, so this pass dispatches one empty workgroup.
    fn record_marker(&self, encoder: &mut wgpu::CommandEncoder, start: Option<u32>, end: Option<u32>) {
        if start.or(end).is_some() {
            let mut pass = self.begin_pass(encoder, start, end);
            pass.set_pipeline(&self.empty_pipeline);
            pass.dispatch_workgroups(1, 1, 1);
        }
    }

    fn begin_pass<'e>(
        &self,
        encoder: &'e mut wgpu::CommandEncoder,
        start: Option<u32>,
        end: Option<u32>,
    ) -> wgpu::ComputePass<'e> {
        let timestamp_writes = start.or(end).map(|_| wgpu::ComputePassTimestampWrites {
            query_set: &self.query_set,
            beginning_of_pass_write_index: start,
            end_of_pass_write_index: end,
        });
        encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes })
    }
}
