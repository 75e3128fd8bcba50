//! Rejects a shader on which naga, or a later stage, would exhaust the stack or memory, or run for minutes.
//!
//! naga's front end has few limits of its own, so what it needs is estimated from the text before it runs. Each check
//! of the text starts with a cheap test that ordinary shaders pass, since a macro runs this code unoptimized.

mod constants;
mod declarations;
mod functions;
mod nesting;

pub(super) use declarations::check_module;

use crate::error::Fault;

/// Checks comment-free text before naga parses it.
pub(super) fn check_text(code: &str) -> Result<(), Fault> {
    nesting::check_expressions(code)?;
    nesting::check_else_if_chains(code)?;
    declarations::check_counts(code)?;
    constants::check_expansion(code)
}
