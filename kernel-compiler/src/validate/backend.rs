//! Rejects what naga validates, and then fails on when wgpu makes a pipeline. `lower` removes most of it.

use std::collections::HashMap;

use naga::{
    BinaryOperator, Binding, BuiltIn, EntryPoint, Expression, Function, Handle, MathFunction, Module, ScalarKind, Span,
    Statement, TypeInner,
};

use super::{compute_entry_points, list_all_functions, list_statements, used_by};
use crate::{error::Fault, lower::list_literals, uniformity::for_each_operand};

pub(super) fn check(module: &Module) -> Result<(), Fault> {
    check_pointer_arguments(module)?;
    check_override_expressions(module)?;
    for function in list_all_functions(module) {
        let access = list_folded_accesses(module, function).first().map(|(span, _)| *span);
        if let Some(span) = access.or_else(|| find_folded_operation(module, function)) {
            return Err(Fault::new("wgpu cannot substitute overrides into this function").at(span.to_range()));
        }
    }
    if let Some(span) = find_late_override(module) {
        return Err(Fault::new("wgpu cannot resolve this override after an array's size").at(span.to_range()));
    }
    match module.entry_points.iter().find(|entry| needs_flat_workgroup(module, entry)) {
        Some(entry) => Err(Fault::new(format!("`{}` has subgroup inputs and several dimensions", entry.name))),
        None => Ok(()),
    }
}

/// Finds a named override that follows the nameless one of an array's size, such as `2 * TILE`. naga resolves overrides
/// in their order, and panics where it passes a nameless one on the way to a named one.
pub(crate) fn find_late_override(module: &Module) -> Option<Span> {
    let mut from_first_size = module.overrides.iter().skip_while(|(_, constant)| constant.name.is_some());
    from_first_size.find(|(_, constant)| constant.name.is_some()).map(|(handle, _)| module.overrides.get_span(handle))
}

/// Whether the entry point has an input that naga allows only in one dimension, and may have more.
pub(crate) fn needs_flat_workgroup(module: &Module, entry: &EntryPoint) -> bool {
    let is_subgroup_index = |binding: &Option<Binding>| {
        matches!(binding, Some(Binding::BuiltIn(BuiltIn::SubgroupId | BuiltIn::SubgroupInvocationId)))
    };
    let has_overridden_extent = matches!(entry.workgroup_size_overrides, Some([_, Some(_), _] | [_, _, Some(_)]));
    (has_overridden_extent || entry.workgroup_size[1] > 1 || entry.workgroup_size[2] > 1)
        && entry.function.arguments.iter().any(|argument| match &module.types[argument.ty].inner {
            TypeInner::Struct { members, .. } => members.iter().any(|member| is_subgroup_index(&member.binding)),
            _ => is_subgroup_index(&argument.binding),
        })
}

/// Lists the span and the base of each access that becomes constant once overrides have values.
///
/// naga then evaluates it, `let`s included, to one of the base's own components, and emits that a second time.
pub(crate) fn list_folded_accesses(module: &Module, function: &Function) -> Vec<(Span, Handle<Expression>)> {
    use Expression::*;
    let expressions = &function.expressions;
    let has_computed_base = |(_, expression): (_, &_)| match *expression {
        Access { base, .. } | AccessIndex { base, .. } => !matches!(
            expressions[base],
            Access { .. }
                | AccessIndex { .. }
                | CallResult(_)
                | FunctionArgument(_)
                | GlobalVariable(_)
                | Load { .. }
                | LocalVariable(_)
        ),
        _ => false,
    };
    if module.overrides.is_empty() || !expressions.iter().any(has_computed_base) {
        return Vec::new();
    }
    let (mut is_constant, mut accesses) = (Vec::<bool>::with_capacity(expressions.len()), Vec::new());
    for (handle, expression) in expressions.iter() {
        let mut is_folded = match expression {
            Math { fun, .. } => is_evaluated(*fun),
            Literal(_)
            | Constant(_)
            | Override(_)
            | ZeroValue(_)
            | Compose { .. }
            | Splat { .. }
            | Swizzle { .. }
            | Access { .. }
            | AccessIndex { .. }
            | Unary { .. }
            | Binary { .. }
            | Select { .. }
            | Relational { .. }
            | As { .. } => true,
            _ => false,
        };
        if is_folded {
            for_each_operand(expression, &mut |operand| is_folded &= is_constant[operand.index()]);
        }
        if is_folded && let Access { base, .. } | AccessIndex { base, .. } = *expression {
            accesses.push((expressions.get_span(handle), base));
        }
        is_constant.push(is_folded);
    }
    accesses
}

/// Finds an operation on `let`s of constants that can overflow. When naga substitutes overrides it evaluates that as a
/// const-expression, in which an overflow is an error.
fn find_folded_operation(module: &Module, function: &Function) -> Option<Span> {
    use Expression::*;
    let list_values = |handle| list_literals(module, &function.expressions, handle);
    if module.overrides.is_empty() || !function.named_expressions.keys().any(|&handle| list_values(handle).is_some()) {
        return None;
    }
    // For each expression that depends on such a `let` and on constants alone, whether any of them is a float.
    let mut has_float = HashMap::new();
    let is_float = |literals: Vec<naga::Literal>| literals.iter().any(|it| it.scalar().kind == ScalarKind::Float);
    for (handle, expression) in function.expressions.iter() {
        if function.named_expressions.contains_key(&handle)
            && let Some(literals) = list_values(handle)
        {
            has_float.insert(handle, is_float(literals));
            continue;
        }
        let mut operands = Vec::new();
        for_each_operand(expression, &mut |operand| operands.push(operand));
        let classify = |operand| has_float.get(operand).copied().or_else(|| list_values(*operand).map(is_float));
        if operands.iter().any(|operand| has_float.contains_key(operand))
            && let Some(floats) = operands.iter().map(classify).collect::<Option<Vec<_>>>()
        {
            let can_overflow = match *expression {
                Binary { op: BinaryOperator::ShiftLeft, left, .. } => has_float.contains_key(&left),
                Binary { .. } | Math { .. } => floats.contains(&true),
                _ => false,
            };
            if can_overflow {
                return Some(function.expressions.get_span(handle));
            }
            has_float.insert(handle, floats.contains(&true));
        }
    }
    None
}

/// The SPIR-V writer panics on an argument that points into a variable.
fn check_pointer_arguments(module: &Module) -> Result<(), Fault> {
    let is_pointer = |argument: &naga::FunctionArgument| module.types[argument.ty].inner.pointer_space().is_some();
    if !module.functions.iter().any(|(_, function)| function.arguments.iter().any(is_pointer)) {
        return Ok(());
    }
    for function in list_all_functions(module) {
        for (statement, span) in list_statements(&function.body) {
            let Statement::Call { function: callee, arguments, .. } = statement else { continue };
            for (parameter, &argument) in module.functions[*callee].arguments.iter().zip(arguments) {
                if is_pointer(parameter)
                    && let Expression::Access { .. } | Expression::AccessIndex { .. } = function.expressions[argument]
                {
                    return Err(Fault::new("wgpu cannot pass this pointer to a part of a variable").at(span.to_range()));
                }
            }
        }
    }
    Ok(())
}

/// Outside a function, naga evaluates an expression over overrides with its constant evaluator, which lacks some functions.
fn check_override_expressions(module: &Module) -> Result<(), Fault> {
    let find_unsupported = |module: &Module| {
        let (handle, _) = module.global_expressions.iter().find(|(_, expression)| match expression {
            Expression::Math { fun, .. } => !is_evaluated(*fun),
            _ => matches!(expression, Expression::Bitcast { .. }),
        })?;
        Some(module.global_expressions.get_span(handle))
    };
    if find_unsupported(module).is_some()
        && let Some(span) =
            compute_entry_points(module).find_map(|(_, entry)| find_unsupported(&used_by(module, entry)))
    {
        return Err(Fault::new("wgpu cannot evaluate this function of an override outside a function")
            .at(span.to_range())
            .help("compute the value where it is used".to_owned()));
    }
    Ok(())
}

/// Whether naga's constant evaluator has this function.
fn is_evaluated(function: MathFunction) -> bool {
    use MathFunction::*;
    ![
        Determinant,
        Frexp,
        Ldexp,
        Mix,
        Modf,
        QuantizeToF16,
        SmoothStep,
        Transpose,
        Pack2x16float,
        Pack2x16snorm,
        Pack2x16unorm,
        Pack4x8snorm,
        Pack4x8unorm,
        Pack4xI8,
        Pack4xI8Clamp,
        Pack4xU8,
        Pack4xU8Clamp,
        Unpack2x16float,
        Unpack2x16snorm,
        Unpack2x16unorm,
        Unpack4x8snorm,
        Unpack4x8unorm,
        Unpack4xI8,
        Unpack4xU8,
    ]
    .contains(&function)
}
