//! The trainer on a tiny quantized model and on small vocabularies. The scripts in `scripts/` write the fixtures.

mod chat;
mod eval;
mod formats;
mod packing;
mod pytorch;
mod resume;
mod support;
mod tokenizer;
mod train;
