//! A template's formulas: the one that it is generated around, and those that its arguments name as activations.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use super::{File, Template, Value, Values, header::Renderings, parameter::split_list};
use crate::{Argument, Culprit, Error, Result, formula::Formula};

impl Template {
    /// The user's files that compiling with these arguments reads: [`files`](Self::files), and those that the
    /// arguments name as formulas.
    pub fn list_files(&self, arguments: &[Argument<'_>]) -> Vec<PathBuf> {
        let paths = arguments.iter().flat_map(|&(name, text)| {
            let values = split_list(text).unwrap_or_else(|| vec![text]);
            values.into_iter().filter(move |value| self.names_formula(name, value))
        });
        self.files()
            .into_iter()
            .chain(paths.filter_map(|path| fs::canonicalize(self.directory.join(path)).ok()))
            .collect()
    }

    /// What to render for these values, in order of preference.
    pub(crate) fn list_renderings(&self, values: &Values) -> Result<Vec<Renderings>> {
        let mut formulas = tera::Context::new();
        for (name, value) in values {
            if let Value::Text(path) = value
                && self.names_formula(name, path)
            {
                formulas.insert(name.clone(), &self.read_formula(name, path)?.schedule_activation()?);
            }
        }
        if let Some(formula) = &self.formula {
            // A narrower input has no digits that an f32 mean would lose.
            let formula = if values["dtype"].to_string() == "f32" { &formula.compensate_means() } else { formula };
            let frozen = values["frozen"].to_string();
            let frozen = split_list(&frozen).expect("its value is a list");
            let schedule = match values["direction"].to_string().as_str() {
                "forward" => formula.schedule_forward()?,
                _ if frozen.len() < formula.list_tensor_names().len() => formula.schedule_backward(&frozen)?,
                _ => {
                    let error = Error::new("`frozen` lists every tensor, which leaves no gradient to compute");
                    return Err(error.blame(Culprit::Value("frozen".to_owned())).deliberate());
                }
            };
            formulas.insert("formula", &schedule);
        }
        let mut renderings = self.header.renderings(values)?;
        for (_, context) in renderings.iter_mut().flat_map(|variant| &mut variant.contexts) {
            context.extend(formulas.clone());
        }
        Ok(renderings)
    }

    fn names_formula(&self, parameter: &str, value: &str) -> bool {
        self.header.parameters.get(parameter).is_some_and(|parameter| parameter.is_formula_path(value))
    }

    fn read_formula(&self, parameter: &str, path: &str) -> Result<Formula> {
        let file = File::read(&self.directory.join(Path::new(path)), path.to_owned()).map_err(|cause| {
            Error::new(format!("cannot read `{path}`: {cause}")).blame(Culprit::Value(parameter.to_owned()))
        })?;
        Formula::parse(Arc::new(file))
    }
}
