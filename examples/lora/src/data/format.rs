//! Opens a data file and selects its reader.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use super::{ObjectSink, csv, json, parquet};

pub const MAX_FILE_BYTES: u64 = 1 << 30;
const PARQUET_MAGIC: &[u8] = b"PAR1";

pub enum DataFile {
    /// One plain text, with LF line endings.
    Text(String),
    Structured(StructuredFile),
}

pub enum StructuredFile {
    Json(String),
    Csv(String),
    Parquet(File),
}

impl DataFile {
    /// The extension selects the format. Under any other extension the content does, so that structured data is never
    /// taken for plain text.
    pub fn open(path: &Path) -> Result<Self> {
        let mut file = File::open(path)?;
        let size_error = || format!("it is over the limit of {} GiB; train on a part of it", MAX_FILE_BYTES >> 30);
        ensure!(file.metadata()?.len() <= MAX_FILE_BYTES, size_error());
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let mut bytes = Vec::new();
        file.by_ref().take(PARQUET_MAGIC.len() as u64 + 1).read_to_end(&mut bytes)?;
        // Parquet's first page header starts with a control character, which distinguishes it from a text about PAR1.
        let has_parquet_magic = matches!(bytes.strip_prefix(PARQUET_MAGIC), Some([0x15]));
        match extension.as_str() {
            _ if has_parquet_magic => return Ok(Self::Structured(StructuredFile::Parquet(file))),
            "parquet" => return Ok(Self::Structured(StructuredFile::Parquet(file))),
            "arrow" | "feather" | "ods" | "toml" | "xls" | "xlsx" | "xml" | "yaml" | "yml" => {
                bail!("`.{extension}` files are not supported; export the records as JSON Lines, JSON, CSV or Parquet")
            }
            "bz2" | "gz" | "xz" | "zip" | "zst" => bail!("`.{extension}` files are not supported; decompress it first"),
            _ => {}
        }

        // A pipe has no size in its metadata.
        file.take(MAX_FILE_BYTES).read_to_end(&mut bytes)?;
        ensure!(bytes.len() as u64 <= MAX_FILE_BYTES, size_error());
        let text = String::from_utf8(bytes).context("it is not UTF-8 text; save it as UTF-8")?;
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
        Ok(match extension.as_str() {
            "json" | "jsonl" | "ndjson" => Self::Structured(StructuredFile::Json(text)),
            _ if json::starts_with_object(&text) => Self::Structured(StructuredFile::Json(text)),
            "csv" | "tsv" => Self::Structured(StructuredFile::Csv(text)),
            _ if csv::starts_with_header(&text) => Self::Structured(StructuredFile::Csv(text)),
            _ => Self::Text(text),
        })
    }
}

impl StructuredFile {
    /// An error names the line or row of the object that caused it.
    pub fn read_objects(self, visit: &mut ObjectSink) -> Result<()> {
        match self {
            Self::Json(text) => json::read_objects(&text, visit),
            Self::Csv(text) => csv::read_objects(&text, visit),
            Self::Parquet(file) => parquet::read_objects(file, visit),
        }
    }
}
