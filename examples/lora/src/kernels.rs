//! The built-in kernels that a training step uses.

use std::collections::{BTreeMap, BTreeSet};

use gguf_rs_lib::prelude::GGUFTensorType;
use kernel_runtime::{Batch, Buffer, Float, Gpu, Result, f16, kernel};

kernel!(pub mod embed = "embedding_forward", dtype = [f32, f16]);
kernel!(pub mod norm = "rmsnorm_forward", dtype = [f32, f16], weight_dtype = f32, residual = true);
kernel!(pub mod norm_back = "rmsnorm_backward", dtype = [f32, f16], weight_dtype = f32, residual = true, weight_grad = false);
kernel!(pub mod linear = "linear_forward", dtype = [f32, f16]);
kernel!(pub mod linear_back = "linear_backward_input", dtype = [f32, f16]);
kernel!(pub mod dense = "linear_forward", dtype = [f32, f16], low_rank = true);
kernel!(pub mod dense_back = "linear_backward_input", dtype = [f32, f16], low_rank = true, accumulate = [false, true]);
kernel!(pub mod weight_grad = "linear_backward_weight", dtype = [f32, f16]);
kernel!(pub mod rope = "rope_forward", dtype = [f32, f16], pairing = interleaved, in_place = true);
kernel!(pub mod rope_back = "rope_backward", dtype = [f32, f16], pairing = interleaved, in_place = true);
kernel!(pub mod attention = "attention_forward", dtype = [f32, f16], segments = true);
kernel!(pub mod fused_attention = "attention_forward", dtype = [f32, f16], fused = true, segments = true);
kernel!(pub mod attention_back = "attention_backward", dtype = [f32, f16], segments = true);
kernel!(pub mod fused_attention_back = "attention_backward", dtype = [f32, f16], fused = true, segments = true);
kernel!(pub mod swiglu = "gated_forward", dtype = [f32, f16]);
kernel!(pub mod fused_swiglu = "gated_forward", dtype = [f32, f16], fused = true);
kernel!(pub mod swiglu_back = "gated_backward", dtype = [f32, f16], in_place = true);
kernel!(pub mod fused_swiglu_back = "gated_backward", dtype = [f32, f16], in_place = true, fused = true);
kernel!(pub mod cross_entropy = "cross_entropy", dtype = [f32, f16], in_place = true, loss_scaling = true);
kernel!("cast", dtype = f32, to = f16);

kernel!(
    pub mod packed_embed = "embedding_forward",
    dtype = [f32, f16],
    weight_dtype = [q4_k, q5_k, q6_k, q8_0, q5_0, q4_0, q4_1, q5_1, q2_k, q3_k, iq4_nl, iq4_xs]
);
kernel!(
    pub mod packed = "linear_forward",
    dtype = [f32, f16],
    weight_dtype = [q4_k, q5_k, q6_k, q8_0, q5_0, q4_0, q4_1, q5_1, q2_k, q3_k, iq4_nl, iq4_xs],
    low_rank = true
);
kernel!(
    pub mod packed_back = "linear_backward_input",
    dtype = [f32, f16],
    weight_dtype = [q4_k, q5_k, q6_k, q8_0, q5_0, q4_0, q4_1, q5_1, q2_k, q3_k, iq4_nl, iq4_xs],
    low_rank = true,
    accumulate = [false, true]
);

/// A quantized format, as the file and each kernel call it.
#[derive(Clone, Copy)]
pub struct Format {
    pub kind: GGUFTensorType,
    embed: packed_embed::WeightDtype,
    forward: packed::WeightDtype,
    backward: packed_back::WeightDtype,
}

macro_rules! formats {
    ($($kind:ident => $name:ident),+) => {
        [$(Format {
            kind: GGUFTensorType::$kind,
            embed: packed_embed::WeightDtype::$name,
            forward: packed::WeightDtype::$name,
            backward: packed_back::WeightDtype::$name,
        }),+]
    };
}

pub const FORMATS: [Format; 12] = formats!(
    Q2_K => Q2K, Q3_K => Q3K, Q4_K => Q4K, Q5_K => Q5K, Q6_K => Q6K, IQ4_NL => Iq4Nl, IQ4_XS => Iq4Xs,
    Q4_0 => Q4_0, Q4_1 => Q4_1, Q5_0 => Q5_0, Q5_1 => Q5_1, Q8_0 => Q8_0
);

pub fn format_index(kind: GGUFTensorType) -> Option<usize> {
    FORMATS.iter().position(|format| format.kind == kind)
}

/// Loading a kernel compiles nothing, so those that a model never calls cost little.
pub struct Kernels<T: Float> {
    pub embed: embed::Kernel<T>,
    pub norm: norm::Kernel<T>,
    pub norm_back: norm_back::Kernel<T>,
    pub linear: linear::Kernel<T>,
    pub linear_back: linear_back::Kernel<T>,
    pub dense: dense::Kernel<T>,
    /// The first overwrites, and the second adds.
    pub dense_back: [dense_back::Kernel<T>; 2],
    pub weight_grad: weight_grad::Kernel<T>,
    pub rope: rope::Kernel<T>,
    pub rope_back: rope_back::Kernel<T>,
    pub attention: attention::Kernel<T>,
    pub fused_attention: fused_attention::Kernel<T>,
    pub attention_back: attention_back::Kernel<T>,
    pub fused_attention_back: fused_attention_back::Kernel<T>,
    pub swiglu: swiglu::Kernel<T>,
    pub fused_swiglu: fused_swiglu::Kernel<T>,
    pub swiglu_back: swiglu_back::Kernel<T>,
    pub fused_swiglu_back: fused_swiglu_back::Kernel<T>,
    pub cross_entropy: cross_entropy::Kernel<T>,
    /// By index in [`FORMATS`].
    pub packed: BTreeMap<usize, PackedKernels<T>>,
}

pub struct PackedKernels<T: Float> {
    pub embed: packed_embed::Kernel<T>,
    pub linear: packed::Kernel<T>,
    /// The first overwrites, and the second adds.
    pub linear_back: [packed_back::Kernel<T>; 2],
}

impl<T: Float> Kernels<T> {
    /// `formats` are the indices in [`FORMATS`] of those that the model has.
    pub fn new(gpu: &Gpu, formats: BTreeSet<usize>) -> Result<Self> {
        let packed = formats.into_iter().map(|index| {
            let format = FORMATS[index];
            let kernels = PackedKernels {
                embed: packed_embed::Kernel::new(gpu, format.embed)?,
                linear: packed::Kernel::new(gpu, format.forward)?,
                linear_back: [
                    packed_back::Kernel::new(gpu, format.backward, packed_back::Accumulate::False)?,
                    packed_back::Kernel::new(gpu, format.backward, packed_back::Accumulate::True)?,
                ],
            };
            Ok((index, kernels))
        });
        Ok(Self {
            embed: embed::Kernel::new(gpu)?,
            norm: norm::Kernel::new(gpu)?,
            norm_back: norm_back::Kernel::new(gpu)?,
            linear: linear::Kernel::new(gpu)?,
            linear_back: linear_back::Kernel::new(gpu)?,
            dense: dense::Kernel::new(gpu)?,
            dense_back: [
                dense_back::Kernel::new(gpu, dense_back::Accumulate::False)?,
                dense_back::Kernel::new(gpu, dense_back::Accumulate::True)?,
            ],
            weight_grad: weight_grad::Kernel::new(gpu)?,
            rope: rope::Kernel::new(gpu)?,
            rope_back: rope_back::Kernel::new(gpu)?,
            attention: attention::Kernel::new(gpu)?,
            fused_attention: fused_attention::Kernel::new(gpu)?,
            attention_back: attention_back::Kernel::new(gpu)?,
            fused_attention_back: fused_attention_back::Kernel::new(gpu)?,
            swiglu: swiglu::Kernel::new(gpu)?,
            fused_swiglu: fused_swiglu::Kernel::new(gpu)?,
            swiglu_back: swiglu_back::Kernel::new(gpu)?,
            fused_swiglu_back: fused_swiglu_back::Kernel::new(gpu)?,
            cross_entropy: cross_entropy::Kernel::new(gpu)?,
            packed: packed.collect::<Result<_>>()?,
        })
    }
}

/// The type of activations and their gradients: `f32` or `f16`.
pub trait Element: Float {
    /// Records a conversion of the optimizer's f32 weights into the copy that the matmuls read.
    fn convert(gpu: &Gpu, batch: &mut Batch, x: &Buffer<f32>, y: &mut Buffer<Self>) -> Result<()>;
}

impl Element for f32 {
    fn convert(_: &Gpu, batch: &mut Batch, x: &Buffer<f32>, y: &mut Buffer<Self>) -> Result<()> {
        batch.copy(x, y)
    }
}

impl Element for f16 {
    fn convert(gpu: &Gpu, batch: &mut Batch, x: &Buffer<f32>, y: &mut Buffer<Self>) -> Result<()> {
        let params = cast::Params { len: x.len() as u32 };
        batch.add(&cast::Kernel::new(gpu)?, cast::Args { params, x, y }).map(drop)
    }
}
