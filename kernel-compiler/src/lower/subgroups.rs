//! Subgroup functions and overloads that naga lacks.

use std::collections::HashSet;

use naga::{Expression, GatherMode, Handle, ScalarKind, Statement};

use super::{Edits, Shader, create_type_resolver, source::code};
use crate::{
    error::Fault,
    validate::{list_all_functions, list_statements},
};

/// `subgroupElect` is true for the active invocation that has no active one before it.
pub(super) fn lower_elect(shader: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    for (range, call) in shader.syntax.list_builtin_calls() {
        if call.name == "subgroupElect" && call.arguments.is_empty() {
            edits.replace(range, "(subgroupExclusiveAdd(1u) == 0u)");
        }
    }
    Ok(())
}

/// naga takes only a `u32` as the invocation of a shuffle or a broadcast, and makes an abstract one an `i32`.
pub(super) fn lower_indices(Shader { syntax, module, .. }: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    let Some(module) = module else { return Ok(()) };
    let mut signed_call_offsets = HashSet::new();
    for function in list_all_functions(module) {
        let mut resolve_type = create_type_resolver(module, function);
        for (statement, span) in list_statements(&function.body) {
            if let Statement::SubgroupGather { mode, .. } = *statement
                && let Some(index) = get_gather_index(mode)
                && resolve_type(index)
                    .is_some_and(|ty| ty.inner_with(&module.types).scalar_kind() == Some(ScalarKind::Sint))
            {
                signed_call_offsets.extend(span.to_range().map(|range| range.start));
            }
        }
    }
    for (range, call) in syntax.list_builtin_calls() {
        if let &[_, index] = call.arguments
            && signed_call_offsets.contains(&range.start)
        {
            edits.replace(syntax.get_range(index), code!["u32(", syntax.get_range(index), ")"]);
        }
    }
    Ok(())
}

/// Returns the operand that selects an invocation.
pub(super) fn get_gather_index(mode: GatherMode) -> Option<Handle<Expression>> {
    use GatherMode::*;
    match mode {
        Broadcast(index) | QuadBroadcast(index) | Shuffle(index) => Some(index),
        ShuffleDown(distance) | ShuffleUp(distance) | ShuffleXor(distance) => Some(distance),
        BroadcastFirst | QuadSwap(_) => None,
    }
}
