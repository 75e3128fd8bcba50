//! Prepares a file for Tera. It drops the lines that hold only statements, trims components' bodies, meters loops, calls
//! and values, names includes by their index and, for a source map, marks where each piece of output comes from.
//!
//! A built-in gets no guards or meters. Its files are fixed and its parameters have listed values, so its work is bounded.

use std::ops::Range;

use super::{
    includes::IncludeTag,
    library::{LEAVE_GUARD, format_enter_guard, guard},
    meters,
    source_map::Mark,
    variables,
};
use crate::{
    Template,
    template::{
        Part,
        syntax::{self, Kind, Piece},
    },
};

/// What is added to a file, beside the guards on its loops and calls.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Extra {
    /// The meters on values, for a first rendering.
    Meters,
    /// Nothing. Meters blur Tera's messages, so a mistake that came up within the budget is met again without them.
    Nothing,
    /// The source map's marks.
    Marks,
}

#[derive(Default)]
pub(super) struct Rewritten {
    pub text: String,
    /// Where each copied range of the file starts in `text`.
    copies: Vec<(usize, Range<usize>)>,
}

impl Rewritten {
    /// Rewrites the part with the index `file`.
    pub fn new(template: &Template, file: usize, extra: Extra) -> Self {
        let (parts, is_guarded) = (&*template.parts, !template.is_trusted());
        let part = &parts[file];
        let marks = (extra == Extra::Marks).then_some(file);
        let (source, pieces) = (part.file.text.as_str(), part.pieces.as_slice());
        let mut out = Self::default();
        let mark = |out: &mut Self, mark: Mark| out.text.extend(marks.map(|file| mark.write(file)));
        let ends = is_guarded.then(|| syntax::blocks(source, pieces).0);
        let mut line_is_empty = true;
        for (index, piece) in pieces.iter().enumerate() {
            if piece.kind == Kind::Text {
                let range = trimmed(source, pieces, index, line_is_empty);
                let whole = &source[piece.range.clone()];
                line_is_empty =
                    whole.rsplit_once('\n').map_or(line_is_empty && is_blank(whole), |(_, last)| is_blank(last));
                if marks.is_none() {
                    out.copy(source, range);
                    continue;
                }
                let mut at = range.start;
                for line in source[range].split_inclusive('\n') {
                    // Tera allows only blank text before `extends`.
                    if !is_blank(line) {
                        mark(&mut out, Mark::Text(at));
                    }
                    out.copy(source, at..at + line.len());
                    at += line.len();
                }
                continue;
            }
            let keyword = piece.keyword(source);
            let closes_call = piece.closes_call(source);
            line_is_empty &= piece.kind != Kind::Expression && !closes_call;
            if piece.kind == Kind::Expression || keyword == Some("include") || (keyword == Some("<") && !closes_call) {
                mark(&mut out, Mark::Enter(piece.range.clone()));
            }
            if is_guarded && matches!(keyword, Some("endblock" | "endcomponent")) {
                out.text += LEAVE_GUARD;
            }
            match part.find_included(index) {
                Some(included) if keyword == Some("include") => {
                    out.write_include(parts, IncludeTag { includer: file, piece: index, included }, is_guarded);
                }
                Some(included) => out.text += &format!("{{% extends \"{included}\" %}}"),
                None if piece.kind == Kind::Comment => {}
                None if is_guarded && extra == Extra::Meters => out.copy_metered(source, piece),
                None => out.copy(source, piece.range.clone()),
            }
            if piece.kind == Kind::Expression || keyword == Some("include") || closes_call {
                mark(&mut out, Mark::Leave);
            }
            let Some(ends) = &ends else { continue };
            let bound = || variables::bound(source, piece);
            match (keyword, ends[index]) {
                (Some("for"), Some(end)) => out.text += &guard(pieces[end].range.start - piece.range.end, &[]),
                (Some("block" | "component"), Some(end)) => {
                    out.text += &format_enter_guard(pieces[end].range.start - piece.range.end, &bound())
                }
                (Some("set" | "set_global"), None) => out.text += &guard(0, &bound()[..bound().len().min(1)]),
                (Some("endset"), Some(start)) => out.text += &guard(0, &variables::bound(source, &pieces[start])),
                _ => {}
            }
        }
        out
    }

    /// The bytes of the file that these bytes of the rewritten text stand for.
    pub fn original(&self, range: &Range<usize>, pieces: &[Piece]) -> Range<usize> {
        let copy = self.copies.partition_point(|(start, _)| *start <= range.start).checked_sub(1);
        let Some((start, copied)) = copy.map(|index| &self.copies[index]) else { return 0..0 };
        let from = copied.start + range.start - start;
        if from < copied.end {
            return from..(from + range.len()).min(copied.end);
        }
        // Past the copy's end is a guard or a meter, whose errors belong to the whole tag.
        pieces.iter().map(|piece| &piece.range).find(|tag| tag.contains(&copied.start)).unwrap_or(copied).clone()
    }

    fn copy(&mut self, source: &str, range: Range<usize>) {
        self.copies.push((self.text.len(), range.clone()));
        self.text += &source[range];
    }

    fn write_include(&mut self, parts: &[Part], tag: IncludeTag, is_guarded: bool) {
        // An empty copy attributes the errors of what follows to the tag.
        let (start, included) = (parts[tag.includer].pieces[tag.piece].range.start, &parts[tag.included]);
        self.copies.push((self.text.len(), start..start));
        if is_guarded {
            self.text += &format_enter_guard(included.file.text.len(), &[]);
        }
        self.text += &match included.contract {
            Some(_) => tag.format_call(),
            None => format!("{{% include \"{}\" %}}", tag.included),
        };
        if is_guarded {
            self.text += LEAVE_GUARD;
        }
    }

    fn copy_metered(&mut self, source: &str, piece: &Piece) {
        let mut copied = piece.range.start;
        for (at, filter) in meters::list_meters(source, piece) {
            self.copy(source, copied..at);
            self.text.extend([" | ", &filter, " "]);
            copied = at;
        }
        self.copy(source, copied..piece.range.end);
    }
}

fn is_blank(text: &str) -> bool {
    text.trim_ascii().is_empty()
}

/// What is kept of a piece of text between its neighbouring tags.
fn trimmed(source: &str, pieces: &[Piece], index: usize, line_is_empty: bool) -> Range<usize> {
    let Range { mut start, mut end } = pieces[index].range;
    if let Some(before) = index.checked_sub(1).map(|index| &pieces[index]) {
        let text = &source[start..end];
        let opens_body = matches!(before.keyword(source), Some("component" | "<")) && !before.closes_call(source);
        if opens_body || source[..before.range.end - 2].ends_with('-') {
            start = end - text.trim_start().len();
        } else if let Some((rest_of_line, _)) =
            text.split_once('\n').filter(|(rest, _)| line_is_empty && is_blank(rest))
        {
            start += rest_of_line.len() + 1;
        }
    }
    if let Some(after) = pieces.get(index + 1) {
        let closes_body = after.keyword(source) == Some("endcomponent") || after.closes_call(source);
        if closes_body || source[after.range.start + 2..].starts_with('-') {
            end = start + source[start..end].trim_end().len();
        }
    }
    start..end
}
