//! `kernelc devices`.

use std::io::Write;

use anyhow::Result;
use kernel_runtime::Gpu;
use kernel_runtime::wgpu::{self, Features};

pub fn list(out: &mut impl Write) -> Result<()> {
    let default = Gpu::new()?;
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle_from_env());
    for adapter in pollster::block_on(instance.enumerate_adapters(wgpu::Backends::all())) {
        let info = adapter.get_info();
        let mark = if info == *default.info() { ", the default" } else { "" };
        writeln!(out, "{} ({}, {:?}{mark})", info.name, info.backend, info.device_type)?;
        let properties = match Gpu::builder().adapter(adapter).without_tuning_file().build() {
            Ok(gpu) => describe_properties(&gpu).to_vec(),
            Err(error) => vec![("error", error.to_string())],
        };
        for (property, value) in properties {
            writeln!(out, "  {property:18}{value}")?;
        }
    }
    Ok(())
}

fn describe_properties(gpu: &Gpu) -> [(&'static str, String); 9] {
    let (adapter, info, limits, properties) = (gpu.adapter(), gpu.info(), gpu.limits(), gpu.properties());
    let with = |feature, value: String| if gpu.features().contains(feature) { value } else { "no".to_owned() };
    let subgroups = match (properties.subgroup_min_size, properties.subgroup_max_size) {
        (min, max) if min == max => format!("{min} invocations"),
        (min, max) => format!("{min} to {max} invocations"),
    };
    let matrices = adapter.cooperative_matrix_properties().into_iter().map(|unit| {
        format!("{}x{}x{} {:?} to {:?}", unit.m_size, unit.n_size, unit.k_size, unit.ab_type, unit.cr_type)
    });
    let matrices = matrices.collect::<Vec<_>>().join(", ").to_lowercase();
    let (invocations, memory) =
        (limits.max_compute_invocations_per_workgroup, limits.max_compute_workgroup_storage_size);
    [
        ("driver", format!("{} {}", info.driver, info.driver_info)),
        ("compute units", properties.compute_units.to_string()),
        ("f16", with(Features::SHADER_F16, "yes".to_owned())),
        ("subgroups", with(Features::SUBGROUP, subgroups)),
        ("matrices", with(Features::EXPERIMENTAL_COOPERATIVE_MATRIX, matrices)),
        ("timestamps", with(Features::TIMESTAMP_QUERY, "yes".to_owned())),
        ("immediates", with(Features::IMMEDIATES, format!("{} bytes", limits.max_immediate_size))),
        ("workgroup", format!("{invocations} invocations, {} KiB", memory >> 10)),
        ("storage binding", format!("{} MiB", limits.max_storage_buffer_binding_size >> 20)),
    ]
}
