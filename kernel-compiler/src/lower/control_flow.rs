//! The specification's behavior analysis, and rewrites of control flow.

use std::ops::Range;

use super::{
    Code, Edits, Shader, Syntax,
    source::code,
    syntax::{Declaration, StatementId, StatementKind},
};
use crate::error::Fault;

/// The ways in which control can leave a statement, as bits.
pub(super) type Behaviors = u8;
const NEXT: Behaviors = 1;
const RETURN: Behaviors = 2;
const BREAK: Behaviors = 4;
pub(super) const CONTINUE: Behaviors = 8;

/// Returns the behaviors of each statement.
pub(super) fn analyze_behaviors(syntax: &Syntax) -> Vec<Behaviors> {
    let mut behaviors = Vec::<Behaviors>::with_capacity(syntax.statements.len());
    let resolve_break = |inner: Behaviors| if inner & BREAK == 0 { inner } else { inner & !BREAK | NEXT };
    for statement in &syntax.statements {
        let unite = |blocks: &[StatementId]| blocks.iter().fold(0, |all, &block| all | behaviors[block]);
        behaviors.push(match statement.kind {
            StatementKind::Block(ref statements) => {
                statements.iter().fold(NEXT, |before, &next| match syntax.statements[next].kind {
                    StatementKind::Continuing(_) if before & CONTINUE != 0 => before | behaviors[next],
                    _ if before & NEXT != 0 => before & !NEXT | behaviors[next],
                    _ => before,
                })
            }
            StatementKind::If { ref branches, has_else } => unite(branches) | if has_else { 0 } else { NEXT },
            StatementKind::Switch(ref cases) => resolve_break(unite(cases)),
            StatementKind::Loop { condition, body, .. } => {
                resolve_break(behaviors[body] & !(NEXT | CONTINUE) | condition.map_or(0, |_| BREAK))
            }
            StatementKind::Continuing(block) => behaviors[block],
            StatementKind::Break => BREAK,
            StatementKind::BreakIf => BREAK | NEXT,
            StatementKind::Continue => CONTINUE,
            StatementKind::Return => RETURN,
            StatementKind::Declaration(_) | StatementKind::Assignment(_) | StatementKind::Other => NEXT,
        });
    }
    behaviors
}

/// naga requires a function with a result to end with `return`, even after a loop that only returns.
pub(super) fn complete_returns(Shader { syntax, .. }: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    let behaviors = analyze_behaviors(syntax);
    for (_, function) in syntax.list_globals("fn") {
        if let Some(body) = function.body.filter(|&body| behaviors[body] == RETURN)
            && let StatementKind::Block(statements) = &syntax.statements[body].kind
            && statements.last().is_some_and(|&last| !matches!(syntax.statements[last].kind, StatementKind::Return))
        {
            append_return(syntax, function, edits);
        }
    }
    Ok(())
}

/// Ends a function that has a result by returning the zero value.
pub(crate) fn append_return(syntax: &Syntax, function: &Declaration, edits: &mut Edits) {
    if let Some(ty) = function.ty {
        let end = syntax.get_body_range(function).end;
        edits.replace(end - 1..end, code!["return ", syntax.get_range(ty), "(); }"]);
    }
}

/// Starts a function's body with `statements`.
pub(super) fn prepend_statements(syntax: &Syntax, function: &Declaration, statements: Vec<Code>, edits: &mut Edits) {
    let start = syntax.get_body_range(function).start;
    edits.replace(start..start + 1, code!["{ ", Code::join(statements, " ")]);
}

/// Turns each `for` loop among `statements` into a `loop` if its header has a statement that `is_expanded` into
/// several, which a header cannot hold.
pub(super) fn expand_for_loops(
    syntax: &Syntax,
    statements: Range<StatementId>,
    is_expanded: impl Fn(StatementId) -> bool,
    edits: &mut Edits,
) {
    for statement in &syntax.statements[statements] {
        if let StatementKind::Loop { initializer, condition, update, body } = statement.kind
            && [initializer, update].into_iter().flatten().any(&is_expanded)
        {
            let copy = |id: Option<StatementId>| id.map_or(code![""], |id| code![syntax.statements[id].range.clone()]);
            let exit = condition.map_or(code![""], |it| code!["if !(", syntax.get_range(it), ") { break; } "]);
            let (initializer, body, update) = (copy(initializer), copy(Some(body)), copy(update));
            let expansion = code!["{ ", initializer, "; loop { ", exit, body, " continuing { ", update, "; } } }"];
            edits.replace(statement.range.clone(), expansion);
        }
    }
}
