//! LoRA on a frozen, quantized Llama model, with built-in kernels alone.
//!
//! A [`ModelFile`] becomes a [`Model`] on the GPU. A [`Trainer`] records a whole training step on it as one batch,
//! and replays that on the rows of a [`Dataset`], which a [`RecordEncoder`] tokenizes without a GPU.

mod adapter_file;
mod adapters;
mod chat;
mod config;
mod data;
mod evaluator;
mod gguf;
mod kernels;
mod model;
mod optimizer;
mod projection;
mod step;
mod tokenizer;
mod trainer;

pub use adapter_file::AdapterFile;
pub use adapters::{Factor, Layout};
pub use config::{Config, Linear};
pub use data::{Dataset, IGNORED, RecordEncoder, Rows, Statistics, Token};
pub use evaluator::Evaluator;
pub use gguf::ModelFile;
pub use kernels::Element;
pub use model::Model;
pub use optimizer::State;
pub use tokenizer::Tokenizer;
pub use trainer::{Settings, Trainer};
