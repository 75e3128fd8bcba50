//! Tokenization with a GGUF file's vocabulary, with the same result as llama.cpp's `llama-tokenize`.

mod byte_pair;
mod sentence_piece;
mod special;
mod vocabulary;

use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use byte_pair::BytePairModel;
use sentence_piece::SentencePieceModel;
use special::{Fragment, SpecialTokens};
pub(crate) use vocabulary::MAX_VOCABULARY_SIZE;
use vocabulary::Vocabulary;

use crate::ModelFile;

/// A model needs tens of bytes of scratch memory per byte of text, so it gets the text in chunks of about this size.
const CHUNK_BYTES: usize = 4 << 10;
/// The limit on a chunk, which grows until it reaches a position that no token can span.
const MAX_CHUNK_BYTES: usize = 16 << 20;

/// Receives each token's id and its byte range in the text.
type TokenSink<'a> = dyn FnMut(u32, Range<usize>) + 'a;

/// Tokenizes the text between special tokens.
trait SubwordModel {
    /// Whether splitting a text between these two characters leaves its tokens unchanged.
    fn is_chunk_boundary(&self, previous: char, next: char) -> bool;

    /// `is_first_chunk` is true at the start of the text and after a special token.
    fn encode_chunk(&self, chunk: &str, is_first_chunk: bool, emit: &mut TokenSink) -> Result<()>;

    /// The text of a token that is not special. It may be part of a UTF-8 sequence.
    fn decode_token(&self, spelling: &str) -> Vec<u8>;
}

/// A model's tokenizer. Control and user-defined tokens are recognized in the text.
pub struct Tokenizer {
    vocabulary: Vocabulary,
    special_tokens: SpecialTokens,
    model: Box<dyn SubwordModel>,
}

impl Tokenizer {
    /// Builds the tokenizer from the file's metadata. A kind that was not compared with llama.cpp is an error.
    pub fn from_gguf(file: &ModelFile) -> Result<Self> {
        let kind = file.get_string("tokenizer.ggml.model")?.context("it has no `tokenizer.ggml.model`")?;
        let (vocabulary, model): (_, Box<dyn SubwordModel>) = match kind {
            "llama" => {
                let vocabulary = Vocabulary::read(file, sentence_piece::DEFAULTS)?;
                let model = SentencePieceModel::new(file, &vocabulary)?;
                (vocabulary, Box::new(model))
            }
            "gpt2" => {
                let pre_tokenizer = byte_pair::find_pre_tokenizer(file)?;
                let vocabulary = Vocabulary::read(file, pre_tokenizer.get_defaults())?;
                let model = BytePairModel::new(file, &vocabulary, pre_tokenizer)?;
                (vocabulary, Box::new(model))
            }
            _ => bail!("the tokenizer `{kind}` is not supported; `tokenizer.ggml.model` must be `llama` or `gpt2`"),
        };
        Ok(Self { special_tokens: SpecialTokens::new(file, &vocabulary)?, vocabulary, model })
    }

    /// Calls `emit` with each token's id and byte range in `text`. Adds neither BOS nor EOS.
    pub fn encode(&self, text: &str, emit: &mut dyn FnMut(u32, Range<usize>)) -> Result<()> {
        self.special_tokens.split(text, 0..text.len(), &mut |fragment| match fragment {
            Fragment::Token(id, range) => {
                emit(id, range);
                Ok(())
            }
            Fragment::Text(range) => {
                let mut start = range.start;
                while start < range.end {
                    let chunk = self.take_chunk(&text[start..range.end])?;
                    let mut emit_shifted = |id, range: Range<usize>| emit(id, start + range.start..start + range.end);
                    self.model.encode_chunk(chunk, start == range.start, &mut emit_shifted)?;
                    start += chunk.len();
                }
                Ok(())
            }
        })
    }

    /// The text of a token. It may be part of a UTF-8 sequence.
    pub fn decode_token(&self, id: u32) -> Vec<u8> {
        let spelling = self.get_spelling(id);
        if self.vocabulary.is_special[id as usize] { spelling.into() } else { self.model.decode_token(spelling) }
    }

    /// A token as the vocabulary lists it.
    pub(crate) fn get_spelling(&self, id: u32) -> &str {
        &self.vocabulary.spellings[id as usize]
    }

    pub(crate) fn bos_id(&self) -> u32 {
        self.vocabulary.bos_id
    }

    pub(crate) fn eos_id(&self) -> u32 {
        self.vocabulary.eos_id
    }

    /// Whether llama.cpp starts every prompt with BOS.
    pub(crate) fn adds_bos(&self) -> bool {
        self.vocabulary.adds_bos
    }

    /// Whether llama.cpp ends every prompt with EOS.
    pub(crate) fn adds_eos(&self) -> bool {
        self.vocabulary.adds_eos
    }

    /// The tokens at which llama.cpp stops generating.
    pub(crate) fn end_of_generation_ids(&self) -> &[u32] {
        &self.vocabulary.end_of_generation_ids
    }

    /// The longest special token that `text` starts with.
    pub(crate) fn find_special_prefix(&self, text: &str) -> Option<&str> {
        self.special_tokens.find_prefix(text)
    }

    /// The prefix of `text` up to the first chunk boundary past [`CHUNK_BYTES`].
    fn take_chunk<'a>(&self, text: &'a str) -> Result<&'a str> {
        let start = text.floor_char_boundary(CHUNK_BYTES);
        let tail = &text[start..];
        let mut pairs = tail.chars().zip(tail.char_indices().skip(1)).take(MAX_CHUNK_BYTES);
        let boundary = pairs.find(|&(previous, (_, next))| self.model.is_chunk_boundary(previous, next));
        let length = boundary.map_or(text.len(), |(_, (offset, _))| start + offset);
        ensure!(
            length <= MAX_CHUNK_BYTES,
            "the text has over {} MiB without a word boundary, which is the limit; insert spaces or line breaks",
            MAX_CHUNK_BYTES >> 20
        );
        Ok(&text[..length])
    }
}
