//! Describes a device for launch resolution, with what wgpu does not report.

use kernel_plan::DeviceProperties;
use wgpu::{AdapterInfo, Backend, CooperativeScalarType, DeviceType};

const NVIDIA_VENDOR_ID: u32 = 0x10de;

pub(super) fn query_properties(adapter: &wgpu::Adapter, device: &wgpu::Device) -> DeviceProperties {
    let (info, limits) = (adapter.get_info(), device.limits());
    let get_float_size = |scalar| match scalar {
        CooperativeScalarType::F16 => Some(2),
        CooperativeScalarType::F32 => Some(4),
        CooperativeScalarType::I32 | CooperativeScalarType::U32 => None,
    };
    let matrices = adapter.cooperative_matrix_properties().into_iter().filter_map(|matrix| {
        let is_square = [matrix.n_size, matrix.k_size] == [matrix.m_size; 2];
        is_square.then_some([matrix.m_size, get_float_size(matrix.ab_type)?, get_float_size(matrix.cr_type)?])
    });
    let [subgroup_min_size, subgroup_max_size] = get_subgroup_bounds(&info);
    DeviceProperties {
        features: device.features().iter().filter_map(|feature| Some(feature.as_str()?.to_owned())).collect(),
        matrices: matrices.collect(),
        subgroup_min_size,
        subgroup_max_size,
        compute_units: query_compute_units(adapter).unwrap_or_else(|| estimate_compute_units(info.device_type)),
        max_invocations: limits.max_compute_invocations_per_workgroup,
        max_workgroup_size: [
            limits.max_compute_workgroup_size_x,
            limits.max_compute_workgroup_size_y,
            limits.max_compute_workgroup_size_z,
        ],
        max_workgroups_per_dimension: limits.max_compute_workgroups_per_dimension,
        workgroup_memory: limits.max_compute_workgroup_storage_size,
        max_binding_size: limits.max_storage_buffer_binding_size,
        storage_offset_alignment: limits.min_storage_buffer_offset_alignment,
        // NVIDIA's Vulkan driver converts to nearest even, as IEEE 754 does.
        may_saturate_f16: (info.vendor, info.backend) != (NVIDIA_VENDOR_ID, Backend::Vulkan),
        name: info.name,
    }
}

/// wgpu reports 4 to 64 for every Metal device, and Apple's own GPUs have 32. Other ranges are real: on Vulkan wgpu
/// lets the driver choose the size of each pipeline, and has no way to require one.
fn get_subgroup_bounds(info: &AdapterInfo) -> [u32; 2] {
    // The chips are named as in "Apple M3 Max" and "Apple A17 Pro GPU". "Apple Paravirtual device" may be any GPU.
    let is_apple_silicon =
        matches!(info.name.strip_prefix("Apple ").map(str::as_bytes), Some([b'A' | b'M', b'0'..=b'9', ..]));
    if info.backend == Backend::Metal && is_apple_silicon {
        [32; 2]
    } else {
        [info.subgroup_min_size, info.subgroup_max_size]
    }
}

fn estimate_compute_units(device_type: DeviceType) -> u32 {
    match device_type {
        DeviceType::Cpu => std::thread::available_parallelism().map_or(1, |threads| threads.get() as u32),
        DeviceType::DiscreteGpu => 64,
        DeviceType::IntegratedGpu => 16,
        DeviceType::VirtualGpu | DeviceType::Other => DeviceProperties::default().compute_units,
    }
}

/// Reads the core count of NVIDIA's, AMD's or Arm's Vulkan extension.
#[cfg(all(feature = "vulkan", any(windows, target_os = "linux", target_os = "android", target_os = "freebsd")))]
fn query_compute_units(adapter: &wgpu::Adapter) -> Option<u32> {
    use ash::{amd, arm, nv, vk};

    // SAFETY: the handles are only read, and are not destroyed.
    let adapter = unsafe { adapter.as_hal::<wgpu::hal::api::Vulkan>() }?;
    let (instance, capabilities) = (adapter.shared_instance(), adapter.physical_device_capabilities());
    if instance.instance_api_version().min(capabilities.properties().api_version) < vk::API_VERSION_1_1 {
        return None;
    }
    let mut nvidia = vk::PhysicalDeviceShaderSMBuiltinsPropertiesNV::default();
    let mut amd = vk::PhysicalDeviceShaderCoreProperties2AMD::default();
    let mut arm = vk::PhysicalDeviceShaderCoreBuiltinsPropertiesARM::default();
    let mut properties = vk::PhysicalDeviceProperties2::default();
    if capabilities.supports_extension(nv::shader_sm_builtins::NAME) {
        properties = properties.push_next(&mut nvidia);
    }
    if capabilities.supports_extension(amd::shader_core_properties2::NAME) {
        properties = properties.push_next(&mut amd);
    }
    if capabilities.supports_extension(arm::shader_core_builtins::NAME) {
        properties = properties.push_next(&mut arm);
    }
    // SAFETY: Vulkan 1.1 has this function, and the physical device supports the extension of each chained structure.
    unsafe { instance.raw_instance().get_physical_device_properties2(adapter.raw_physical_device(), &mut properties) };
    [nvidia.shader_sm_count, amd.active_compute_unit_count, arm.shader_core_count].into_iter().find(|&count| count > 0)
}

#[cfg(not(all(feature = "vulkan", any(windows, target_os = "linux", target_os = "android", target_os = "freebsd"))))]
fn query_compute_units(_: &wgpu::Adapter) -> Option<u32> {
    None
}

#[test]
fn only_apple_silicon_on_metal_narrows_the_subgroup_bounds() {
    let get_bounds = |name: &str, backend| {
        let info = AdapterInfo::new(DeviceType::IntegratedGpu, backend);
        get_subgroup_bounds(&AdapterInfo { name: name.to_owned(), subgroup_min_size: 4, subgroup_max_size: 64, ..info })
    };
    for name in ["Apple M1", "Apple M4 Max", "Apple A17 Pro GPU"] {
        assert_eq!([get_bounds(name, Backend::Metal), get_bounds(name, Backend::Vulkan)], [[32, 32], [4, 64]]);
    }
    for name in ["Apple Paravirtual device", "AMD Radeon Pro 5500M", "Intel(R) UHD Graphics 630"] {
        assert_eq!(get_bounds(name, Backend::Metal), [4, 64]);
    }
}
