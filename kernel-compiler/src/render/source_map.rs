//! Traces rendered text back to the template. Tera has no source map, so after a failure or for the sanitizer the
//! template is rendered again with a mark before each line and around each tag, and the marks' offsets are noted as
//! they are stripped.

use std::{cell::RefCell, collections::HashMap, ops::Range};

use kernel_plan::SourceLine;
use tera::Context;

use super::{
    Renderer,
    tidy::{Tidy, tidy},
};
use crate::{Template, error::Location, parallel::run_on_large_stack, text::line_at};

/// Private-use characters around a mark.
const OPEN: char = '\u{e000}';
const CLOSE: char = '\u{e001}';

/// A loop can render megabytes on one line.
const MAX_QUOTED_LENGTH: usize = 400;

#[derive(Clone)]
pub(super) enum Mark {
    /// What follows is the file's text from this offset.
    Text(usize),
    /// What follows is the output of this tag, up to the matching `Leave`.
    Enter(Range<usize>),
    Leave,
}

impl Mark {
    pub fn write(&self, file: usize) -> String {
        match self {
            Self::Text(at) => format!("{OPEN}{file},{at}{CLOSE}"),
            Self::Enter(tag) => format!("{OPEN}{file},{},{}{CLOSE}", tag.start, tag.end),
            Self::Leave => format!("{OPEN}{file}{CLOSE}"),
        }
    }

    fn read(text: &str) -> Option<(usize, Self)> {
        match *text.split(',').map(|number| number.parse().ok()).collect::<Option<Vec<usize>>>()? {
            [file, at] => Some((file, Self::Text(at))),
            [file, start, end] => Some((file, Self::Enter(start..end))),
            [file] => Some((file, Self::Leave)),
            _ => None,
        }
    }
}

pub(super) struct SourceMap<'a> {
    template: &'a Template,
    tidy: Tidy,
    /// Each mark with its offset in the untidied text and its part. Empty if marks changed what was rendered, as they
    /// do where a template inspects captured text.
    marks: Vec<(usize, usize, Mark)>,
    /// For each number of leading marks, the index of the innermost `Enter` among them that has no `Leave`.
    open_tags: Vec<Option<usize>>,
}

impl<'a> SourceMap<'a> {
    pub fn new(template: &'a Template, plain: &str, marked: &str) -> Self {
        let mut segments = marked.split(OPEN);
        let mut stripped = segments.next().unwrap_or_default().to_owned();
        let mut marks = Vec::new();
        for segment in segments {
            let mark = segment.split_once(CLOSE).and_then(|(mark, rest)| Some((Mark::read(mark)?, rest)));
            match mark.filter(|((file, _), _)| *file < template.parts.len()) {
                Some(((file, mark), rest)) => {
                    marks.push((stripped.len(), file, mark));
                    stripped += rest;
                }
                None => stripped += &format!("{OPEN}{segment}"),
            }
        }
        if stripped != plain {
            marks.clear();
        }
        let mut open_tags = vec![None];
        for (index, (.., mark)) in marks.iter().enumerate() {
            open_tags.push(match mark {
                Mark::Enter(_) => Some(index),
                Mark::Leave => open_tags[index].and_then(|tag: usize| open_tags[tag]),
                Mark::Text(_) => open_tags[index],
            });
        }
        Self { template, tidy: tidy(plain), marks, open_tags }
    }

    /// Where a range of the tidied text was written, then the tags through which that was rendered, innermost first.
    pub fn trace(&self, range: Range<usize>) -> Vec<Location> {
        let mut trace = self.trace_byte(self.tidy.untidied(range.start));
        let last = self.trace_byte(self.tidy.untidied(range.end.saturating_sub(1).max(range.start)));
        if let Some(origin) = trace.first_mut() {
            let follows = |end: &&Location| end.file.name == origin.file.name && end.range.end >= origin.range.end;
            let end = last.iter().find(follows).map_or(origin.range.end, |end| end.range.end);
            // One line is enough to show the place, and a range's ends may lie far apart in a template.
            let line = origin.file.text.as_bytes().iter().skip(origin.range.start).take_while(|byte| **byte != b'\n');
            origin.range.end = end.min(origin.range.start + line.count());
        }
        trace
    }

    /// The tags that were being rendered when an error ended the text, innermost first.
    pub fn unfinished_tags(&self) -> Vec<Location> {
        self.open_at(usize::MAX).0
    }

    fn trace_byte(&self, offset: usize) -> Vec<Location> {
        let (tags, last) = self.open_at(offset);
        let text = match last {
            Some(&(at, file, Mark::Text(start))) => {
                Some(self.locate(file, start + offset - at..start + offset - at + 1))
            }
            _ => None,
        };
        text.into_iter().chain(tags).collect()
    }

    /// The tags around an offset of the untidied text, innermost first, and the last mark before it.
    fn open_at(&self, offset: usize) -> (Vec<Location>, Option<&(usize, usize, Mark)>) {
        let earlier = &self.marks[..self.marks.partition_point(|(at, ..)| *at <= offset)];
        let open = std::iter::successors(self.open_tags[earlier.len()], |&tag| self.open_tags[tag]);
        let tags = open.filter_map(|index| match &self.marks[index] {
            (_, file, Mark::Enter(tag)) => Some(self.locate(*file, tag.clone())),
            _ => None,
        });
        (tags.collect(), earlier.last())
    }

    fn locate(&self, file: usize, range: Range<usize>) -> Location {
        Location { file: self.template.parts[file].file.clone(), range }
    }

    /// A note that quotes the rendered line at this offset, unless the excerpt at `origin` reads the same.
    pub fn rendered_line(&self, offset: usize, origin: Option<&Location>) -> Option<String> {
        let rendered = line_at(&self.tidy.text, offset);
        let same = origin.is_some_and(|origin| line_at(&origin.file.text, origin.range.start) == rendered);
        let (shown, omitted) = rendered.split_at(rendered.floor_char_boundary(MAX_QUOTED_LENGTH));
        let ellipsis = if omitted.is_empty() { "" } else { "..." };
        (!same && !rendered.is_empty()).then(|| format!("rendered as: {shown}{ellipsis}"))
    }
}

/// Traces many offsets of one rendering to lines of the template's files.
pub(crate) struct Tracer<'a> {
    template: &'a Template,
    /// Absent for plain WGSL.
    map: Option<SourceMap<'a>>,
    /// The offsets of the line ends of each file that has been reached, by its name.
    line_ends: RefCell<HashMap<String, Vec<usize>>>,
}

impl<'a> Renderer<'a> {
    /// A tracer for the text that `context` rendered.
    pub fn create_tracer(&self, context: &Context) -> Tracer<'a> {
        let create_map = || self.engine.as_ref().map(|engine| self.source_map(&engine.render(context).text, context));
        Tracer { template: self.template, map: run_on_large_stack(create_map), line_ends: RefCell::default() }
    }
}

impl Tracer<'_> {
    /// Where the byte at `offset` was written, then the tags through which that was rendered, innermost first.
    pub fn trace_offset(&self, offset: usize) -> Vec<SourceLine> {
        let locations = match &self.map {
            Some(map) => map.trace_byte(map.tidy.untidied(offset)),
            None => vec![self.template.root().locate(offset..offset)],
        };
        let mut lines = Vec::from_iter(locations.iter().map(|location| self.find_line(location)));
        lines.dedup();
        lines
    }

    fn find_line(&self, Location { file, range }: &Location) -> SourceLine {
        let mut line_ends = self.line_ends.borrow_mut();
        let list_line_ends = || file.text.match_indices('\n').map(|(offset, _)| offset).collect();
        let line_ends = line_ends.entry(file.name.clone()).or_insert_with(list_line_ends);
        let index = line_ends.partition_point(|&end| end < range.start);
        let start = index.checked_sub(1).map_or(0, |previous| line_ends[previous] + 1);
        let text = file.text[start..line_ends.get(index).copied().unwrap_or(start)].trim_start();
        let text = text[..text.floor_char_boundary(MAX_QUOTED_LENGTH)].trim_end().to_owned();
        SourceLine { file: file.name.clone(), line: index + 1, text }
    }
}
