//! Typed WGSL kernels, validated while `cargo build` runs and dispatched through wgpu.
//!
//! [`kernel!`] turns a built-in, a template or a WGSL file into a module with a `Kernel` and its `Args`. A [`Gpu`]
//! makes the [`Buffer`]s that they work on.
//!
//! ```
//! use kernel_runtime::{Gpu, kernel};
//!
//! kernel!("rmsnorm_forward");
//! use rmsnorm_forward::{Args, Kernel, Params};
//!
//! # fn main() -> kernel_runtime::Result<()> {
//! let gpu = Gpu::new()?;
//! let (mut x, weight) = (gpu.upload(&[2.0, -2.0])?, gpu.upload(&[1.0, 3.0])?);
//! let (mut y, mut rstd) = (gpu.zeros(2)?, gpu.zeros(1)?);
//! let params = Params { rows: 1, cols: 2, eps: 0.0 };
//!
//! let norm = Kernel::new(&gpu)?;
//! norm.run(Args { params, x: &x, weight: &weight, y: &mut y, rstd: &mut rstd })?;
//! assert!((y.read()?[1] + 3.0).abs() < 1e-5);
//!
//! // A batch is recorded once and replayed at little cost.
//! let mut batch = gpu.batch();
//! batch.add(&norm, Args { params, x: &x, weight: &weight, y: &mut y, rstd: &mut rstd })?;
//! x.write(&[4.0, 4.0])?;
//! batch.run()?;
//! assert!((rstd.read()?[0] - 0.25).abs() < 1e-5);
//! # Ok(())
//! # }
//! ```
//!
//! | to | see |
//! |---|---|
//! | choose a built-in | `kernelc list` and `kernelc show KERNEL`, from the package `kernel-cli` |
//! | bind your own shader, or choose a dtype at run time | [`kernel!`], [`Float`] and the trait [`Kernel`] |
//! | read, write and slice a buffer | [`Elements`] |
//! | run many kernels cheaply, or time them | [`Batch`] |
//! | create or read the state of `gradient_norm` and `adamw` | [`OptimizerState`] |
//! | find the fastest candidates on this device | [`Batch::tune`] and [`Tuning`] |
//! | find out-of-bounds accesses and unwritten outputs | `kernel!(..., sanitize = true)` and [`Call::run`] |
//! | compile pipelines ahead of time | [`Gpu::warm_up`] |
//! | work inside a program that has its own wgpu device | [`Gpu::adopt`], [`Gpu::adopt_buffer`] and [`Kernel::encode`] |
//! | run a plan that is read at run time | [`Program`] |
//!
//! Arguments are checked before anything is recorded, and each failure is an [`Error`] that names its cause. A call
//! that waits has an `_async` form, which is the only one in a browser.
//!
//! The cargo features `vulkan`, `metal`, `dx12`, `webgpu` (all on by default) and `gles` choose wgpu's back ends.

#![cfg_attr(target_family = "wasm", expect(clippy::arc_with_non_send_sync, reason = "wgpu is `Send` only natively"))]

mod batch;
mod call;
mod choice;
mod error;
mod float;
mod gpu;
mod host_types;
mod kernel;
mod memory;
mod optimizer_state;
mod program;
mod random;
mod tuning;

pub use batch::{Batch, Dispatch, Profile, Timing};
#[cfg(not(target_family = "wasm"))]
pub use batch::{Benchmark, BenchmarkOptions, ChoiceResult, TuningProgress, TuningReport, TuningResult};
pub use call::{Call, Extent, Grid};
pub use choice::Choice;
pub use error::{Error, ErrorKind, Result};
pub use float::Float;
pub use gpu::{Gpu, GpuBuilder};
pub use half::f16;
pub use host_types::{Columns3, PaddedVec3, ShaderStruct, StructLayout, from_mint};
pub use kernel::Kernel;
#[doc(hidden)]
pub use kernel_macros::builtin_plans;
pub use kernel_macros::kernel;
pub use memory::{Buffer, Elements, Prefixed, Slice, SliceMut, Storage};
pub use optimizer_state::OptimizerState;
pub use program::{BuiltinPlan, Program, Requirements, StorageBinding};
pub use tuning::Tuning;
pub use {bytemuck, kernel_plan as plan, mint, wgpu};
