//! The values of a shader's module-scope `const` declarations.

use std::collections::HashMap;

use indexmap::IndexMap;
use kernel_plan::Scalar;
use naga::{Expression, Handle, Literal, Module, Span, Type};

use super::{
    docs::Docs,
    host::{HostType, Struct, describe_type},
};
use crate::{
    error::Fault,
    lower::{Evaluator, PREFIX, Syntax, list_literals},
    parallel,
    validate::Valid,
    wgsl,
};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Constant {
    pub doc: String,
    pub ty: HostType,
    /// Its scalars in memory order.
    pub literals: Vec<Literal>,
}

type Values = HashMap<String, (HostType, Vec<Literal>)>;

/// Lists the constants that the host can represent, given the structs that it has, in the order of the text.
pub(crate) fn list_constants(valid: &Valid, structs: &IndexMap<String, Struct>) -> IndexMap<String, Constant> {
    if !valid.code.contains("const") {
        return IndexMap::new();
    }
    let (module, docs, (declarations, _)) = (&valid.module, Docs::new(valid), wgsl::list_declarations(&valid.code));
    let names = || declarations.iter().filter(|(keyword, _)| *keyword == "const").map(|(_, name)| *name);
    let concrete =
        module.constants.iter().filter_map(|(_, it)| Some((it.name.clone()?, read(module, it.ty, it.init)?)));
    let mut values: Values = concrete.collect();
    if names().any(|name| !values.contains_key(name)) {
        parallel::run_on_large_stack(|| add_abstract_values(&valid.code, &declarations, &mut values));
    }
    let constants = names().filter_map(|name| {
        let (ty, literals) = values.remove(name).filter(|(ty, _)| is_representable(ty, structs))?;
        let range = wgsl::locate_slice(&valid.code, name);
        Some((name.to_owned(), Constant { doc: docs.on("const", name, Span::from(range)), ty, literals }))
    });
    constants.collect()
}

fn read(module: &Module, ty: Handle<Type>, value: Handle<Expression>) -> Option<(HostType, Vec<Literal>)> {
    list_literals(module, &module.global_expressions, value).map(|literals| (describe_type(module, ty), literals))
}

fn is_representable(ty: &HostType, structs: &IndexMap<String, Struct>) -> bool {
    match ty {
        HostType::Array(element, _) => is_representable(element, structs),
        HostType::PaddedVec3(scalar) => *scalar != Scalar::Bool,
        HostType::Struct(name) => structs.contains_key(name),
        HostType::Scalar(_) | HostType::Columns3(..) => true,
    }
}

/// naga's IR has no abstract constants, so the module's constants and types are parsed again, with a variable for each.
fn add_abstract_values(code: &str, declarations: &[(&str, &str)], values: &mut Values) {
    let mut text = String::new();
    for &(keyword, name) in declarations.iter().filter(|(keyword, _)| ["alias", "const", "struct"].contains(keyword)) {
        let rest = &code[wgsl::locate_slice(code, name).start..];
        let end = rest.find(if keyword == "struct" { '}' } else { ';' }).map_or(0, |index| index + 1);
        text.extend([keyword, " ", &rest[..end]]);
    }
    let Ok(syntax) = Syntax::parse(&text) else { return };
    let missing = syntax.list_globals("const").filter(|(_, constant)| !values.contains_key(constant.name));
    let missing: Vec<_> = missing.map(|(id, _)| id).collect();
    // Past the evaluator's limit the rest are left out, since the shader itself is valid.
    _ = concretize(&mut Evaluator::new(&syntax), &missing, values);
}

/// Gives each constant the type that naga gives a `var` of it, or the 64-bit one if its value does not fit that.
fn concretize(evaluator: &mut Evaluator, constants: &[usize], values: &mut Values) -> Result<(), Fault> {
    let names: Vec<_> = constants.iter().map(|&id| evaluator.syntax.declarations[id].name).collect();
    let probe: String = names.iter().flat_map(|name| ["var<private> ", PREFIX, name, " = ", name, ";"]).collect();
    let module = evaluator.parse_probe(constants, &probe)?;
    if module.is_none() && constants.len() > 1 {
        return constants.chunks(constants.len().div_ceil(2)).try_for_each(|half| concretize(evaluator, half, values));
    }
    let module = module.unwrap_or_default();
    let variables = module.global_variables.iter().filter_map(|(_, variable)| {
        Some((variable.name.as_ref()?.strip_prefix(PREFIX)?, read(&module, variable.ty, variable.init?)?))
    });
    let mut variables: HashMap<_, _> = variables.collect();
    for (&id, name) in constants.iter().zip(names) {
        let mut widen = |expression: &str| -> Result<_, Fault> {
            let module = evaluator.parse_abstract(&[id], expression)?.unwrap_or_default();
            Ok(module.constants.iter().next_back().and_then(|(_, constant)| read(&module, constant.ty, constant.init)))
        };
        let mut value = variables.remove(name);
        // naga makes an `f32` of an integer that fits no 32-bit integer type.
        let is_large = |literal: &Literal| matches!(literal, Literal::F32(number) if number.abs() >= i32::MAX as f32);
        let is_inexact = match &value {
            Some((ty, literals)) if literals.iter().any(is_large) => {
                let element = widen(&format!("{name}{}", "[0]".repeat(count_array_levels(ty))))?;
                element.is_some_and(|(_, literals)| matches!(literals[0], Literal::I64(_)))
            }
            _ => value.is_none(),
        };
        if is_inexact {
            value = widen(name)?;
        }
        values.extend(value.map(|value| (name.to_owned(), value)));
    }
    Ok(())
}

fn count_array_levels(ty: &HostType) -> usize {
    if let HostType::Array(element, _) = ty { 1 + count_array_levels(element) } else { 0 }
}
