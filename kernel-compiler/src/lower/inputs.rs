//! Built-in inputs that naga lacks. An entry point takes those that naga has, and computes its parameters from them.

use std::collections::{BTreeSet, HashSet};

use naga::Module;

use super::{
    Code, Edits, PREFIX, Shader, Syntax,
    control_flow::prepend_statements,
    source::code,
    syntax::{Declaration, DeclarationId},
};
use crate::{error::Fault, validate::needs_flat_workgroup};

/// The inputs of the extension `linear_indexing`.
pub(super) const LINEAR_INDICES: [&str; 2] = ["global_invocation_index", "workgroup_index"];

pub(super) fn lower_linear_indices(Shader { syntax, .. }: &Shader, edits: &mut Edits) -> Result<(), Fault> {
    let is_linear = |&id: &DeclarationId| get_builtin(syntax, id).is_some_and(|name| LINEAR_INDICES.contains(&name));
    for (_, function) in syntax.list_globals("fn") {
        let members = function.children.iter().filter_map(|&id| find_struct(syntax, id)).flat_map(|it| &it.children);
        if function.find_attribute("compute").is_some() && function.children.iter().chain(members).any(is_linear) {
            rewrite_entry_point(syntax, function, false, edits);
        }
    }
    for member in syntax.list_globals("struct").flat_map(|(_, it)| &it.children).filter(|id| is_linear(id)) {
        if let Some(attribute) = syntax.declarations[*member].find_attribute("builtin") {
            edits.replace(attribute.range.clone(), "");
        }
    }
    Ok(())
}

/// naga allows `subgroup_id` and `subgroup_invocation_id` only in a workgroup of one dimension.
pub(super) fn flatten_workgroups(syntax: &Syntax, module: &Module, edits: &mut Edits) {
    let entries = module.entry_points.iter().filter(|entry| needs_flat_workgroup(module, entry));
    let names: HashSet<_> = entries.map(|entry| entry.name.as_str()).collect();
    for (_, function) in syntax.list_globals("fn").filter(|(_, function)| names.contains(function.name)) {
        rewrite_entry_point(syntax, function, true, edits);
    }
}

fn rewrite_entry_point(syntax: &Syntax, function: &Declaration, is_flat: bool, edits: &mut Edits) {
    let Some(size) = function.find_attribute("workgroup_size") else { return };
    let extents = [0, 1, 2]
        .map(|axis| size.arguments.get(axis).map_or(code!["1u"], |&it| code!["u32(", syntax.get_range(it), ")"]));
    // naga would fold the components of a `let`; see `folding`.
    let mut statements = vec![code![format!("var {PREFIX}size = vec3<u32>("), Code::join(extents.clone(), ", "), ");"]];
    let mut inputs = Inputs { is_flat, names: BTreeSet::new() };
    for &id in &function.children {
        let parameter = &syntax.declarations[id];
        let Some(ty) = parameter.ty.map(|ty| syntax.get_range(ty)) else { return };
        let mut compute = |id| get_builtin(syntax, id).map(|name| code![inputs.compute(name)]);
        let members = find_struct(syntax, id).map(|it| it.children.iter().map(|&member| compute(member)).collect());
        let value = match members {
            Some(Some::<Vec<_>>(members)) => code![ty.clone(), "(", Code::join(members, ", "), ")"],
            _ if let Some(value) = compute(id) => value,
            // It is not a built-in input, which naga reports.
            _ => return,
        };
        let name = syntax.locate_token(parameter.name);
        statements.push(code!["let ", name.clone(), ": ", ty, " = ", value, ";"].locate(&name));
    }
    if is_flat {
        edits.replace(size.range.clone(), code!["@workgroup_size(", Code::join(extents, " * "), ")"]);
    }
    let parameters = inputs.names.iter().map(|name| {
        let is_vector =
            matches!(*name, "global_invocation_id" | "local_invocation_id" | "num_workgroups" | "workgroup_id");
        code![format!("@builtin({name}) {PREFIX}{name}: {}", if is_vector { "vec3<u32>" } else { "u32" })]
    });
    edits.replace(function.child_list.clone(), code!["(", Code::join(parameters, ", "), ")"]);
    prepend_statements(syntax, function, statements, edits);
}

struct Inputs<'a> {
    /// Whether the declared workgroup has become one of a single dimension.
    is_flat: bool,
    /// Those that the entry point takes from naga.
    names: BTreeSet<&'a str>,
}

impl<'a> Inputs<'a> {
    /// Returns an expression for the built-in input `name`.
    fn compute(&mut self, name: &'a str) -> String {
        let size = format!("{PREFIX}size");
        let linearize = |id: String, extent: String| format!("({id}.x + {extent}.x * ({id}.y + {extent}.y * {id}.z))");
        match name {
            "workgroup_index" => linearize(self.compute("workgroup_id"), self.compute("num_workgroups")),
            "global_invocation_index" => linearize(
                self.compute("global_invocation_id"),
                format!("({size} * {})", self.compute("num_workgroups")),
            ),
            "local_invocation_id" if self.is_flat => {
                let index = self.compute("local_invocation_index");
                format!("vec3<u32>({index} % {size}.x, {index} / {size}.x % {size}.y, {index} / ({size}.x * {size}.y))")
            }
            "global_invocation_id" if self.is_flat => {
                format!("({} * {size} + {})", self.compute("workgroup_id"), self.compute("local_invocation_id"))
            }
            _ => {
                self.names.insert(name);
                format!("{PREFIX}{name}")
            }
        }
    }
}

fn get_builtin<'a>(syntax: &Syntax<'a>, declaration: DeclarationId) -> Option<&'a str> {
    Some(syntax.get_text(*syntax.declarations[declaration].find_attribute("builtin")?.arguments.first()?))
}

/// Returns the struct that is the type of `parameter`, through any aliases.
fn find_struct<'s, 'a>(syntax: &'s Syntax<'a>, parameter: DeclarationId) -> Option<&'s Declaration<'a>> {
    let types = std::iter::successors(Some(&syntax.declarations[parameter]), |declaration| {
        Some(&syntax.declarations[syntax.get_declaration(declaration.ty.or(declaration.initializer)?)?])
    });
    // Aliases may form a cycle.
    types.take(syntax.globals.len() + 1).find(|declaration| declaration.keyword == "struct")
}
