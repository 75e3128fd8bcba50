//! Compiles WGSL, and Tera templates of it, to validated plans and typed Rust bindings.
//!
//! The `kernel!` macro, the build script API ([`Build`]) and the `kernelc` command are shells over this crate.
//! Data flows one way: `template` loads the files, `formula` derives a formula's code, `render` runs Tera, `validate` runs naga, `reflect` makes the
//! plan, and `emit` writes Rust.
//!
//! ```
//! use kernel_compiler::{Target, Template};
//!
//! let kernel = Template::load("rmsnorm_backward")?.compile(&[("dtype", "f16")])?;
//! assert!(kernel.plan(Target::Native)?.shaders[0].wgsl.contains("enable f16;"));
//! # Ok::<(), kernel_compiler::Error>(())
//! ```

mod build;
mod check;
mod compile;
mod describe;
mod emit;
mod error;
mod formula;
mod kernel;
mod lower;
mod parallel;
mod reflect;
mod render;
mod sanitize;
mod snapshot;
mod template;
mod text;
mod uniformity;
mod validate;
mod wgsl;

pub use build::Build;
pub use check::{CheckReport, Coverage};
pub use emit::{Bindings, module_name};
pub use error::{Culprit, Error, Label};
pub use kernel::{Kernel, Target};
pub use snapshot::snapshot;
pub use template::{Template, builtins};

/// A parameter's name and its value, as in `("dtype", "f16")`.
pub type Argument<'a> = (&'a str, &'a str);

type Result<T> = std::result::Result<T, Error>;
