//! The layouts of textures and samplers, each the one that admits the most resources.

use kernel_plan::{BindingKind, SampleType, SamplerType, TextureAccess, TextureDimension};
use naga::{GlobalVariable, Handle, ImageClass, ImageDimension, ScalarKind, StorageAccess, TypeInner};

use super::ArgumentType;
use crate::validate::Valid;

/// `None` for a handle that is neither, such as an acceleration structure.
pub(super) fn describe(valid: &Valid, handle: Handle<GlobalVariable>) -> Option<(BindingKind, ArgumentType)> {
    let module = &valid.module;
    let type_of = |variable: Handle<GlobalVariable>| &module.types[module.global_variables[variable].ty].inner;
    let mut samplings =
        (0..module.entry_points.len()).flat_map(|index| &valid.info.get_entry_point(index).sampling_set);
    let (dimension, class) = match *type_of(handle) {
        TypeInner::Image { dim, arrayed, class } => (view_dimension(dim, arrayed), class),
        TypeInner::Sampler { comparison } => {
            // WebGPU lets a filtering sampler read only float textures.
            let filterable = |image| {
                matches!(
                    type_of(image),
                    TypeInner::Image { class: ImageClass::Sampled { kind: ScalarKind::Float, .. }, .. }
                )
            };
            let sampler = match comparison {
                true => SamplerType::Comparison,
                false if samplings.all(|key| key.sampler != handle || filterable(key.image)) => SamplerType::Filtering,
                false => SamplerType::NonFiltering,
            };
            return Some((BindingKind::Sampler { sampler }, ArgumentType::Sampler));
        }
        _ => return None,
    };
    let sampled = |sample, multisampled| BindingKind::Texture { dimension, sample, multisampled };
    let kind = match class {
        ImageClass::Sampled { kind: ScalarKind::Sint, multi } => sampled(SampleType::Sint, multi),
        ImageClass::Sampled { kind: ScalarKind::Uint, multi } => sampled(SampleType::Uint, multi),
        ImageClass::Sampled { multi, .. } if samplings.any(|key| key.image == handle) => {
            sampled(SampleType::Float, multi)
        }
        ImageClass::Sampled { multi, .. } => sampled(SampleType::UnfilterableFloat, multi),
        ImageClass::Depth { multi } => sampled(SampleType::Depth, multi),
        ImageClass::Storage { format, access } => BindingKind::StorageTexture {
            dimension,
            format: format!("{format:?}").to_lowercase(),
            access: match access {
                _ if access.contains(StorageAccess::ATOMIC) => TextureAccess::Atomic,
                StorageAccess::LOAD => TextureAccess::ReadOnly,
                StorageAccess::STORE => TextureAccess::WriteOnly,
                _ => TextureAccess::ReadWrite,
            },
        },
        ImageClass::External => return None,
    };
    Some((kind, ArgumentType::Texture))
}

fn view_dimension(dimension: ImageDimension, arrayed: bool) -> TextureDimension {
    match (dimension, arrayed) {
        (ImageDimension::D1, _) => TextureDimension::D1,
        (ImageDimension::D2, false) => TextureDimension::D2,
        (ImageDimension::D2, true) => TextureDimension::D2Array,
        (ImageDimension::Cube, false) => TextureDimension::Cube,
        (ImageDimension::Cube, true) => TextureDimension::CubeArray,
        (ImageDimension::D3, _) => TextureDimension::D3,
    }
}
