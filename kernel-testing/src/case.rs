//! A call of a built-in, written as a line of text.

use std::fmt;

use anyhow::{Context, Result};

/// A built-in's name, then `name=value` for its parameters and its uniform's fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Case {
    pub(crate) kernel: String,
    pub(crate) settings: Vec<(String, String)>,
}

impl Case {
    /// The cases of a line such as `rmsnorm_forward dtype=f32,f16 rows=3 cols=7,128`, in which commas stand for
    /// every combination. A `#` starts a comment.
    pub fn expand(line: &str) -> Result<Vec<Self>> {
        let mut words = line.split_whitespace().take_while(|word| !word.starts_with('#'));
        let kernels = words.next().into_iter().flat_map(|kernels| kernels.split(','));
        let mut cases: Vec<_> =
            kernels.map(|kernel| Self { kernel: kernel.to_owned(), settings: Vec::new() }).collect();
        for word in words {
            let (name, values) = word.split_once('=').with_context(|| format!("`{word}` is not name=value"))?;
            cases = cases.iter().flat_map(|case| values.split(',').map(move |value| case.with(name, value))).collect();
        }
        Ok(cases)
    }

    /// This case with a setting added or replaced.
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let mut case = self.clone();
        match case.settings.iter_mut().find(|(known, _)| known == name) {
            Some((_, old)) => *old = value.to_string(),
            None => case.settings.push((name.to_owned(), value.to_string())),
        }
        case
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.kernel)?;
        self.settings.iter().try_for_each(|(name, value)| write!(f, " {name}={value}"))
    }
}
