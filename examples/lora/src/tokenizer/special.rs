//! Splits text at control and user-defined tokens.
//!
//! Where two overlap, llama.cpp takes the longer one, even if it starts later. The `tokenizers` crate takes the
//! leftmost, so its added vocabulary is not used.

use std::cmp::Reverse;
use std::ops::Range;

use aho_corasick::AhoCorasick;
use anyhow::Result;

use super::vocabulary::Vocabulary;
use crate::ModelFile;

/// A byte range of the text.
pub enum Fragment {
    Token(u32, Range<usize>),
    Text(Range<usize>),
}

struct SpecialToken {
    id: u32,
    spelling: String,
    /// Whether the ASCII white space after the token is discarded.
    strips_right: bool,
}

pub struct SpecialTokens {
    /// Longest first, which is the order of precedence.
    tokens: Vec<SpecialToken>,
    /// Its patterns have the indices of `tokens`.
    matcher: AhoCorasick,
}

impl SpecialTokens {
    pub fn new(file: &ModelFile, vocabulary: &Vocabulary) -> Result<Self> {
        // GGUF has no field for stripping, so llama.cpp infers it from the model's name.
        let name = file.get_string("general.name")?.unwrap_or_default().to_ascii_lowercase();
        let is_phi3 = name.contains("phi-3") || name.contains("phi3");
        let tokens = vocabulary.iter().filter(|&(id, _)| vocabulary.is_special[id as usize]).map(|(id, spelling)| {
            let strips_right = is_phi3 && !matches!(spelling, "<unk>" | "<s>" | "<|endoftext|>");
            SpecialToken { id, spelling: spelling.to_owned(), strips_right }
        });
        let mut tokens: Vec<_> = tokens.collect();
        tokens.sort_by_key(|token| Reverse(token.spelling.len()));
        Ok(Self { matcher: AhoCorasick::new(tokens.iter().map(|token| &token.spelling))?, tokens })
    }

    /// Visits the fragments of `text[range]` in order. Each level of recursion removes one distinct token.
    pub fn split(&self, text: &str, range: Range<usize>, visit: &mut dyn FnMut(Fragment) -> Result<()>) -> Result<()> {
        let matches = self.matcher.find_overlapping_iter(&text[range.clone()]);
        let Some(token) = matches.map(|found| found.pattern()).min().map(|index| &self.tokens[index]) else {
            return visit(Fragment::Text(range));
        };
        let mut start = range.start;
        while let Some(offset) = text[start..range.end].find(&token.spelling) {
            self.split(text, start..start + offset, visit)?;
            let token_range = start + offset..start + offset + token.spelling.len();
            start = token_range.end;
            visit(Fragment::Token(token.id, token_range))?;
            if token.strips_right {
                start = range.end - text[start..range.end].trim_start_matches(|c| matches!(c, '\t'..='\r' | ' ')).len();
            }
        }
        self.split(text, start..range.end, visit)
    }

    pub fn find_prefix(&self, text: &str) -> Option<&str> {
        self.tokens.iter().map(|token| token.spelling.as_str()).find(|spelling| text.starts_with(spelling))
    }
}
