//! The frozen model on the GPU.

use std::collections::BTreeSet;

use anyhow::Result;
use kernel_runtime::{Buffer, Float, Gpu};

use crate::projection::{Matrix, Projection};
use crate::{Config, Linear, ModelFile};

/// A Llama model for activations of type `T`. Quantized weights stay packed.
pub struct Model<T> {
    /// Its hyperparameters.
    pub config: Config,
    /// The CRC-32 of its tensors.
    pub checksum: u32,
    pub(crate) embedding: Projection<T>,
    pub(crate) layers: Vec<Layer<T>>,
    pub(crate) output_norm: Buffer<f32>,
    /// `None` where the embedding table serves as the output head too.
    pub(crate) head: Option<Projection<T>>,
    pub(crate) rope_frequencies: Buffer<f32>,
}

pub(crate) struct Layer<T> {
    pub attention_norm: Buffer<f32>,
    /// One projection or three.
    pub qkv: Vec<Projection<T>>,
    pub output: Projection<T>,
    pub feed_forward_norm: Buffer<f32>,
    /// One projection or two.
    pub gate_up: Vec<Projection<T>>,
    pub down: Projection<T>,
}

impl<T: Float> Model<T> {
    /// Uploads all of a file's tensors.
    pub fn load(gpu: &Gpu, mut file: ModelFile) -> Result<Self> {
        let config = Config::read(&file)?;
        let has_head = file.has("output.weight");
        let mut table = |name| Projection::load(gpu, &mut file, name, [config.vocab, config.width]);
        let (embedding, head) = (table("token_embd.weight")?, has_head.then(|| table("output.weight")).transpose()?);
        let layers = (0..config.layers).map(|index| Layer::load(gpu, &mut file, &config, index));
        let layers = layers.collect::<Result<_>>()?;
        let output_norm = gpu.upload(&file.vector("output_norm.weight", config.width)?)?;
        let rope_frequencies = gpu.upload(&rope_frequencies(&mut file, &config)?)?;
        Ok(Self { config, checksum: file.finish()?, embedding, layers, output_norm, head, rope_frequencies })
    }

    /// The indices in [`FORMATS`](crate::kernels::FORMATS) of its quantized matrices.
    pub(crate) fn list_formats(&self) -> BTreeSet<usize> {
        let projections = self.projections().chain([&self.embedding]).chain(&self.head);
        let formats = projections.filter_map(|projection| match projection.matrix {
            Matrix::Packed(_, format) => Some(format),
            Matrix::Dense(_) => None,
        });
        formats.collect()
    }

    /// Those that get adapters.
    pub(crate) fn projections(&self) -> impl Iterator<Item = &Projection<T>> {
        self.layers
            .iter()
            .flat_map(|layer| layer.qkv.iter().chain([&layer.output]).chain(&layer.gate_up).chain([&layer.down]))
    }
}

impl<T: Float> Layer<T> {
    fn load(gpu: &Gpu, file: &mut ModelFile, config: &Config, index: u32) -> Result<Self> {
        use Linear::{Down, Gate, Key, Output, Query, Up, Value};
        let part = |linear: Linear| (linear.name(index), config.shape(linear)[0]);
        Ok(Self {
            attention_norm: gpu.upload(&file.vector(&format!("blk.{index}.attn_norm.weight"), config.width)?)?,
            qkv: Projection::load_stacked(gpu, file, [Query, Key, Value].map(part).into(), config.width)?,
            output: Projection::load(gpu, file, &Output.name(index), config.shape(Output))?,
            feed_forward_norm: gpu.upload(&file.vector(&format!("blk.{index}.ffn_norm.weight"), config.width)?)?,
            gate_up: Projection::load_stacked(gpu, file, [Gate, Up].map(part).into(), config.width)?,
            down: Projection::load(gpu, file, &Down.name(index), config.shape(Down))?,
        })
    }
}

/// Radians a position for each pair of a head. Llama 3 slows some of them by factors of their own.
fn rope_frequencies(file: &mut ModelFile, config: &Config) -> Result<Vec<f32>> {
    let (name, pairs) = ("rope_freqs.weight", config.head_dim / 2);
    let factors = if file.has(name) { file.vector(name, pairs)? } else { vec![1.0; pairs as usize] };
    let frequency = |pair: u32| config.rope_base.powf(-(pair as f32) / pairs as f32) / config.rope_scaling_factor;
    Ok((0..).zip(factors).map(|(pair, factor)| frequency(pair) / factor).collect())
}
