//! The shape of a Llama model.

use anyhow::{Context, Result, bail, ensure};
use gguf_rs_lib::prelude::MetadataValue;

use crate::ModelFile;

/// A model's hyperparameters.
#[derive(Clone, Copy, Debug)]
pub struct Config {
    /// The number of transformer blocks.
    pub layers: u32,
    /// The width of the residual stream.
    pub width: u32,
    /// The width inside a feed-forward network.
    pub hidden: u32,
    /// Query heads.
    pub heads: u32,
    /// Key and value heads.
    pub kv_heads: u32,
    /// The width of a head.
    pub head_dim: u32,
    /// The number of tokens in the vocabulary.
    pub vocab: u32,
    /// RMSNorm's epsilon.
    pub eps: f32,
    /// RoPE's base.
    pub rope_base: f32,
    /// What RoPE divides positions by.
    pub rope_scaling_factor: f32,
    /// What RoPE multiplies queries and keys by.
    pub rope_attention_factor: f32,
}

/// The linear maps of a layer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "these are the usual names")]
pub enum Linear {
    Query,
    Key,
    Value,
    Output,
    Gate,
    Up,
    Down,
}

impl Linear {
    /// All of them.
    pub const ALL: [Self; 7] = [Self::Query, Self::Key, Self::Value, Self::Output, Self::Gate, Self::Up, Self::Down];

    /// The name of its weight in a GGUF file.
    pub fn name(self, layer: u32) -> String {
        let names = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"];
        format!("blk.{layer}.{}.weight", names[self as usize])
    }
}

/// No size in the metadata may pass this, so that the product of two fits in a `u32`.
const MAX_SIZE: u32 = u16::MAX as u32;

const BLOCK_COUNT: &str = "llama.block_count";
const EMBEDDING_LENGTH: &str = "llama.embedding_length";
const FEED_FORWARD_LENGTH: &str = "llama.feed_forward_length";
const VOCAB_SIZE: &str = "llama.vocab_size";
const HEAD_COUNT: &str = "llama.attention.head_count";
const HEAD_COUNT_KV: &str = "llama.attention.head_count_kv";
const KEY_LENGTH: &str = "llama.attention.key_length";
const VALUE_LENGTH: &str = "llama.attention.value_length";
const RMS_EPSILON: &str = "llama.attention.layer_norm_rms_epsilon";
const ROPE_BASE: &str = "llama.rope.freq_base";
const ROPE_DIMENSION_COUNT: &str = "llama.rope.dimension_count";
const ROPE_SCALE_LINEAR: &str = "llama.rope.scale_linear";
const ROPE_SCALING_TYPE: &str = "llama.rope.scaling.type";
const ROPE_SCALING_FACTOR: &str = "llama.rope.scaling.factor";
const ROPE_ATTENTION_FACTOR: &str = "llama.rope.scaling.attn_factor";

const APPLIED_KEYS: [&str; 15] = [
    BLOCK_COUNT,
    EMBEDDING_LENGTH,
    FEED_FORWARD_LENGTH,
    VOCAB_SIZE,
    HEAD_COUNT,
    HEAD_COUNT_KV,
    KEY_LENGTH,
    VALUE_LENGTH,
    RMS_EPSILON,
    ROPE_BASE,
    ROPE_DIMENSION_COUNT,
    ROPE_SCALE_LINEAR,
    ROPE_SCALING_TYPE,
    ROPE_SCALING_FACTOR,
    ROPE_ATTENTION_FACTOR,
];

impl Config {
    /// A linear map's outputs and inputs.
    pub fn shape(&self, linear: Linear) -> [u32; 2] {
        match linear {
            Linear::Query => [self.heads * self.head_dim, self.width],
            Linear::Key | Linear::Value => [self.kv_heads * self.head_dim, self.width],
            Linear::Output => [self.width, self.heads * self.head_dim],
            Linear::Gate | Linear::Up => [self.hidden, self.width],
            Linear::Down => [self.width, self.hidden],
        }
    }

    /// The factor of the attention scores. RoPE multiplies both queries and keys by `rope_attention_factor`.
    pub(crate) fn attention_scale(&self) -> f32 {
        self.rope_attention_factor.powi(2) / (self.head_dim as f32).sqrt()
    }

    /// Every hyperparameter, by its GGUF key.
    pub fn to_metadata(&self) -> Vec<(String, String)> {
        let Self { layers, width, hidden, heads, kv_heads, head_dim, vocab, eps, .. } = *self;
        let values = [
            (BLOCK_COUNT, layers.to_string()),
            (EMBEDDING_LENGTH, width.to_string()),
            (FEED_FORWARD_LENGTH, hidden.to_string()),
            (HEAD_COUNT, heads.to_string()),
            (HEAD_COUNT_KV, kv_heads.to_string()),
            (KEY_LENGTH, head_dim.to_string()),
            (VOCAB_SIZE, vocab.to_string()),
            (RMS_EPSILON, eps.to_string()),
            (ROPE_BASE, self.rope_base.to_string()),
            (ROPE_SCALING_FACTOR, self.rope_scaling_factor.to_string()),
            (ROPE_ATTENTION_FACTOR, self.rope_attention_factor.to_string()),
        ];
        values.into_iter().map(|(key, value)| (key.to_owned(), value)).collect()
    }

    /// Reads the hyperparameters. A key that may change the model's output, and is not applied, is an error.
    pub fn read(file: &ModelFile) -> Result<Self> {
        let architecture = file.get_string("general.architecture")?.context("it names no architecture")?;
        ensure!(architecture == "llama", "the architecture `{architecture}` is not supported; use a `llama` model");
        let get_size = |key: &str, default: Option<u32>| {
            let value = file.metadata().get(key).map_or(default, |value| value.as_u64()?.try_into().ok());
            let value = value.filter(|value| (1..=MAX_SIZE).contains(value));
            value.with_context(|| format!("`{key}` is missing, or is not a number from 1 to {MAX_SIZE}"))
        };

        let (width, heads) = (get_size(EMBEDDING_LENGTH, None)?, get_size(HEAD_COUNT, None)?);
        let head_dim = get_size(KEY_LENGTH, Some(width / heads))?;
        for key in [VALUE_LENGTH, ROPE_DIMENSION_COUNT] {
            let size = get_size(key, Some(head_dim))?;
            ensure!(size == head_dim, "`{key}` is {size}, and only the head size of {head_dim} is supported");
        }
        let scaling = file.get_string(ROPE_SCALING_TYPE)?.unwrap_or("linear");
        ensure!(matches!(scaling, "none" | "linear"), "the RoPE scaling `{scaling}` is not supported");
        check_unapplied_keys(file)?;
        let scaling_factor = file.get_float(ROPE_SCALING_FACTOR)?.or(file.get_float(ROPE_SCALE_LINEAR)?);
        Ok(Self {
            layers: get_size(BLOCK_COUNT, None)?,
            width,
            hidden: get_size(FEED_FORWARD_LENGTH, None)?,
            heads,
            kv_heads: get_size(HEAD_COUNT_KV, Some(heads))?,
            head_dim,
            vocab: file.shape("token_embd.weight")?[0].try_into().context("the vocabulary is too large")?,
            eps: file.get_float(RMS_EPSILON)?.with_context(|| format!("`{RMS_EPSILON}` is missing"))?,
            rope_base: file.get_float(ROPE_BASE)?.unwrap_or(10_000.0),
            rope_scaling_factor: scaling_factor.filter(|&factor| scaling == "linear" && factor != 0.0).unwrap_or(1.0),
            rope_attention_factor: file.get_float(ROPE_ATTENTION_FACTOR)?.unwrap_or(1.0),
        })
    }
}

/// Rejects each `llama.*` key that [`Config::read`] does not apply, unless it is known to have no effect.
fn check_unapplied_keys(file: &ModelFile) -> Result<()> {
    let context_length = file.metadata().get_u64("llama.context_length").unwrap_or(u64::MAX);
    let has_no_effect = |name: &str, value: &MetadataValue| match name {
        "context_length" | "rope.scaling.finetuned" | "rope.scaling.original_context_length" => true,
        "attention.causal" => value.as_bool() == Some(true),
        "attention.sliding_window" => value.as_u64().is_some_and(|window| window == 0 || window >= context_length),
        "attention.clamp_kqv" | "attention.max_alibi_bias" => value.as_f64() == Some(0.0),
        "expert_count" | "expert_used_count" | "pooling_type" => value.as_u64() == Some(0),
        "tensor_data_layout" => value.as_str() == Some("Meta AI original pth"),
        "use_parallel_residual" => value.as_bool() == Some(false),
        _ => false,
    };
    let unsupported = file.metadata().iter().filter(|(key, value)| {
        !APPLIED_KEYS.contains(&key.as_str())
            && key.strip_prefix("llama.").is_some_and(|name| !has_no_effect(name, value))
    });
    match unsupported.min_by_key(|(key, _)| *key) {
        Some((key, value)) => bail!("the metadata `{key}` = {} is not supported", value.to_string_representation()),
        None => Ok(()),
    }
}
