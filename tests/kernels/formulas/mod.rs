//! Formulas: the built-ins that are written as one, random ones, and formulas as activations.

mod activations;
mod builtins;
mod derivatives;
mod random;

use std::fs;

use tempfile::TempDir;

/// Writes a formula's file, and returns its directory and its path.
fn write_formula(text: &str) -> (TempDir, String) {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("formula.wgsl");
    fs::write(&path, text).unwrap();
    (directory, path.display().to_string())
}
