//! The values that `//@ default` directives give to the fields of uniforms.

use std::collections::HashMap;

use indexmap::IndexSet;
use kernel_plan::{Field, Scalar};
use naga::{AddressSpace, Module};

use super::{
    directive::Directives,
    fields::{self, Declaration, MAX_UNIFORM_SIZE},
};
use crate::{error::Fault, text::suggest};

/// A plan stores a default as a JSON number, which is exact for integers up to this magnitude.
const MAX_EXACT_INTEGER: f64 = ((1_u64 << f64::MANTISSA_DIGITS) - 1) as f64;

/// A Rust struct has one `Default`, so a default belongs to a struct's member, in each uniform that contains the struct.
#[derive(Default)]
pub(super) struct Defaults<'a>(HashMap<Declaration<'a>, f64>);

impl<'a> Defaults<'a> {
    pub fn new(module: &'a Module, directives: &Directives) -> Result<Self, Fault> {
        let mut defaults = Self::default();
        if directives.defaults.is_empty() {
            return Ok(defaults);
        }
        let uniforms = module.global_variables.iter().map(|(_, variable)| variable).filter(|variable| {
            matches!(variable.space, AddressSpace::Uniform | AddressSpace::Immediate)
                && module.types[variable.ty].inner.size(module.to_ctx()) <= MAX_UNIFORM_SIZE
                && directives.derived.iter().all(|derived| variable.name.as_ref() != Some(&derived.name.text))
        });
        let fields: Vec<_> = uniforms.flat_map(|variable| fields::list_fields(module, variable)).collect();
        for (name, value) in &directives.defaults {
            let fault = |message: String| Fault::new(message).at(name.place.clone());
            let (field, declaration) = find_field(&fields, &name.text).map_err(|error| error.at(name.place.clone()))?;
            check_value(field.scalar, *value).map_err(|reason| {
                fault(format!("the default of `{}`, which is {}, must be {reason}", name.text, field.scalar))
            })?;
            if let Some(earlier) = defaults.0.insert(*declaration, *value).filter(|earlier| earlier != value) {
                let is_shared = fields.iter().filter(|(_, other)| other == declaration).count() > 1;
                let help = format!("all values of the struct `{}` share its members' defaults", declaration.parent);
                return Err(
                    fault(format!("`{}` already has the default {earlier}", name.text)).help(is_shared.then_some(help))
                );
            }
        }
        Ok(defaults)
    }

    pub fn get(&self, declaration: Declaration<'_>) -> Option<f64> {
        self.0.get(&declaration).copied()
    }
}

/// Finds a field by its path, or by its short name if that is unambiguous.
fn find_field<'f, 'a>(
    fields: &'f [(Field, Declaration<'a>)],
    name: &str,
) -> Result<&'f (Field, Declaration<'a>), Fault> {
    if let Some(found) = fields.iter().find(|(field, _)| field.name == name) {
        return Ok(found);
    }
    match Vec::from_iter(fields.iter().filter(|(field, _)| fields::shorten_name(&field.name) == Some(name)))[..] {
        [found] => Ok(found),
        [(first, _), (second, _), ..] => Err(Fault::new(format!("several uniforms have a field `{name}`"))
            .help(format!("write `{}` or `{}`", first.name, second.name))),
        [] => {
            let names = fields.iter().map(|(field, _)| {
                fields::shorten_name(&field.name).filter(|_| !name.contains('.')).unwrap_or(&field.name)
            });
            Err(Fault::new(format!("`{name}` is not a scalar field of a uniform that the caller supplies"))
                .help(suggest(name, &Vec::from_iter(IndexSet::<_>::from_iter(names)))))
        }
    }
}

/// A failure describes the values that the type allows.
fn check_value(scalar: Scalar, value: f64) -> Result<(), String> {
    let value_count = 2_f64.powi(8 * scalar.size() as i32);
    let check_integer = |min: f64, max: f64| {
        let (min, max) = (min.max(-MAX_EXACT_INTEGER), max.min(MAX_EXACT_INTEGER));
        let is_valid = value.fract() == 0.0 && (min..=max).contains(&value);
        if is_valid { Ok(()) } else { Err(format!("an integer from {min} to {max}")) }
    };
    // A value below the smallest subnormal would become zero, which defeats an epsilon.
    let check_float = |min: f64, max: f64| {
        let is_valid = value == 0.0 || (min..=max).contains(&value.abs());
        if is_valid { Ok(()) } else { Err(format!("0 or have a magnitude from {min:e} to {max:e}")) }
    };
    match scalar {
        Scalar::Bool | Scalar::U8 | Scalar::U16 | Scalar::U32 | Scalar::U64 => check_integer(0.0, value_count - 1.0),
        Scalar::I16 | Scalar::I32 | Scalar::I64 => check_integer(-value_count / 2.0, value_count / 2.0 - 1.0),
        Scalar::F16 => check_float(5.9e-8, 65504.0),
        Scalar::F32 => check_float(1e-45, 3.4028235e38),
        Scalar::F64 => check_float(5e-324, f64::MAX),
    }
}
