//! Directives, attributes and assertions that naga cannot parse.

use std::collections::HashSet;

use super::{Code, Edits, Syntax, source::code};
use crate::error::Fault;

/// The language extensions that a pass provides, or that naga has without knowing their names.
const LOWERED_EXTENSIONS: [&str; 8] = [
    "fragment_depth",
    "linear_indexing",
    "subgroup_id",
    "subgroup_uniformity",
    "swizzle_assignment",
    "texture_formats_tier1",
    "uniform_buffer_standard_layout",
    "unrestricted_pointer_parameters",
];

/// `syntax` may end at a syntax error.
pub(super) fn lower(syntax: &Syntax, edits: &mut Edits) -> Result<(), Fault> {
    reject_buffer_views(syntax)?;
    for directive in syntax.directives.iter().filter(|directive| directive.name == "requires") {
        let remaining =
            directive.arguments.iter().filter(|&&name| !LOWERED_EXTENSIONS.contains(&syntax.get_text(name)));
        let remaining: Vec<_> = remaining.map(|&name| code!["requires ", syntax.get_range(name), ";"]).collect();
        if remaining.len() < directive.arguments.len() {
            edits.replace(directive.range.clone(), Code::join(remaining, " "));
        }
    }
    // A depth mode is a hint to the rasterizer.
    for attribute in syntax.declarations.iter().flat_map(|declaration| &declaration.attributes) {
        if let ("builtin", &[name, _]) = (attribute.name, attribute.arguments.as_slice())
            && syntax.get_text(name) == "frag_depth"
        {
            edits.replace(attribute.range.clone(), "@builtin(frag_depth)");
        }
    }
    // naga ends an assertion at the parenthesis that matches a leading one.
    for assertion in syntax.declarations.iter().filter(|declaration| declaration.keyword == "const_assert") {
        if let Some(condition) = assertion.initializer.filter(|&it| syntax.strip_parentheses(it) == it)
            && syntax.get_text(condition).starts_with('(')
        {
            edits.replace(syntax.get_range(condition), code!["(", syntax.get_range(condition), ")"]);
        }
    }
    if edits.is_empty() {
        hoist_diagnostic_filters(syntax, edits);
    }
    Ok(())
}

fn reject_buffer_views(syntax: &Syntax) -> Result<(), Fault> {
    let required = syntax.directives.iter().flat_map(|directive| &directive.arguments);
    let types = syntax.list_globals("var").filter_map(|(_, variable)| variable.ty.as_ref());
    let is_view = |&&name: &&_| {
        matches!(crate::wgsl::word(syntax.get_text(name)).0, "buffer" | "buffer_view")
            && syntax.get_declaration(name).is_none()
    };
    required.chain(types).find(is_view).map_or(Ok(()), |&name| {
        Err(Fault::new("the language extension `buffer_view` is not supported")
            .at(syntax.get_range(name))
            .help("declare an `array<u32>`, and `bitcast` its elements".to_owned()))
    })
}

/// naga takes no `@diagnostic` on a statement, so one that lowers a severity becomes a directive.
fn hoist_diagnostic_filters(syntax: &Syntax, edits: &mut Edits) {
    let directives = syntax.directives.iter().filter(|directive| directive.name == "diagnostic");
    let mut rules: HashSet<_> =
        directives.filter_map(|filter| Some(syntax.get_text(*filter.arguments.get(1)?))).collect();
    let Some(&first_global) = syntax.globals.first() else { return };
    let mut hoisted = Vec::new();
    for filter in &syntax.statement_attributes {
        if let ("diagnostic", &[severity, rule]) = (filter.name, filter.arguments.as_slice()) {
            edits.replace(filter.range.clone(), "");
            if syntax.get_text(severity) != "error" && rules.insert(syntax.get_text(rule)) {
                hoisted.push(code!["diagnostic(", syntax.get_range(severity), ", ", syntax.get_range(rule), "); "]);
            }
        }
    }
    if !hoisted.is_empty() {
        let start =
            syntax.directives.first().map_or(syntax.declarations[first_global].range.start, |it| it.range.start);
        edits.replace(start..start + 1, code![Code::join(hoisted, ""), start..start + 1]);
    }
}
