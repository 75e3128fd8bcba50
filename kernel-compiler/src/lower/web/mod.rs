//! Makes a shader that naga accepts one that browsers accept too, or reports why they would not.
//!
//! This runs only for the web target, so native builds keep all that naga allows.

mod aliasing;
mod control_flow;
mod conversions;
mod declarations;
mod operands;
mod spelling;

use super::{Edits, Source, Syntax, constants};
use crate::{error::Fault, validate};

/// Returns the WGSL for a browser, given the portable text of a valid shader and the features that it needs.
pub(crate) fn lower(source: &Source, features: &[String]) -> Result<String, Fault> {
    let respelled = rewrite(source, |syntax, edits| {
        spelling::rewrite(syntax, edits);
        control_flow::check(syntax)
    })?;
    // A browser evaluates the calls that naga leaves to run time, and then the expressions around them.
    let folded = rewrite(&respelled, |syntax, edits| constants::fold(syntax, true, edits))?;
    check(&folded).map_err(|fault| folded.trace_fault(fault))?;
    Ok(crate::wgsl::for_browser(&crate::wgsl::for_naga(&respelled.text, &respelled.code), features))
}

fn rewrite(source: &Source, pass: impl FnOnce(&Syntax, &mut Edits) -> Result<(), Fault>) -> Result<Source, Fault> {
    let mut edits = Edits::default();
    let result = Syntax::parse(&source.code).and_then(|syntax| pass(&syntax, &mut edits));
    result.map(|()| source.apply(&edits)).map_err(|fault| source.trace_fault(fault))
}

fn check(source: &Source) -> Result<(), Fault> {
    let mut module = validate::parse_source(source)?;
    let info = validate::analyze_portable(&mut module, &source.code)?;
    validate::check_uniformity(&module, &info, source)?;
    let syntax = Syntax::parse(&source.code)?;
    conversions::check(&syntax, &module)?;
    declarations::check(&syntax, &module, &info)?;
    operands::check(&syntax, &module, &info)?;
    aliasing::check(&module)
}
