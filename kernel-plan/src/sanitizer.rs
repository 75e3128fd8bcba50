//! What an instrumented shader checks, and the layout of the report in which it records violations.
//!
//! The report is a storage buffer of `u32` words:
//!
//! | words | contents |
//! |---|---|
//! | 1 | a counter that orders the violations |
//! | 3 for each buffer | its length, its number of units, and the word at which its bitmap starts, or 0 for no bitmap |
//! | 3 for each record | the complements of the counter's first value and of the minimum index, then the array's length |
//! | the rest | the bitmaps, with a bit for each unit that has been written |

use serde::{Deserialize, Serialize};

/// The checks in a variant that was compiled with `sanitize = true`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Sanitizer {
    /// The storage arrays, whose lengths the host writes to the report.
    pub buffers: Vec<CheckedBuffer>,
    /// The functions that have checks.
    pub functions: Vec<CheckedFunction>,
}

/// A storage variable that is an array or ends in one, as the shader sees it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedBuffer {
    /// The name of a binding or of a scratch buffer.
    pub name: String,
    /// The bytes before the array.
    pub header_size: u32,
    /// The array's stride in bytes.
    pub stride: u32,
    /// The bytes that one bit of the bitmap stands for: a component of a 2- or 4-vector, or else a whole element.
    pub unit_size: u32,
    /// The length in the array's type, if it has one.
    pub max_length: Option<u32>,
    /// Whether every write to the array sets its bits in the bitmap.
    pub tracks_writes: bool,
}

/// A WGSL function. Each of its sites has a record for each caller, or one record if it has no caller.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct CheckedFunction {
    /// The trace of each call of it.
    pub callers: Vec<Vec<SourceLine>>,
    /// Its checked index expressions.
    pub sites: Vec<Site>,
}

/// A checked index expression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Site {
    /// The name or the text of what is indexed.
    pub array: String,
    /// An index into the sanitizer's buffers, if the site selects an element of one.
    pub buffer: Option<usize>,
    /// What is done with the element.
    pub access: Access,
    /// Whether the index is an `i32`.
    pub is_signed: bool,
    /// A number that the sites of one statement share.
    pub statement: usize,
    /// Where it was written, then the tags through which that was rendered, innermost first.
    pub trace: Vec<SourceLine>,
}

/// The kinds of memory access.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    /// A load.
    Read,
    /// A store.
    Write,
    /// Both, as in `+=` or `atomicAdd`.
    ReadWrite,
}

/// A position in a template or a WGSL file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SourceLine {
    /// The file's name, as in the compiler's errors.
    pub file: String,
    /// The line, from 1.
    pub line: usize,
    /// The line's text, which is truncated if it is long.
    pub text: String,
}

impl Sanitizer {
    /// The words in the report for each buffer, and for each record.
    pub const ENTRY_WORDS: usize = 3;

    /// The word of the report at which the entry with this index starts. The buffers' entries precede the records.
    pub fn get_entry_offset(index: usize) -> usize {
        index.saturating_mul(Self::ENTRY_WORDS).saturating_add(1)
    }

    /// The number of records in the report.
    pub fn count_records(&self) -> usize {
        let counts = self.functions.iter().map(|it| it.sites.len().saturating_mul(it.callers.len().max(1)));
        counts.fold(0, usize::saturating_add)
    }

    /// The site and the caller's trace of each record, in the report's order.
    pub fn list_records(&self) -> impl Iterator<Item = (&Site, &[SourceLine])> {
        self.functions.iter().flat_map(|CheckedFunction { callers, sites }| {
            let get_caller = |index| callers.get(index).map_or(&[][..], Vec::as_slice);
            sites.iter().flat_map(move |site| (0..callers.len().max(1)).map(move |index| (site, get_caller(index))))
        })
    }
}
