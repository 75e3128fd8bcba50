//! Frozen matrices. Those that read the same input are stacked: one large matmul is faster than several small ones.

use anyhow::{Context, Result, ensure};
use gguf_rs_lib::prelude::GGUFTensorType::{Q5_0, Q8_0};
use kernel_runtime::{Buffer, Float, Gpu};

use crate::ModelFile;
use crate::gguf::Tensor;
use crate::kernels::format_index;

pub enum Matrix<T> {
    /// Blocks, and their index in [`FORMATS`](crate::kernels::FORMATS).
    Packed(Buffer<u8>, usize),
    Dense(Buffer<T>),
}

/// One or more of the file's matrices, whose outputs lie side by side.
pub struct Projection<T> {
    pub matrix: Matrix<T>,
    /// Each one's name and outputs.
    pub parts: Vec<(String, u32)>,
    pub inputs: u32,
}

impl<T: Float> Projection<T> {
    pub fn load(gpu: &Gpu, file: &mut ModelFile, name: &str, [outputs, inputs]: [u32; 2]) -> Result<Self> {
        Self::upload(gpu, file.tensor(name, &[outputs, inputs])?, vec![(name.to_owned(), outputs)], inputs)
    }

    /// One projection of all parts where they share a format, and otherwise one for each.
    pub fn load_stacked(gpu: &Gpu, file: &mut ModelFile, parts: Vec<(String, u32)>, inputs: u32) -> Result<Vec<Self>> {
        let tensors = parts.iter().map(|(name, outputs)| file.tensor(name, &[*outputs, inputs]));
        let tensors = tensors.collect::<Result<Vec<_>>>()?;
        match tensors[1..].iter().try_fold(tensors[0].clone(), stack) {
            Some(all) => Ok(vec![Self::upload(gpu, all, parts, inputs)?]),
            None => {
                tensors.into_iter().zip(parts).map(|(one, part)| Self::upload(gpu, one, vec![part], inputs)).collect()
            }
        }
    }

    pub fn outputs(&self) -> u32 {
        self.parts.iter().map(|(_, outputs)| outputs).sum()
    }

    fn upload(gpu: &Gpu, tensor: Tensor, parts: Vec<(String, u32)>, inputs: u32) -> Result<Self> {
        let (matrix, bytes) = match tensor {
            Tensor::Packed(blocks, kind) => {
                let format = format_index(kind).context("the format has no kernel")?;
                (gpu.upload(&blocks).map(|all| Matrix::Packed(all, format)), blocks.len())
            }
            Tensor::Dense(values) => {
                let values: Vec<_> = values.into_iter().map(T::from_f32).collect();
                (gpu.upload(&values).map(Matrix::Dense), size_of_val(&*values))
            }
        };
        let (name, limit) = (&parts[0].0, gpu.limits().max_storage_buffer_binding_size);
        ensure!(
            bytes as u64 <= limit,
            "the tensor `{name}` needs {bytes} bytes, and this device binds at most {limit}; use a smaller quantization"
        );
        let matrix = matrix.with_context(|| format!("cannot upload the tensor `{name}`"))?;
        Ok(Self { matrix, parts, inputs })
    }
}

/// The rows of both, if one format holds them exactly. Q4_K_M often has Q8_0 values under Q5_0 queries and keys.
fn stack(top: Tensor, bottom: &Tensor) -> Option<Tensor> {
    match (top, bottom) {
        (Tensor::Dense(top), Tensor::Dense(bottom)) => Some(Tensor::Dense([&top[..], bottom].concat())),
        (Tensor::Packed(top, kind), Tensor::Packed(bottom, same)) if kind == *same => {
            Some(Tensor::Packed([&top[..], bottom].concat(), kind))
        }
        (Tensor::Packed(top, Q5_0), Tensor::Packed(_, Q8_0)) => {
            stack(Tensor::Packed(top.as_chunks().0.iter().flat_map(widen).collect(), Q8_0), bottom)
        }
        _ => None,
    }
}

/// A Q5_0 block as a Q8_0 one. Both are an f16 scale and 32 integers: here a word of fifth bits, and then nibbles.
fn widen(block: &[u8; 22]) -> impl Iterator<Item = u8> {
    let integer = |at: usize| {
        let (fifth, nibble) = (block[2 + at / 8] >> (at % 8) & 1, block[6 + at % 16] >> (at / 16 * 4) & 15);
        (fifth << 4 | nibble).wrapping_sub(16)
    };
    block[..2].iter().copied().chain((0..32).map(integer))
}
