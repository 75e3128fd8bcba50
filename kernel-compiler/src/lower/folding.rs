//! Keeps naga from treating as constants the values that WGSL computes at run time.

use std::collections::HashMap;

use naga::common::wgsl::TypeContext;

use super::{Edits, Evaluator, PREFIX, Shader, create_type_resolver, source::code, syntax::ExpressionKind};
use crate::{
    error::Fault,
    validate::{list_all_functions, list_folded_accesses},
};

/// naga applies the rules for constants, such as that on division by zero, to a `let` of one, and not to a `var`.
pub(super) fn lower_lets(Shader { syntax, module, fault_range }: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    // Once the text parses, nothing assigns to a `let`.
    let function = syntax.list_globals("fn").find(|(_, it)| module.is_some() && it.range.contains(&fault_range.start));
    let Some((_, function)) = function else { return Ok(()) };
    let evaluator = Evaluator::new(syntax);
    for declaration in syntax.declarations.iter().filter(|it| function.range.contains(&it.range.start)) {
        if declaration.keyword == "let" && declaration.initializer.is_some_and(|it| evaluator.is_constant(it)) {
            edits.replace(syntax.locate_token(declaration.keyword), "var");
        }
    }
    Ok(())
}

/// naga's IR is invalid after it folds an access to a composite of overrides, so that passes through a function.
pub(super) fn lower_accesses(Shader { syntax, module, .. }: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    let Some(module) = module else { return Ok(()) };
    // The type of each access's base, by the offset at which the access ends.
    let mut base_types = HashMap::new();
    for function in list_all_functions(module) {
        let mut resolve_type = create_type_resolver(module, function);
        for (span, base) in list_folded_accesses(module, function) {
            let ty = resolve_type(base).map(|ty| module.to_ctx().type_resolution_to_string(&ty));
            base_types.extend(span.to_range().map(|range| range.end).zip(ty));
        }
    }
    let mut names = HashMap::new();
    for expression in &syntax.expressions {
        if let ExpressionKind::Index(base, _) | ExpressionKind::Member(base, _) = expression.kind
            && let Some(ty) = base_types.get(&expression.range.end)
        {
            let (range, count) = (syntax.get_range(base), syntax.globals.len() + names.len());
            let name = names.entry(ty).or_insert_with(|| format!("{PREFIX}identity_{count}"));
            edits.declare(format!("fn {name}(value: {ty}) -> {ty} {{ return value; }}"), range.clone());
            edits.replace(range.clone(), code![name.as_str(), "(", range, ")"]);
        }
    }
    Ok(())
}
