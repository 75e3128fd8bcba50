//! Polling a native device, which makes progress known only when it is asked.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::task::Poll;

use futures_channel::oneshot;

use super::errors::poll_once;
use crate::error::error;
use crate::{Gpu, Result};

/// Each submission holds memory until it has run, so the host may get only this far ahead of the device.
const MAX_IN_FLIGHT: usize = 256;

impl Gpu {
    /// Runs a future that waits for the device, polling the device on this thread.
    pub(crate) fn block_on<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            match poll_once(work.as_mut()) {
                Poll::Ready(outcome) => return outcome,
                Poll::Pending => self.poll_until(None)?,
            }
        }
    }

    /// Runs a future that waits for the device, polling the device on another thread to keep the executor free.
    pub(crate) async fn drive<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let mut work = pin!(work);
        loop {
            if let Poll::Ready(outcome) = poll_once(work.as_mut()) {
                return outcome;
            }
            let (gpu, (sender, polled)) = (self.clone(), oneshot::channel());
            let spawned = std::thread::Builder::new().spawn(move || sender.send(gpu.poll_until(None)));
            spawned.map_err(|cause| error!(OutOfMemory, "cannot start a thread to wait on: {cause}"))?;
            polled.await.unwrap_or_else(|_| Err(self.mark_lost()))?;
        }
    }

    /// Notes a submission, which a lost device does not number.
    pub(super) fn track(&self, submission: Option<wgpu::SubmissionIndex>) -> Result<()> {
        let mut in_flight = self.0.in_flight.lock();
        in_flight.push(submission.ok_or_else(|| self.mark_lost())?);
        if in_flight.len() < MAX_IN_FLIGHT {
            return Ok(());
        }
        let halfway = in_flight.drain(..MAX_IN_FLIGHT / 2).next_back();
        drop(in_flight);
        self.poll_until(halfway)
    }

    /// Waits for one submission, or for all.
    pub(crate) fn poll_until(&self, submission_index: Option<wgpu::SubmissionIndex>) -> Result<()> {
        // wgpu panics where the driver reports the loss during the wait.
        let wait = || self.device().poll(wgpu::PollType::Wait { submission_index, timeout: None });
        match catch_unwind(AssertUnwindSafe(wait)) {
            Ok(Ok(_)) => Ok(()),
            _ => Err(self.mark_lost()),
        }
    }
}
