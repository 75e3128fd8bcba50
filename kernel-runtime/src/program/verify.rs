//! Checks on a plan, which may come from a file. After them, all its indices and offsets are in range.

use kernel_plan::{BindingKind, Entry, Plan, Resource, Sanitizer, Scalar, Variant};

use super::OverrideValue;
use super::values::scalar_bytes;
use crate::Result;
use crate::error::{ensure, index_of};

/// The maximum bytes in all of an entry's uniforms: WebGPU's default limits allow twelve of 64 KiB.
const MAX_UNIFORM_BYTES: u64 = 16 << 20;

/// Finds an entry and checks it.
pub(super) fn entry<'a>(plan: &'a Plan, name: &str) -> Result<&'a Entry> {
    let index = index_of("entry", name, plan.entries.iter().map(|entry| &entry.name));
    let found = &plan.entries[index.map_err(|error| error.within(&plan.name))?];
    let checked = check_bindings(found)
        .and_then(|()| found.variants.iter().try_for_each(|variant| check_variant(plan, found, variant)));
    checked.map_err(|error| error.within(format_args!("{}: the plan is malformed", plan.name)))?;
    Ok(found)
}

fn check_bindings(entry: &Entry) -> Result<()> {
    ensure!(!entry.variants.is_empty(), Plan, "it has no variant");
    let mut total = 0;
    for binding in &entry.bindings {
        if let BindingKind::Uniform(value) | BindingKind::Immediate(value) = &binding.kind {
            total += u64::from(value.size).next_multiple_of(256);
            for field in &value.fields {
                let inside = field.offset.checked_add(field.scalar.size()).is_some_and(|end| end <= value.size);
                ensure!(inside, Plan, "the field `{}` lies outside `{}`", field.name, binding.name);
                let is_representable = field.default.is_none_or(|value| scalar_bytes(field.scalar, value).is_some());
                ensure!(is_representable, Plan, "the default of `{}` is not a value of {}", field.name, field.scalar);
            }
        }
        if let BindingKind::Storage(storage) = &binding.kind {
            ensure!(storage.element_size > 0, Plan, "the elements of `{}` have no size", binding.name);
        }
    }
    ensure!(total <= MAX_UNIFORM_BYTES, Plan, "its uniforms take {total} bytes, and the limit is {MAX_UNIFORM_BYTES}");
    Ok(())
}

fn check_variant(plan: &Plan, entry: &Entry, variant: &Variant) -> Result<()> {
    ensure!(variant.shader < plan.shaders.len(), Plan, "there is no shader {}", variant.shader);
    let kind = |index: usize| entry.bindings.get(index).map(|binding| &binding.kind);
    for pass in &variant.passes {
        let name = &pass.entry_point;
        let immediate = pass.immediate.is_none_or(|index| matches!(kind(index), Some(BindingKind::Immediate(_))));
        ensure!(immediate, Plan, "`{name}` uses an immediate that is not declared");
        ensure!(
            pass.slots.is_sorted_by(|a, b| (a.group, a.binding) < (b.group, b.binding)),
            Plan,
            "the slots of `{name}` are out of order"
        );
        for slot in &pass.slots {
            let declared = match slot.resource {
                Resource::Binding(index) => !matches!(kind(index), None | Some(BindingKind::Immediate(_))),
                Resource::Scratch(index) => index < variant.scratch.len(),
                Resource::Derived(index) => variant.derived.get(index).is_some_and(|words| !words.is_empty()),
                Resource::Report => variant.sanitizer.is_some(),
            };
            ensure!(declared, Plan, "`{name}` binds {:?}, which is not declared", slot.resource);
        }
    }
    variant.sanitizer.iter().try_for_each(check_sanitizer)
}

fn check_sanitizer(sanitizer: &Sanitizer) -> Result<()> {
    for buffer in &sanitizer.buffers {
        ensure!(buffer.stride > 0 && buffer.unit_size > 0, Plan, "the elements of `{}` have no size", buffer.name);
    }
    for site in sanitizer.functions.iter().flat_map(|function| &function.sites) {
        let is_declared = site.buffer.is_none_or(|index| index < sanitizer.buffers.len());
        ensure!(is_declared, Plan, "the sanitizer has no buffer for `{}`", site.array);
    }
    Ok(())
}

/// The caller's overrides, in the entry's order.
pub(super) fn overrides(entry: &Entry, overrides: &[(&str, f64)]) -> Result<Vec<OverrideValue>> {
    let mut values = std::collections::BTreeMap::new();
    for &(name, value) in overrides {
        let index = index_of("override", name, entry.overrides.iter().map(|declared| &declared.name))?;
        let scalar = entry.overrides[index].scalar;
        ensure!(
            value.is_finite() && (scalar == Scalar::Bool || scalar_bytes(scalar, value).is_some()),
            Argument,
            "the override `{name}` has the type {scalar}, which cannot hold {value}"
        );
        values.insert(index, OverrideValue { index, qualified_name: format!("override.{name}"), value });
    }
    for (index, declared) in entry.overrides.iter().enumerate() {
        let name = &declared.name;
        ensure!(!declared.required || values.contains_key(&index), Argument, "the override `{name}` needs a value");
    }
    Ok(values.into_values().collect())
}
