//! Removes the library's components that a kernel cannot call, so that no later stage checks or parses them.

use std::{collections::HashMap, ops::RangeInclusive};

use super::{
    Part,
    syntax::{Piece, Token},
};

/// A component's definition.
struct Definition {
    part: usize,
    /// The indices of its pieces, from the text before its start tag to its end tag.
    pieces: RangeInclusive<usize>,
}

/// Keeps only the reachable definitions in the parts with the indices `libraries`. These must define components at the
/// top level, and neither include a file nor be included.
pub(super) fn remove_unreachable(parts: &mut [Part], libraries: &[usize]) {
    let (mut unreached, mut pending_names, mut shadowed_names) = (HashMap::new(), Vec::new(), Vec::new());
    for (part, Part { file, pieces, .. }) in parts.iter().enumerate() {
        if !libraries.contains(&part) {
            collect_calls(&file.text, pieces, &mut pending_names);
            shadowed_names.extend(pieces.iter().filter_map(|piece| piece.get_defined_component(&file.text)));
            continue;
        }
        let mut open = None;
        for (index, piece) in pieces.iter().enumerate() {
            match piece.keyword(&file.text) {
                Some("component") => open = piece.get_defined_component(&file.text).map(|name| (name, index - 1)),
                Some("endcomponent") if let Some((name, start)) = open.take() => {
                    unreached.insert(name, Definition { part, pieces: start..=index });
                }
                _ => {}
            }
        }
    }
    // A template's own definition replaces the library's, so that a new library component breaks no template.
    unreached.retain(|name, _| !shadowed_names.contains(name));
    let mut reached = Vec::new();
    while let Some(name) = pending_names.pop() {
        if let Some(definition) = unreached.remove(name) {
            let Part { file, pieces, .. } = &parts[definition.part];
            collect_calls(&file.text, &pieces[definition.pieces.clone()], &mut pending_names);
            reached.push(definition);
        }
    }
    // From the end of each file, so that a removal does not shift the definitions that remain to be moved.
    reached.sort_unstable_by_key(|definition| std::cmp::Reverse(*definition.pieces.start()));
    for &part in libraries {
        let mut all_pieces = std::mem::take(&mut parts[part].pieces);
        for definition in reached.iter().filter(|definition| definition.part == part) {
            parts[part].pieces.splice(..0, all_pieces.drain(definition.pieces.clone()));
        }
    }
}

/// Appends the name of each component that `pieces` call to `names`.
pub(super) fn collect_calls<'a>(text: &'a str, pieces: &[Piece], names: &mut Vec<&'a str>) {
    for piece in pieces {
        for (token, range) in &piece.tokens {
            if let Token::Component = token {
                names.push(&text[range.clone()]);
            }
        }
    }
}
