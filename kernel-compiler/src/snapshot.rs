//! Snapshot tests of a user's kernels.

use std::path::Path;

use crate::{Argument, Template};

/// The generated Rust and each variant's WGSL as one text, for a snapshot test:
/// `insta::assert_snapshot!(snapshot("kernels/scale.wgsl.tera", &[("dtype", "f16")]))`.
///
/// # Panics
/// If the kernel does not compile, with the error as the build would show it.
#[track_caller]
pub fn snapshot(kernel: impl AsRef<Path>, arguments: &[Argument<'_>]) -> String {
    let bindings = match Template::load(kernel).and_then(|template| template.bindings(arguments)) {
        Ok(bindings) => bindings,
        Err(error) => panic!("error: {error}"),
    };
    bindings.shaders().fold(bindings.outline(), |text, shader| {
        format!("{text}\n// ---- {}.wgsl ----\n\n{}", shader.name, shader.wgsl)
    })
}
