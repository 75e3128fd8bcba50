//! A shader's text, edits to it, and the map from edited text back to what was rendered.

use std::{
    cmp::Reverse,
    collections::BTreeMap,
    ops::{Bound, Range},
    sync::Arc,
};

use super::PREFIX;
use crate::{error::Fault, wgsl};

/// A shader after any number of rewrites.
#[derive(Clone)]
pub(crate) struct Source {
    pub text: String,
    /// `text` with its comments blanked.
    pub code: String,
    rendered: Arc<str>,
    /// For each rewrite, the segments of its output in order.
    maps: Vec<Arc<[Segment]>>,
}

struct Segment {
    /// The offset in the rewrite's output.
    start: usize,
    /// The range of its input that the segment copies or replaces.
    origin: Range<usize>,
    is_copy: bool,
}

impl Source {
    pub fn new(rendered: &str) -> Self {
        Self {
            text: rendered.to_owned(),
            code: wgsl::without_comments(rendered),
            rendered: rendered.into(),
            maps: Vec::new(),
        }
    }

    /// Returns the text after `edits`.
    pub fn apply(&self, edits: &Edits) -> Self {
        let (mut text, mut map) = (String::new(), Vec::new());
        let mut push = |part: &str, origin: Range<usize>, is_copy| {
            map.push(Segment { start: text.len(), origin, is_copy });
            text += part;
        };
        let mut cursor = 0;
        for (&(start, Reverse(end)), replacement) in &edits.replacements {
            if start < cursor {
                continue;
            }
            push(&self.text[cursor..start], cursor..start, true);
            let mut expanded = Code::default();
            edits.expand_into(&mut expanded, replacement, Some((start, Reverse(end))));
            for piece in expanded.0 {
                match piece {
                    Piece::Source(range) => push(&self.code[range.clone()], range, true),
                    Piece::Text(part, origin) => push(&part, origin.unwrap_or(start..end), false),
                }
            }
            // A replacement may copy its range any number of times, so its directives are kept apart, once each.
            for comment in wgsl::comments(&self.text[start..end]).map(|range| start + range.start..start + range.end) {
                if self.text[comment.clone()].starts_with("//@") {
                    push(&self.text[comment.clone()], comment, true);
                    push("\n", start..end, false);
                }
            }
            cursor = end;
        }
        push(&self.text[cursor..], cursor..self.text.len(), true);
        for (declaration, origin) in &edits.declarations {
            push(&format!("\n{declaration}\n"), origin.clone(), false);
        }
        let maps = self.maps.iter().cloned().chain([map.into()]).collect();
        Self { code: wgsl::without_comments(&text), text, rendered: self.rendered.clone(), maps }
    }

    /// Returns the range of the rendered text from which a range of this text came.
    pub fn trace_range(&self, range: Range<usize>) -> Range<usize> {
        self.maps.iter().rfold(range, |range, map| {
            let trace_byte = |offset: usize| {
                let Segment { start, origin, is_copy } = &map[map.partition_point(|next| next.start <= offset) - 1];
                let copied = origin.start + offset - start;
                if *is_copy { copied..copied + usize::from(!range.is_empty()) } else { origin.clone() }
            };
            let (first, last) = (trace_byte(range.start), trace_byte(range.end.saturating_sub(1).max(range.start)));
            first.start..first.end.max(last.end)
        })
    }

    /// Returns the rendered text from which a range of this text came.
    pub fn get_rendered_text(&self, range: Range<usize>) -> &str {
        self.rendered.get(self.trace_range(range)).unwrap_or_default()
    }

    /// Restates a fault of this text in the ranges and names of the rendered text.
    pub fn trace_fault(&self, mut fault: Fault) -> Fault {
        if !self.maps.is_empty() {
            fault.message = fault.message.replace(PREFIX, "");
            for (range, text) in &mut fault.labels {
                (*range, *text) = (self.trace_range(range.clone()), text.replace(PREFIX, ""));
            }
        }
        fault
    }
}

/// WGSL that is assembled from new text and from ranges of the source.
#[derive(Clone, Default)]
pub(crate) struct Code(Vec<Piece>);

#[derive(Clone)]
enum Piece {
    /// With the edits that lie inside it.
    Source(Range<usize>),
    /// With the range at which its errors are reported, if that is not the replaced one.
    Text(String, Option<Range<usize>>),
}

/// Concatenates strings, source ranges and other [`Code`].
macro_rules! code {
    ($($part:expr),* $(,)?) => {
        $crate::lower::Code::join([$($crate::lower::Code::from($part)),*], "")
    };
}
pub(crate) use code;

impl Code {
    pub fn join(parts: impl IntoIterator<Item = Self>, separator: &str) -> Self {
        let mut pieces = Vec::new();
        for (index, part) in parts.into_iter().enumerate() {
            if index > 0 && !separator.is_empty() {
                pieces.push(Piece::Text(separator.to_owned(), None));
            }
            pieces.extend(part.0);
        }
        Self(pieces)
    }

    /// Has errors in the new text reported at `range`, unless they already have a range.
    pub fn locate(mut self, range: &Range<usize>) -> Self {
        for piece in &mut self.0 {
            if let Piece::Text(_, origin) = piece {
                origin.get_or_insert(range.clone());
            }
        }
        self
    }

    pub fn to_text(&self, source: &str) -> String {
        let texts = self.0.iter().map(|piece| match piece {
            Piece::Source(range) => &source[range.clone()],
            Piece::Text(text, _) => text,
        });
        texts.collect()
    }
}

impl From<String> for Code {
    fn from(text: String) -> Self {
        Self(vec![Piece::Text(text, None)])
    }
}

impl From<&str> for Code {
    fn from(text: &str) -> Self {
        text.to_owned().into()
    }
}

impl From<Range<usize>> for Code {
    fn from(range: Range<usize>) -> Self {
        Self(vec![Piece::Source(range)])
    }
}

/// Orders ranges so that each precedes those inside it.
type Key = (usize, Reverse<usize>);

/// Replacements of distinct, non-empty ranges, any two of which are disjoint or nested.
#[derive(Default)]
pub(crate) struct Edits {
    replacements: BTreeMap<Key, Code>,
    /// Module-scope declarations to add, each with the range that needs it.
    declarations: BTreeMap<String, Range<usize>>,
}

impl Edits {
    pub fn is_empty(&self) -> bool {
        self.replacements.is_empty()
    }

    pub fn replace(&mut self, range: Range<usize>, code: impl Into<Code>) {
        self.replacements.insert((range.start, Reverse(range.end)), code.into().locate(&range));
    }

    pub fn declare(&mut self, declaration: String, origin: Range<usize>) {
        self.declarations.entry(declaration).or_insert(origin);
    }

    pub fn get_declarations(&self) -> impl Iterator<Item = &str> {
        self.declarations.keys().map(String::as_str)
    }

    /// Returns a range of the source with the edits inside it applied.
    pub fn expand(&self, range: Range<usize>) -> Code {
        let mut expanded = Code::default();
        self.expand_into(&mut expanded, &range.into(), None);
        expanded
    }

    /// `code` is the replacement at `parent`, which may contain its own range.
    fn expand_into(&self, expanded: &mut Code, code: &Code, parent: Option<Key>) {
        for piece in &code.0 {
            let Piece::Source(Range { start: mut cursor, end }) = piece.clone() else {
                expanded.0.push(piece.clone());
                continue;
            };
            loop {
                let key = (cursor, Reverse(end));
                let first = if parent == Some(key) { Bound::Excluded(key) } else { Bound::Included(key) };
                let next = self.replacements.range((first, Bound::Unbounded)).next();
                let Some((&key, replacement)) = next.filter(|((start, _), _)| *start < end) else { break };
                expanded.0.push(Piece::Source(cursor..key.0));
                self.expand_into(expanded, replacement, Some(key));
                cursor = key.1.0;
            }
            expanded.0.push(Piece::Source(cursor..end));
        }
    }
}
