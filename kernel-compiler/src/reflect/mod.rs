//! The fourth stage: a valid shader and its `//@` directives become one variant of a plan, with the host's view of it.

mod arguments;
mod candidates;
mod constants;
mod defaults;
mod directive;
mod docs;
mod expression;
mod fields;
mod host;
mod overrides;
mod pass;
mod scope;
mod texture;

use kernel_plan::{Binding, Entry, Requirement, Scratch, Variant};
use naga::{Span, TypeInner};

pub(crate) use self::constants::{Constant, list_constants};
pub(crate) use self::docs::Docs;
pub(crate) use self::host::{ArgumentType, HostType, Interface, Member, Struct};
use self::{arguments::Arguments, defaults::Defaults, directive::Directives, host::HostTypes, overrides::Overrides};
use crate::{
    error::Fault,
    validate::{Valid, compute_entry_points, functions},
};

/// One variant of each entry, and the Rust types of each entry's bindings.
pub(crate) struct Reflection {
    pub entries: Vec<Entry>,
    pub interface: Interface,
}

/// `name` is the kernel's, and `shader` the index that this shader will have in the plan.
pub(crate) fn reflect(valid: &Valid, name: &str, shader: usize) -> Result<Reflection, Fault> {
    reflect_source(valid, name, shader).map_err(|fault| valid.source.trace_fault(fault))
}

fn reflect_source(valid: &Valid, name: &str, shader: usize) -> Result<Reflection, Fault> {
    let compute: Vec<_> = compute_entry_points(&valid.module).map(|(index, _)| index).collect();
    if compute.is_empty() {
        return Err(Fault::new("the shader has no `@compute` entry point").at(0..0));
    }
    let directives = Directives::parse(valid)?;
    candidates::check_declarations(&directives)?;
    let defaults = Defaults::new(&valid.module, &directives)?;
    let mut types =
        HostTypes { module: &valid.module, docs: Docs::new(valid), defaults, interface: Interface::default() };
    let mut entries = Vec::new();
    let callables = if directives.passes.is_empty() { compute.into_iter().map(Some).collect() } else { vec![None] };
    for entry_point in callables {
        let mut arguments = Arguments::new(valid, &directives, entry_point, &mut types)?;
        let entry_scope = arguments.scope(&directives)?;
        let bindings: Vec<Binding> = arguments.shaped(&directives, &entry_scope)?;
        let scope = entry_scope.keeping_names();
        let overrides = Overrides::new(valid, &directives, &scope)?;
        let passes = match entry_point {
            Some(index) => vec![pass::undeclared(valid, index, &arguments, &overrides)],
            None => directives
                .passes
                .iter()
                .map(|declared| pass::declared(valid, declared, &arguments, &overrides, &scope))
                .collect::<Result<_, _>>()?,
        };
        let scratch = directives
            .scratch
            .iter()
            .map(|buffer| Ok(Scratch { name: buffer.name.text.clone(), size: arguments.bytes(buffer, &scope)? }));
        let derived = directives.derived.iter().map(|uniform| arguments.derived(uniform, &scope));
        let variant = Variant {
            shader,
            when: scope.resolve_conditions(&directives.conditions)?,
            preferred_when: entry_scope.resolve_conditions(&directives.variant_preferences)?,
            candidates: candidates::resolve_candidates(&directives, &entry_scope, &scope)?,
            preferences: candidates::resolve_preferences(&directives, &entry_scope)?,
            features: valid.features.clone(),
            matrices: matrices(valid),
            constants: overrides.derived().map(|(key, value)| kernel_plan::Constant { key, value }).collect(),
            derived: derived.collect::<Result<_, Fault>>()?,
            scratch: scratch.collect::<Result<_, Fault>>()?,
            passes,
            sanitizer: None,
            definitions: scope.into_definitions(),
        };
        let requirements = directives
            .requirements
            .iter()
            .map(|(holds, message)| Ok(Requirement { holds: entry_scope.resolve(holds)?, message: message.clone() }));
        entries.push(Entry {
            name: entry_point.map_or(name, |index| &valid.module.entry_points[index].name).to_owned(),
            bindings,
            overrides: overrides.settable(entry_point).collect(),
            requirements: requirements.collect::<Result<_, Fault>>()?,
            variants: vec![variant],
        });
    }
    let documented = |name: &String| (name.clone(), types.docs.on("override", name, Span::UNDEFINED));
    let overrides = entries[0].overrides.iter().map(|constant| documented(&constant.name)).collect();
    Ok(Reflection { entries, interface: Interface { overrides, ..types.interface } })
}

/// Each side of a matrix, with the widths of the inputs and sums that are used at that side.
fn matrices(valid: &Valid) -> Vec<[u32; 3]> {
    let mut found = Vec::new();
    for (function, info) in functions(&valid.module, &valid.info) {
        for (_, expression) in function.expressions.iter() {
            if let naga::Expression::CooperativeMultiplyAdd { a, c, .. } = *expression
                && let TypeInner::CooperativeMatrix { rows, scalar: input, .. } =
                    info[a].ty.inner_with(&valid.module.types)
                && let TypeInner::CooperativeMatrix { scalar: sum, .. } = info[c].ty.inner_with(&valid.module.types)
            {
                found.push([*rows as u32, input.width.into(), sum.width.into()]);
            }
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}
