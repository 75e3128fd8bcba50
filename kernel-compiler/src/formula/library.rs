//! The WGSL functions that generated code calls where WGSL's own are inaccurate or drop a NaN.

use std::{collections::BTreeSet, sync::LazyLock};

use serde::Serialize;

use super::functions::BACKWARD_FUNCTIONS;
use crate::{template::File, text::find_word, wgsl};

const PREFIX: &str = "compute_";

/// The built-in activations, which the `activation` components define.
const ACTIVATIONS: [&str; 4] = ["relu", "gelu", "gelu_tanh", "silu"];

/// The name and the text of each function in the library's file, where a blank line separates them.
static DEFINITIONS: LazyLock<Vec<(String, String)>> = LazyLock::new(|| {
    let file = File::from_library("components/formula_functions.wgsl").expect("the library has it");
    let split_definition = |text: &str| {
        let (_, rest) = text.split_once(&format!("fn {PREFIX}"))?;
        Some((wgsl::word(rest).0.to_owned(), text.trim().to_owned()))
    };
    file.text.split("\n\n").filter_map(split_definition).collect()
});

/// The functions that a shader needs, for the component `formula.functions`.
#[derive(Default, Serialize)]
pub(super) struct Library {
    /// The names of those that the `activation` components define.
    activations: BTreeSet<&'static str>,
    /// The text of the others.
    definitions: BTreeSet<&'static str>,
}

impl Library {
    pub fn merge(&self, other: &Self) -> Self {
        Self {
            activations: &self.activations | &other.activations,
            definitions: &self.definitions | &other.definitions,
        }
    }

    /// Adds the implementation of a graph's function and returns its name, unless WGSL's own serves.
    pub fn import(&mut self, name: &'static str) -> Option<String> {
        let forward =
            BACKWARD_FUNCTIONS.iter().find(|(_, backward)| *backward == name).map_or(name, |(forward, _)| forward);
        if name == "sigmoid" || ACTIVATIONS.contains(&forward) {
            self.activations.insert(name);
            return Some(name.to_owned());
        }
        let (_, text) = DEFINITIONS.iter().find(|(defined, _)| defined == name)?;
        if self.definitions.insert(text) {
            let callees =
                DEFINITIONS.iter().filter(|(callee, _)| find_word(text, &format!("{PREFIX}{callee}")).is_some());
            callees.for_each(|(callee, _)| _ = self.import(callee));
        }
        Some(format!("{PREFIX}{name}"))
    }
}
