//! Puts a path from an operation to a value that varies into words.

use naga::{Function, Span};

use super::graph::{Mark, Scope};
use super::statements::MAX_STEPS;
use crate::{lower::Source, wgsl};

/// An operation that its invocations may not reach together.
#[derive(Debug)]
pub(crate) struct Violation {
    pub message: String,
    /// The operation, the calls that lead to it from the inside out, the condition, and the value that varies.
    pub labels: Vec<(Span, String)>,
    pub notes: Vec<String>,
}

impl Violation {
    pub(super) fn report_limit(function: &Function, code: &str) -> Self {
        let name = function.name.as_deref().unwrap_or_default();
        Self {
            message: format!("the uniformity analysis of `{name}` takes more than the limit of {MAX_STEPS} steps"),
            labels: Vec::from_iter(wgsl::find_function(code, name).map(|range| (range.into(), String::new()))),
            notes: vec!["split the function, or turn this check off with `uniformity = false`".into()],
        }
    }

    pub(super) fn explain(marks: &[Mark], scope: Scope, source: &Source) -> Self {
        let (group, remedy) = match scope {
            Scope::Workgroup => {
                ("workgroup", "where all invocations are known to agree, `uniformity = false` turns this check off")
            }
            Scope::Subgroup => (
                "subgroup",
                "where partial subgroups are meant, or all invocations are known to agree, start the shader with \
                 `diagnostic(off, subgroup_uniformity);`",
            ),
        };
        let name = |span: Span| wgsl::word(source.get_rendered_text(span.to_range().unwrap_or_default())).0;
        let mut violation = Self { message: String::new(), labels: Vec::new(), notes: Vec::new() };
        // Marks run from the outermost call inwards to the operation, and from there to the origin.
        for &mark in marks {
            let (span, label) = match mark {
                Mark::Operation(span) => {
                    violation.message = format!("`{}` is in non-uniform control flow", name(span));
                    violation
                        .notes
                        .push("move it out of the branch or loop, and guard the loads and stores instead".into());
                    (span, format!("all invocations of a {group} must get here together"))
                }
                Mark::Operand(span) => {
                    violation.message = format!("the last argument of `{}` is not uniform", name(span));
                    (span, format!("all invocations of a {group} must pass the same value"))
                }
                Mark::Call(span) => (span, "reached through this call".into()),
                Mark::Condition(span) => (span, "invocations may disagree on this condition".into()),
                Mark::Origin(span, why) => (span, why.into()),
            };
            let outwards = matches!(mark, Mark::Condition(_) | Mark::Origin(..));
            violation.labels.insert(if outwards { violation.labels.len() } else { 0 }, (span, label));
        }
        violation.notes.push(remedy.into());
        violation
    }
}
