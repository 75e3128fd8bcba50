//! Finds the statement of an error for which naga gives no span, by bisection.

use std::ops::Range;

use crate::lower::{Edits, Source, StatementKind, Syntax, append_return};

/// Returns the first statement that, with those before it, makes a shader of which `has_error` is true.
pub(super) fn find_statement(source: &Source, has_error: impl Fn(&Source) -> bool) -> Option<Range<usize>> {
    let syntax = Syntax::parse(&source.code).ok()?;
    let mut ranges = Vec::new();
    for statement in &syntax.statements {
        if let StatementKind::Block(statements) = &statement.kind {
            ranges.extend(statements.iter().map(|&id| syntax.statements[id].range.clone()));
        }
    }
    ranges.sort_by_key(|range| range.start);
    let is_clean_before = |start: usize| {
        let mut edits = Edits::default();
        ranges.iter().filter(|range| range.start >= start).for_each(|range| edits.replace(range.clone(), ""));
        syntax.list_globals("fn").for_each(|(_, function)| append_return(&syntax, function, &mut edits));
        !has_error(&source.apply(&edits))
    };
    let index = ranges.partition_point(|range| is_clean_before(range.start + 1));
    ranges.get(index).filter(|range| is_clean_before(range.start)).cloned()
}
