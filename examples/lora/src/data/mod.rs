//! Training data. A file yields objects (`format`), each object is a record (`record`), a record becomes tokens
//! (`encoder`), and the tokens are packed into rows (`dataset`).

mod csv;
mod dataset;
mod encoder;
mod format;
mod json;
mod parquet;
mod record;
mod token;

pub use dataset::{Dataset, IGNORED, Rows, Statistics};
pub use encoder::RecordEncoder;
pub use token::Token;

/// Receives each object of a structured file, and the fraction of the file that has been read.
type ObjectSink<'a> = dyn FnMut(minijinja::Value, f64) -> anyhow::Result<()> + 'a;
