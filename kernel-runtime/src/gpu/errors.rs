//! Turning wgpu's errors, which panic by default, into values.

use std::pin::Pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::{Context, Poll, Waker};

use parking_lot::Mutex;
use wgpu::ErrorFilter;

use crate::error::error;
use crate::{Error, Gpu, Result};

/// What an error scope will have caught.
trait ScopeResult: Future<Output = Option<wgpu::Error>> + wgpu::WasmNotSend {}
impl<F: Future<Output = Option<wgpu::Error>> + wgpu::WasmNotSend> ScopeResult for F {}

#[derive(Default)]
pub(super) struct ErrorState {
    lost: AtomicBool,
    /// Only a browser's results are ever late.
    late: Mutex<Vec<Pin<Box<dyn ScopeResult>>>>,
}

impl Gpu {
    /// Makes wgpu calls and returns the error that they raise. In a browser, where the answer comes later, a later
    /// call returns it, and at the latest the next that waits.
    pub(crate) fn guard<T>(&self, calls: impl FnOnce(&wgpu::Device) -> T) -> Result<T> {
        self.ensure_alive()?;
        let device = self.device();
        let validation = device.push_error_scope(ErrorFilter::Validation);
        let internal = device.push_error_scope(ErrorFilter::Internal);
        let memory = device.push_error_scope(ErrorFilter::OutOfMemory);
        let value = calls(device);
        // Running out of memory comes first, since it makes what follows invalid.
        let (memory, internal, validation) = (memory.pop(), internal.pop(), validation.pop());
        let mut late = self.0.errors.late.lock();
        late.push(Box::pin(async { memory.await.or(internal.await).or(validation.await) }));
        let mut caught = None;
        late.retain_mut(|result| match poll_once(result.as_mut()) {
            Poll::Ready(error) => {
                caught = caught.take().or(error);
                false
            }
            Poll::Pending => true,
        });
        drop(late);
        caught.map_or(Ok(value), |error| Err(self.explain(error.into())))
    }

    /// Waits for the results that [`guard`](Self::guard) could not give at once.
    pub(crate) async fn late_errors(&self) -> Result<()> {
        let late = std::mem::take(&mut *self.0.errors.late.lock());
        for result in late {
            result.await.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    pub(crate) fn ensure_alive(&self) -> Result<()> {
        if self.0.errors.lost.load(Ordering::Relaxed) { Err(self.mark_lost()) } else { Ok(()) }
    }

    pub(super) fn mark_lost(&self) -> Error {
        self.0.errors.lost.store(true, Ordering::Relaxed);
        error!(DeviceLost, "the device was lost or destroyed; open a new `Gpu` and upload the data again")
    }

    /// Whatever is made on a lost device is invalid, so an error may be a mere symptom of the loss.
    pub(super) fn explain(&self, error: Error) -> Error {
        let _ignored = self.device().push_error_scope(ErrorFilter::Validation);
        if cfg!(not(target_family = "wasm")) && self.queue().submit([]).is_none() { self.mark_lost() } else { error }
    }
}

pub(super) fn poll_once<F: Future + ?Sized>(future: Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}
