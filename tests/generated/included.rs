//! A build script's output in a strict crate. Lints see all of it, where they pass over much of a macro's.
#![forbid(unsafe_code)]
#![deny(missing_docs, clippy::pedantic)]

include!(concat!(env!("OUT_DIR"), "/kernels.rs"));
