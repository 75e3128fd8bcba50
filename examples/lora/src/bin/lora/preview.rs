//! `lora preview`.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::{Context, Result, ensure};
use clap::Args;
use lora::{Token, Tokenizer};

use crate::input::{InputPaths, format_count};

#[derive(Args)]
pub struct Preview {
    #[command(flatten)]
    inputs: InputPaths,
    /// Prints a line of JSON for each record: "tokens", and "learned", a boolean for each token
    #[arg(long)]
    json: bool,
}

impl Preview {
    pub fn run(self) -> Result<()> {
        let encoder = self.inputs.load_encoder()?;
        // A progress bar would overwrite records on the same terminal.
        let mut reporter = (!io::stdout().is_terminal()).then(|| self.inputs.create_progress_reporter()).transpose()?;
        let mut report_progress = |fraction| reporter.iter_mut().for_each(|report| report(fraction));
        let (mut output, mut record_count, mut learned_count) = (BufWriter::new(io::stdout().lock()), 0, 0);
        let result = encoder.visit_records(&self.inputs.data, &mut report_progress, |tokens| {
            record_count += 1;
            learned_count += count_learned(tokens);
            match self.json {
                true => Ok(write_json(&mut output, tokens)?),
                false => Ok(write_marked_text(&mut output, encoder.tokenizer(), record_count, tokens)?),
            }
        });
        drop(reporter);
        let result = result.and_then(|()| {
            output.flush()?;
            ensure!(learned_count > 0, "it has no text to learn from");
            eprintln!("{} with {}", format_count(record_count, "record"), format_count(learned_count, "learned token"));
            Ok(())
        });
        match result {
            Err(error) if error.downcast_ref().map(io::Error::kind) == Some(io::ErrorKind::BrokenPipe) => Ok(()),
            _ => result.with_context(|| self.inputs.format_data_context()),
        }
    }
}

fn count_learned(tokens: &[Token]) -> usize {
    tokens.iter().filter(|token| token.is_learned()).count()
}

/// Streams both arrays, since a plain text is one record of any length.
fn write_json(output: &mut impl Write, tokens: &[Token]) -> io::Result<()> {
    use serde::Serializer;
    output.write_all(br#"{"tokens":"#)?;
    serde_json::Serializer::new(&mut *output).collect_seq(tokens.iter().map(|token| token.id()))?;
    output.write_all(br#","learned":"#)?;
    serde_json::Serializer::new(&mut *output).collect_seq(tokens.iter().map(|token| token.is_learned()))?;
    output.write_all(b"}\n")
}

fn write_marked_text(
    output: &mut impl Write,
    tokenizer: &Tokenizer,
    number: usize,
    tokens: &[Token],
) -> io::Result<()> {
    writeln!(
        output,
        "--- record {number}: {}, {} ⟦learned⟧",
        format_count(tokens.len(), "token"),
        count_learned(tokens)
    )?;
    let mut bytes = Vec::new();
    for span in tokens.chunk_by(|a, b| a.is_learned() == b.is_learned()) {
        let (open, close) = if span[0].is_learned() { ("⟦", "⟧") } else { ("", "") };
        // A character whose tokens are in two spans is printed with the second.
        bytes.extend(span.iter().flat_map(|token| tokenizer.decode_token(token.id())));
        let incomplete_length = bytes.utf8_chunks().last().map_or(0, |chunk| chunk.invalid().len());
        let incomplete = bytes.split_off(bytes.len() - incomplete_length);
        write!(output, "{open}{}{close}", String::from_utf8_lossy(&bytes))?;
        bytes = incomplete;
    }
    writeln!(output)
}
