//! The one adapter, opened as devices of several kinds.

use std::sync::OnceLock;

use anyhow::Result;
use kernel_runtime::Gpu;
use kernel_runtime::wgpu::{Features, Limits};

/// What a device offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Profile {
    /// The adapter as users get it, without a tuning file.
    Native,
    /// All of the adapter's features and limits. Like those below, it has 132 compute units, so that a test's shapes
    /// select the same candidates and splits on every machine.
    #[default]
    Full,
    /// No optional feature but f16, and WebGPU's default limits.
    F16Only,
    /// No optional feature, and WebGPU's default limits.
    Baseline,
    /// As `Full`, with only 61 workgroups along an axis, so that small shapes fold their grids.
    NarrowGrid,
}

impl Profile {
    /// The device, which the whole process shares.
    pub fn gpu(self) -> Result<Gpu> {
        static GPUS: [OnceLock<kernel_runtime::Result<Gpu>>; 5] = [const { OnceLock::new() }; 5];
        Ok(GPUS[self as usize].get_or_init(|| self.open()).clone()?)
    }

    fn open(self) -> kernel_runtime::Result<Gpu> {
        let adapter_defaults = Gpu::builder().without_tuning_file();
        let builder = adapter_defaults.clone().compute_units(132);
        match self {
            Self::Native => adapter_defaults.build(),
            Self::Full => builder.build(),
            Self::F16Only => builder.without_features(!Features::SHADER_F16).default_limits().build(),
            Self::Baseline => builder.without_features(Features::all()).default_limits().build(),
            Self::NarrowGrid => {
                let limits = adapter_defaults.build()?.limits().clone();
                builder.limits(Limits { max_compute_workgroups_per_dimension: 61, ..limits }).build()
            }
        }
    }
}
