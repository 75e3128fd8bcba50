//! A pass's slots as wgpu's layouts.

use kernel_plan::{
    BindingKind, Entry, Pass, Resource, SampleType, SamplerType, Slot, TextureAccess, TextureDimension, Variant,
};
use wgpu::{BindingType, BufferBindingType};

use super::Loaded;
use super::values::UNIFORM_ROW;
use crate::Result;
use crate::error::error;

/// The layouts of one pass.
pub(crate) struct PassLayout {
    pub groups: Vec<GroupLayout>,
    pub raw: wgpu::PipelineLayout,
}

/// The layout of one `@group`.
pub(crate) struct GroupLayout {
    pub index: u32,
    pub raw: wgpu::BindGroupLayout,
    pub slots: Vec<(Slot, SlotLayout)>,
}

/// Where a slot's resource comes from.
#[derive(Clone, Copy)]
pub(crate) enum SlotLayout {
    /// Part of the call's uniform block. With a dynamic offset, one bind group serves all blocks of a page.
    Uniform { offset: u64, size: u64, dynamic: bool },
    /// The argument with this index.
    Argument(usize),
    /// The scratch buffer with this index.
    Scratch(usize),
    /// The sanitizer's report.
    Report,
}

impl PassLayout {
    pub fn new(program: &Loaded, variant: &Variant, pass: &Pass) -> Result<Self> {
        let Loaded { gpu, entry, values, .. } = program;
        let mut dynamic_left = 0..gpu.limits().max_dynamic_uniform_buffers_per_pipeline_layout;
        let mut uniform = |offset: usize, size: usize| SlotLayout::Uniform {
            offset: offset as u64,
            size: size.next_multiple_of(UNIFORM_ROW) as u64,
            dynamic: dynamic_left.next().is_some(),
        };
        let mut groups = Vec::new();
        for group in pass.slots.chunk_by(|a, b| a.group == b.group) {
            let (mut slots, mut entries) = (Vec::new(), Vec::new());
            for slot in group {
                let source = match slot.resource {
                    Resource::Binding(index) if matches!(entry.bindings[index].kind, BindingKind::Uniform(_)) => {
                        uniform(values.block_offsets[index], values.ranges[index].len())
                    }
                    Resource::Binding(index) => SlotLayout::Argument(index),
                    Resource::Scratch(index) => SlotLayout::Scratch(index),
                    Resource::Report => SlotLayout::Report,
                    Resource::Derived(index) => {
                        uniform(values.derived_offset(variant, index), 4 * variant.derived[index].len())
                    }
                };
                entries.push(wgpu::BindGroupLayoutEntry {
                    binding: slot.binding,
                    visibility: wgpu::ShaderStages::COMPUTE,
                    ty: binding_type(entry, slot, matches!(source, SlotLayout::Uniform { dynamic: true, .. }))?,
                    count: None,
                });
                slots.push((slot.clone(), source));
            }
            let descriptor = wgpu::BindGroupLayoutDescriptor { label: None, entries: &entries };
            let raw = gpu.guard(|device| device.create_bind_group_layout(&descriptor))?;
            groups.push(GroupLayout { index: group[0].group, raw, slots });
        }
        let by_index = |index| groups.iter().find(|group| group.index == index).map(|group| &group.raw);
        let descriptor = wgpu::PipelineLayoutDescriptor {
            label: None,
            bind_group_layouts: &(0..groups.last().map_or(0, |last| last.index + 1)).map(by_index).collect::<Vec<_>>(),
            immediate_size: immediate_size(entry, pass),
        };
        let raw = gpu.guard(|device| device.create_pipeline_layout(&descriptor))?;
        Ok(Self { groups, raw })
    }
}

pub(super) fn immediate_size(entry: &Entry, pass: &Pass) -> u32 {
    match pass.immediate.map(|index| &entry.bindings[index].kind) {
        Some(BindingKind::Immediate(value)) => value.size.next_multiple_of(4),
        _ => 0,
    }
}

pub(super) fn binding_type(entry: &Entry, slot: &Slot, has_dynamic_offset: bool) -> Result<BindingType> {
    let min_binding_size = wgpu::BufferSize::new(slot.min_size.into());
    let buffer = |ty| BindingType::Buffer { ty, has_dynamic_offset, min_binding_size };
    let kind = match slot.resource {
        Resource::Binding(index) => &entry.bindings[index].kind,
        Resource::Scratch(_) | Resource::Report => return Ok(buffer(BufferBindingType::Storage { read_only: false })),
        Resource::Derived(_) => return Ok(buffer(BufferBindingType::Uniform)),
    };
    Ok(match kind {
        BindingKind::Uniform(_) | BindingKind::Immediate(_) => buffer(BufferBindingType::Uniform),
        BindingKind::Storage(storage) => buffer(BufferBindingType::Storage { read_only: !storage.writable }),
        BindingKind::Texture { dimension, sample, multisampled } => BindingType::Texture {
            sample_type: match sample {
                SampleType::Float => wgpu::TextureSampleType::Float { filterable: true },
                SampleType::UnfilterableFloat => wgpu::TextureSampleType::Float { filterable: false },
                SampleType::Depth => wgpu::TextureSampleType::Depth,
                SampleType::Sint => wgpu::TextureSampleType::Sint,
                SampleType::Uint => wgpu::TextureSampleType::Uint,
            },
            view_dimension: view_dimension(*dimension),
            multisampled: *multisampled,
        },
        BindingKind::StorageTexture { dimension, format, access } => BindingType::StorageTexture {
            access: match access {
                TextureAccess::ReadOnly => wgpu::StorageTextureAccess::ReadOnly,
                TextureAccess::WriteOnly => wgpu::StorageTextureAccess::WriteOnly,
                TextureAccess::ReadWrite => wgpu::StorageTextureAccess::ReadWrite,
                TextureAccess::Atomic => wgpu::StorageTextureAccess::Atomic,
            },
            format: texel_format(format)?,
            view_dimension: view_dimension(*dimension),
        },
        BindingKind::Sampler { sampler } => BindingType::Sampler(match sampler {
            SamplerType::Filtering => wgpu::SamplerBindingType::Filtering,
            SamplerType::NonFiltering => wgpu::SamplerBindingType::NonFiltering,
            SamplerType::Comparison => wgpu::SamplerBindingType::Comparison,
        }),
    })
}

fn view_dimension(dimension: TextureDimension) -> wgpu::TextureViewDimension {
    match dimension {
        TextureDimension::D1 => wgpu::TextureViewDimension::D1,
        TextureDimension::D2 => wgpu::TextureViewDimension::D2,
        TextureDimension::D2Array => wgpu::TextureViewDimension::D2Array,
        TextureDimension::Cube => wgpu::TextureViewDimension::Cube,
        TextureDimension::CubeArray => wgpu::TextureViewDimension::CubeArray,
        TextureDimension::D3 => wgpu::TextureViewDimension::D3,
    }
}

/// WGSL names each storage format as wgpu does, in lower case.
fn texel_format(name: &str) -> Result<wgpu::TextureFormat> {
    use wgpu::TextureFormat::*;
    #[rustfmt::skip]
    let formats = [
        R8Unorm, R8Snorm, R8Uint, R8Sint, Rg8Unorm, Rg8Snorm, Rg8Uint, Rg8Sint,
        Rgba8Unorm, Rgba8Snorm, Rgba8Uint, Rgba8Sint, Bgra8Unorm, Rgb10a2Uint, Rgb10a2Unorm, Rg11b10Ufloat,
        R16Unorm, R16Snorm, R16Uint, R16Sint, R16Float, Rg16Unorm, Rg16Snorm, Rg16Uint, Rg16Sint, Rg16Float,
        Rgba16Unorm, Rgba16Snorm, Rgba16Uint, Rgba16Sint, Rgba16Float,
        R32Uint, R32Sint, R32Float, Rg32Uint, Rg32Sint, Rg32Float, Rgba32Uint, Rgba32Sint, Rgba32Float, R64Uint,
    ];
    let found = formats.into_iter().find(|format| format!("{format:?}").eq_ignore_ascii_case(name));
    found.ok_or_else(|| error!(Plan, "`{name}` is not a storage texture format"))
}
