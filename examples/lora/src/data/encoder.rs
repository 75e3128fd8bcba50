//! Converts the records of a file to tokens, and marks those that are learned.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;

use anyhow::{Context, Result};

use super::Token;
use super::format::DataFile;
use super::record::Record;
use crate::chat::ChatFormat;
use crate::{ModelFile, Tokenizer};

/// A plain text reports its progress once in this many tokens.
const PROGRESS_INTERVAL: usize = 1 << 14;

/// Receives the records of a file.
pub(super) trait RecordSink {
    /// The buffer that a record's tokens are appended to.
    fn get_buffer(&mut self) -> &mut Vec<Token>;

    /// The record is the buffer's tokens from `start` on. Only plain text `is_splittable` into several rows.
    fn finish_record(&mut self, start: usize, is_splittable: bool) -> Result<()>;
}

/// A model's tokenizer and chat template.
pub struct RecordEncoder {
    tokenizer: Tokenizer,
    chat_template: Option<String>,
    /// Compiled for the first chat, so that a template's errors do not affect other data.
    chat_format: OnceCell<ChatFormat>,
}

impl RecordEncoder {
    /// Reads only the file's metadata.
    pub fn from_gguf(file: &ModelFile) -> Result<Self> {
        let chat_template = file.get_string("tokenizer.chat_template")?.filter(|source| !source.is_empty());
        let chat_template = chat_template.map(str::to_owned);
        Ok(Self { tokenizer: Tokenizer::from_gguf(file)?, chat_template, chat_format: OnceCell::new() })
    }

    /// The model's tokenizer.
    pub fn tokenizer(&self) -> &Tokenizer {
        &self.tokenizer
    }

    /// Calls `visit` with the tokens of each whole record, and `report_progress` with the fraction of the file done.
    pub fn visit_records(
        &self,
        path: &Path,
        report_progress: &mut dyn FnMut(f64),
        visit: impl FnMut(&[Token]) -> Result<()>,
    ) -> Result<()> {
        self.encode_file(path, report_progress, &mut CallbackSink { buffer: Vec::new(), visit })
    }

    pub(super) fn encode_file(
        &self,
        path: &Path,
        report_progress: &mut dyn FnMut(f64),
        sink: &mut dyn RecordSink,
    ) -> Result<()> {
        match DataFile::open(path)? {
            DataFile::Text(text) => {
                let start = sink.get_buffer().len();
                let (spans, adds_eos) = ([Range { start: 0, end: text.len() }], self.tokenizer.adds_eos());
                self.encode_text(&text, &spans, adds_eos && !text.is_empty(), sink.get_buffer(), report_progress)?;
                sink.finish_record(start, true)
            }
            DataFile::Structured(file) => file.read_objects(&mut |object, fraction| {
                let record = Record::parse(object, self.chat_template.is_some())?;
                let (start, is_splittable) = (sink.get_buffer().len(), matches!(record, Record::Text(_)));
                self.encode_record(record, sink.get_buffer())?;
                report_progress(fraction);
                sink.finish_record(start, is_splittable)
            }),
        }
    }

    fn encode_record(&self, record: Record, tokens: &mut Vec<Token>) -> Result<()> {
        let (mut text, learned_start) = match record {
            Record::Text(text) if text.is_empty() => return Ok(()),
            Record::Text(text) => (text, 0),
            Record::Completion { prompt, completion } => {
                let prompt_length = prompt.len();
                (prompt + &completion, prompt_length)
            }
            Record::Chat(conversation) => {
                let chat = self.get_chat_format()?.render(conversation)?;
                return self.encode_text(&chat.text, &chat.learned_spans, chat.needs_eos, tokens, &mut |_| {});
            }
        };
        // The record's own EOS, and the white space after it, are replaced by the one that is appended.
        let eos = self.tokenizer.get_spelling(self.tokenizer.eos_id());
        while let Some(rest) = text[learned_start..].trim_end().strip_suffix(eos).filter(|_| !eos.is_empty()) {
            text.truncate(learned_start + rest.len());
        }
        self.encode_text(&text, &[Range { start: learned_start, end: text.len() }], true, tokens, &mut |_| {})
    }

    /// Appends BOS if the model has one, the text's tokens, and a learned EOS if `appends_eos`. A token is learned if
    /// it overlaps one of `learned_spans`, except the first, which nothing predicts.
    fn encode_text(
        &self,
        text: &str,
        learned_spans: &[Range<usize>],
        appends_eos: bool,
        tokens: &mut Vec<Token>,
        report_progress: &mut dyn FnMut(f64),
    ) -> Result<()> {
        let (start, bos_id) = (tokens.len(), self.tokenizer.adds_bos().then(|| self.tokenizer.bos_id()));
        tokens.extend(bos_id.map(|id| Token::new(id, false)));
        let mut spans = learned_spans.iter().peekable();
        self.tokenizer.encode(text, &mut |id, range| {
            if Some(id) == bos_id && tokens.len() == start + 1 {
                return;
            }
            while spans.next_if(|span| span.end <= range.start).is_some() {}
            // SentencePiece's space prefix has an empty range, and belongs to the text that follows it.
            let is_learned = spans.peek().is_some_and(|span| span.start < range.end.max(range.start + 1));
            tokens.push(Token::new(id, is_learned && tokens.len() > start));
            if tokens.len().is_multiple_of(PROGRESS_INTERVAL) {
                report_progress(range.end as f64 / text.len() as f64);
            }
        })?;
        if appends_eos {
            tokens.push(Token::new(self.tokenizer.eos_id(), tokens.len() > start));
        }
        Ok(())
    }

    fn get_chat_format(&self) -> Result<&ChatFormat> {
        if let Some(format) = self.chat_format.get() {
            return Ok(format);
        }
        let source = self.chat_template.as_ref().context(
            "the record is a chat, but the model has no chat template (`tokenizer.chat_template`); use a model that \
             has one, or records with `prompt` and `completion` strings",
        )?;
        let format = ChatFormat::new(source, &self.tokenizer)?;
        Ok(self.chat_format.get_or_init(|| format))
    }
}

struct CallbackSink<F> {
    buffer: Vec<Token>,
    visit: F,
}

impl<F: FnMut(&[Token]) -> Result<()>> RecordSink for CallbackSink<F> {
    fn get_buffer(&mut self) -> &mut Vec<Token> {
        &mut self.buffer
    }

    fn finish_record(&mut self, start: usize, _is_splittable: bool) -> Result<()> {
        (self.visit)(&self.buffer[start..])?;
        self.buffer.truncate(start);
        Ok(())
    }
}
