//! A variant's named configurations, and the rules that select the default one.

use kernel_plan::{Candidate, Definition, Preference};

use super::{
    directive::{self, Directives, Name},
    scope::Scope,
};
use crate::{error::Fault, text::suggest};

/// Each candidate may be evaluated by a call and compiled by tuning.
const MAX_CANDIDATES: usize = 64;

/// Checks that candidates have distinct names, and that each sets the fields of the first exactly once.
pub(super) fn check_declarations(directives: &Directives) -> Result<(), Fault> {
    let Some(first) = directives.candidates.first() else { return Ok(()) };
    let error = |name: &Name, message: String| Fault::new(message).at(name.place.clone());
    if let Some(surplus) = directives.candidates.get(MAX_CANDIDATES) {
        return Err(error(&surplus.name, format!("a variant may have at most {MAX_CANDIDATES} candidates")));
    }
    let (first_name, expected_fields) = (&first.name.text, list_field_names(first));
    for (index, candidate) in directives.candidates.iter().enumerate() {
        let (name, fields) = (&candidate.name, list_field_names(candidate));
        if directives.candidates[..index].iter().any(|earlier| earlier.name.text == name.text) {
            return Err(error(name, format!("there is already a candidate `{}`", name.text)));
        }
        for (position, (field, _)) in candidate.fields.iter().enumerate() {
            if fields[..position].contains(&fields[position]) {
                return Err(error(field, format!("the candidate `{}` sets `{}` twice", name.text, field.text)));
            }
            if !expected_fields.contains(&fields[position]) {
                let message = format!("`{}` is not a field of the first candidate, `{first_name}`", field.text);
                return Err(error(field, message).help(suggest(&field.text, &expected_fields)));
            }
        }
        if let Some(missing) = expected_fields.iter().find(|field| !fields.contains(field)) {
            let message = format!("the candidate `{}` does not set `{missing}`, as `{first_name}` does", name.text);
            return Err(error(name, message).help("all candidates of a variant set the same fields".to_owned()));
        }
    }
    Ok(())
}

pub(super) fn resolve_candidates<'a>(
    directives: &'a Directives,
    entry_scope: &Scope<'a>,
    variant_scope: &Scope,
) -> Result<Vec<Candidate>, Fault> {
    let resolve = |candidate: &'a directive::Candidate| {
        let scope = entry_scope.enter_candidate(candidate);
        let fields = candidate.fields.iter();
        let fields =
            fields.map(|(name, value)| Ok(Definition { name: name.text.clone(), value: scope.resolve(value)? }));
        Ok(Candidate {
            name: candidate.name.text.clone(),
            fields: fields.collect::<Result<_, Fault>>()?,
            when: variant_scope.resolve_conditions(&candidate.condition)?,
        })
    };
    directives.candidates.iter().map(resolve).collect()
}

pub(super) fn resolve_preferences(directives: &Directives, entry_scope: &Scope) -> Result<Vec<Preference>, Fault> {
    let names: Vec<_> = directives.candidates.iter().map(|candidate| candidate.name.text.as_str()).collect();
    let preferences = directives.preferences.iter().map(|(name, condition)| {
        if !names.contains(&name.text.as_str()) {
            return Err(Fault::new(format!("there is no candidate `{}`", name.text))
                .at(name.place.clone())
                .help(suggest(&name.text, &names)));
        }
        Ok(Preference { candidate: name.text.clone(), when: entry_scope.resolve_conditions(condition)? })
    });
    preferences.collect()
}

fn list_field_names(candidate: &directive::Candidate) -> Vec<&str> {
    candidate.fields.iter().map(|(name, _)| name.text.as_str()).collect()
}
