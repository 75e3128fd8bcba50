//! Refuses a struct that naga and the WGSL specification lay out differently.
//!
//! In the specification a member's `@align` raises the alignment of its struct, and in naga it does not. The two agree
//! exactly when each offset and each size that naga chose is a multiple of the raised alignment.

use std::collections::HashMap;

use naga::{AddressSpace, Expression, Handle, Literal, Module, Type, TypeInner};

use crate::{error::Fault, wgsl};

pub(super) fn check(module: &Module, wgsl: &str, code: &str) -> Result<(), Fault> {
    let declared = declared_alignments(module, wgsl, code);
    if declared.is_empty() {
        return Ok(());
    }
    let mut layouts = Layouts { module, code, declared, raised: HashMap::new() };
    for (_, variable) in module.global_variables.iter() {
        if let AddressSpace::Uniform | AddressSpace::Storage { .. } | AddressSpace::Immediate = variable.space {
            layouts.alignment(variable.ty)?;
        }
    }
    Ok(())
}

/// The largest `@align` in each struct that has one. An argument is any constant expression and the IR keeps none of
/// them, so naga evaluates them as constants added to the text.
fn declared_alignments(module: &Module, wgsl: &str, code: &str) -> HashMap<Handle<Type>, u32> {
    const PREFIX: &str = "kernelc_alignment_";
    let structs = module.types.iter().filter(|(_, ty)| matches!(ty.inner, TypeInner::Struct { .. }));
    let declarations =
        structs.filter_map(|(handle, _)| Some((handle, &code[module.types.get_span(handle).to_range()?])));
    let arguments: Vec<_> = declarations
        .flat_map(|(handle, text)| wgsl::attribute_arguments(text, "align").map(move |argument| (handle, argument)))
        .collect();
    let mut largest = HashMap::new();
    if arguments.is_empty() {
        return largest;
    }
    let probes = arguments
        .iter()
        .enumerate()
        .map(|(index, (_, argument))| format!("\nconst {PREFIX}{index} = u32({argument});"));
    let probed = super::parse(&(wgsl.to_owned() + &probes.collect::<String>())).unwrap_or_default();
    for (_, constant) in probed.constants.iter() {
        let probe =
            constant.name.as_ref().and_then(|name| arguments.get(name.strip_prefix(PREFIX)?.parse::<usize>().ok()?));
        if let (Some((handle, _)), Expression::Literal(Literal::U32(value))) =
            (probe, &probed.global_expressions[constant.init])
        {
            let entry = largest.entry(*handle).or_default();
            *entry = (*value).max(*entry);
        }
    }
    largest
}

struct Layouts<'a> {
    module: &'a Module,
    code: &'a str,
    declared: HashMap<Handle<Type>, u32>,
    raised: HashMap<Handle<Type>, u32>,
}

impl Layouts<'_> {
    /// The alignment that `@align` attributes inside this type give it, once its layout is found to respect them.
    fn alignment(&mut self, handle: Handle<Type>) -> Result<u32, Fault> {
        if let Some(&known) = self.raised.get(&handle) {
            return Ok(known);
        }
        let (members, size) = match &self.module.types[handle].inner {
            TypeInner::Array { base, .. } => return self.alignment(*base),
            TypeInner::Struct { members, span } => (members, *span),
            _ => return Ok(1),
        };
        let mut alignment = self.declared.get(&handle).copied().unwrap_or(1);
        for member in members {
            let needed = self.alignment(member.ty)?;
            // A struct that ends in a runtime array has no size of its own to disagree about.
            let has_size = !self.module.types[handle].inner.is_dynamically_sized(&self.module.types);
            let difference = if member.offset % needed != 0 {
                format!(
                    "puts this member at offset {}, and the specification at {}",
                    member.offset,
                    member.offset.next_multiple_of(needed)
                )
            } else if has_size && size % needed != 0 {
                format!("makes the struct {size} bytes, and the specification {}", size.next_multiple_of(needed))
            } else {
                alignment = alignment.max(needed);
                continue;
            };
            let name = member.name.as_deref().unwrap_or_default();
            let declaration = self.module.types.get_span(handle).to_range();
            let owner = self.module.types[handle].name.as_deref().unwrap_or_default();
            let place = declaration.and_then(|declaration| wgsl::member(self.code, declaration, name));
            return Err(Fault {
                notes: vec![
                    format!(
                        "an `@align` inside this member's type raises its alignment to {needed}, which naga ignores"
                    ),
                    format!("naga {difference}"),
                ],
                ..Fault::new(format!("`{owner}` would be laid out differently by wgpu and by a browser"))
                    .at(place)
                    .help(format!("write `@align({needed}) {name}`, on which both agree"))
            });
        }
        self.raised.insert(handle, alignment);
        Ok(alignment)
    }
}
