//! Runs the scripts that drive Chrome's implementation of WebGPU.

use std::{fs, process::Command};

use serde::{Serialize, de::DeserializeOwned};

/// What Chrome's compiler prints when it aborts.
pub const CRASH: &str = "internal compiler error";

/// Runs a script of this folder on a JSON file that holds `input`. Returns the JSON values that it writes to a second
/// file, since Dawn logs to standard output, and its standard error if it fails.
pub fn node<T: DeserializeOwned>(script: &str, input: &impl Serialize) -> (Vec<T>, Option<String>) {
    let [question, answer] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    fs::write(&question, serde_json::to_vec(input).unwrap()).unwrap();
    let mut node = Command::new("node");
    node.current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/web")).arg(script);
    let output = node.args([question.path(), answer.path()]).output().expect("this test needs Node.js and `npm ci`");
    let answer = fs::read(&answer).unwrap();
    let values = serde_json::Deserializer::from_slice(&answer).into_iter().map(Result::unwrap).collect();
    (values, (!output.status.success()).then(|| String::from_utf8_lossy(&output.stderr).into_owned()))
}

/// The error that Chrome's compiler gives for each shader, if any.
pub fn errors(shaders: &[String]) -> Vec<Option<String>> {
    let mut errors = Vec::new();
    while errors.len() < shaders.len() {
        let (verdicts, failure) = node("compile.js", &&shaders[errors.len()..]);
        errors.extend(verdicts);
        if let Some(failure) = failure {
            assert!(failure.contains(CRASH), "{failure}");
            errors.push(Some(failure));
        }
    }
    errors
}
