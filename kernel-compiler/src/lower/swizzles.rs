//! `swizzle_assignment`: a store to several components of a vector becomes one store for each.

use std::collections::HashSet;

use super::{
    Code, Edits, PREFIX, Shader, Syntax,
    control_flow::expand_for_loops,
    source::code,
    syntax::{ExpressionId, ExpressionKind, StatementKind},
};
use crate::error::Fault;

const COMPONENTS: [&str; 4] = ["x", "y", "z", "w"];

/// The components of a vector that an assignment selects.
struct Target {
    vector: ExpressionId,
    components: Vec<usize>,
    /// An index into `components`, if the target is `v.xy[index]`.
    index: Option<ExpressionId>,
}

pub(super) fn lower(Shader { syntax, module, fault_range }: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    let structs = syntax.list_globals("struct").flat_map(|(_, declaration)| &declaration.children);
    let member_names: HashSet<_> = structs.map(|&member| syntax.declarations[member].name).collect();
    let mut expanded = HashSet::new();
    for (id, statement) in syntax.statements.iter().enumerate() {
        let StatementKind::Assignment(expression) = statement.kind else { continue };
        let range = syntax.get_range(expression);
        // Types are not known yet. A name such as `rgb` that a struct also has counts as a swizzle only as the last
        // member of a target that naga has rejected.
        let is_rejected = module.is_none() && range.start < fault_range.end && fault_range.start < range.end;
        let is_swizzle = |name: &str| {
            !member_names.contains(name)
                || (is_rejected && !syntax.code[syntax.locate_token(name).end..range.end].contains('.'))
        };
        let Some(Target { vector, components, index }) = resolve_target(syntax, expression, &is_swizzle) else {
            continue;
        };
        if (1..components.len()).any(|index| components[..index].contains(&components[index])) && index.is_none() {
            return Err(Fault::new("cannot assign to a swizzle that repeats a component").at(range));
        }
        let operator = if is_pointer(syntax, vector) { "*" } else { "" };
        let vector = code![format!("({operator}("), syntax.get_range(vector), "))"];
        let swizzle: String = components.iter().map(|&component| COMPONENTS[component]).collect();
        if let Some(index) = index {
            let table = components.iter().map(|component| code![format!("{component}u")]);
            edits
                .replace(range, code![vector, "[array(", Code::join(table, ", "), ")[", syntax.get_range(index), "]]"]);
        } else if components.len() == 1 {
            edits.replace(range, code![vector, ".", swizzle]);
        } else {
            let (pointer, value) = (format!("{PREFIX}vector"), format!("{PREFIX}swizzle"));
            let stores = components.iter().zip(COMPONENTS);
            let stores = stores.map(|(&to, from)| code![format!("(*{pointer}).{} = {value}.{from}; ", COMPONENTS[to])]);
            let load =
                code![format!("{{ let {pointer} = &"), vector, format!("; var {value} = (*{pointer}).{swizzle}; ")];
            let update = code![value.as_str(), range.end..statement.range.end, "; "];
            edits.replace(statement.range.clone(), code![load, update, Code::join(stores, ""), "}"].locate(&range));
            expanded.insert(id);
        }
    }
    expand_for_loops(syntax, 0..syntax.statements.len(), |id| expanded.contains(&id), edits);
    Ok(())
}

/// Composes the swizzles at the end of `expression`, if one of them has several components.
fn resolve_target(syntax: &Syntax, expression: ExpressionId, is_swizzle: &dyn Fn(&str) -> bool) -> Option<Target> {
    match syntax.expressions[syntax.strip_parentheses(expression)].kind {
        ExpressionKind::Index(base, index) => {
            let target = resolve_target(syntax, base, is_swizzle).filter(|target| target.index.is_none())?;
            Some(Target { index: Some(index), ..target })
        }
        ExpressionKind::Member(base, name) => {
            let find_components = |letters: &str| name.chars().map(|c| letters.find(c)).collect::<Option<Vec<_>>>();
            let components = ["xyzw", "rgba"].into_iter().find_map(find_components).filter(|all| all.len() <= 4)?;
            match resolve_target(syntax, base, is_swizzle) {
                Some(Target { vector, components: inner, index: None }) => {
                    let components =
                        components.iter().map(|&outer| inner.get(outer).copied()).collect::<Option<_>>()?;
                    Some(Target { vector, components, index: None })
                }
                Some(_) => None,
                None => (components.len() > 1 && is_swizzle(name)).then_some(Target {
                    vector: base,
                    components,
                    index: None,
                }),
            }
        }
        _ => None,
    }
}

/// Of the operands whose components can be assigned, those that are not references.
fn is_pointer(syntax: &Syntax, expression: ExpressionId) -> bool {
    let expression = syntax.strip_parentheses(expression);
    let is_value = |id: usize| syntax.declarations[id].keyword != "var";
    matches!(syntax.expressions[expression].kind, ExpressionKind::Unary("&", _))
        || syntax.get_declaration(expression).is_some_and(is_value)
}
