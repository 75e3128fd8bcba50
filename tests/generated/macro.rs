//! Generated code in a strict crate. `scripts/check-generated` adds a `kernel!` for each shader and built-in.
#![forbid(unsafe_code)]
#![deny(missing_docs, clippy::pedantic)]

use kernel_runtime::kernel;

kernel!(pub mod listed = "kernels/moment.wgsl.tera", dtype = [f32, f16], activation = [none, gelu_tanh], power = [1, 2]);
kernel!(mod unused = "kernels/constants.wgsl");
