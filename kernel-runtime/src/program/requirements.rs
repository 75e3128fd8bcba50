//! The features and limits that a variant needs.

use kernel_plan::{Defined, Definition, Entry, Expr, Pass, Plan, Variant};
use wgpu::{BindingType, BufferBindingType, Features, Limits, StorageTextureAccess, TextureFormatFeatureFlags};

use super::{layout, verify};
use crate::error::{error, listed};
use crate::{Gpu, Result};

/// What a device must be opened with to run a kernel, for a program that opens its own.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Requirements {
    /// The features.
    pub features: Features,
    /// WebGPU's default limits, raised where the kernel needs more.
    pub limits: Limits,
}

impl Requirements {
    /// What the entry's last variant needs, which is the least demanding one, under its least demanding candidate.
    /// Overrides count at their defaults.
    ///
    /// # Errors
    /// If the plan is malformed or has no such entry.
    pub fn of(plan: &Plan, entry: &str) -> Result<Self> {
        let entry = verify::entry(plan, entry)?;
        let variant = entry.variants.last().expect("a verified entry has a variant");
        let needs = Self::of_bindings(entry, variant, Limits::defaults())?;
        // What depends on a call or on the device counts as 1.
        let evaluate_workgroups = |fields: &[Definition]| {
            let defined = Defined::new(fields.iter().chain(&variant.definitions), &|_| None);
            let evaluate = |expr: &Expr| defined.eval(expr, &|_| None).unwrap_or(1);
            let mut limits = needs.limits.clone();
            for pass in &variant.passes {
                let size = pass.workgroup_size.as_ref().map_or([1; 3], |size| size.each_ref().map(evaluate));
                raise_for_workgroup(&mut limits, size, evaluate(&pass.workgroup_memory));
            }
            limits
        };
        let candidates = variant.candidates.iter().map(|candidate| evaluate_workgroups(&candidate.fields));
        let least_demanding = candidates
            .min_by_key(|it| (it.max_compute_invocations_per_workgroup, it.max_compute_workgroup_storage_size));
        let limits = least_demanding.unwrap_or_else(|| evaluate_workgroups(&[]));
        Ok(Self { limits, ..needs })
    }

    /// What a variant needs whatever the shape, with limits of at least `floor`.
    pub(super) fn of_bindings(entry: &Entry, variant: &Variant, floor: Limits) -> Result<Self> {
        let mut needs = Self { features: Features::empty(), limits: floor };
        for name in &variant.features {
            needs.features |= name.parse().map_err(|()| error!(Plan, "wgpu has no feature `{name}`"))?;
        }
        variant.passes.iter().try_for_each(|pass| needs.add_pass(entry, pass))?;
        Ok(needs)
    }

    /// Describes the features that the device lacks, or else the first limit that it does not reach.
    pub(super) fn find_unmet(&self, gpu: &Gpu) -> Option<String> {
        let missing = self.features - gpu.features();
        if !missing.is_empty() {
            let names = missing.iter().filter_map(|feature| feature.as_str());
            return Some(format!("it needs features that the device lacks: {}", listed(names)));
        }
        let mut reason = None;
        self.limits.check_limits_with_fail_fn(gpu.limits(), true, |name, required, limit| {
            reason = Some(format!("it needs a `{name}` of {required}, and the device's is {limit}"));
        });
        reason
    }

    fn add_pass(&mut self, entry: &Entry, pass: &Pass) -> Result<()> {
        let Self { features, limits } = self;
        let [mut uniforms, mut buffers, mut textures, mut storage_textures, mut samplers] = [0; 5];
        for slot in &pass.slots {
            raise(&mut limits.max_bind_groups, u64::from(slot.group) + 1);
            raise(&mut limits.max_bindings_per_bind_group, u64::from(slot.binding) + 1);
            let (count, size_limit) = match layout::binding_type(entry, slot, false)? {
                BindingType::Buffer { ty: BufferBindingType::Uniform, .. } => {
                    (&mut uniforms, Some(&mut limits.max_uniform_buffer_binding_size))
                }
                BindingType::Buffer { .. } => (&mut buffers, Some(&mut limits.max_storage_buffer_binding_size)),
                BindingType::Sampler(_) => (&mut samplers, None),
                BindingType::StorageTexture { access, format, .. } => {
                    *features |= storage_texture_features(format, access);
                    (&mut storage_textures, None)
                }
                _ => (&mut textures, None),
            };
            *count += 1;
            if let Some(limit) = size_limit {
                *limit = u64::from(slot.min_size).max(*limit);
            }
        }
        raise(&mut limits.max_uniform_buffers_per_shader_stage, uniforms);
        raise(&mut limits.max_storage_buffers_per_shader_stage, buffers);
        raise(&mut limits.max_buffers_and_acceleration_structures_per_shader_stage, uniforms + buffers);
        raise(&mut limits.max_sampled_textures_per_shader_stage, textures);
        raise(&mut limits.max_storage_textures_per_shader_stage, storage_textures);
        raise(&mut limits.max_samplers_per_shader_stage, samplers);
        if pass.immediate.is_some() {
            *features |= Features::IMMEDIATES;
            raise(&mut limits.max_immediate_size, layout::immediate_size(entry, pass).into());
        }
        Ok(())
    }
}

fn storage_texture_features(format: wgpu::TextureFormat, access: StorageTextureAccess) -> Features {
    let mut features = format.required_features();
    features.set(Features::BGRA8UNORM_STORAGE, format == wgpu::TextureFormat::Bgra8Unorm);
    features.set(Features::TEXTURE_ATOMIC, access == StorageTextureAccess::Atomic);
    let flag = match access {
        StorageTextureAccess::ReadOnly => TextureFormatFeatureFlags::STORAGE_READ_ONLY,
        StorageTextureAccess::WriteOnly => TextureFormatFeatureFlags::STORAGE_WRITE_ONLY,
        StorageTextureAccess::ReadWrite => TextureFormatFeatureFlags::STORAGE_READ_WRITE,
        StorageTextureAccess::Atomic => TextureFormatFeatureFlags::STORAGE_ATOMIC,
    };
    let guaranteed = format.guaranteed_format_features(features);
    let portable =
        guaranteed.flags.contains(flag) && guaranteed.allowed_usages.contains(wgpu::TextureUsages::STORAGE_BINDING);
    features.set(Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES, !portable);
    features
}

fn raise_for_workgroup(limits: &mut Limits, [x, y, z]: [u64; 3], memory: u64) {
    raise(&mut limits.max_compute_workgroup_size_x, x);
    raise(&mut limits.max_compute_workgroup_size_y, y);
    raise(&mut limits.max_compute_workgroup_size_z, z);
    raise(&mut limits.max_compute_invocations_per_workgroup, x.saturating_mul(y).saturating_mul(z));
    raise(&mut limits.max_compute_workgroup_storage_size, memory);
}

fn raise(limit: &mut u32, needed: u64) {
    *limit = u32::try_from(needed).unwrap_or(u32::MAX).max(*limit);
}
