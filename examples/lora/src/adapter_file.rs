//! The GGUF file that llama.cpp's `--lora` reads.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use gguf_rs_lib::prelude::{GGUFBuilder, MetadataValue};

use crate::gguf::Tensor;
use crate::{Layout, ModelFile};

const ALPHA_KEY: &str = "adapter.lora.alpha";
const REQUIRED_METADATA: [(&str, &str); 3] =
    [("general.architecture", "llama"), ("general.type", "adapter"), ("adapter.type", "lora")];

/// An adapter's tensors. It may cover only some linear maps, each with a rank of its own.
#[derive(Default)]
pub struct AdapterFile {
    /// 0 means that the adapters are not scaled.
    alpha: f32,
    /// The rows, columns and elements of each tensor, by name.
    tensors: BTreeMap<String, ([usize; 2], Vec<f32>)>,
}

impl AdapterFile {
    /// The bytes of the file for `weights`.
    pub fn serialize(layout: &Layout, weights: &[f32], alpha: f32) -> Result<Vec<u8>> {
        let mut file = GGUFBuilder::new().add_metadata(ALPHA_KEY, MetadataValue::F32(alpha));
        for (key, value) in REQUIRED_METADATA {
            file = file.add_metadata(key, MetadataValue::String(value.to_owned()));
        }
        for factor in &layout.factors {
            let innermost_first = factor.shape.iter().rev().map(|&size| size as u64).collect();
            file = file.add_f32_tensor(&factor.name, innermost_first, factor.gather(weights))?;
        }
        Ok(file.build_to_bytes()?.0)
    }

    /// Reads an adapter whose tensors are F32, F16 or BF16.
    pub fn read(path: &Path) -> Result<Self> {
        let mut file = ModelFile::open(path)?;
        for (key, expected) in REQUIRED_METADATA {
            ensure!(file.get_string(key)? == Some(expected), "it is not a LoRA adapter: `{key}` must be `{expected}`");
        }
        let has_invocation = file.metadata().contains_key("adapter.alora.invocation_tokens");
        ensure!(!has_invocation, "`adapter.alora.invocation_tokens` is not supported");
        let mut adapter = Self { alpha: file.get_float(ALPHA_KEY)?.unwrap_or(0.0), tensors: BTreeMap::new() };
        for name in file.tensor_names().into_iter().map(str::to_owned).collect::<Vec<_>>() {
            let [rows, cols] = file.shape(&name)?[..] else { bail!("the tensor `{name}` is not a matrix") };
            let Tensor::Dense(values) = file.tensor(&name, &[rows.try_into()?, cols.try_into()?])? else {
                bail!("the tensor `{name}` is quantized; use an adapter of F32, F16 or BF16");
            };
            adapter.tensors.insert(name, ([rows as usize, cols as usize], values));
        }
        Ok(adapter)
    }

    /// The rank and alpha of a [`Layout`] that holds every tensor.
    pub(crate) fn get_rank_and_alpha(&self) -> (usize, f32) {
        let ranks = self.tensors.iter().filter(|(name, _)| name.ends_with(".lora_a")).map(|(_, ([rank, _], _))| *rank);
        let rank = ranks.fold(1, usize::max);
        (rank, if self.alpha == 0.0 { rank as f32 } else { self.alpha })
    }

    /// The vector of `layout`. A lower rank is padded with zeros, and its different scale is folded into `B`.
    pub(crate) fn to_weights(&self, layout: &Layout) -> Result<Vec<f32>> {
        if let Some(name) = self.tensors.keys().find(|&name| layout.factors.iter().all(|factor| factor.name != *name)) {
            bail!("the adapter's tensor `{name}` belongs to none of the linear maps of the model's layers");
        }
        let mut weights = vec![0.0; layout.len];
        for [a, b] in layout.factors.as_chunks().0 {
            if !self.tensors.contains_key(&a.name) && !self.tensors.contains_key(&b.name) {
                continue;
            }
            let get_tensor = |name| self.tensors.get(name).with_context(|| format!("the adapter has no `{name}`"));
            let ((a_shape, a_values), (b_shape, b_values)) = (get_tensor(&a.name)?, get_tensor(&b.name)?);
            let (rank, padded_rank) = (a_shape[0], a.shape[0]);
            for (name, actual, expected) in
                [(&a.name, a_shape, [rank, a.shape[1]]), (&b.name, b_shape, [b.shape[0], rank])]
            {
                ensure!(
                    *actual == expected,
                    "the adapter's `{name}` has the shape {actual:?}, but the model needs {expected:?}"
                );
            }
            let scale = if self.alpha == 0.0 { 1.0 } else { padded_rank as f32 / rank as f32 };
            let b_indices = b.indices().enumerate().filter(|(offset, _)| offset % padded_rank < rank);
            a.indices().zip(a_values).for_each(|(index, value)| weights[index] = *value);
            b_indices.zip(b_values).for_each(|((_, index), value)| weights[index] = scale * value);
        }
        Ok(weights)
    }
}
