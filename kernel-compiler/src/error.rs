//! Errors as data, drawn last and as rustc draws its own.

use std::{
    fmt,
    ops::Range,
    path::{Path, PathBuf},
    sync::Arc,
};

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

use crate::template::File;

/// Drawing a label takes time quadratic in its length.
const MAX_LABEL_LENGTH: usize = 4096;

/// One mistake, with the place in the user's files where it was made.
#[derive(Clone)]
pub struct Error(Box<Report>);

#[derive(Clone, Default)]
struct Report {
    message: String,
    /// The first is the primary one.
    labels: Vec<(Location, String)>,
    notes: Vec<String>,
    help: Option<String>,
    culprit: Culprit,
    files: Vec<PathBuf>,
    deliberate: bool,
}

/// The part of a request that an error is about, for `kernel!` to point at.
#[doc(hidden)]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Culprit {
    /// The kernel's name or its text.
    #[default]
    Kernel,
    /// The name of this argument.
    Name(String),
    /// The value of this argument.
    Value(String),
}

/// Bytes of a loaded file.
#[derive(Clone, PartialEq)]
pub(crate) struct Location {
    pub file: Arc<File>,
    pub range: Range<usize>,
}

impl Location {
    pub fn contains(&self, other: &Self) -> bool {
        self.file.name == other.file.name && self.range.contains(&other.range.start)
    }
}

/// A mistake in rendered WGSL, not yet traced back to the template.
#[derive(Debug, Default)]
pub(crate) struct Fault {
    pub message: String,
    /// Bytes of the rendered text. The first is the primary one.
    pub labels: Vec<(Range<usize>, String)>,
    pub notes: Vec<String>,
    pub help: Option<String>,
}

impl Fault {
    pub fn new(message: impl Into<String>) -> Self {
        Self { message: message.into(), ..Self::default() }
    }

    pub fn at(mut self, range: impl Into<Option<Range<usize>>>) -> Self {
        self.labels.extend(range.into().map(|range| (range, String::new())));
        self
    }

    pub fn help(self, help: impl Into<Option<String>>) -> Self {
        Self { help: help.into(), ..self }
    }
}

/// A range of a source file that an [`Error`] points at.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Label<'a> {
    /// The file's name, as the error prints it.
    pub file: &'a str,
    /// The file's absolute path, unless it is one of the built-in library's.
    pub path: Option<&'a Path>,
    /// Byte offsets in the file's text, with LF line ends and no byte-order mark.
    pub range: Range<usize>,
    /// The line and the column of the range's start. Both count from 1, and columns count characters.
    pub start: (usize, usize),
    /// The line and the column just past the range's end.
    pub end: (usize, usize),
    /// What the error says of this range, which may be empty.
    pub text: &'a str,
}

impl Error {
    /// The first line of the error, without its excerpts.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The ranges that the error points at. The first is the primary one.
    pub fn labels(&self) -> impl Iterator<Item = Label<'_>> {
        self.0.labels.iter().map(|(Location { file, range }, text)| {
            let range = file.text.floor_char_boundary(range.start)..file.text.ceil_char_boundary(range.end);
            let [start, end] = [range.start, range.end].map(|offset| {
                let mut lines = file.text[..offset].rsplit('\n');
                let column = lines.next().unwrap_or_default().chars().count() + 1;
                (lines.count() + 1, column)
            });
            Label { file: &file.name, path: file.path.as_deref(), range, start, end, text }
        })
    }

    /// The notes that follow the excerpts.
    pub fn get_notes(&self) -> &[String] {
        &self.0.notes
    }

    /// The suggested fix, if there is one.
    pub fn get_help(&self) -> Option<&str> {
        self.0.help.as_deref()
    }

    /// The part of the request to point at.
    #[doc(hidden)]
    pub fn culprit(&self) -> &Culprit {
        &self.0.culprit
    }

    /// The user's files that were read before the error. An edit to any of them may mend it.
    pub fn files(&self) -> &[PathBuf] {
        &self.0.files
    }

    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(Box::new(Report { message: message.into(), ..Report::default() }))
    }

    pub(crate) fn at(self, file: &Arc<File>, range: Range<usize>) -> Self {
        self.label(Location { file: file.clone(), range }, "")
    }

    pub(crate) fn label(mut self, location: Location, text: impl Into<String>) -> Self {
        if self.0.labels.iter().all(|(labelled, _)| *labelled != location) {
            self.0.labels.push((location, text.into()));
        }
        self
    }

    pub(crate) fn notes(mut self, notes: impl IntoIterator<Item = String>) -> Self {
        self.0.notes.extend(notes);
        self
    }

    pub(crate) fn help(mut self, help: impl Into<Option<String>>) -> Self {
        self.0.help = help.into();
        self
    }

    pub(crate) fn blame(mut self, culprit: Culprit) -> Self {
        self.0.culprit = culprit;
        self
    }

    pub(crate) fn after_reading(mut self, files: Vec<PathBuf>) -> Self {
        self.0.files = files;
        self
    }

    /// Marks a template's own `throw`, by which it turns down a combination of arguments.
    pub(crate) fn deliberate(mut self) -> Self {
        self.0.deliberate = true;
        self
    }

    pub(crate) fn is_deliberate(&self) -> bool {
        self.0.deliberate
    }

    /// Whether two errors report one mistake, though under different arguments.
    pub(crate) fn repeats(&self, other: &Self) -> bool {
        // A mistake in a file as a whole has an empty range, which does not tell it from another.
        let is_specific = self.place().is_some_and(|place| !place.range.is_empty());
        self.place() == other.place() && (is_specific || self.0.message == other.0.message)
    }

    pub(crate) fn place(&self) -> Option<&Location> {
        self.0.labels.first().map(|(location, _)| location)
    }
}

/// The message without a leading `error: `, which whoever prints it adds.
impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Report { message, labels, notes, help, .. } = &*self.0;
        let mut excerpts: Vec<(&File, Vec<_>)> = Vec::new();
        for (index, (Location { file, range }, text)) in labels.iter().enumerate() {
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            let end = range.end.min(range.start + MAX_LABEL_LENGTH);
            let range = file.text.floor_char_boundary(range.start)..file.text.ceil_char_boundary(end);
            let annotation = kind.span(range).label(Some(text).filter(|text| !text.is_empty()));
            match excerpts.iter_mut().find(|(shown, _)| shown.name == file.name) {
                Some((_, annotations)) => annotations.push(annotation),
                None => excerpts.push((file, vec![annotation])),
            }
        }
        let excerpts =
            excerpts.into_iter().map(|(file, marks)| Snippet::source(&file.text).path(&file.name).annotations(marks));
        let group = Group::with_title(Level::ERROR.primary_title(message))
            .elements(excerpts)
            .elements(notes.iter().map(|note| Level::NOTE.message(note)))
            .elements(help.iter().map(|help| Level::HELP.message(help)));
        let drawn = Renderer::plain().render(&[group]);
        f.write_str(drawn.strip_prefix("error: ").unwrap_or(&drawn))
    }
}

/// As `Display`, so that `unwrap` and a `main` that returns the error show the excerpt.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
