//! Limits the size of functions. naga's type inference iterates over a function's earlier expressions for each new
//! one, so its time is quadratic in the function's size.

use crate::{
    error::Fault,
    wgsl::{
        locate_slice,
        tokens::{Kind, Token},
    },
};

/// Over all functions, the pairs of a word and an earlier operand of the same function. A text that
/// [`check_expansion`](super::constants::check_expansion) does not tokenize is too short to exceed it.
const MAX_STEPS: u64 = 1 << 32;

/// `count_nodes` returns the number of expressions that a use of a name adds to naga's IR.
pub(super) fn check_sizes(code: &str, tokens: &[Token], count_nodes: impl Fn(&str) -> usize) -> Result<(), Fault> {
    let (mut function_name, mut depth) = (None, 0_usize);
    let (mut node_count, mut step_count) = (0_u64, 0_u64);
    for [token, next] in tokens.array_windows() {
        match (token.kind, token.text, function_name) {
            (_, "fn", _) => (function_name, depth, node_count) = (Some(next.text), 0, 0),
            (_, "{", _) => depth += 1,
            (_, "}", _) if depth > 1 => depth -= 1,
            (_, "}", _) => (function_name, depth) = (None, 0),
            (Kind::Number, ..) => node_count += 1,
            (Kind::Word, word, Some(name)) if depth > 0 => {
                step_count += node_count;
                node_count += count_nodes(word) as u64;
                if step_count > MAX_STEPS {
                    let message = format!("type inference exceeds the limit of {MAX_STEPS} steps in `{name}`");
                    let note = "the steps are quadratic in a function's size, including the constants that it uses";
                    return Err(Fault { notes: vec![note.to_owned()], ..Fault::new(message) }
                        .at(locate_slice(code, name))
                        .help("split the function into smaller ones, or use a loop".to_owned()));
                }
            }
            _ => {}
        }
    }
    Ok(())
}
