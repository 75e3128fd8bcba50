//! The WGSL specification's uniformity analysis, for compute shaders.
//!
//! naga accepts a barrier that only some invocations reach. That gives wrong sums natively, and browsers refuse it.
//!
//! Each function becomes a [`graph`] of what depends on what: values on operands, and control flow on conditions.
//! A barrier requires its control flow to be uniform, so a path from it to a value that varies is a violation.
//! Functions come before their callers in naga's IR, so each is walked once and its callers use its summary.

mod calls;
mod graph;
mod statements;
mod values;
mod variables;
mod violation;

use naga::{Module, valid::ModuleInfo};

use graph::{Node, Scope};
use statements::Walker;
pub(crate) use values::for_each_operand;
pub(crate) use violation::Violation;

use crate::{lower::Source, validate::functions};

/// Checks that every barrier and subgroup operation of a valid module is reached by its invocations together.
pub(crate) fn check(module: &Module, info: &ModuleInfo, source: &Source) -> Result<(), Violation> {
    let mentions = |words: &[&str]| words.iter().any(|word| source.code.contains(word));
    let mut scopes = Vec::new();
    if mentions(&["Barrier", "workgroupUniformLoad"]) {
        scopes.push(Scope::Workgroup);
    }
    if mentions(&["subgroup", "quad"]) && !lifts_subgroup_rule(&source.code) {
        scopes.push(Scope::Subgroup);
    }
    if scopes.is_empty() {
        return Ok(());
    }

    let mut summaries = Vec::new();
    for (function, info) in functions(module, info) {
        let summary = Walker::new(module, function, info, &summaries).summarize();
        let summary = summary.ok_or_else(|| Violation::report_limit(function, &source.code))?;
        for &scope in &scopes {
            let varies =
                |input| input == Node::PER_INVOCATION || (input, scope) == (Node::PER_SUBGROUP, Scope::Workgroup);
            if let Some(path) = summary.required[scope as usize].iter().find(|path| varies(path.input)) {
                return Err(Violation::explain(&path.marks, scope, source));
            }
        }
        summaries.push(summary);
    }
    Ok(())
}

/// naga does not keep this diagnostic filter, so one that lowers its severity counts for the whole module.
fn lifts_subgroup_rule(source: &str) -> bool {
    let mut severities = source.match_indices("subgroup_uniformity").map(|(at, _)| source[..at].trim_end());
    severities.any(|before| before.strip_suffix(',').is_some_and(|before| !before.trim_end().ends_with("error")))
}
