//! A kernel's reference page.

use std::fmt::Write;

use kernel_plan::{Binding, BindingKind, Candidate, Entry, Expr, Field, Scalar, Variant};

use crate::{
    Argument, Kernel, Result, Template,
    reflect::{ArgumentType, HostType},
};

impl Template {
    /// The kernel's parameters, and its buffers, shapes and variants under these arguments, as Markdown.
    ///
    /// # Errors
    /// As for [`compile`](Self::compile).
    pub fn describe(&self, arguments: &[Argument<'_>]) -> Result<String> {
        let kernel = self.compile(arguments)?;
        let mut page = format!("# `{}`\n\n{}", self.name, self.doc()).trim_end().to_owned() + "\n";
        let parameters = self.header.parameters.iter().map(|(name, parameter)| {
            [format!("`{name}`"), parameter.allowed(), parameter.default_value(), parameter.doc().to_owned()]
        });
        table(&mut page, "Parameters", ["parameter", "values", "default", "meaning"], parameters);
        for (index, entry) in kernel.plan.entries.iter().enumerate() {
            if kernel.plan.entries.len() > 1 {
                write!(page, "\n# Entry point `{}`\n", entry.name).unwrap();
            }
            describe_entry(&mut page, &kernel, index, entry);
        }
        Ok(page)
    }
}

fn describe_entry(page: &mut String, kernel: &Kernel, index: usize, entry: &Entry) {
    let members = kernel.interface.structs.iter().flat_map(|(owner, definition)| {
        definition
            .members
            .iter()
            .map(move |member| [format!("`{owner}::{}`", member.name), type_name(&member.ty), member.doc.clone()])
    });
    table(page, "Structs", ["field", "type", "meaning"], members.filter(|_| index == 0));
    let arguments =
        entry.bindings.iter().zip(&kernel.interface.entries[index].arguments).map(|(binding, (ty, doc))| {
            let access = match &binding.kind {
                BindingKind::Storage(storage) if storage.in_place => "read and written",
                BindingKind::Storage(storage) if storage.writable => "written",
                BindingKind::Uniform(_) | BindingKind::Immediate(_) => "by value",
                _ => "read",
            };
            let ty = match ty {
                ArgumentType::Value(ty) | ArgumentType::Buffer { header: None, element: ty } => type_name(ty),
                ArgumentType::Buffer { header: Some(header), element } => {
                    format!("{}, then {}", type_name(header), type_name(element))
                }
                ArgumentType::Texture => "texture".to_owned(),
                ArgumentType::Sampler => "sampler".to_owned(),
            };
            [
                format!("`{}`", binding.name),
                access.to_owned(),
                ty,
                shape(binding).map(code).unwrap_or_default(),
                doc.clone(),
            ]
        });
    table(page, "Arguments", ["argument", "access", "type", "shape", "meaning"], arguments);
    let defaults = entry.fields().filter_map(|(_, field)| Some([code(&field.name), format_default(field)?]));
    table(page, "Defaults", ["field", "default"], defaults);
    let overrides = entry
        .overrides
        .iter()
        .map(|constant| [code(&constant.name), constant.scalar.to_string(), constant.required.to_string()]);
    table(page, "Overrides", ["constant", "type", "required"], overrides);
    let requirements =
        entry.requirements.iter().map(|requirement| [code(&requirement.holds), requirement.message.clone()]);
    table(page, "Requirements", ["condition", "otherwise"], requirements);
    let variant_name = |variant: &Variant| code(&kernel.plan.shaders[variant.shader].name);
    let variants = entry.variants.iter().map(|variant| {
        let mut when = format_condition(&variant.when);
        if variant.preferred_when != Expr::Number(1) {
            write!(when, "; preferred if {}", code(&variant.preferred_when)).unwrap();
        }
        let passes: Vec<_> = variant.passes.iter().map(|pass| code(&pass.entry_point)).collect();
        [variant_name(variant), variant.features.join(", "), when, passes.join(", ")]
    });
    table(page, "Variants", ["variant", "features", "when", "passes"], variants);

    // Variants that declare the same candidates share a table.
    let mut groups: Vec<(Vec<_>, Vec<String>)> = Vec::new();
    for variant in &entry.variants {
        let rows: Vec<_> = variant.candidates.iter().map(|candidate| describe_candidate(variant, candidate)).collect();
        match groups.iter_mut().find(|(known, _)| *known == rows) {
            Some((_, names)) => names.push(variant_name(variant)),
            None => groups.push((rows, vec![variant_name(variant)])),
        }
    }
    for (rows, names) in groups {
        let title = format!("Candidates of {}", names.join(", "));
        table(page, &title, ["candidate", "fields", "when", "preferred"], rows.into_iter());
    }
}

fn describe_candidate(variant: &Variant, candidate: &Candidate) -> [String; 4] {
    let fields: Vec<_> = candidate.fields.iter().map(|field| format!("{} = {}", field.name, field.value)).collect();
    let preferences = (1..).zip(&variant.preferences).filter(|(_, preference)| preference.candidate == candidate.name);
    let preferences: Vec<_> =
        preferences.map(|(rank, preference)| format!("({rank}) {}", format_condition(&preference.when))).collect();
    [code(&candidate.name), code(fields.join(", ")), format_condition(&candidate.when), preferences.join("; ")]
}

fn format_condition(condition: &Expr) -> String {
    if *condition == Expr::Number(1) { "always".to_owned() } else { code(condition) }
}

/// A buffer's declared shape, as `[rows, cols]`.
pub(crate) fn shape(binding: &Binding) -> Option<String> {
    let BindingKind::Storage(storage) = &binding.kind else { return None };
    let dimensions: Vec<_> = storage.shape.as_ref()?.iter().map(Expr::to_string).collect();
    Some(format!("[{}]{}", dimensions.join(", "), if storage.exact { " exactly" } else { "" }))
}

fn format_default(field: &Field) -> Option<String> {
    let is_float = matches!(field.scalar, Scalar::F16 | Scalar::F32 | Scalar::F64);
    field.default.map(|value| if is_float { format!("{value:?}") } else { value.to_string() })
}

fn type_name(ty: &HostType) -> String {
    match ty {
        HostType::Scalar(scalar) => scalar.to_string(),
        HostType::Array(element, length) => format!("[{}; {length}]", type_name(element)),
        HostType::PaddedVec3(scalar) => format!("vec3 of {scalar}"),
        HostType::Columns3(scalar, columns) => format!("mat{columns}x3 of {scalar}"),
        HostType::Struct(name) => name.clone(),
    }
}

fn code(text: impl std::fmt::Display) -> String {
    format!("`{text}`")
}

/// Adds a section, unless it has no rows.
fn table<const N: usize>(page: &mut String, title: &str, headings: [&str; N], rows: impl Iterator<Item = [String; N]>) {
    let line = |cells: [String; N]| {
        format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|").replace('\n', " ")).join(" | "))
    };
    let rows: String = rows.map(line).collect();
    if !rows.is_empty() {
        write!(page, "\n## {title}\n\n{}|{}\n{rows}", line(headings.map(str::to_owned)), "---|".repeat(N)).unwrap();
    }
}
