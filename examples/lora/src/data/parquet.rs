//! Reads Parquet, one row at a time.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use minijinja::Value;
use parquet::file::reader::{FileReader, SerializedFileReader};
use parquet::record::{Field, Row};
use parquet::schema::types::Type;

use super::ObjectSink;
use super::format::MAX_FILE_BYTES;
use super::record::{EXPECTED_FIELDS, is_record_field};

/// Decodes only the columns that a record can have.
pub fn read_objects(file: File, visit: &mut ObjectSink) -> Result<()> {
    let reader = SerializedFileReader::new(file).context("it is not a valid Parquet file")?;
    let (schema, row_count) =
        (reader.metadata().file_metadata().schema(), reader.metadata().file_metadata().num_rows());
    let columns: Vec<_> =
        schema.get_fields().iter().filter(|field| is_record_field(field.name())).map(Arc::clone).collect();
    let names: Vec<_> = schema.get_fields().iter().map(|field| field.name()).collect();
    ensure!(!columns.is_empty(), "its columns are {names:?}; {EXPECTED_FIELDS}");

    let projection = Type::group_type_builder(schema.name()).with_fields(columns).build()?;
    let mut decoded_bytes = 0;
    for (number, row) in (1..).zip(reader.get_row_iter(Some(projection))?) {
        let object = row.map_err(anyhow::Error::from).and_then(|row| convert_row(&row, &mut decoded_bytes));
        ensure!(
            decoded_bytes <= MAX_FILE_BYTES,
            "its text is over the limit of {} GiB when decompressed; train on a part of it",
            MAX_FILE_BYTES >> 30
        );
        let result = object.and_then(|object| visit(object, number as f64 / row_count as f64));
        result.with_context(|| format!("row {number}"))?;
    }
    Ok(())
}

/// Omits null fields: a struct column has every field in every row.
fn convert_row(row: &Row, decoded_bytes: &mut u64) -> Result<Value> {
    let fields = row.get_column_iter().filter(|(_, field)| !matches!(field, Field::Null)).map(|(name, field)| {
        Ok((name.as_str(), convert_field(field, decoded_bytes).with_context(|| format!("`{name}`"))?))
    });
    Ok(Value::from_pairs(fields.collect::<Result<Vec<_>>>()?))
}

fn convert_field(field: &Field, decoded_bytes: &mut u64) -> Result<Value> {
    let mut convert_text = |text: &str| {
        *decoded_bytes += text.len() as u64;
        Value::from(text)
    };
    Ok(match field {
        Field::Null => Value::from(()),
        Field::Bool(value) => Value::from(*value),
        Field::Byte(value) => Value::from(*value),
        Field::Short(value) => Value::from(*value),
        Field::Int(value) => Value::from(*value),
        Field::Long(value) => Value::from(*value),
        Field::UByte(value) => Value::from(*value),
        Field::UShort(value) => Value::from(*value),
        Field::UInt(value) => Value::from(*value),
        Field::ULong(value) => Value::from(*value),
        Field::Float(value) => Value::from(*value),
        Field::Double(value) => Value::from(*value),
        Field::Str(text) => convert_text(text),
        Field::Bytes(bytes) => convert_text(str::from_utf8(bytes.data()).context("it is not UTF-8 text")?),
        Field::Group(row) => convert_row(row, decoded_bytes)?,
        Field::ListInternal(list) => Value::from(
            list.elements().iter().map(|item| convert_field(item, decoded_bytes)).collect::<Result<Vec<_>>>()?,
        ),
        Field::MapInternal(map) => {
            let entries = map
                .entries()
                .iter()
                .map(|(key, value)| Ok((convert_field(key, decoded_bytes)?, convert_field(value, decoded_bytes)?)));
            Value::from_pairs(entries.collect::<Result<Vec<_>>>()?)
        }
        _ => bail!("the value {field} has an unsupported type; store it as a string"),
    })
}
