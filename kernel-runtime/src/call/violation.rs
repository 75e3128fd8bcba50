//! Turns the contents of a sanitized call's report into an error.

use std::collections::HashMap;

use kernel_plan::{Access, BindingKind, CheckedBuffer, Sanitizer, Scope, Site, SourceLine, Storage};

use super::report::BufferBounds;
use crate::Result;
use crate::error::error;
use crate::program::{LaunchConfiguration, Loaded};

/// A report that has been read back.
pub(super) struct Findings<'a> {
    pub program: &'a Loaded,
    pub configuration: &'a LaunchConfiguration,
    pub sanitizer: &'a Sanitizer,
    pub bounds: &'a [BufferBounds],
    pub words: &'a [u32],
}

/// The out-of-bounds accesses of one site under one caller.
struct Violation<'a> {
    site: &'a Site,
    caller: &'a [SourceLine],
    /// The report's counter at the first of them.
    sequence_number: u32,
    min_index: u32,
    length: u32,
}

impl Findings<'_> {
    pub fn check(&self) -> Result<()> {
        if let Some(violation) = self.find_first_violation() {
            return Err(error!(OutOfBounds, "{}", self.describe_violation(&violation)));
        }
        let buffers = self.sanitizer.buffers.iter().zip(self.bounds);
        let unwritten = Vec::from_iter(buffers.filter_map(|(buffer, bounds)| self.describe_unwritten(buffer, bounds)));
        if unwritten.is_empty() { Ok(()) } else { Err(error!(Unwritten, "{}", unwritten.join("\n  and "))) }
    }

    fn find_first_violation(&self) -> Option<Violation<'_>> {
        let records = &self.words[Sanitizer::get_entry_offset(self.bounds.len())..];
        let records = self.sanitizer.list_records().zip(records.as_chunks().0).filter(|(_, words)| words[0] != 0);
        let violations = Vec::from_iter(records.map(|((site, caller), &[sequence_number, min_index, length])| {
            Violation { site, caller, sequence_number: !sequence_number, min_index: !min_index, length }
        }));
        // WGSL evaluates an assignment's target before its value, but stores after it has loaded.
        let mut statement_starts = HashMap::new();
        for Violation { site, sequence_number, .. } in &violations {
            let start = statement_starts.entry(site.statement).or_insert(*sequence_number);
            *start = (*start).min(*sequence_number);
        }
        violations.into_iter().min_by_key(|Violation { site, sequence_number, .. }| {
            (statement_starts[&site.statement], site.access == Access::Write, *sequence_number)
        })
    }

    fn describe_violation(&self, &Violation { site, caller, min_index, length, .. }: &Violation<'_>) -> String {
        let access = match site.access {
            Access::Read => "read",
            Access::Write => "write",
            Access::ReadWrite => "read and write",
        };
        let index = if site.is_signed { i64::from(min_index.cast_signed()) } else { min_index.into() };
        let mut text = format!("out-of-bounds {access} of `{}` at index {index}; its length is {length}", site.array);
        if let Some(buffer) = site.buffer
            && let Some(storage) = self.get_storage(&self.bounds[buffer])
        {
            let elements_per_index = self.sanitizer.buffers[buffer].stride / storage.element_size;
            if elements_per_index > 1 {
                text += &format!(", at {elements_per_index} elements for each index");
            }
            if let Some(shape) = &storage.shape {
                text += &format!(", from its shape {}", self.program.describe_shape(&self.configuration.bytes, shape));
            }
        }
        for (trace, relation) in [(site.trace.as_slice(), "at"), (caller, "called at")] {
            for (depth, SourceLine { file, line, text: source }) in trace.iter().enumerate() {
                text +=
                    &format!("\n  {} {file}:{line}: {source}", if depth == 0 { relation } else { "  rendered from" });
            }
        }
        text
    }

    fn describe_unwritten(&self, buffer: &CheckedBuffer, bounds: &BufferBounds) -> Option<String> {
        let storage = self.get_storage(bounds).filter(|_| bounds.bitmap_offset != 0)?;
        let (unit_size, element_size) = (u64::from(buffer.unit_size), u64::from(storage.element_size));
        let element_count = match self.configuration.launch.lengths[bounds.binding?] {
            Some(length) => length.into(),
            None => u64::from(bounds.unit_count) * unit_size / element_size,
        };
        let integers = self.program.collect_integers(&self.configuration.bytes);
        let scope = Scope::new(self.program.gpu.properties(), &integers);
        let shape = storage.shape.as_deref().unwrap_or_default();
        let strided = if let [span] = shape { span.find_strided_rows() } else { None };
        let strided = strided.and_then(|rows| Some((scope.eval(rows.pitch).ok()?, scope.eval(rows.width).ok()?)));
        let is_gap = |element: u64| strided.is_some_and(|(pitch, width)| element % pitch.max(1) >= width);

        let bitmap = &self.words[bounds.bitmap_offset as usize..];
        let is_unwritten =
            |unit: u64| unit < bounds.unit_count.into() && bitmap[unit as usize / 32] >> (unit % 32) & 1 == 0;
        let mut unwritten = (0..element_count).filter(|&element| {
            let (start, end) = (element * element_size, (element + 1) * element_size);
            (start / unit_size..end.div_ceil(unit_size)).any(is_unwritten) && !is_gap(element)
        });
        let first = unwritten.next()?;
        let (name, count) = (&buffer.name, 1 + unwritten.count());
        let mut text =
            format!("`{name}` has {count} of {element_count} elements unwritten, the first at index {first}");
        let dimensions = shape.iter().map(|dimension| Some(scope.eval(dimension).ok()? as usize));
        if let Some(dimensions) = dimensions.collect::<Option<Vec<_>>>().filter(|dimensions| dimensions.len() > 1) {
            let coordinates = kernel_plan::unravel_index(first as usize, &dimensions);
            text += &format!(", which is {coordinates:?} of its shape {}", scope.describe_shape(shape));
        }
        Some(text)
    }

    fn get_storage(&self, bounds: &BufferBounds) -> Option<&Storage> {
        match &self.program.entry.bindings[bounds.binding?].kind {
            BindingKind::Storage(storage) => Some(storage),
            _ => None,
        }
    }
}
