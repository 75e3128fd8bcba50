//! A typed view of the buffer that `gradient_norm` and `adamw` share.

use bytemuck::{Pod, Zeroable};

use crate::error::{ensure, error};
use crate::{Buffer, Elements, Gpu, Result};

/// The eight `f32` of the `state` that `gradient_norm` updates and `adamw` reads. The default, which is all zeros, is
/// a start state with a loss scale of 1.
///
/// ```
/// use kernel_runtime::{Gpu, OptimizerState};
///
/// let buffer = OptimizerState::new(65536.0)?.upload(&Gpu::new()?)?;
/// // Pass `&mut buffer` to `gradient_norm` as `state`, and `&buffer` to `adamw`.
/// let state = OptimizerState::read(&buffer)?;
/// assert_eq!((state.loss_scale(), state.steps_taken()), (65536.0, 0));
/// assert_eq!(state.with_steps_taken(7).to_array()[1], 7.0);
/// # Ok::<(), kernel_runtime::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Pod, Zeroable)]
#[repr(C)]
pub struct OptimizerState {
    loss_scale: f32,
    steps_taken: f32,
    gradient_norm: f32,
    non_finite: f32,
    multiplier: f32,
    steps_since_scale_change: f32,
    pending_squares: f32,
    steps_skipped: f32,
}

impl OptimizerState {
    /// The number of `f32` in the buffer.
    pub const LEN: usize = size_of::<Self>() / size_of::<f32>();

    /// A start state. `loss_scale` is 1 for no scaling, or a power of two such as 65536.
    ///
    /// # Errors
    /// If `loss_scale` is not positive, or it or its reciprocal is not finite.
    pub fn new(loss_scale: f32) -> Result<Self> {
        ensure!(
            loss_scale > 0.0 && loss_scale.is_normal(),
            Argument,
            "`loss_scale` is {loss_scale}, and must be positive and finite; use 1 for no scaling"
        );
        Ok(Self { loss_scale, ..Self::default() })
    }

    /// Sets the step count from which `adamw` computes its bias correction. `gradient_norm` advances that count, so
    /// only a program that calls `adamw` without it needs this, with 1 for the first step.
    #[must_use]
    pub fn with_steps_taken(self, step_count: u32) -> Self {
        Self { steps_taken: step_count as f32, ..self }
    }

    /// Creates the buffer that the kernels take as `state`.
    ///
    /// # Errors
    /// As [`Gpu::upload`].
    pub fn upload(&self, gpu: &Gpu) -> Result<Buffer<f32>> {
        gpu.upload(&self.to_array())
    }

    /// Waits for submitted work, and reads the state from its buffer.
    ///
    /// # Errors
    /// If the buffer has fewer than [`LEN`](Self::LEN) elements, or as [`Elements::read`].
    #[cfg(not(target_family = "wasm"))]
    pub fn read(buffer: &Elements<f32>) -> Result<Self> {
        Self::try_from(buffer.read()?.as_slice())
    }

    /// The async form of `read`.
    ///
    /// # Errors
    /// If the buffer has fewer than [`LEN`](Self::LEN) elements, or as [`Elements::read_async`].
    pub async fn read_async(buffer: &Elements<f32>) -> Result<Self> {
        Self::try_from(buffer.read_async().await?.as_slice())
    }

    /// The buffer's elements, for [`Elements::write`] or a checkpoint.
    pub fn to_array(self) -> [f32; Self::LEN] {
        bytemuck::cast(self)
    }

    /// The factor by which the next loss must be multiplied. A stored 0 means 1, as it does to the kernels.
    pub fn loss_scale(&self) -> f32 {
        if self.loss_scale == 0.0 { 1.0 } else { self.loss_scale }
    }

    /// The number of steps whose gradient was finite.
    pub fn steps_taken(&self) -> u32 {
        self.steps_taken as u32
    }

    /// The number of steps that were skipped because their gradient was not finite.
    pub fn steps_skipped(&self) -> u32 {
        self.steps_skipped as u32
    }

    /// The last gradient's norm, without the loss scale and before clipping.
    pub fn gradient_norm(&self) -> f32 {
        self.gradient_norm
    }

    /// Whether the last gradient's norm was not finite, so that `adamw` skips the step.
    pub fn is_non_finite(&self) -> bool {
        self.non_finite != 0.0
    }

    /// The factor that removes the loss scale from the last gradient and clips it.
    pub fn multiplier(&self) -> f32 {
        self.multiplier
    }

    /// The number of steps taken since the loss scale changed or a step was skipped.
    pub fn steps_since_scale_change(&self) -> u32 {
        self.steps_since_scale_change as u32
    }

    /// The sum of squares from calls with `finish = false`, which the next call with `finish = true` consumes.
    pub fn pending_squares(&self) -> f32 {
        self.pending_squares
    }
}

impl From<[f32; Self::LEN]> for OptimizerState {
    fn from(elements: [f32; Self::LEN]) -> Self {
        bytemuck::cast(elements)
    }
}

/// Takes the first [`LEN`](Self::LEN) elements, as the kernels do of a longer buffer.
impl TryFrom<&[f32]> for OptimizerState {
    type Error = crate::Error;

    fn try_from(elements: &[f32]) -> Result<Self> {
        let state = elements.first_chunk().map(|&state| Self::from(state));
        state.ok_or_else(|| error!(Argument, "`state` has {} elements, and needs {}", elements.len(), Self::LEN))
    }
}
