//! Replaces constant calls of the built-in functions that naga cannot evaluate by their values.

mod builtins;
mod evaluator;
mod value;

pub(super) use self::value::{Value, get_max, to_number};
pub(crate) use self::{evaluator::Evaluator, value::list_literals};
use super::{
    Edits, PREFIX, Syntax,
    syntax::{Expression, ExpressionId, ExpressionKind},
};
use crate::error::Fault;

/// A call with no finite value is an error where the language requires a constant, or if `is_strict`. Elsewhere it is
/// left to run time, as naga leaves it.
pub(super) fn fold(syntax: &Syntax, is_strict: bool, edits: &mut Edits) -> Result<(), Fault> {
    if !syntax.list_builtin_calls().any(|(_, call)| builtins::find_function(call.name).is_some()) {
        return Ok(());
    }
    let mut evaluator = Evaluator::new(syntax);
    for declaration in evaluator.sort_dependencies(syntax.globals.iter().copied()) {
        if syntax.declarations[declaration].is_global {
            for expression in syntax.declarations[declaration].expressions.clone() {
                fold_call(&mut evaluator, expression, is_strict, edits)?;
            }
        }
    }
    Ok(())
}

fn fold_call(evaluator: &mut Evaluator, id: ExpressionId, is_strict: bool, edits: &mut Edits) -> Result<(), Fault> {
    let syntax = evaluator.syntax;
    let Some(call) = syntax.get_builtin_call(id) else { return Ok(()) };
    let Some(function) = builtins::find_function(call.name).filter(|_| evaluator.is_constant(id)) else {
        return Ok(());
    };
    let mut arguments = Vec::new();
    if let ExpressionKind::Name { template, .. } = &syntax.expressions[call.callee].kind {
        for &ty in template {
            arguments.push(evaluator.evaluate(ty, "()")?);
        }
    }
    for &argument in call.arguments {
        arguments.push(evaluator.evaluate(argument, "")?);
    }
    // naga reports an error in an argument.
    let Some(arguments) = arguments.into_iter().collect::<Option<Vec<_>>>() else { return Ok(()) };

    let (mut range, requires_constant) = (syntax.get_range(id), syntax.expressions[id].requires_constant);
    let report = |problem: &str| Fault::new(format!("`{}` {problem}", call.name)).at(syntax.get_range(id));
    let Some(results) = function(&arguments) else {
        return if requires_constant { Err(report("does not take these arguments")) } else { Ok(()) };
    };
    if !results.iter().all(Value::is_finite) {
        let help = "WGSL has no infinite or NaN constants; pass an argument through a `let` to compute it at run time";
        let fault = report("has no finite value for these constants").help(help.to_owned());
        return if requires_constant || is_strict { Err(fault) } else { Ok(()) };
    }
    let text = match results.as_slice() {
        [fraction, second] => {
            let members = ["fract", if call.name == "modf" { "whole" } else { "exp" }];
            if let Some(Expression { kind: ExpressionKind::Member(_, name), range: access, .. }) =
                syntax.expressions.get(id + 1)
                && let Some(index) = members.iter().position(|member| member == name)
            {
                range = access.clone();
                results[index].to_wgsl()
            } else if requires_constant {
                // The predeclared struct has no name by which to construct it.
                let (types, name) = ([fraction, second].map(Value::name_concrete_type), call.name);
                let ty = format!("{PREFIX}{name}_{}", types[0].replace(['<', '>'], ""));
                let declaration = format!("struct {ty} {{ fract: {}, {}: {} }}", types[0], members[1], types[1]);
                evaluator.edits.declare(declaration.clone(), range.clone());
                edits.declare(declaration, range.clone());
                format!("{ty}({}, {})", fraction.to_wgsl(), second.to_wgsl())
            } else {
                return Ok(());
            }
        }
        _ => results[0].to_wgsl(),
    };
    evaluator.edits.replace(range.clone(), text.clone());
    edits.replace(range, text);
    Ok(())
}
