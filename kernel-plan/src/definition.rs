//! Expressions that a variant names, so that each is stored and evaluated once.

use std::collections::HashMap;

use foldhash::fast::FixedState;
use serde::{Deserialize, Serialize};

use crate::{EvalError, Expr};

/// A name for an expression.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Definition {
    /// The name of its `let`, or of a candidate's field.
    pub name: String,
    /// What the name stands for.
    pub value: Expr,
}

/// The values of some definitions in one call. One that has none is an error only where it is used.
#[derive(Debug, Default)]
pub struct Defined<'a>(HashMap<&'a str, Result<u64, EvalError>, FixedState>);

impl<'a> Defined<'a> {
    /// Evaluates the definitions in order. `value_of` gives all other names.
    pub fn new(definitions: impl IntoIterator<Item = &'a Definition>, value_of: &impl Fn(&str) -> Option<u64>) -> Self {
        let definitions = definitions.into_iter();
        let mut defined = Self(HashMap::with_capacity_and_hasher(definitions.size_hint().0, FixedState::default()));
        for Definition { name, value } in definitions {
            defined.0.insert(name, defined.eval(value, value_of));
        }
        defined
    }

    /// As [`Expr::eval`], for an expression that may use the definitions.
    ///
    /// # Errors
    /// If it has no value, or uses a definition that has none.
    pub fn eval(&self, expr: &Expr, value_of: &impl Fn(&str) -> Option<u64>) -> Result<u64, EvalError> {
        match expr.eval(&|name| value_of(name).or_else(|| self.0.get(name)?.clone().ok())) {
            Err(EvalError::Unknown(name)) => self.0.get(&*name).cloned().unwrap_or(Err(EvalError::Unknown(name))),
            outcome => outcome,
        }
    }
}
