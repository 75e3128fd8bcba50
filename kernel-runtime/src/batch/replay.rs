//! Running a batch.

use parking_lot::RwLockReadGuard;

use super::Batch;
use super::recording::{Item, Recording};
use crate::{Gpu, Result};

/// The maximum items in the first submission, which is short so that the device starts while the host still encodes.
const FIRST_SUBMISSION_LENGTH: usize = 128;
/// Each submission may have four times the items of the last, up to as many as the query set can time.
const MAX_SUBMISSION_LENGTH: usize = wgpu::QUERY_SET_MAX_QUERIES as usize / 2;

impl Batch {
    /// Submits the batch, without waiting for it. A long one goes in several submissions, to stay clear of a desktop's
    /// watchdog. One that has a sanitized kernel is waited for.
    ///
    /// # Errors
    /// If a dispatch has no variant that compiles, in which case nothing runs, or if the device is lost. The
    /// first sanitized kernel that has a violation returns it, after the whole batch has run.
    pub fn run(&self) -> Result<()> {
        let recording = self.prepare()?;
        recording.calls().try_for_each(|call| call.bound.clear_report())?;
        let mut submissions = split_submissions(&self.gpu, &recording.items);
        submissions.try_for_each(|items| self.gpu.submit(|encoder| record_items(items, encoder)))?;
        recording.calls().try_for_each(|call| call.program.0.named(call.bound.check_report(&call.program.0)))
    }

    /// Records the whole batch into an encoder of the same device, which may be submitted at any time or never.
    ///
    /// # Errors
    /// As [`run`](Self::run), or if a kernel is sanitized. The encoder is then untouched.
    pub fn encode(&self, encoder: &mut wgpu::CommandEncoder) -> Result<()> {
        let recording = self.prepare()?;
        recording.calls().try_for_each(|call| call.program.0.named(call.bound.ensure_encodable()))?;
        record_items(&recording.items, encoder);
        let leases: Vec<_> = recording.calls().map(|call| call.bound.configuration.uniforms.lease.clone()).collect();
        encoder.on_submitted_work_done(move || drop(leases));
        Ok(())
    }

    /// Compiles the batch's pipelines now, on all cores, so that the first run need not.
    ///
    /// # Errors
    /// If a dispatch has no variant that compiles.
    pub fn warm_up(&self) -> Result<()> {
        let needs_compilation = self.recording.read().needs_compilation;
        if needs_compilation { self.recording.write().compile() } else { Ok(()) }
    }

    /// How many submissions [`run`](Self::run) makes, for tests.
    #[doc(hidden)]
    pub fn submission_count(&self) -> usize {
        split_submissions(&self.gpu, &self.recording.read().items).count()
    }

    /// Does all that can fail before recording.
    pub(super) fn prepare(&self) -> Result<RwLockReadGuard<'_, Recording>> {
        self.warm_up()?;
        self.gpu.pools().uniforms.flush(&self.gpu)?;
        Ok(self.recording.read())
    }
}

/// Splits the items by their number and by the bytes that they bind, the only measure of their time that the host
/// has. Even if all are large matmuls, the budget is about a second on a slow device of its class.
pub(super) fn split_submissions<'a>(gpu: &Gpu, mut items: &'a [Item]) -> impl Iterator<Item = &'a [Item]> + use<'a> {
    let (mut max_length, max_bytes): (_, u64) = match gpu.info().device_type {
        wgpu::DeviceType::DiscreteGpu => (FIRST_SUBMISSION_LENGTH, 4 << 30),
        // lavapipe makes a submission wait for earlier ones to run, so an early start would only hold the host up.
        wgpu::DeviceType::Cpu => (MAX_SUBMISSION_LENGTH, 512 << 20),
        _ => (FIRST_SUBMISSION_LENGTH, 512 << 20),
    };
    std::iter::from_fn(move || {
        let totals = items.iter().take(max_length).scan(0, |total, item| {
            *total += item.bytes();
            Some(*total)
        });
        let length = totals.take_while(|&total| total <= max_bytes).count().max(1);
        max_length = (4 * max_length).min(MAX_SUBMISSION_LENGTH);
        items.split_off(..length)
    })
}

/// Splits the items into single transfers, and sequences of dispatches that share a compute pass.
pub(super) fn split_passes(items: &[Item]) -> impl Iterator<Item = &[Item]> {
    items.chunk_by(|a, b| a.as_call().is_some() && b.as_call().is_some())
}

pub(super) fn record_items(items: &[Item], encoder: &mut wgpu::CommandEncoder) {
    for group in split_passes(items) {
        if let [Item::Transfer(transfer)] = group {
            transfer.record(encoder);
        } else if has_dispatches(group) {
            record_dispatches(group, &mut encoder.begin_compute_pass(&wgpu::ComputePassDescriptor::default()));
        }
    }
}

/// Whether any of the items dispatches a workgroup. A call on empty tensors may not.
pub(super) fn has_dispatches(items: &[Item]) -> bool {
    items.iter().filter_map(Item::as_call).any(|call| !call.bound.is_empty())
}

pub(super) fn record_dispatches(items: &[Item], pass: &mut wgpu::ComputePass<'_>) {
    items.iter().filter_map(Item::as_call).for_each(|call| call.bound.record(pass));
}
