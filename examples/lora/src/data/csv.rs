//! Reads CSV with a header row.

use std::io::Read;

use anyhow::{Context, Result, bail, ensure};
use csv::{ReaderBuilder, StringRecord};
use minijinja::Value;

use super::ObjectSink;
use super::record::{EXPECTED_FIELDS, is_record_field};

/// Of those that give equally many known columns, the first is used.
const DELIMITERS: [u8; 4] = *b",;\t|";
/// Appended to the file. After an unclosed quote, which the parser accepts, it ends a field instead of being a row.
const END_MARKER: &str = "\n\u{fdd0}";

/// Whether the first line is a header with a prompt column and a completion column.
pub fn starts_with_header(text: &str) -> bool {
    let line = get_header_line(text);
    DELIMITERS.iter().any(|&delimiter| {
        let columns = find_known_columns(line, delimiter);
        let has_all = |names: &[&str; 2]| names.iter().all(|name| columns.iter().any(|column| column == name));
        [["prompt", "completion"], ["instruction", "output"]].iter().any(has_all)
    })
}

pub fn read_objects(text: &str, visit: &mut ObjectSink) -> Result<()> {
    let line = get_header_line(text);
    let count_known_columns = |&delimiter: &u8| find_known_columns(line, delimiter).len();
    let delimiter = DELIMITERS.into_iter().rev().max_by_key(count_known_columns);
    let delimiter = delimiter.filter(|delimiter| count_known_columns(delimiter) > 0).with_context(|| {
        format!("the first row must be a header that names the columns, but it is {line:?}; {EXPECTED_FIELDS}")
    })?;

    let mut reader = create_reader(delimiter).from_reader(text.as_bytes().chain(END_MARKER.as_bytes()));
    let mut header = None;
    for row in reader.records() {
        let row = row?;
        if row.iter().all(|cell| cell.trim().is_empty()) || row.iter().eq([END_MARKER.trim_start()]) {
            continue;
        }
        let Some(header) = &header else {
            header = Some(row);
            continue;
        };
        let offset = row.position().map_or(0, |position| position.byte() as usize);
        let result = convert_row(header, &row).and_then(|object| visit(object, offset as f64 / text.len() as f64));
        // A row's position precedes the empty lines before it.
        let row_start = text.len() - text[offset..].trim_start_matches('\n').len();
        result.with_context(|| format!("line {}", 1 + text[..row_start].matches('\n').count()))?;
    }
    Ok(())
}

fn create_reader(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// The start of the first line that has more than delimiters.
fn get_header_line(text: &str) -> &str {
    let line = text.split(['\n', '\r']).find(|line| line.contains(char::is_alphanumeric)).unwrap_or_default();
    &line[..line.floor_char_boundary(4096)]
}

fn find_known_columns(line: &str, delimiter: u8) -> Vec<String> {
    let row = create_reader(delimiter).from_reader(line.as_bytes()).into_records().flatten().next();
    row.iter().flatten().filter(|name| is_record_field(name)).map(|name| name.trim().to_lowercase()).collect()
}

fn convert_row(header: &StringRecord, row: &StringRecord) -> Result<Value> {
    ensure!(!row.as_slice().ends_with(END_MARKER), "a quoted field is not closed before the end of the file");
    let is_spaced = |row: &StringRecord| row.len() > 1 && row.iter().skip(1).all(|cell| cell.starts_with(' '));
    ensure!(
        !is_spaced(header) || !is_spaced(row),
        "a space follows each delimiter, and it may or may not belong to the text; remove those spaces, or only the \
         header's to keep them in the text"
    );
    let count_used = |row: &StringRecord| row.len() - row.iter().rev().take_while(|cell| cell.is_empty()).count();
    let (actual, expected) = (row.len(), header.len());
    ensure!(
        count_used(row) <= expected && actual >= count_used(header),
        "the row has {actual} fields and the header has {expected}; quote each field that contains the delimiter or a \
         line break"
    );
    // A map would keep only the last of two equal names.
    for (index, name) in header.iter().enumerate().filter(|(_, name)| is_record_field(name)) {
        ensure!(header.iter().take(index).all(|earlier| earlier != name), "the header names `{name}` twice");
    }
    let record_cells = || header.iter().zip(row).filter(|&(name, cell)| is_record_field(name) && !cell.is_empty());
    let is_text_column = |name: &str| name.trim().eq_ignore_ascii_case("text");
    // In a table of several schemas, the empty cells beside a `text` are absent fields.
    if record_cells().next().is_some() && record_cells().all(|(name, _)| is_text_column(name)) {
        return Ok(Value::from_pairs(record_cells()));
    }
    if let Some((name, _)) = record_cells().find(|&(_, cell)| is_python_message_list(cell)) {
        bail!("`{name}` is a list of messages in Python's syntax; write it as JSON, or export JSON Lines or Parquet");
    }
    Ok(Value::from_pairs(header.iter().zip(row).map(|(name, cell)| (name, parse_cell(cell)))))
}

/// pandas writes a list as its `repr`.
fn is_python_message_list(cell: &str) -> bool {
    cell.starts_with("[{'") && cell.ends_with("}]") && cell.contains("'role': ") && cell.contains("'content': ")
}

/// A cell holds a list of messages as JSON.
fn parse_cell(cell: &str) -> Value {
    let has_field = |item: &Value, name| item.get_attr(name).is_ok_and(|value| !value.is_undefined());
    let is_message =
        |item: &Value| has_field(item, "role") && (has_field(item, "content") || has_field(item, "tool_calls"));
    match cell.starts_with('[').then(|| serde_json::from_str::<Vec<Value>>(cell)) {
        Some(Ok(items)) if items.first().is_some_and(is_message) => Value::from(items),
        _ => Value::from(cell),
    }
}
