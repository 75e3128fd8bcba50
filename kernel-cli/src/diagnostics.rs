//! The compiler's errors as JSON, for editors.

use kernel_compiler::{Error, Label};
use serde_json::{Value, json};

/// The primary location is repeated at the top level, where a simple problem matcher finds it.
pub fn convert_error(error: &Error) -> Value {
    let labels = Vec::from_iter(error.labels());
    // An editor can open only the user's files, so an error in a built-in component is reported at its tag.
    let primary = labels.iter().find(|label| label.path.is_some()).or(labels.first());
    let mut diagnostic = convert_location(primary);
    diagnostic["level"] = "error".into();
    diagnostic["message"] = error.message().into();
    diagnostic["labels"] = Value::from_iter(labels.iter().map(|label| {
        let mut location = convert_location(Some(label));
        location["message"] = label.text.into();
        location
    }));
    diagnostic["notes"] = error.get_notes().into();
    diagnostic["help"] = error.get_help().into();
    diagnostic["rendered"] = format!("error: {error}").into();
    diagnostic
}

fn convert_location(label: Option<&Label<'_>>) -> Value {
    json!({
        "file": label.map(|label| label.file),
        "path": label.and_then(|label| label.path).map(|path| path.to_string_lossy()),
        "line": label.map(|label| label.start.0),
        "column": label.map(|label| label.start.1),
        "end_line": label.map(|label| label.end.0),
        "end_column": label.map(|label| label.end.1),
    })
}
