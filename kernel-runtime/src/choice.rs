//! A variant and a candidate, by name.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A variant of a kernel, and one of that variant's candidates. It displays as `variant/candidate`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Choice {
    /// The variant's name.
    pub variant: String,
    /// The candidate's name, or `None` for a variant that declares no candidates.
    pub candidate: Option<String>,
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.candidate {
            Some(candidate) => f.pad(&format!("{}/{candidate}", self.variant)),
            None => f.pad(&self.variant),
        }
    }
}
