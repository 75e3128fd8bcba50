//! WGSL's rules for constant operands and for atomics, which naga does not check.

use std::collections::HashSet;

use naga::{
    Expression, Function, GatherMode, Handle, MathFunction, Module, Statement,
    valid::{FunctionInfo, ModuleInfo},
};

use crate::{
    error::Fault,
    lower::{
        StatementKind, Syntax,
        constants::{get_max, to_number},
        list_literals,
        subgroups::get_gather_index,
    },
    validate::{functions, list_statements},
};

const MAX_SUBGROUP_SIZE: f64 = 128.0;

pub(super) fn check(syntax: &Syntax, module: &Module, info: &ModuleInfo) -> Result<(), Fault> {
    let assignments = syntax.statements.iter().filter(|it| matches!(it.kind, StatementKind::Assignment(_)));
    let assignment_offsets: HashSet<_> = assignments.map(|statement| statement.range.start).collect();
    for (function, info) in functions(module, info) {
        check_math_arguments(module, function, info)?;
        for (statement, span) in list_statements(&function.body) {
            let fault = match *statement {
                // The IR has one statement for an assignment and for `atomicStore`.
                Statement::Store { pointer, .. }
                    if info[pointer].ty.inner_with(&module.types).is_atomic_pointer(&module.types)
                        && span.to_range().is_some_and(|range| assignment_offsets.contains(&range.start)) =>
                {
                    Fault::new("cannot assign to an atomic").help("use `atomicStore`".to_owned())
                }
                Statement::SubgroupGather { mode, .. }
                    if let Some(index) = get_gather_index(mode)
                        && let size = if let GatherMode::QuadBroadcast(_) = mode { 4.0 } else { MAX_SUBGROUP_SIZE }
                        && list_constant_numbers(module, function, index).any(|index| index >= size) =>
                {
                    Fault::new(format!("a constant index of an invocation must be less than {size}"))
                }
                _ => continue,
            };
            return Err(fault.at(span.to_range()));
        }
    }
    Ok(())
}

/// Lists the components of an operand that is a const-expression, which a `let` is not.
fn list_constant_numbers(
    module: &Module,
    function: &Function,
    operand: Handle<Expression>,
) -> impl Iterator<Item = f64> {
    let literals = list_literals(module, &function.expressions, operand);
    literals.filter(|_| !function.named_expressions.contains_key(&operand)).into_iter().flatten().map(to_number)
}

fn check_math_arguments(module: &Module, function: &Function, info: &FunctionInfo) -> Result<(), Fault> {
    let evaluate = |operand| list_constant_numbers(module, function, operand);
    for (handle, expression) in function.expressions.iter() {
        let Expression::Math { fun, arg, arg1: Some(second), arg2, .. } = *expression else { continue };
        let message = match (fun, arg2) {
            (MathFunction::Clamp, Some(high)) if evaluate(second).zip(evaluate(high)).any(|(low, high)| low > high) => {
                "the `low` argument of `clamp` exceeds `high`".to_owned()
            }
            (MathFunction::SmoothStep, _) if evaluate(arg).zip(evaluate(second)).any(|(low, high)| low == high) => {
                "the edges of `smoothstep` are equal".to_owned()
            }
            (MathFunction::Ldexp, _)
                if let Some(scalar) = info[arg].ty.inner_with(&module.types).scalar()
                    && let max_exponent = get_max(scalar).log2().ceil()
                    && evaluate(second).any(|exponent| exponent > max_exponent) =>
            {
                format!("the exponent of `ldexp` exceeds {max_exponent}")
            }
            _ => continue,
        };
        return Err(Fault::new(message).at(function.expressions.get_span(handle).to_range()));
    }
    Ok(())
}
