//! The token list of a GGUF file, and the roles that llama.cpp gives its tokens.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};

use crate::ModelFile;

/// A data set stores a token id in 22 bits.
pub const MAX_VOCABULARY_SIZE: u32 = 1 << 22;

/// The values of `tokenizer.ggml.token_type` for unknown, control and user-defined tokens.
const SPECIAL_TYPES: [i64; 3] = [2, 3, 4];

/// llama.cpp stops generating at these, and makes them control tokens whatever their type in the file.
const END_OF_GENERATION_SPELLINGS: [&str; 19] = [
    "</s>",
    "<EOT>",
    "<end_of_turn>",
    "<end_of_utterance>",
    "<eos>",
    "<turn|>",
    "<|call|>",
    "<|calls|>",
    "<|end_of_text|>",
    "<|endoftext|>",
    "<|end|>",
    "<|eom_id|>",
    "<|eot_id|>",
    "<|flush|>",
    "<|im_end|>",
    "<|return|>",
    "<｜end▁of▁sentence｜>",
    "[EOS]",
    "[EOT]",
];

/// For each fill-in-the-middle role: the keys that assign it, and the spellings of which llama.cpp makes one a control
/// token when the file has none of those keys.
const INFILL_ROLES: [(&[&str], &[&str]); 6] = [
    (&["fim_pre", "prefix"], &["<|fim_prefix|>", "<fim-prefix>", "<fim_prefix>", "<PRE>", "▁<PRE>"]),
    (&["fim_suf", "suffix"], &["<|fim_suffix|>", "<fim-suffix>", "<fim_suffix>", "<SUF>", "▁<SUF>"]),
    (&["fim_mid", "middle"], &["<|fim_middle|>", "<fim-middle>", "<fim_middle>", "<MID>", "▁<MID>"]),
    (&["fim_pad"], &["<|fim_pad|>", "<fim-pad>", "<fim_pad>", "<PAD>"]),
    (&["fim_rep"], &["<|fim_repo|>", "<|repo_name|>", "<fim-repo>", "<REPO>", "<reponame>"]),
    (&["fim_sep"], &["<|file_sep|>"]),
];

/// What llama.cpp assumes for the keys that a file omits.
pub struct Defaults {
    pub bos_id: u32,
    pub eos_id: u32,
    pub adds_bos: bool,
}

pub struct Vocabulary {
    /// Indexed by token id.
    pub spellings: Vec<String>,
    /// Indexed by token id: whether the token is matched in the text before the rest is tokenized.
    pub is_special: Vec<bool>,
    pub bos_id: u32,
    pub eos_id: u32,
    pub adds_bos: bool,
    pub adds_eos: bool,
    pub end_of_generation_ids: Vec<u32>,
}

impl Vocabulary {
    pub fn read(file: &ModelFile, defaults: Defaults) -> Result<Self> {
        let spellings = file.get_array("tokenizer.ggml.tokens", |value| value.as_str())?;
        let spellings = spellings.context("it has no `tokenizer.ggml.tokens`")?;
        let size = spellings.len();
        ensure!(size <= MAX_VOCABULARY_SIZE as usize, "it has {size} tokens; the limit is {MAX_VOCABULARY_SIZE}");
        let mut ids = HashMap::with_capacity(size);
        for (id, &spelling) in (0u32..).zip(&spellings).filter(|(_, spelling)| !spelling.is_empty()) {
            if let Some(first_id) = ids.insert(spelling, id) {
                bail!("`tokenizer.ggml.tokens` lists {spelling:?} twice, as ids {first_id} and {id}");
            }
        }
        let get_id = |role: &str, default: Option<u32>| {
            let key = format!("tokenizer.ggml.{role}_token_id");
            match file.get_integer(&key)?.or(default.map(u64::from)) {
                Some(id) if id >= size as u64 => bail!("`{key}` is {id}, outside the vocabulary of {size} tokens"),
                id => Ok(id.map(|id| id as u32)),
            }
        };

        let types = file.get_array("tokenizer.ggml.token_type", |value| value.as_i64())?;
        let mut is_special: Vec<_> = match types {
            Some(types) => types.iter().map(|token_type| SPECIAL_TYPES.contains(token_type)).collect(),
            None => vec![false; size],
        };
        ensure!(is_special.len() >= size, "`tokenizer.ggml.token_type` has fewer entries than the {size} tokens");
        let find_id = |spelling: &&str| ids.get(spelling).copied();
        let mut end_of_generation_ids: Vec<_> = END_OF_GENERATION_SPELLINGS.iter().filter_map(find_id).collect();
        let has_key = |role: &&str| file.metadata().contains_key(&format!("tokenizer.ggml.{role}_token_id"));
        let unassigned_roles = INFILL_ROLES.iter().filter(|(roles, _)| !roles.iter().any(has_key));
        let infill_ids = unassigned_roles.filter_map(|(_, spellings)| spellings.iter().find_map(find_id));
        infill_ids.chain(end_of_generation_ids.iter().copied()).for_each(|id| is_special[id as usize] = true);

        let bos_id = get_id("bos", Some(defaults.bos_id))?.unwrap_or(defaults.bos_id);
        let eos_id = get_id("eos", Some(defaults.eos_id))?.unwrap_or(defaults.eos_id);
        end_of_generation_ids.extend([Some(eos_id), get_id("eot", None)?, get_id("eom", None)?].into_iter().flatten());
        Ok(Self {
            spellings: spellings.into_iter().map(str::to_owned).collect(),
            is_special,
            bos_id,
            eos_id,
            adds_bos: file.get_bool("tokenizer.ggml.add_bos_token")?.unwrap_or(defaults.adds_bos),
            adds_eos: file.get_bool("tokenizer.ggml.add_eos_token")?.unwrap_or(false),
            end_of_generation_ids,
        })
    }

    /// The id and spelling of each token whose spelling is not empty.
    pub fn iter(&self) -> impl Iterator<Item = (u32, &str)> {
        (0..).zip(self.spellings.iter().map(String::as_str)).filter(|(_, spelling)| !spelling.is_empty())
    }
}
