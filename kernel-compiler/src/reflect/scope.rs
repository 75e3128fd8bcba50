//! Resolves the names in directives against uniforms and `let`s.

use std::{cell::RefCell, collections::HashMap};

use kernel_plan::{DEVICE_PROPERTIES, Definition, Expr, Field, Op, Scalar};

use super::{
    directive::{Candidate, Directives, Name},
    expression::Formula,
};
use crate::{error::Fault, text::suggest};

/// `let`s are substituted, so a chain of them could double an expression at each step.
const MAX_PARTS: usize = 2000;

/// A `let` with more parts is worth its name in a plan. Shorter ones read better, in messages, written out.
const SHORT: usize = 12;

/// serde_json reads 128 levels, and an operator takes two.
const MAX_DEPTH: usize = 56;

/// The names that expressions may use. `let`s hold in any order, so that components can declare them.
pub(super) struct Scope<'a> {
    fields: Vec<Field>,
    definitions: HashMap<&'a str, &'a Formula>,
    /// Those of `definitions` whose values differ between candidates.
    candidate_fields: &'a [(Name, Formula)],
    /// The value of each `let` that has been reached, or `None` while it is being resolved.
    resolved: RefCell<HashMap<&'a str, Option<Measured>>>,
    /// The long `let`s that have been reached, where they keep their names.
    kept: Option<RefCell<Vec<Definition>>>,
}

#[derive(Clone)]
struct Measured {
    expr: Expr,
    parts: usize,
    depth: usize,
}

impl Measured {
    fn leaf(expr: Expr) -> Self {
        Self { expr, parts: 1, depth: 0 }
    }
}

impl<'a> Scope<'a> {
    /// The scope of an entry's expressions, which cannot use candidate fields.
    pub fn new(fields: Vec<Field>, directives: &'a Directives) -> Result<Self, Fault> {
        let first_candidate = directives.candidates.first();
        let candidate_fields = first_candidate.map_or(&[][..], |candidate| &candidate.fields);
        let mut definitions = HashMap::new();
        for (name, formula) in directives.definitions.iter().chain(candidate_fields) {
            if definitions.insert(name.text.as_str(), formula).is_some()
                || fields.iter().any(|field| field.name == name.text)
            {
                return Err(Fault::new(format!("`{}` is already defined", name.text)).at(name.place.clone()));
            }
        }
        Ok(Self { fields, definitions, candidate_fields, resolved: RefCell::default(), kept: None })
    }

    /// A scope for a variant's own expressions, in which candidate fields and long `let`s are not written out.
    pub fn keeping_names(&self) -> Self {
        let (fields, definitions) = (self.fields.clone(), self.definitions.clone());
        Self { fields, definitions, resolved: RefCell::default(), kept: Some(RefCell::default()), ..*self }
    }

    /// A scope for the values of a candidate's fields, which may use one another and are written out.
    pub fn enter_candidate(&self, candidate: &'a Candidate) -> Self {
        let (fields, mut definitions) = (self.fields.clone(), self.definitions.clone());
        definitions.extend(candidate.fields.iter().map(|(name, formula)| (name.text.as_str(), formula)));
        Self { fields, definitions, candidate_fields: &[], resolved: RefCell::default(), kept: None }
    }

    /// The conjunction of some conditions, without the repeats that components produce.
    pub fn resolve_conditions<'f>(&self, conditions: impl IntoIterator<Item = &'f Formula>) -> Result<Expr, Fault> {
        let mut terms = vec![Expr::Number(1)];
        for condition in conditions {
            terms.extend(Some(self.resolve(condition)?).filter(|term| !terms.contains(term)));
            // Each condition nests the conjunction one level deeper.
            if terms.len() > 1 + MAX_DEPTH {
                let message = format!("at most {MAX_DEPTH} different conditions may be combined");
                return Err(Fault::new(message).at(condition.place("")));
            }
        }
        Ok(terms.into_iter().skip(1).reduce(|a, b| Expr::apply(Op::And, [a, b])).unwrap_or(1.into()))
    }

    pub fn into_definitions(self) -> Vec<Definition> {
        self.kept.unwrap_or_default().into_inner()
    }

    pub fn resolve(&self, formula: &Formula) -> Result<Expr, Fault> {
        Ok(self.substitute(&formula.expr, formula, 0)?.expr)
    }

    fn substitute(&self, expr: &Expr, formula: &Formula, level: usize) -> Result<Measured, Fault> {
        let too_large = || {
            Fault::new(format!("with its `let`s written out, this has over {MAX_PARTS} parts or {MAX_DEPTH} levels"))
                .at(formula.place(""))
        };
        let measured = match expr {
            _ if level > 2 * MAX_DEPTH => return Err(too_large()),
            Expr::Number(_) => Measured::leaf(expr.clone()),
            Expr::Name(name) => self.value_of(name, formula, level)?,
            Expr::Apply(op, operands) => {
                let operands = operands
                    .iter()
                    .map(|operand| self.substitute(operand, formula, level + 1))
                    .collect::<Result<Vec<_>, _>>()?;
                let parts = 1 + operands.iter().map(|operand| operand.parts).sum::<usize>();
                let depth = 1 + operands.iter().map(|operand| operand.depth).max().unwrap_or(0);
                Measured {
                    expr: Expr::apply(*op, Vec::from_iter(operands.into_iter().map(|operand| operand.expr))),
                    parts,
                    depth,
                }
            }
        };
        if measured.parts > MAX_PARTS || measured.depth > MAX_DEPTH { Err(too_large()) } else { Ok(measured) }
    }

    fn names(&self) -> Vec<&str> {
        let fields = self.fields.iter().filter(|field| field.scalar == Scalar::U32).map(|field| field.name.as_str());
        let mut names: Vec<_> = fields.chain(self.definitions.keys().copied()).chain(DEVICE_PROPERTIES).collect();
        names.sort_unstable();
        names
    }

    fn value_of(&self, name: &str, user: &Formula, level: usize) -> Result<Measured, Fault> {
        let fault = |message| Fault::new(message).at(user.place(name));
        if self.candidate_fields.iter().any(|(field, _)| field.text == name) {
            if self.kept.is_some() {
                return Ok(Measured::leaf(name.into()));
            }
            return Err(fault(format!(
                "`{name}` is a candidate's field, and `buffer`, `require` and `prefer` cannot depend on one"
            )));
        }
        let Some((&name, formula)) = self.definitions.get_key_value(name) else {
            let field = self.fields.iter().find(|field| field.name == name);
            return match field.map(|field| field.scalar) {
                Some(Scalar::U32) => Ok(Measured::leaf(name.into())),
                None if DEVICE_PROPERTIES.contains(&name) => Ok(Measured::leaf(name.into())),
                Some(other) => Err(fault(format!("`{name}` is {other}, and directives can use only u32 fields"))),
                None => {
                    Err(fault(format!("`{name}` is not a uniform field or a `let`")).help(suggest(name, &self.names())))
                }
            };
        };
        if let Some(known) = self.resolved.borrow().get(name) {
            return known.clone().ok_or_else(|| fault(format!("`{name}` is defined in terms of itself")));
        }
        self.resolved.borrow_mut().insert(name, None);
        let mut value = self.substitute(&formula.expr, formula, level + 1)?;
        if let Some(kept) = self.kept.as_ref().filter(|_| value.expr.parts().count() > SHORT) {
            let value = std::mem::replace(&mut value, Measured::leaf(name.into())).expr;
            kept.borrow_mut().push(Definition { name: name.to_owned(), value });
        }
        self.resolved.borrow_mut().insert(name, Some(value.clone()));
        Ok(value)
    }
}
