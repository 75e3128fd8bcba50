//! AdamW with gradient clipping and loss scaling, all on the GPU.

use kernel_runtime::{Batch, Buffer, Dispatch, Gpu, OptimizerState, Result, kernel};

kernel!(mod multiply = "gated_forward", activation = none, in_place = true);
kernel!("gradient_norm");
kernel!("adamw");

const MAX_NORM: f32 = 1.0;
const WEIGHT_DECAY: f32 = 0.01;
/// The loss scale doubles after this many steps without an overflow.
const GROWTH_INTERVAL: u32 = 1000;

/// All that training changes. The vectors have the adapters' [`Layout`](crate::Layout).
#[derive(Clone, Debug, PartialEq)]
pub struct State {
    /// The adapters.
    pub weights: Vec<f32>,
    /// AdamW's first moment.
    pub m: Vec<f32>,
    /// AdamW's second moment.
    pub v: Vec<f32>,
    /// The `state` of the `gradient_norm` kernel.
    pub scaler: OptimizerState,
}

pub(crate) struct Optimizer {
    pub weights: Buffer<f32>,
    pub gradients: Buffer<f32>,
    pub scaler: Buffer<f32>,
    m: Buffer<f32>,
    v: Buffer<f32>,
}

/// The recorded AdamW call.
pub(crate) struct Update(Dispatch<adamw::Kernel>, adamw::Params);

impl Optimizer {
    pub fn new(gpu: &Gpu, weights: &[f32], loss_scale: f32) -> Result<Self> {
        Ok(Self {
            weights: gpu.upload(weights)?,
            gradients: gpu.zeros(weights.len())?,
            scaler: OptimizerState::new(loss_scale)?.upload(gpu)?,
            m: gpu.zeros(weights.len())?,
            v: gpu.zeros(weights.len())?,
        })
    }

    /// Only the weights at which `mask` is one are trained.
    pub fn record(&mut self, gpu: &Gpu, batch: &mut Batch, mask: &[f32]) -> Result<Update> {
        let Self { weights: weight, gradients: grad, scaler: state, m, v } = self;
        let len = weight.len() as u32;
        let params = multiply::Params { rows: 1, cols: len, stride: 0 };
        batch.add(&multiply::Kernel::new(gpu)?, multiply::Args { params, gate: grad, up: &gpu.upload(mask)? })?;
        let params = gradient_norm::Params { len, max_norm: MAX_NORM, growth_interval: GROWTH_INTERVAL };
        batch.add(&gradient_norm::Kernel::new(gpu)?, gradient_norm::Args { params, grad, state })?;
        let params = adamw::Params { len, lr: 0.0, beta1: 0.9, beta2: 0.999, eps: 1e-8, weight_decay: WEIGHT_DECAY };
        Ok(Update(batch.add(&adamw::Kernel::new(gpu)?, adamw::Args { params, grad, state, weight, m, v })?, params))
    }

    pub fn read(&self) -> Result<State> {
        let scaler = OptimizerState::read(&self.scaler)?;
        Ok(State { weights: self.weights.read()?, m: self.m.read()?, v: self.v.read()?, scaler })
    }

    pub fn write(&mut self, state: &State) -> Result<()> {
        self.weights.write(&state.weights)?;
        self.m.write(&state.m)?;
        self.v.write(&state.v)?;
        self.scaler.write(&state.scaler.to_array())
    }
}

impl Update {
    pub fn set_learning_rate(&self, batch: &mut Batch, lr: f32) -> Result<()> {
        batch.set(&self.0, &adamw::Params { lr, ..self.1 })
    }
}
