//! `override` constants: those that follow from a call, those that the caller sets, and the sizes that depend on them.

use std::collections::BTreeMap;

use kernel_plan::{Expr, Op, Override, Scalar};
use naga::{BinaryOperator, Expression, Handle, Literal, MathFunction, Module};

use super::{directive::Directives, host, scope::Scope};
use crate::{
    error::Fault,
    text::suggest,
    validate::{Valid, used_by},
};

/// Deeper expressions count as unknown, which bounds the work on overrides that share their parts.
const MAX_DEPTH: usize = 12;

pub(super) struct Overrides<'a> {
    module: &'a Module,
    derived: BTreeMap<Handle<naga::Override>, Expr>,
}

impl<'a> Overrides<'a> {
    pub fn new(valid: &'a Valid, directives: &Directives, scope: &Scope) -> Result<Self, Fault> {
        let mut overrides = Self { module: &valid.module, derived: BTreeMap::new() };
        for (name, value) in &directives.constants {
            let (handle, ..) = overrides.named().find(|(_, known, _)| *known == name.text).ok_or_else(|| {
                Fault::new(format!("no `override` is named `{}`", name.text))
                    .at(name.place.clone())
                    .help(suggest(&name.text, &Vec::from_iter(overrides.named().map(|(_, known, _)| known))))
            })?;
            let value = scope.resolve(value)?;
            if overrides.derived.insert(handle, value.clone()).is_some_and(|earlier| earlier != value) {
                return Err(Fault::new(format!("`{}` is already set", name.text)).at(name.place.clone()));
            }
        }
        Ok(overrides)
    }

    /// Each override of the source with its name and its key. naga adds nameless ones for the sizes of arrays.
    fn named(&self) -> impl Iterator<Item = (Handle<naga::Override>, &'a str, String)> + use<'a> {
        self.module.overrides.iter().filter_map(|(handle, constant)| {
            let name = constant.name.as_deref()?;
            Some((handle, name, constant.id.map_or_else(|| name.to_owned(), |id| id.to_string())))
        })
    }

    pub fn derived(&self) -> impl Iterator<Item = (String, Expr)> {
        self.named().filter_map(|(handle, _, key)| Some((key, self.derived.get(&handle)?.clone())))
    }

    /// Those that the caller may set: all but the derived ones, and those whose defaults follow from derived ones.
    /// One with no default is required only of an entry point that uses it.
    pub fn settable(&self, entry_point: Option<usize>) -> impl Iterator<Item = Override> {
        let matters =
            self.module.entry_points.len() > 1 && self.module.overrides.iter().any(|(_, it)| it.init.is_none());
        let used = entry_point.filter(|_| matters).map(|index| used_by(self.module, &self.module.entry_points[index]));
        let mut follows = vec![false; self.module.global_expressions.len()];
        for (handle, expression) in self.module.global_expressions.iter() {
            let any = |parts: &[Option<Handle<Expression>>]| parts.iter().flatten().any(|part| follows[part.index()]);
            follows[handle.index()] = match *expression {
                Expression::Override(other) => {
                    self.derived.contains_key(&other) || any(&[self.module.overrides[other].init])
                }
                Expression::Unary { expr, .. } | Expression::As { expr, .. } => any(&[Some(expr)]),
                Expression::Binary { left, right, .. } => any(&[Some(left), Some(right)]),
                Expression::Select { condition, accept, reject } => any(&[Some(condition), Some(accept), Some(reject)]),
                Expression::Math { arg, arg1, arg2, .. } => any(&[Some(arg), arg1, arg2]),
                _ => false,
            };
        }
        self.named().filter_map(move |(handle, name, key)| {
            let constant = &self.module.overrides[handle];
            let is_derived =
                self.derived.contains_key(&handle) || constant.init.is_some_and(|init| follows[init.index()]);
            let scalar = host::sole_scalar(self.module, constant.ty).filter(|_| !is_derived)?;
            let is_used =
                used.as_ref().is_none_or(|used| used.overrides.iter().any(|(_, it)| it.name == constant.name));
            Some(Override { name: name.to_owned(), key, scalar, required: constant.init.is_none() && is_used })
        })
    }

    /// The value of an override, where it is unsigned integer arithmetic.
    pub fn value(&self, handle: Handle<naga::Override>, depth: usize) -> Option<Expr> {
        let constant = &self.module.overrides[handle];
        if !matches!(host::sole_scalar(self.module, constant.ty)?, Scalar::U32 | Scalar::I32 | Scalar::Bool) {
            return None;
        }
        let given = constant.name.as_ref().map(|name| Expr::Name(format!("override.{name}")));
        let default = constant.init.and_then(|init| self.expression(init, depth + 1));
        self.derived.get(&handle).cloned().or(match (given, default) {
            (Some(given), Some(default)) => Some(Expr::Apply(Op::OrElse, vec![given, default])),
            (given, default) => given.filter(|_| constant.init.is_none()).or(default),
        })
    }

    /// As [`value`](Self::value), for an expression over overrides.
    pub fn expression(&self, handle: Handle<Expression>, depth: usize) -> Option<Expr> {
        let part = |part| self.expression(part, depth + 1);
        let apply = |op, a, b| Some(Expr::apply(op, [part(a)?, part(b)?]));
        match self.module.global_expressions[handle] {
            _ if depth > MAX_DEPTH => None,
            Expression::Literal(Literal::U32(value)) => Some(u64::from(value).into()),
            Expression::Literal(Literal::I32(value)) => u64::try_from(value).ok().map(Expr::Number),
            Expression::Literal(Literal::Bool(value)) => Some(u64::from(value).into()),
            Expression::Constant(constant) => part(self.module.constants[constant].init),
            Expression::Override(other) => self.value(other, depth),
            Expression::As { expr, target } if matches!(host::scalar(target), Scalar::U32 | Scalar::I32) => part(expr),
            Expression::Select { condition, accept, reject } => {
                Some(Expr::apply(Op::If, [part(condition)?, part(accept)?, part(reject)?]))
            }
            Expression::Math { fun: MathFunction::Min, arg, arg1: Some(other), .. } => apply(Op::Min, arg, other),
            Expression::Math { fun: MathFunction::Max, arg, arg1: Some(other), .. } => apply(Op::Max, arg, other),
            Expression::Binary { op, left, right } => {
                let op = match op {
                    BinaryOperator::Add => Op::Add,
                    BinaryOperator::Subtract => Op::Sub,
                    BinaryOperator::Multiply => Op::Mul,
                    BinaryOperator::Divide => Op::Div,
                    BinaryOperator::Modulo => Op::Rem,
                    BinaryOperator::Equal => Op::Eq,
                    BinaryOperator::NotEqual => Op::Ne,
                    BinaryOperator::Less => Op::Lt,
                    BinaryOperator::LessEqual => Op::Le,
                    BinaryOperator::Greater => Op::Gt,
                    BinaryOperator::GreaterEqual => Op::Ge,
                    _ => return None,
                };
                apply(op, left, right)
            }
            _ => None,
        }
    }
}
