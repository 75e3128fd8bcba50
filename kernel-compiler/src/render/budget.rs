//! What a rendering counts: its work and its output, which Tera does not limit, and its bindings.

use std::{
    io,
    ops::Range,
    sync::atomic::{AtomicUsize, Ordering::Relaxed},
};

use tera::{TeraResult, Value};

use crate::{
    Error, Result,
    template::{File, Part},
};

/// Turns of loops, calls of components, includes and assignments in one rendering.
pub(super) const MAX_STEPS: usize = 250_000;

/// The template text and the values that those steps pass over, which bounds what Tera can hold in memory.
const MAX_BYTES: usize = 256 << 20;

/// Tera recurses into each `elif`.
const MAX_NESTING: usize = 100;

/// Includes, blocks and component calls that are open at once. Tera recurses into each, and limits only the last.
const MAX_DEPTH: usize = 64;

/// What a value counts for, beside its text.
pub(super) const VALUE_BYTES: usize = 64;

/// The same, for a value that is compared or shared and not written out.
pub(super) const SCAN_BYTES: usize = 16;

/// In one tag. Each subscript's meter repeats the text before it.
const MAX_SUBSCRIPTS: usize = 256;

#[derive(Default)]
pub(super) struct Budget {
    steps: AtomicUsize,
    bytes: AtomicUsize,
    depth: AtomicUsize,
    bindings: AtomicUsize,
}

impl Budget {
    pub fn is_spent(&self) -> bool {
        self.steps.load(Relaxed) > MAX_STEPS || self.bytes.load(Relaxed) > MAX_BYTES
    }

    /// Starts a rendering, and gives it somewhere to write.
    pub fn start(&self) -> Output {
        [&self.steps, &self.bytes, &self.depth, &self.bindings].iter().for_each(|counter| counter.store(0, Relaxed));
        Output::default()
    }

    pub fn output_exceeded() -> String {
        format!("the rendered text is larger than the limit of {} MiB", File::MAX_SIZE >> 20)
    }

    pub fn next_binding(&self) -> usize {
        self.bindings.fetch_add(1, Relaxed)
    }

    pub fn enter_call(&self) -> TeraResult<()> {
        if self.depth.fetch_add(1, Relaxed) < MAX_DEPTH {
            return Ok(());
        }
        Err(tera::Error::message(format!(
            "includes, blocks and component calls may be nested at most {MAX_DEPTH} deep"
        )))
    }

    pub fn leave_call(&self) {
        self.depth.update(Relaxed, Relaxed, |depth| depth.saturating_sub(1));
    }

    pub fn spend(&self, steps: usize, bytes: usize) -> TeraResult<()> {
        let bytes = bytes.min(MAX_BYTES + 1);
        let excess = if self.steps.fetch_add(steps, Relaxed) + steps > MAX_STEPS {
            format!("takes more than the limit of {MAX_STEPS} loop iterations and calls")
        } else if self.bytes.fetch_add(bytes, Relaxed) + bytes > MAX_BYTES {
            format!("handles more than the limit of {} MiB of text", MAX_BYTES >> 20)
        } else {
            return Ok(());
        };
        Err(tera::Error::message(format!("rendering {excess}")))
    }
}

/// Rejects a file that is too costly to load. Tera limits the depth of other blocks, but not chains of `elif`.
pub(super) fn check_nesting(Part { file, pieces, .. }: &Part) -> Result<()> {
    let (mut depth, mut outer_depths) = (0, Vec::new());
    for piece in pieces {
        match piece.keyword(&file.text) {
            Some("if") => outer_depths.push(depth),
            Some("elif") => depth += 1,
            Some("endif") => depth = outer_depths.pop().unwrap_or(0),
            _ => {}
        }
        let is_subscript = |[(_, before), (_, bracket)]: &&[(_, Range<usize>); 2]| {
            &file.text[bracket.clone()] == "[" && !matches!(&file.text[before.clone()], "," | ":" | "[")
        };
        if piece.tokens.len() > MAX_SUBSCRIPTS
            && piece.tokens.array_windows().filter(is_subscript).count() > MAX_SUBSCRIPTS
        {
            let message = format!("a tag may have at most {MAX_SUBSCRIPTS} subscripts");
            return Err(Error::new(message).at(file, piece.range.start..piece.range.start + 2));
        }
        if depth > MAX_NESTING {
            return Err(Error::new(format!("at most {MAX_NESTING} `elif`s may be open at once"))
                .at(file, piece.range.clone())
                .help("look the value up in a map or an array".to_owned()));
        }
    }
    Ok(())
}

/// Roughly the bytes that a value takes when it is written out.
pub(super) fn size(value: &Value) -> usize {
    measure_value(value, VALUE_BYTES)
}

/// Sums the text in a value, and `node_bytes` for it and each value that it contains. Arrays share their elements, so
/// the traversal stops once it is over the limit.
pub(super) fn measure_value(value: &Value, node_bytes: usize) -> usize {
    let (mut total, mut pending, mut next) = (0, Vec::new(), Some(value));
    while let Some(value) = next.filter(|_| total <= MAX_BYTES) {
        total += node_bytes;
        if let Some(text) = value.as_str() {
            total += text.len();
        } else if let Some(elements) = value.as_array() {
            pending.extend(elements);
        } else if let Some(map) = value.as_map() {
            total += map.keys().filter_map(|key| key.as_str()).map(str::len).sum::<usize>();
            pending.extend(map.values());
        }
        next = pending.pop();
    }
    total
}

#[derive(Default)]
pub(super) struct Output(Vec<u8>);

impl Output {
    pub fn into_text(self) -> String {
        String::from_utf8(self.0).expect("Tera writes strings")
    }
}

impl io::Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > File::MAX_SIZE {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
