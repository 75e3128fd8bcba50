//! A property test of layouts. The build script draws random types and writes a shader and a test for each.
//! `LAYOUT_SEED=7 cargo test --package layout-tests` draws others.
#![cfg(test)]

use std::sync::LazyLock;

use kernel_runtime::{Buffer, Columns3, Gpu, PaddedVec3, Prefixed, bytemuck::Zeroable, f16};

static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new().unwrap());

include!(concat!(env!("OUT_DIR"), "/cases.rs"));

/// Each case numbers its scalars from 1, and its shader lists them as it sees them.
#[track_caller]
fn assert_counts_up(seen: &Buffer<f32>) {
    assert_eq!(seen.read().unwrap(), Vec::from_iter((1..=seen.len()).map(|number| number as f32)));
}
