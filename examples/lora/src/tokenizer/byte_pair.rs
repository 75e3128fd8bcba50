//! Byte-level BPE (`tokenizer.ggml.model = "gpt2"`), on the `tokenizers` crate.

use std::collections::{HashMap, HashSet};
use std::sync::LazyLock;

use anyhow::{Context, Error, Result};
use tokenizers::models::bpe::{BPE, BpeConfig};
use tokenizers::pipeline::{Model, PostProcessor, PreTokenizer};
use tokenizers::pre_tokenizers::{Digits, Sequence, Split, SplitPattern};
use tokenizers::vocab::AddedVocabulary;
use tokenizers::{EncodeOptions, SplitDelimiterBehavior};
use unicode_categories::UnicodeCategories;

use super::vocabulary::{Defaults, Vocabulary};
use super::{SubwordModel, TokenSink};
use crate::ModelFile;

// `tokenizers` recognizes these exact patterns and runs them without a regex engine.
const GPT2_PATTERN: &str = r"'s|'t|'re|'ve|'m|'ll|'d| ?\p{L}+| ?\p{N}+| ?[^\s\p{L}\p{N}]+|\s+(?!\S)|\s+";
const LLAMA3_PATTERN: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
);
const QWEN2_PATTERN: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}",
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
);
const QWEN35_PATTERN: &str = concat!(
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?[\p{L}\p{M}]+|\p{N}",
    r"| ?[^\s\p{L}\p{M}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
);

/// The behaviour that a value of `tokenizer.ggml.pre` selects.
pub struct PreTokenizerSpec {
    name: &'static str,
    pattern: &'static str,
    /// Each digit becomes a word before `pattern` is applied.
    isolates_digits: bool,
    /// A word that is in the vocabulary is one token, even if no merges produce it.
    ignores_merges: bool,
    adds_bos: bool,
}

const GPT2: PreTokenizerSpec = PreTokenizerSpec {
    name: "gpt-2",
    pattern: GPT2_PATTERN,
    isolates_digits: false,
    ignores_merges: false,
    adds_bos: false,
};

/// Each has a fixture with ids from `llama-tokenize`.
const PRE_TOKENIZERS: [PreTokenizerSpec; 5] = [
    GPT2,
    PreTokenizerSpec { name: "smollm", isolates_digits: true, ..GPT2 },
    PreTokenizerSpec { name: "llama-bpe", pattern: LLAMA3_PATTERN, ignores_merges: true, adds_bos: true, ..GPT2 },
    PreTokenizerSpec { name: "qwen2", pattern: QWEN2_PATTERN, ..GPT2 },
    PreTokenizerSpec { name: "qwen35", pattern: QWEN35_PATTERN, ..GPT2 },
];

/// The byte that each character of a spelling stands for. Bytes that are not printable in Latin-1 are spelled with the
/// code points from U+0100 on.
static BYTE_ALPHABET: LazyLock<HashMap<char, u8>> = LazyLock::new(|| {
    let (printable, others): (Vec<u8>, Vec<u8>) =
        (0..=u8::MAX).partition(|byte| matches!(byte, 0x21..=0x7e | 0xa1..=0xac | 0xae..=0xff));
    printable.into_iter().map(|byte| (char::from(byte), byte)).chain(('\u{100}'..).zip(others)).collect()
});

pub fn find_pre_tokenizer(file: &ModelFile) -> Result<PreTokenizerSpec> {
    let name = file.get_string("tokenizer.ggml.pre")?.unwrap_or("default");
    PRE_TOKENIZERS.into_iter().find(|spec| spec.name == name).with_context(|| {
        let supported = PRE_TOKENIZERS.map(|spec| spec.name).join(", ");
        format!("the pre-tokenizer `{name}` is not supported; `tokenizer.ggml.pre` must be one of {supported}")
    })
}

impl PreTokenizerSpec {
    pub fn get_defaults(&self) -> Defaults {
        Defaults { bos_id: 11, eos_id: 11, adds_bos: self.adds_bos }
    }

    fn build(&self) -> tokenizers::Result<PreTokenizer> {
        let split = Split::new(SplitPattern::Regex(self.pattern.into()), SplitDelimiterBehavior::Isolated, false)?;
        let split = PreTokenizer::Split(split);
        Ok(match self.isolates_digits {
            true => PreTokenizer::Sequence(Sequence::new(vec![PreTokenizer::Digits(Digits::new(true)), split])),
            false => split,
        })
    }
}

pub struct BytePairModel {
    tokenizer: tokenizers::Tokenizer,
    /// Each token's length in bytes, by id. An id past the end is a placeholder for a byte that has no token.
    token_lengths: Vec<u32>,
}

impl BytePairModel {
    pub fn new(file: &ModelFile, vocabulary: &Vocabulary, spec: PreTokenizerSpec) -> Result<Self> {
        let mut config = BpeConfig::default();
        (config.byte_level, config.ignore_merges) = (true, spec.ignores_merges);
        let is_byte_level = |spelling: &str| spelling.chars().all(|c| BYTE_ALPHABET.contains_key(&c));
        let tokens = vocabulary.iter().filter(|(_, spelling)| is_byte_level(spelling));
        config.vocab = tokens.map(|(id, spelling)| (spelling.to_owned(), id)).collect();
        // llama.cpp omits a byte that has no token, but does not merge across it.
        for (character, &byte) in BYTE_ALPHABET.iter() {
            config.vocab.entry(character.to_string()).or_insert(vocabulary.spellings.len() as u32 + u32::from(byte));
        }
        let merges = file.get_array("tokenizer.ggml.merges", |value| value.as_str()?.split_once(' '))?;
        let merges = merges.context("it has no `tokenizer.ggml.merges`")?;
        // A repeated merge keeps its first rank.
        let mut seen = HashSet::new();
        let merges = merges.into_iter().filter(|&pair| seen.insert(pair));
        config.merges = merges.map(|(left, right)| (left.to_owned(), right.to_owned())).collect();
        let model = BPE::from_config(config).map_err(Error::from_boxed).context("invalid `tokenizer.ggml.merges`")?;

        let tokenizer = tokenizers::Tokenizer::from_parts(
            AddedVocabulary::new(),
            Vec::new(),
            None,
            spec.build().map_err(Error::from_boxed)?,
            Model::BPE(model),
            PostProcessor::default(),
            None,
            Default::default(),
            None,
            None,
        );
        let token_lengths = vocabulary.spellings.iter().map(|spelling| spelling.chars().count() as u32).collect();
        Ok(Self { tokenizer, token_lengths })
    }
}

impl SubwordModel for BytePairModel {
    /// Every pattern ends a word at these positions, whatever precedes or follows the two characters.
    fn is_chunk_boundary(&self, previous: char, next: char) -> bool {
        match next {
            ' ' => !previous.is_whitespace(),
            _ if next.is_alphanumeric() => false,
            _ => (next == '\n' || next.is_punctuation()) && (previous.is_ascii_digit() || previous.is_letter()),
        }
    }

    fn encode_chunk(&self, chunk: &str, _is_first_chunk: bool, emit: &mut TokenSink) -> Result<()> {
        let mut tokens = Vec::new();
        self.tokenizer.encode_into(chunk, &EncodeOptions::no_specials(), &mut tokens).map_err(Error::from_boxed)?;
        let mut offset = 0;
        for token in tokens {
            match self.token_lengths.get(token.id() as usize) {
                Some(&length) => {
                    emit(token.id(), offset..offset + length as usize);
                    offset += length as usize;
                }
                None => offset += 1,
            }
        }
        Ok(())
    }

    fn decode_token(&self, spelling: &str) -> Vec<u8> {
        spelling.chars().filter_map(|c| BYTE_ALPHABET.get(&c).copied()).collect()
    }
}
