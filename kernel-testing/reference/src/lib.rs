//! The built-in kernels in plain float64, and the arithmetic that compares a result with them.
//!
//! ```
//! let mut call = reference::Call::new("rmsnorm_forward");
//! call.fields.extend([("rows".into(), 1.0), ("cols".into(), 2.0), ("eps".into(), 0.0)]);
//! call.tensors.extend([("x".into(), vec![2.0, -2.0]), ("weight".into(), vec![1.0, 3.0])]);
//! assert_eq!(call.run()["y"], [1.0, -3.0]);
//! ```
//!
//! Every loop over a tensor's elements lives in this crate because it alone is optimized in test builds.

mod activation;
mod call;
mod compare;
mod element;
mod kernels;
mod quantized;
mod tape;

pub use call::{Call, Tensors};
pub use compare::{Mismatch, Tolerance};
pub use element::{Element, random};
pub use quantized::Format;
