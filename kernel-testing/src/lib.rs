//! Runs a built-in kernel on random data and compares it with the float64 reference, for tests and benchmarks.
//!
//! A [`Case`] is a line of text. [`Instance`] compiles it for a device, [`ReferenceCheck`] gives it inputs and checks its
//! outputs, and [`Cases`] does all that for a test. Built-ins are compiled here at run time, so that a test names its
//! parameters freely.

mod case;
mod cases;
mod instance;
mod profile;
mod reference_check;

pub use case::Case;
pub use cases::{Cases, check};
pub use instance::{Field, Instance, Tensor};
pub use profile::Profile;
pub use reference_check::{CheckOptions, ReferenceCheck};
