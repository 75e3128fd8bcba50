//! A template's parameters, and the arguments given for them.

use std::fmt;

use indexmap::{IndexMap, IndexSet, map::Slice};
use serde::{Deserialize, Serialize};

use super::Header;
use crate::{Argument, Culprit, Error, Result, text::suggest};

/// A value for every parameter.
pub(crate) type Values = IndexMap<String, Value>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(untagged, expecting = "expected a boolean, a number or a string")]
pub(crate) enum Value {
    Bool(bool),
    Integer(i64),
    Float(f64),
    Text(String),
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Bool(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Float(value) => write!(f, "{value:?}"),
            Self::Text(value) => value.fmt(f),
        }
    }
}

/// A build-time choice that a template offers. It takes its listed `values`, the integers in its `range`, or
/// otherwise anything of its default's type.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Parameter {
    values: Option<Vec<Value>>,
    range: Option<[i64; 2]>,
    default: Option<Value>,
    /// An earlier parameter whose value is this one's default.
    default_from: Option<String>,
    /// What the value `auto` stands for: each variant is rendered with each of these, in order of preference.
    auto: Option<Vec<Value>>,
    /// Whether it also takes the path of a formula of one argument.
    formula: Option<bool>,
    /// Makes its one value a list of any of these names.
    #[serde(skip)]
    pub(super) members: Option<Vec<String>>,
    doc: Option<String>,
}

/// Splits a list such as `[a, b]`, or returns `None` if the text is not in brackets.
pub(crate) fn split_list(text: &str) -> Option<Vec<&str>> {
    let values = text.strip_prefix('[')?.strip_suffix(']')?.split(',');
    Some(values.map(str::trim).filter(|value| !value.is_empty()).collect())
}

impl Parameter {
    /// Whether a list is one value of it, and not several to choose among.
    pub fn takes_list(&self) -> bool {
        self.members.is_some()
    }

    pub(super) fn is_formula_path(&self, value: &str) -> bool {
        self.formula == Some(true) && value.to_ascii_lowercase().ends_with(".wgsl")
    }

    /// Its line of documentation.
    pub fn doc(&self) -> &str {
        self.doc.as_deref().unwrap_or_default()
    }

    /// The values that it takes, in words.
    pub fn allowed(&self) -> String {
        match (&self.values, self.range, self.fixed_default()) {
            _ if let Some(members) = &self.members => format!("a list of any of {}", members.join(", ")),
            _ if self.formula == Some(true) => format!("{}, or a formula's path", self.samples().join(", ")),
            (None, Some([low, high]), _) => format!("an integer from {low} to {high}"),
            (None, _, Some(Value::Integer(_))) => "an integer".to_owned(),
            (None, _, Some(Value::Float(_))) => "a number".to_owned(),
            (None, _, Some(Value::Text(_))) => "a string".to_owned(),
            _ => self.samples().join(", "),
        }
    }

    /// Its default, in words.
    pub fn default_value(&self) -> String {
        match &self.default_from {
            Some(other) => format!("as `{other}`"),
            None => self.fixed_default().map(|value| value.to_string()).unwrap_or_default(),
        }
    }

    /// Every value that it takes or, where those are too many, its default and the ends of its range.
    pub fn samples(&self) -> Vec<String> {
        self.list_values(64)
    }

    /// As [`samples`](Self::samples), with each integer of a range that has at most `max_count`.
    pub fn list_values(&self, max_count: u64) -> Vec<String> {
        let values = match (&self.values, self.range, self.fixed_default()) {
            _ if let Some(members) = &self.members => {
                // Not all of them, which would leave nothing to compute.
                let singles = members.iter().filter(|_| members.len() > 1).map(|member| format!("[{member}]"));
                std::iter::once("[]".to_owned()).chain(singles).map(Value::Text).collect()
            }
            (Some(values), ..) => values.clone(),
            (_, Some([low, high]), _) if high.abs_diff(low) < max_count => (low..=high).map(Value::Integer).collect(),
            (_, Some(ends), default) => ends.map(Value::Integer).into_iter().chain(default).collect(),
            (_, _, Some(Value::Bool(default))) => vec![Value::Bool(default), Value::Bool(!default)],
            (_, _, default) => default.into_iter().collect(),
        };
        values.iter().map(Value::to_string).collect()
    }

    /// Counts the values that it takes. Any number, or any string, counts as `u128::MAX`.
    pub fn count_values(&self) -> u128 {
        match (&self.values, self.range, &self.default) {
            _ if let Some(members) = &self.members => (1 << members.len()) - 1,
            (Some(values), ..) => IndexSet::<_>::from_iter(values.iter().map(Value::to_string)).len() as u128,
            (_, Some([low, high]), _) => u128::from(high.abs_diff(low)) + 1,
            (.., Some(Value::Bool(_))) => 2,
            _ => u128::MAX,
        }
    }

    /// The name of the earlier parameter whose value is its default.
    pub fn get_default_source(&self) -> Option<&str> {
        self.default_from.as_deref()
    }

    fn fixed_default(&self) -> Option<Value> {
        let first = || self.values.as_ref()?.first().cloned();
        self.default.clone().or_else(first).or(self.range.map(|[low, _]| Value::Integer(low)))
    }

    pub(super) fn parse(&self, text: &str) -> Option<Value> {
        if let Some(members) = &self.members {
            let listed = split_list(text).unwrap_or_else(|| vec![text]);
            let known = Vec::from_iter(members.iter().map(String::as_str).filter(|member| listed.contains(member)));
            return listed
                .iter()
                .all(|name| known.contains(name))
                .then(|| Value::Text(format!("[{}]", known.join(", "))));
        }
        if self.is_formula_path(text) {
            return Some(Value::Text(text.to_owned()));
        }
        if let Some(values) = &self.values {
            let same =
                |value: &&Value| value.to_string() == text || text.parse().is_ok_and(|x| **value == Value::Float(x));
            return values.iter().find(same).cloned();
        }
        let [low, high] = self.range.unwrap_or([i64::MIN, i64::MAX]);
        match self.fixed_default()? {
            Value::Bool(_) => text.parse().ok().map(Value::Bool),
            Value::Integer(_) => text.parse().ok().filter(|value| (low..=high).contains(value)).map(Value::Integer),
            Value::Float(_) => text.parse().ok().filter(|value: &f64| value.is_finite()).map(Value::Float),
            Value::Text(_) => Some(Value::Text(text.to_owned())),
        }
    }

    pub(super) fn meanings_of(&self, value: &Value) -> Option<&[Value]> {
        self.auto.as_deref().filter(|_| matches!(value, Value::Text(text) if text == "auto"))
    }

    pub(super) fn amend(&mut self, changes: &Self) {
        let (old, new) = (std::mem::take(self), changes.clone());
        *self = Self {
            values: new.values.or(old.values),
            range: new.range.or(old.range),
            default_from: new.default_from.or(old.default_from.filter(|_| new.default.is_none())),
            default: new.default.or(old.default),
            auto: new.auto.or(old.auto),
            formula: new.formula.or(old.formula),
            members: None,
            doc: new.doc.or(old.doc),
        };
    }

    /// Checks the declaration. A failure completes the sentence "parameter `name` ...".
    pub(super) fn check(&self, name: &str, earlier: &Slice<String, Self>) -> std::result::Result<(), String> {
        if ["uniformity", "variant"].contains(&name) {
            return Err("has a name that the compiler reserves".to_owned());
        }
        if !name.starts_with(|c: char| c.is_ascii_alphabetic())
            || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        {
            return Err("needs a name of letters, digits and `_` that starts with a letter".to_owned());
        }
        let default = self.fixed_default().ok_or("needs `values`, a `range` or a `default`")?;
        if self.range.is_some() && !matches!(default, Value::Integer(_)) {
            return Err("has a `range`, so its default must be an integer".to_owned());
        }
        let defaults = match &self.default_from {
            None => vec![default.to_string()],
            Some(other) => match earlier.iter().find(|(name, _)| *name == other) {
                Some((_, other)) => other.samples(),
                None => return Err(format!("takes its default from `{other}`, which is not declared before it")),
            },
        };
        match defaults.iter().find(|default| self.parse(default).is_none()) {
            Some(default) => Err(format!("does not allow its own default `{default}`")),
            None => Ok(()),
        }
    }
}

impl Header {
    /// Checks the arguments and fills in the defaults. Any kernel also takes `uniformity`, and `sanitize` unless it
    /// declares a parameter of that name itself.
    pub(crate) fn resolve(&self, kernel: &str, arguments: &[Argument<'_>]) -> Result<Values> {
        let universal = [("uniformity", true), ("sanitize", false)].map(|(name, default)| {
            (name.to_owned(), Parameter { default: Some(Value::Bool(default)), ..Parameter::default() })
        });
        let universal = universal.iter().filter(|(name, _)| !self.parameters.contains_key(name));
        let parameters: IndexMap<_, _> = self.parameters.iter().chain(universal.map(|(name, it)| (name, it))).collect();
        for (index, &(name, _)) in arguments.iter().enumerate() {
            let error = |message| Error::new(message).blame(Culprit::Name(name.to_owned()));
            if arguments[..index].iter().any(|(earlier, _)| *earlier == name) {
                return Err(error(format!("`{name}` is given twice")));
            }
            if !parameters.contains_key(&name.to_owned()) {
                let known = Vec::from_iter(parameters.keys());
                return Err(error(format!("`{kernel}` has no parameter `{name}`")).help(suggest(name, &known)));
            }
        }
        let mut values = Values::new();
        for (name, parameter) in parameters {
            let given = arguments.iter().find(|(given, _)| given == name).map(|(_, text)| (*text).to_owned());
            let inherited = || parameter.default_from.as_ref().map(|other| values[other].to_string());
            let text = given.or_else(inherited).unwrap_or_else(|| parameter.default_value());
            let value = parameter.parse(&text).ok_or_else(|| {
                let help = match parameter.values.is_some() || matches!(parameter.default, Some(Value::Bool(_))) {
                    true => suggest(&text, &parameter.samples()),
                    false => Some(format!("expected {}", parameter.allowed())),
                };
                Error::new(format!("`{text}` is not a value of `{name}`"))
                    .help(help)
                    .blame(Culprit::Value(name.clone()))
            })?;
            values.insert(name.clone(), value);
        }
        Ok(values)
    }
}
