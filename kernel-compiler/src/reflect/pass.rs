//! An entry point as a pass: its grid, its workgroup and the resources that it uses.

use kernel_plan::{Expr, Grid, Op, Pass, Resource, Slot};
use naga::{AddressSpace, ArraySize, TypeInner};

use super::{arguments::Arguments, directive, overrides::Overrides, scope::Scope};
use crate::{
    error::Fault,
    text::suggest,
    validate::{Valid, compute_entry_points},
};

const GRIDS: [&str; 3] = ["folded", "invocations", "workgroups"];

/// The pass for an entry point with no directive, whose grid the caller gives.
pub(super) fn undeclared(valid: &Valid, index: usize, arguments: &Arguments, overrides: &Overrides) -> Pass {
    let (module, entry) = (&valid.module, &valid.module.entry_points[index]);
    let size = |axis: usize| match entry.workgroup_size_overrides.and_then(|sizes| sizes[axis]) {
        Some(size) => overrides.expression(size, 0),
        None => Some(Expr::Number(entry.workgroup_size[axis].into())),
    };
    let mut pass = Pass {
        entry_point: entry.name.clone(),
        when: 1.into(),
        grid: Grid::Caller,
        workgroup_size: (|| Some([size(0)?, size(1)?, size(2)?]))(),
        workgroup_memory: 0.into(),
        slots: Vec::new(),
        immediate: None,
    };
    let uses = valid.info.get_entry_point(index);
    let (mut fixed_memory, mut sized_by_overrides) = (0, Vec::new());
    for (handle, variable) in module.global_variables.iter().filter(|(handle, _)| !uses[*handle].is_empty()) {
        let inner = &module.types[variable.ty].inner;
        match (variable.space, &variable.binding, arguments.resources.get(&handle)) {
            // WebGPU rounds each variable up to 16 bytes. What cannot be known here is left for wgpu to check.
            (AddressSpace::WorkGroup, ..) => match *inner {
                TypeInner::Array { size: ArraySize::Pending(length), stride, .. } => {
                    sized_by_overrides.extend(overrides.value(length, 0).map(|length| {
                        let bytes = Expr::apply(Op::Mul, [length, u64::from(stride).into()]);
                        if stride % 16 == 0 {
                            bytes
                        } else {
                            Expr::apply(Op::Mul, [Expr::apply(Op::DivCeil, [bytes, 16.into()]), 16.into()])
                        }
                    }))
                }
                _ => fixed_memory += u64::from(inner.size(module.to_ctx())).next_multiple_of(16),
            },
            (AddressSpace::Immediate, _, Some(&Resource::Binding(index))) => pass.immediate = Some(index),
            (_, Some(at), Some(&resource)) => {
                // A native rewrite may have declared a uniform as an array of `vec4<u32>`.
                let granularity =
                    if valid.native_wgsl.is_some() && variable.space == AddressSpace::Uniform { 16 } else { 1 };
                let min_size = inner.size(module.to_ctx()).next_multiple_of(granularity);
                pass.slots.push(Slot { group: at.group, binding: at.binding, resource, min_size });
            }
            _ => {}
        }
    }
    pass.workgroup_memory =
        sized_by_overrides.into_iter().fold(fixed_memory.into(), |sum, size| Expr::apply(Op::Add, [sum, size]));
    pass.slots.sort_by_key(|slot| (slot.group, slot.binding));
    pass
}

pub(super) fn declared(
    valid: &Valid,
    declared: &directive::Pass,
    arguments: &Arguments,
    overrides: &Overrides,
    scope: &Scope,
) -> Result<Pass, Fault> {
    let name = &declared.entry_point;
    let compute = || compute_entry_points(&valid.module);
    let (index, _) = compute().find(|(_, entry)| entry.name == name.text).ok_or_else(|| {
        Fault::new(format!("no `@compute` entry point is named `{}`", name.text))
            .at(name.place.clone())
            .help(suggest(&name.text, &Vec::from_iter(compute().map(|(_, entry)| &entry.name))))
    })?;
    let mut pass = undeclared(valid, index, arguments, overrides);
    if let Some(condition) = &declared.condition {
        pass.when = scope.resolve(condition)?;
    }
    let Some((kind, extents)) = &declared.grid else { return Ok(pass) };
    let fault = |message: &str| Fault::new(message).at(kind.place.clone());
    let extents = extents.iter().map(|extent| scope.resolve(extent)).collect::<Result<Vec<_>, _>>()?;
    let axis = |axis: usize| extents.get(axis).cloned().unwrap_or(1.into());
    pass.grid = match (kind.text.as_str(), extents.len(), &pass.workgroup_size) {
        ("folded", 1, _) => Grid::Folded(axis(0)),
        ("workgroups", 1..=3, _) => Grid::Workgroups([0, 1, 2].map(axis)),
        ("invocations", 1..=3, Some(size)) => {
            Grid::Workgroups([0, 1, 2].map(|at| Expr::apply(Op::DivCeil, [axis(at), size[at].clone()])))
        }
        ("invocations", 1..=3, None) => {
            return Err(fault("the workgroup size is not integer arithmetic, so give `workgroups`"));
        }
        ("folded", ..) => return Err(fault("`folded` takes one number of workgroups")),
        ("workgroups" | "invocations", ..) => return Err(fault("a grid has one to three extents")),
        (other, ..) => return Err(fault(&format!("there is no grid `{other}`")).help(suggest(other, &GRIDS))),
    };
    Ok(pass)
}
