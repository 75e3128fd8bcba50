//! The runtime, through small kernels of its own.

mod batches;
mod buffers;
mod calls;
mod candidates;
mod devices;
mod encoders;
mod fallback;
mod faults;
mod logs;
mod memory;
mod optimizer_state;
mod plans;
mod sanitizer;
mod staging;
mod threads;
mod timing;
mod trust;
mod tuning;

use std::fmt::Debug;
use std::sync::LazyLock;

use kernel_runtime::{Elements, ErrorKind, Gpu, Result, kernel};

kernel!("tests/runtime/kernels/scale.wgsl.tera");
kernel!(mod scale_f16 = "tests/runtime/kernels/scale.wgsl.tera", dtype = f16);
kernel!("tests/runtime/kernels/total.wgsl");
kernel!("tests/runtime/kernels/plain.wgsl");
kernel!("tests/runtime/kernels/constant.wgsl");
kernel!("tests/runtime/kernels/derived.wgsl");
kernel!("tests/runtime/kernels/halves.wgsl");
kernel!("tests/runtime/kernels/uniforms.wgsl.tera");

/// Shared by the tests that neither break a device nor measure one.
static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::builder().without_tuning_file().build().unwrap());

fn scaling<'a>(n: u32, factor: f32, x: &'a Elements<f32>, y: &'a mut Elements<f32>) -> scale::Args<'a> {
    scale::Args { params: scale::Params { n, factor }, x, y }
}

fn summing<'a>(rows: u32, cols: u32, x: &'a Elements<u32>, sum: &'a mut Elements<u32>) -> total::Args<'a> {
    total::Args { params: total::Params { rows, cols }, x, sum }
}

/// Asserts an error of this kind whose message has all these parts.
#[track_caller]
fn fails<T: Debug>(outcome: Result<T>, kind: ErrorKind, parts: &[&str]) {
    let error = outcome.unwrap_err();
    assert_eq!(error.kind(), kind, "{error}");
    for part in parts {
        assert!(error.to_string().contains(part), "`{part}` is not in: {error}");
    }
}
