//! Reads JSON Lines and JSON arrays.

use anyhow::{Context, Result};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::ObjectSink;

/// Whether `text` starts with a JSON object that has a field, or with an array of such objects.
pub fn starts_with_object(text: &str) -> bool {
    let text = text.trim_start();
    let first_value = Deserializer::from_str(text.strip_prefix('[').unwrap_or(text)).into_iter::<&RawValue>().next();
    matches!(first_value, Some(Ok(value)) if value.get().starts_with('{') && value.get().contains('"'))
}

/// Visits each top-level value, or its elements if it is an array. Only one object is decoded at a time.
pub fn read_objects(text: &str, visit: &mut ObjectSink) -> Result<()> {
    let mut visit_raw = |value: &RawValue| {
        let start = value.get().as_ptr().addr() - text.as_ptr().addr();
        let fraction = (start + value.get().len()) as f64 / text.len() as f64;
        let object = serde_json::from_str(value.get()).context("the record is not valid JSON");
        let result = object.and_then(|object| visit(object, fraction));
        result.with_context(|| format!("line {}", 1 + text[..start].matches('\n').count()))
    };
    for value in Deserializer::from_str(text).into_iter::<&RawValue>() {
        let value = value.context("it is not valid JSON")?;
        if value.get().starts_with('[') {
            serde_json::from_str::<Vec<&RawValue>>(value.get())?.into_iter().try_for_each(&mut visit_raw)?;
        } else {
            visit_raw(value)?;
        }
    }
    Ok(())
}
