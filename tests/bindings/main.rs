//! Users' own shaders and templates, through `kernel!`, with their results checked on the device.

mod defaults;
mod entry_points;
mod formulas;
mod layouts;
mod modules;
mod row_kernels;
mod templates;

use std::sync::LazyLock;

use kernel_runtime::Gpu;

static GPU: LazyLock<Gpu> = LazyLock::new(|| Gpu::new().unwrap());
