//! Rewrites valid WGSL that naga lacks into WGSL that it accepts.
//!
//! Nothing here runs unless naga has rejected a shader, or its back end would. Each pass then reads a syntax tree, and
//! naga's IR where it needs types, and makes edits to the text. A pass makes no edits to its own output, so a shader
//! runs out of passes, and the error that then remains is traced back through the edits.

mod constants;
mod control_flow;
mod directives;
mod folding;
mod inputs;
mod overrides;
mod pointers;
mod source;
mod subgroups;
mod swizzles;
mod syntax;
mod uniforms;
pub(crate) mod web;

use std::ops::Range;

use naga::{
    Expression, Function, Handle, Module,
    front::Typifier,
    proc::{ResolveContext, TypeResolution},
};

pub(crate) use self::{
    constants::{Evaluator, list_literals},
    control_flow::append_return,
    source::{Code, Edits, Source},
    syntax::{StatementKind, Syntax},
};
use crate::error::Fault;

/// Starts each name that a pass declares.
pub(crate) const PREFIX: &str = "kernelc_";

/// What a pass reads.
struct Shader<'a> {
    syntax: Syntax<'a>,
    /// Absent if naga cannot parse the text.
    module: Option<&'a Module>,
    /// Where naga rejected the text.
    fault_range: Range<usize>,
}

type Pass = fn(&Shader, &mut Edits) -> Result<(), Fault>;

const PORTABLE_PASSES: [Pass; 9] = [
    inputs::lower_linear_indices,
    subgroups::lower_elect,
    swizzles::lower,
    |shader, edits| constants::fold(&shader.syntax, false, edits),
    control_flow::complete_returns,
    subgroups::lower_indices,
    pointers::lower,
    folding::lower_accesses,
    folding::lower_lets,
];

/// The result of one pass.
pub(crate) enum Rewrite {
    /// Every implementation can take the new text in place of the old.
    Portable(Source),
    /// The new text is for wgpu. It behaves the same, but declares other workgroup sizes, uniform types or another
    /// order of overrides than the caller sees.
    Native(Source),
}

/// Runs the first pass that changes a shader that was rejected with `fault`. `module` is its IR, if it parsed.
pub(crate) fn rewrite(source: &Source, module: Option<&Module>, fault: &Fault) -> Result<Option<Rewrite>, Fault> {
    let (syntax, parsed) = Syntax::parse_prefix(&source.code);
    let fault_range = fault.labels.first().map_or(0..0, |(range, _)| range.clone());
    let mut edits = Edits::default();
    directives::lower(&syntax, &mut edits)?;
    if let Err(syntax_error) = parsed
        && edits.is_empty()
    {
        // naga's syntax errors are the more specific ones, unless it stopped at a name that a pass would remove.
        let is_premature =
            source.code.get(fault_range.clone()).is_some_and(|name| inputs::LINEAR_INDICES.contains(&name));
        return if is_premature { Err(syntax_error) } else { Ok(None) };
    }

    let shader = Shader { syntax, module, fault_range };
    for pass in PORTABLE_PASSES {
        if edits.is_empty() {
            pass(&shader, &mut edits)?;
        }
    }
    if !edits.is_empty() {
        return Ok(Some(Rewrite::Portable(source.apply(&edits))));
    }

    if let Some(module) = module {
        inputs::flatten_workgroups(&shader.syntax, module, &mut edits);
        uniforms::lower(&shader.syntax, module, &mut edits);
        if edits.is_empty() {
            overrides::reorder(&shader.syntax, module, &mut edits);
        }
    }
    Ok((!edits.is_empty()).then(|| Rewrite::Native(source.apply(&edits))))
}

/// Returns a function that gives the types of `function`'s expressions, in a module that need not be valid.
fn create_type_resolver<'a>(
    module: &'a Module,
    function: &'a Function,
) -> impl FnMut(Handle<Expression>) -> Option<TypeResolution> {
    let context = ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
    let mut typifier = Typifier::new();
    move |handle| typifier.grow(handle, &function.expressions, &context).ok().map(|()| typifier[handle].clone())
}
