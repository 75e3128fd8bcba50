//! The TOML in a template's `{# kernel ... #}` comment: its parameters, its variants and its contract.

use std::{ops::Range, sync::Arc};

use indexmap::IndexMap;
use serde::Deserialize;
use toml::Spanned;

use super::{
    Contract, DeclaredName, File, Parameter, Value, Values,
    syntax::{Kind, Piece},
};
use crate::{
    Error, Result,
    text::{find_word, suggest},
};

/// The most variants that one kernel may have.
const MAX_VARIANTS: usize = 64;

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Header {
    /// Parameters taken from the library's `parameters.toml`.
    #[serde(rename = "use")]
    shared: Vec<Spanned<String>>,
    pub parameters: IndexMap<String, Parameter>,
    variants: IndexMap<String, Variant>,
    inputs: Option<Vec<Spanned<String>>>,
    requires: Option<Vec<Spanned<String>>>,
    /// The header's text in its file.
    #[serde(skip)]
    range: Range<usize>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Variant {
    /// Variables for this rendering.
    set: IndexMap<String, toml::Value>,
    /// It exists only where each of these parameters has one of these values...
    only: IndexMap<String, Vec<Value>>,
    /// ...and none of these has one of these.
    except: IndexMap<String, Vec<Value>>,
}

/// A variant's renderings: one for each value that `auto` stands for, with a suffix for its name.
pub(crate) struct Renderings {
    pub name: String,
    pub contexts: Vec<(String, tera::Context)>,
}

impl Header {
    /// The header of one file, if it has one.
    pub(super) fn of(file: &Arc<File>, pieces: &[Piece]) -> Result<Option<Self>> {
        let toml = |piece: &Piece| {
            let end = piece.range.end - 2;
            let toml = file.text[piece.range.start + 2..end].trim_start_matches(['-', ' ']).strip_prefix("kernel")?;
            toml.trim_start_matches([' ', '\t'])
                .starts_with('\n')
                .then(|| end - toml.len()..end - usize::from(toml.ends_with('-')))
        };
        let Some(range) = pieces.iter().filter(|piece| piece.kind == Kind::Comment).find_map(toml) else {
            return Ok(None);
        };
        let header: Self = toml::from_str(&file.text[range.clone()]).map_err(|error| {
            let span = error.span().unwrap_or_default();
            Error::new(format!("invalid header: {}", error.message()))
                .at(file, range.start + span.start..range.start + span.end)
        })?;
        Ok(Some(Self { range, ..header }))
    }

    /// Joins the headers of a template's files. A later one amends an earlier one's parameter, and replaces its variant.
    pub(super) fn merge(headers: &[(Arc<File>, Self)]) -> Result<Self> {
        let mut merged = Self::default();
        let mut library = None;
        for (file, header) in headers {
            for name in &header.shared {
                let library: &IndexMap<String, Parameter> = library.get_or_insert_with(|| {
                    let file = File::from_library("parameters.toml").expect("the library has it");
                    toml::from_str(&file.text).expect("the library's parameters are valid")
                });
                let parameter = library.get(name.get_ref()).ok_or_else(|| {
                    Error::new(format!("there is no shared parameter `{name}`"))
                        .at(file, header.range.start + name.span().start..header.range.start + name.span().end)
                        .help(suggest(name.get_ref(), &library.keys().collect::<Vec<_>>()))
                })?;
                merged.parameters.entry(name.get_ref().clone()).or_insert_with(|| parameter.clone());
            }
            for (name, parameter) in &header.parameters {
                merged.parameters.entry(name.clone()).or_default().amend(parameter);
            }
            merged.variants.extend(header.variants.clone());
        }
        for (file, header) in headers {
            header.check(&merged).map_err(|(name, message)| {
                let at = header.range.start + find_word(&file.text[header.range.clone()], name).unwrap_or(0);
                Error::new(message).at(file, at..at + name.len())
            })?;
        }
        Ok(merged)
    }

    /// Checks what this header declares, as `merged` has it. A failure has the name to point at.
    fn check(&self, merged: &Self) -> std::result::Result<(), (&str, String)> {
        for name in self.parameters.keys().chain(self.shared.iter().map(Spanned::get_ref)) {
            let (index, _, parameter) = merged.parameters.get_full(name).expect("it was merged");
            parameter
                .check(name, &merged.parameters[..index])
                .map_err(|why| (name.as_str(), format!("parameter `{name}` {why}")))?;
        }
        for (name, variant) in &self.variants {
            if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
                return Err((name, format!("the variant name `{name}` may hold only letters, digits and `_`")));
            }
            for (condition, values) in variant.only.iter().chain(&variant.except) {
                let undeclared =
                    |what| (name.as_str(), format!("variant `{name}` depends on `{what}`, which is not declared"));
                let parameter = merged.parameters.get(condition).ok_or_else(|| undeclared(condition.clone()))?;
                if let Some(value) =
                    values.iter().find(|value| parameter.parse(&value.to_string()).as_ref() != Some(value))
                {
                    return Err(undeclared(format!("{condition} = {value}")));
                }
            }
        }
        Ok(())
    }

    pub(super) fn get_contract(&self) -> Option<Contract> {
        let locate_names = |names: &Option<Vec<Spanned<String>>>| {
            Vec::from_iter(names.iter().flatten().map(|name| DeclaredName {
                name: name.get_ref().clone(),
                range: self.range.start + name.span().start..self.range.start + name.span().end,
            }))
        };
        (self.inputs.is_some() || self.requires.is_some())
            .then(|| Contract { inputs: locate_names(&self.inputs), requires: locate_names(&self.requires) })
    }

    /// Lists the Tera variables that this header declares.
    pub fn list_variables(&self) -> impl Iterator<Item = &str> {
        let parameters = self.shared.iter().map(Spanned::get_ref).chain(self.parameters.keys());
        let set = self.variants.values().flat_map(|variant| variant.set.keys());
        parameters.chain(set).map(String::as_str).chain((!self.variants.is_empty()).then_some("variant"))
    }

    /// What to render for these values, in order of preference.
    pub fn renderings(&self, values: &Values) -> Result<Vec<Renderings>> {
        let sole = IndexMap::from([("main".to_owned(), Variant::default())]);
        let variants = if self.variants.is_empty() { &sole } else { &self.variants };
        let too_many = || Error::new(format!("a kernel may have at most {MAX_VARIANTS} variants"));

        let mut choices = vec![(String::new(), values.clone())];
        for (name, parameter) in &self.parameters {
            let Some(meanings) = parameter.meanings_of(&values[name]) else { continue };
            let choose = |(suffix, values): &(String, Values), meaning: &Value| {
                let mut values = values.clone();
                values[name] = meaning.clone();
                (format!("{suffix}_{}", meaning.to_string().replace(|c: char| !c.is_ascii_alphanumeric(), "_")), values)
            };
            choices =
                choices.iter().flat_map(|choice| meanings.iter().map(|meaning| choose(choice, meaning))).collect();
            if choices.len() > MAX_VARIANTS {
                return Err(too_many());
            }
        }

        let renderings = variants.iter().map(|(name, variant)| {
            let contexts = choices.iter().filter(|(_, values)| variant.exists(values)).map(|(suffix, values)| {
                let mut context = tera::Context::new();
                values.iter().for_each(|(name, value)| context.insert(name.clone(), value));
                variant.set.iter().for_each(|(name, value)| context.insert(name.clone(), value));
                context.insert("variant", name);
                (suffix.clone(), context)
            });
            Renderings { name: name.clone(), contexts: contexts.collect() }
        });
        let renderings: Vec<_> = renderings.collect();
        match renderings.iter().map(|variant| variant.contexts.len()).sum() {
            0 => Err(Error::new("no variant exists for these arguments").deliberate()),
            1..=MAX_VARIANTS => Ok(renderings),
            _ => Err(too_many()),
        }
    }
}

impl Variant {
    fn exists(&self, values: &Values) -> bool {
        let holds = |(name, allowed): (&String, &Vec<Value>)| allowed.contains(&values[name]);
        self.only.iter().all(holds) && !self.except.iter().any(holds)
    }
}
