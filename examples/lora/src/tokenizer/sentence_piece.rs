//! SentencePiece BPE (`tokenizer.ggml.model = "llama"`).
//!
//! The adjacent pair whose concatenation has the highest score is merged first, and the leftmost of equal scores. The
//! `tokenizers` crate needs a distinct rank for each merge, so it cannot express that tie-break, and vocabularies do
//! have equal scores.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap, HashSet};
use std::ops::Range;

use anyhow::{Context, Result, ensure};

use super::vocabulary::{Defaults, Vocabulary};
use super::{SubwordModel, TokenSink};
use crate::ModelFile;

pub const DEFAULTS: Defaults = Defaults { bos_id: 1, eos_id: 2, adds_bos: true };

/// The spelling of a space.
const SPACE_SYMBOL: char = '▁';

#[derive(Clone, Copy)]
struct Entry {
    id: u32,
    /// The number of tokens with a higher score.
    rank: u32,
}

pub struct SentencePieceModel {
    entries: HashMap<String, Entry>,
    /// The pairs of characters that are adjacent in some token.
    bigrams: HashSet<(char, char)>,
    adds_space_prefix: bool,
}

/// A node of the doubly linked list that merges shorten.
struct Symbol {
    /// In the escaped text. It is empty once the symbol is merged into its predecessor.
    range: Range<usize>,
    /// Where the symbol starts in the original text.
    source_offset: usize,
    previous: Option<usize>,
    next: usize,
}

impl SentencePieceModel {
    pub fn new(file: &ModelFile, vocabulary: &Vocabulary) -> Result<Self> {
        let size = vocabulary.spellings.len();
        let scores = file.get_array("tokenizer.ggml.scores", |value| {
            value.as_f64().or(value.as_i64().map(|score| score as f64)).filter(|score| !score.is_nan())
        })?;
        let scores = scores.unwrap_or_else(|| vec![0.0; size]);
        ensure!(scores.len() >= size, "`tokenizer.ggml.scores` has fewer entries than the {size} tokens");
        let mut descending_scores = scores.clone();
        descending_scores.sort_by(|a, b| b.total_cmp(a));
        let entries = vocabulary.iter().map(|(id, spelling)| {
            let rank = descending_scores.partition_point(|&score| score > scores[id as usize]) as u32;
            (spelling.to_owned(), Entry { id, rank })
        });
        Ok(Self {
            entries: entries.collect(),
            bigrams: vocabulary.iter().flat_map(|(_, text)| text.chars().zip(text.chars().skip(1))).collect(),
            adds_space_prefix: file.get_bool("tokenizer.ggml.add_space_prefix")?.unwrap_or(true),
        })
    }

    fn merge_symbols(&self, text: &str, symbols: &mut [Symbol]) {
        // A candidate is (rank, index of the left symbol, end of the right symbol).
        let find_candidate = |symbols: &[Symbol], left: usize| {
            let end = symbols.get(symbols[left].next)?.range.end;
            Some(Reverse((self.entries.get(&text[symbols[left].range.start..end])?.rank, left, end)))
        };
        let mut candidates: BinaryHeap<_> = (0..symbols.len()).filter_map(|i| find_candidate(symbols, i)).collect();
        while let Some(Reverse((_, left, end))) = candidates.pop() {
            let right = symbols[left].next;
            if symbols[left].range.is_empty() || symbols.get(right).is_none_or(|right| right.range.end != end) {
                continue;
            }
            let next = symbols[right].next;
            (symbols[left].range.end, symbols[left].next, symbols[right].range.start) = (end, next, end);
            if let Some(next) = symbols.get_mut(next) {
                next.previous = Some(left);
            }
            let changed = symbols[left].previous.into_iter().chain([left]);
            candidates.extend(changed.filter_map(|index| find_candidate(symbols, index)));
        }
    }

    fn find_byte_token(&self, byte: u8) -> Result<u32> {
        let spelling = format!("<0x{byte:02X}>");
        let entry = self.entries.get(&spelling).or_else(|| self.entries.get(str::from_utf8(&[byte]).ok()?));
        Ok(entry.with_context(|| format!("the text needs the byte token {spelling}, which the vocabulary lacks"))?.id)
    }
}

fn escape_space(character: char) -> char {
    if character == ' ' { SPACE_SYMBOL } else { character }
}

impl SubwordModel for SentencePieceModel {
    fn is_chunk_boundary(&self, previous: char, next: char) -> bool {
        !self.bigrams.contains(&(escape_space(previous), escape_space(next)))
    }

    fn encode_chunk(&self, chunk: &str, is_first_chunk: bool, emit: &mut TokenSink) -> Result<()> {
        let prefix = (is_first_chunk && self.adds_space_prefix).then_some((0, ' '));
        let (mut text, mut symbols) = (String::new(), Vec::new());
        for (index, (source_offset, character)) in prefix.into_iter().chain(chunk.char_indices()).enumerate() {
            let start = text.len();
            text.push(escape_space(character));
            let range = start..text.len();
            symbols.push(Symbol { range, source_offset, previous: index.checked_sub(1), next: index + 1 });
        }
        self.merge_symbols(&text, &mut symbols);

        for symbol in symbols.iter().filter(|symbol| !symbol.range.is_empty()) {
            let source = symbol.source_offset..symbols.get(symbol.next).map_or(chunk.len(), |next| next.source_offset);
            let spelling = &text[symbol.range.clone()];
            if let Some(entry) = self.entries.get(spelling) {
                emit(entry.id, source);
                continue;
            }
            for byte in spelling.bytes() {
                emit(self.find_byte_token(byte)?, source.clone());
            }
        }
        Ok(())
    }

    fn decode_token(&self, spelling: &str) -> Vec<u8> {
        let hex_digits = spelling.strip_prefix("<0x").and_then(|rest| rest.strip_suffix('>'));
        match hex_digits.and_then(|digits| u8::from_str_radix(digits, 16).ok()) {
            Some(byte) => vec![byte],
            None => spelling.replace(SPACE_SYMBOL, " ").into_bytes(),
        }
    }
}
