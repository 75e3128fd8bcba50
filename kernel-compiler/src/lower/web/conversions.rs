//! Conversions of constants that naga rounds, clamps or gives another type, and that WGSL rejects.
//!
//! Each leaves a large literal in the IR, so only the expressions that have one are evaluated again.

use std::{
    collections::{HashMap, HashSet},
    ops::Range,
};

use naga::{Expression, Literal, Module, Scalar};

use crate::{
    error::Fault,
    lower::{
        Evaluator, PREFIX, Syntax,
        constants::{get_max, to_number},
        list_literals,
        syntax::{ExpressionId, ExpressionKind},
    },
    validate::list_all_functions,
};

pub(super) fn check(syntax: &Syntax, module: &Module) -> Result<(), Fault> {
    // The ranges with the largest value of a floating-point type, and whether any value is outside `i32`.
    let (mut saturated, mut has_large_literal) = (HashMap::<Range<usize>, Scalar>::new(), false);
    for arena in list_all_functions(module).map(|function| &function.expressions).chain([&module.global_expressions]) {
        for (handle, expression) in arena.iter() {
            if let Expression::Literal(literal @ (Literal::F16(_) | Literal::F32(_) | Literal::U32(_))) = *expression {
                let (magnitude, scalar) = (to_number(literal).abs(), literal.scalar());
                has_large_literal |= magnitude > i32::MAX.into();
                let range = arena.get_span(handle).to_range().filter(|_| magnitude >= get_max(scalar));
                saturated.extend(range.map(|range| (range, scalar)));
            }
        }
    }
    let mut evaluator = Evaluator::new(syntax);
    for (id, expression) in syntax.expressions.iter().enumerate() {
        let scalar = match syntax.get_builtin_call(id) {
            Some(call) if call.name == "f16" && evaluator.is_constant(id) => Some(Scalar::F16),
            _ => saturated.get(&expression.range).copied(),
        };
        scalar.map_or(Ok(()), |scalar| check_range(&mut evaluator, id, scalar))?;
    }
    if has_large_literal {
        list_untyped_operands(&evaluator).into_iter().try_for_each(|id| check_default_type(&mut evaluator, id))?;
    }
    Ok(())
}

/// An abstract integer becomes an `i32` in WGSL. naga tries `u32` and `f32` if it does not fit.
fn check_default_type(evaluator: &mut Evaluator, id: ExpressionId) -> Result<(), Fault> {
    let (range, (roots, text)) = (evaluator.syntax.get_range(id), evaluator.extract(id));
    let probe = evaluator.parse_probe(&roots, &format!("var<private> {PREFIX}value = {text};"));
    let module = probe.map_err(|fault| fault.at(range.clone()))?.unwrap_or_default();
    let values = module.global_variables.iter().filter_map(|(_, variable)| variable.init);
    let mut literals = values.filter_map(|value| list_literals(&module, &module.global_expressions, value)).flatten();
    if literals.all(|literal| i32::try_from(to_number(literal) as i64).is_ok()) {
        return Ok(());
    }
    for suffix in ["", "[0]", "[0][0]"] {
        if evaluator.evaluate(id, suffix)?.is_some_and(|value| value.scalar == Scalar::ABSTRACT_INT) {
            let fault = Fault::new("this has the type `i32`, and a value outside its range").at(range);
            return Err(fault.help("add the suffix `u`".to_owned()));
        }
    }
    Ok(())
}

/// Lists the const-expressions that become concrete with no type to convert to.
fn list_untyped_operands(evaluator: &Evaluator) -> Vec<ExpressionId> {
    let declarations = evaluator.syntax.declarations.iter().filter(|it| it.keyword != "const" && it.ty.is_none());
    let operands = evaluator.syntax.expressions.iter().filter_map(|expression| match expression.kind {
        ExpressionKind::Index(left, right) | ExpressionKind::Binary("<<" | ">>", left, right) => {
            (!evaluator.is_constant(right)).then_some(left)
        }
        _ => None,
    });
    let operands = declarations.filter_map(|declaration| declaration.initializer).chain(operands);
    // A table may be indexed many times.
    let mut tables = HashSet::new();
    let mut is_new = |id| evaluator.syntax.get_declaration(id).is_none_or(|constant| tables.insert(constant));
    operands.filter(|&id| evaluator.is_constant(id) && is_new(id)).collect()
}

/// Checks an expression that converts to `scalar`, or the arguments of one that is a constructor.
fn check_range(evaluator: &mut Evaluator, id: ExpressionId, scalar: Scalar) -> Result<(), Fault> {
    let syntax = evaluator.syntax;
    if let ExpressionKind::Call(callee, ref arguments) = syntax.expressions[id].kind
        && (syntax.get_declaration(callee).is_some()
            || ["array", "f16", "f32", "mat", "vec"].iter().any(|prefix| syntax.get_text(callee).starts_with(prefix)))
    {
        return arguments.iter().try_for_each(|&argument| check_range(evaluator, argument, scalar));
    }
    let (max, value) = (get_max(scalar), evaluator.evaluate(id, "")?);
    value.iter().flat_map(|value| &value.numbers).find(|number| number.abs() > max).map_or(Ok(()), |number| {
        Err(Fault::new(format!("{number:?} is outside the range of `f{}`", 8 * scalar.width))
            .at(syntax.get_range(id))
            .help(format!("the largest finite value is {max:?}")))
    })
}
