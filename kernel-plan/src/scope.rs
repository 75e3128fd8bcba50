//! The values of the names in a plan's expressions, during one call.

use crate::{Candidate, Defined, DeviceProperties, Entry, EvalError, Expr, LaunchError, Variant};

/// Evaluates expressions for one call on one device.
#[derive(Debug)]
pub struct Scope<'a> {
    device: &'a DeviceProperties,
    values: &'a [(&'a str, u64)],
    defined: Defined<'a>,
}

impl<'a> Scope<'a> {
    /// `values` holds the uniforms' fields that are non-negative integers, and each `override.NAME` that is set.
    pub fn new(device: &'a DeviceProperties, values: &'a [(&'a str, u64)]) -> Self {
        Self { device, values, defined: Defined::default() }
    }

    /// This scope with a variant's definitions, and the fields of one of its candidates.
    pub fn enter_variant(&self, variant: &'a Variant, candidate: Option<&'a Candidate>) -> Self {
        let definitions = candidate.iter().flat_map(|candidate| &candidate.fields).chain(&variant.definitions);
        Self { defined: Defined::new(definitions, &|name| self.get_value(name)), ..*self }
    }

    /// The value of an expression.
    ///
    /// # Errors
    /// If a name has no value, or the arithmetic leaves the range of `u64`.
    pub fn eval(&self, expr: &Expr) -> Result<u64, LaunchError> {
        self.try_eval(expr).map_err(|cause| {
            LaunchError::argument(match cause {
                EvalError::Unknown(name) => format!("`{name}` must be a whole number that is not negative"),
                EvalError::Undefined(_) => format!("{cause}{}", self.describe_values([expr])),
            })
        })
    }

    /// Checks an entry's requirements, and returns the element count of each binding that has a shape.
    ///
    /// # Errors
    /// If a requirement does not hold, or a shape has 2³² elements or more.
    pub fn compute_lengths(&self, entry: &Entry) -> Result<Vec<Option<u32>>, LaunchError> {
        for requirement in &entry.requirements {
            if self.eval(&requirement.holds)? == 0 {
                let values = self.describe_values([&requirement.holds]);
                return Err(LaunchError::argument(format!("{}{values}", requirement.message)));
            }
        }
        let mut lengths = Vec::with_capacity(entry.bindings.len());
        for binding in &entry.bindings {
            lengths.push(match binding.kind.shape() {
                Some(shape) => Some(self.compute_length(&binding.name, shape)?),
                None => None,
            });
        }
        Ok(lengths)
    }

    /// A shape and the values in it, as `[rows, cols] (rows = 3, cols = 5)`.
    pub fn describe_shape(&self, shape: &[Expr]) -> String {
        let dimensions: Vec<_> = shape.iter().map(Expr::to_string).collect();
        format!("[{}]{}", dimensions.join(", "), self.describe_values(shape))
    }

    /// The values of the names in some expressions, as ` (rows = 3, cols = 5)`.
    pub(crate) fn describe_values<'e>(&self, exprs: impl IntoIterator<Item = &'e Expr>) -> String {
        let mut values = Vec::new();
        for part in exprs.into_iter().flat_map(Expr::parts) {
            if let Expr::Name(name) = part
                && let Ok(value) = self.try_eval(part).map(|value| format!("{name} = {value}"))
                && !values.contains(&value)
            {
                values.push(value);
            }
        }
        if values.is_empty() { String::new() } else { format!(" ({})", values.join(", ")) }
    }

    /// Whether a condition has a value, and that value is not 0.
    pub(crate) fn is_true(&self, condition: &Expr) -> bool {
        matches!(self.try_eval(condition), Ok(1..))
    }

    pub(crate) fn try_eval(&self, expr: &Expr) -> Result<u64, EvalError> {
        self.defined.eval(expr, &|name| self.get_value(name))
    }

    fn compute_length(&self, name: &str, shape: &[Expr]) -> Result<u32, LaunchError> {
        let mut length = 1_u64;
        for dimension in shape {
            length = length.saturating_mul(self.eval(dimension)?);
        }
        u32::try_from(length).map_err(|_| {
            let (shape, limit) = (self.describe_shape(shape), u32::MAX);
            LaunchError::argument(format!(
                "`{name}` would have {length} elements for its shape {shape}, and a shader can index only {limit}; split the work"
            ))
        })
    }

    fn get_value(&self, name: &str) -> Option<u64> {
        match self.values.iter().find(|(known, _)| *known == name) {
            Some(&(_, value)) => Some(value),
            None => self.device.get_property(name),
        }
    }
}
