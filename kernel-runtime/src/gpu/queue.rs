//! Submitting work and waiting for it.

use std::ops::Range;

use bytemuck::Pod;
use futures_channel::oneshot;

use crate::error::error;
use crate::{Gpu, Result};

impl Gpu {
    /// Waits until all submitted work has run.
    ///
    /// # Errors
    /// If the device is lost.
    #[cfg(not(target_family = "wasm"))]
    pub fn wait(&self) -> Result<()> {
        self.block_on(self.idle())
    }

    /// The async form of `wait`.
    ///
    /// # Errors
    /// If the device is lost, or a browser has rejected an earlier call.
    pub async fn wait_async(&self) -> Result<()> {
        self.drive(self.idle()).await
    }

    /// Reads a word back, because unlike the queue's own callback a mapping fails on a lost device.
    async fn idle(&self) -> Result<()> {
        self.download::<u32>(4, 0..0, |encoder, staging| encoder.clear_buffer(staging, 0, None)).await.map(drop)
    }

    /// Submits what `record` records, after the queue's pending writes.
    pub(crate) fn submit(&self, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> Result<()> {
        self.submit_with(|device| Some(commands(device, record)))
    }

    /// Submits the commands that `make` returns, if any, and the queue's pending writes.
    pub(crate) fn submit_with(&self, make: impl FnOnce(&wgpu::Device) -> Option<wgpu::CommandBuffer>) -> Result<()> {
        let submission = self.guard(|device| self.queue().submit(make(device)))?;
        self.track(submission)
    }

    /// Has `fill` fill a staging buffer of `size` bytes, and returns those in `range`. The future needs
    /// `block_on` or `drive`.
    pub(crate) async fn download<T: Pod>(
        &self,
        size: u64,
        range: Range<usize>,
        fill: impl FnOnce(&mut wgpu::CommandEncoder, &wgpu::Buffer),
    ) -> Result<Vec<T>> {
        let staging = self.create_buffer(size, wgpu::BufferUsages::MAP_READ | wgpu::BufferUsages::COPY_DST)?;
        self.submit(|encoder| fill(encoder, &staging))?;
        let (sender, mapped) = oneshot::channel();
        self.guard(|_| staging.map_async(wgpu::MapMode::Read, .., |outcome| drop(sender.send(outcome))))?;
        let outcome = mapped.await;
        self.late_errors().await?;
        if !matches!(outcome, Ok(Ok(()))) {
            return Err(self.explain(error!(DeviceLost, "the device did not answer; it may have been lost")));
        }
        let bytes = staging.get_mapped_range(..);
        let bytes = bytes.map_err(|cause| self.explain(error!(Rejected, "cannot read the result: {cause}")))?;
        Ok(bytemuck::pod_collect_to_vec(&bytes[range]))
    }
}

/// What `record` records, ready to submit.
pub(crate) fn commands(device: &wgpu::Device, record: impl FnOnce(&mut wgpu::CommandEncoder)) -> wgpu::CommandBuffer {
    let mut encoder = device.create_command_encoder(&wgpu::CommandEncoderDescriptor::default());
    record(&mut encoder);
    encoder.finish()
}

/// A browser polls the device and paces its queue by itself.
#[cfg(target_family = "wasm")]
impl Gpu {
    pub(crate) async fn drive<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        work.await
    }

    fn track(&self, _: Option<wgpu::SubmissionIndex>) -> Result<()> {
        Ok(())
    }
}
