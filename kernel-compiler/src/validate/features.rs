//! Finds the device features that a shader needs, as the fewest of naga's capabilities under which it is valid.

use naga::{
    AddressSpace, Expression, Module, WithSpan,
    valid::{Capabilities as C, ModuleInfo, ValidationError, ValidationFlags, Validator},
};

use crate::wgsl;

/// Each capability, wgpu's name for the feature that grants it, and the `enable` extension that asks for it.
const FEATURES: [(C, &str, &str); 16] = [
    (C::SHADER_FLOAT16, "shader-f16", "f16"),
    (C::SUBGROUP, "subgroups", "subgroups"),
    (C::IMMEDIATES, "immediates", ""),
    (C::COOPERATIVE_MATRIX, "wgpu-cooperative-matrix", "wgpu_cooperative_matrix"),
    (C::SUBGROUP_BARRIER, "wgpu-subgroup-barrier", ""),
    (C::FLOAT64, "wgpu-shader-f64", "wgpu_f64"),
    (C::SHADER_INT16, "wgpu-shader-i16", "wgpu_int16"),
    (C::SHADER_INT64, "wgpu-shader-int64", ""),
    (C::SHADER_INT64_ATOMIC_ALL_OPS, "wgpu-shader-int64-atomic-all-ops", ""),
    (C::SHADER_INT64_ATOMIC_MIN_MAX, "wgpu-shader-int64-atomic-min-max", ""),
    (C::SHADER_FLOAT32_ATOMIC, "wgpu-shader-float32-atomic", ""),
    (C::TEXTURE_ATOMIC, "wgpu-texture-atomic", ""),
    (C::TEXTURE_INT64_ATOMIC, "wgpu-texture-int64-atomic", ""),
    (C::STORAGE_TEXTURE_16BIT_NORM_FORMATS, "wgpu-texture-format-16-bit-norm", ""),
    (C::MEMORY_DECORATION_COHERENT, "wgpu-memory-decoration-coherent", ""),
    (C::MEMORY_DECORATION_VOLATILE, "wgpu-memory-decoration-volatile", ""),
];

pub(super) fn validate(
    module: &Module,
    code: &str,
) -> Result<(ModuleInfo, Vec<String>), Box<WithSpan<ValidationError>>> {
    // The file may also hold a fragment shader, whose interpolation needs no feature.
    let base = C::default() | C::LINEAR_INTERPOLATION;
    let under = |optional: C| Validator::new(ValidationFlags::all(), base | optional).validate(module);
    let flags = || FEATURES.iter().map(|(flag, ..)| *flag);
    let evident = evident(module, code);
    let (info, needed) = match under(evident) {
        Ok(info) => (info, evident),
        Err(_) => {
            let all = flags().collect();
            let without_spare = |needed: C, flag| if under(needed - flag).is_ok() { needed - flag } else { needed };
            (under(all)?, flags().filter(|flag| !evident.contains(*flag)).fold(all, without_spare))
        }
    };
    let names = FEATURES.iter().filter(|(flag, ..)| needed.contains(*flag)).map(|(_, name, _)| (*name).to_owned());
    Ok((info, names.collect()))
}

/// What the shader enables or plainly uses. For most shaders that is all, and they are validated once.
fn evident(module: &Module, code: &str) -> C {
    let enabled: Vec<_> = wgsl::enables(code).into_iter().flat_map(|(_, names)| names).collect();
    let mut evident: C = FEATURES.iter().filter(|(.., name)| enabled.contains(name)).map(|(flag, ..)| *flag).collect();
    if module.global_variables.iter().any(|(_, variable)| variable.space == AddressSpace::Immediate) {
        evident |= C::IMMEDIATES;
    }
    let entry_points = module.entry_points.iter().map(|entry| &entry.function);
    let functions = module.functions.iter().map(|(_, function)| function).chain(entry_points);
    let is_subgroup_result = |(_, expression): (_, &_)| {
        matches!(expression, Expression::SubgroupOperationResult { .. } | Expression::SubgroupBallotResult)
    };
    let subgroup_inputs = ["subgroup_id", "subgroup_size", "subgroup_invocation_id", "num_subgroups"];
    if wgsl::attribute_arguments(code, "builtin").any(|name| subgroup_inputs.contains(&name))
        || (code.contains("subgroup")
            && functions.flat_map(|function| function.expressions.iter()).any(is_subgroup_result))
    {
        evident |= C::SUBGROUP;
    }
    evident
}
