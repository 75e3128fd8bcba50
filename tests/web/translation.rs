//! Every variant of every built-in goes through naga's back ends for Metal and Direct3D.

use anyhow::{Result, ensure};
use kernel_compiler::Target;
use kernel_plan::{Constant, DeviceProperties, Entry, Scope, Variant};
use naga::back::{PipelineConstants, hlsl, msl, pipeline_constants::process_overrides};
use naga::valid::{FunctionInfo, ModuleInfo, ValidationFlags, Validator};
use naga::{Expression, Function, Module, ShaderStage, Statement, TypeInner};

use crate::builtins::KERNELS;

/// The subgroup sizes that wgpu reports on Metal, and those of an Apple GPU.
const SUBGROUP_RANGES: [[u32; 2]; 2] = [[4, 64], [32, 32]];

#[test]
fn every_variant_translates_to_msl_and_hlsl() {
    let (mut msl_count, mut hlsl_count) = (0, 0);
    for (kernel, compiled) in KERNELS.iter() {
        let plan = compiled.plan(Target::Native).unwrap();
        // Metal has only 8×8 cooperative matrices, and Direct3D has none.
        for variant in plan.entries[0].variants.iter().filter(|variant| variant.matrices.iter().all(|m| m[0] == 8)) {
            let (shader, for_hlsl) = (&plan.shaders[variant.shader], variant.matrices.is_empty());
            let mut all_constants =
                SUBGROUP_RANGES.map(|range| compute_constants(&plan.entries[0], variant, range)).to_vec();
            all_constants.dedup();
            for constants in all_constants {
                translate(&shader.wgsl, variant, &constants, for_hlsl)
                    .unwrap_or_else(|error| panic!("{kernel}, {}: {error:#}", shader.name));
            }
            (msl_count, hlsl_count) = (msl_count + 1, hlsl_count + usize::from(for_hlsl));
        }
    }
    assert!(msl_count > hlsl_count && hlsl_count > 0);
    println!("translated {msl_count} variants to MSL and {hlsl_count} to HLSL");
}

#[test]
fn matrix_arithmetic_is_found_in_dead_code() {
    let wgsl = "enable wgpu_cooperative_matrix;
        fn add(a: coop_mat8x8<f32, C>) { if false { let sum = a + a; } }";
    let module = naga::front::wgsl::parse_str(wgsl).unwrap();
    let info = Validator::new(ValidationFlags::all(), msl::supported_capabilities()).validate(&module).unwrap();
    assert!(has_matrix_arithmetic(&module, &info));
}

fn translate(wgsl: &str, variant: &Variant, constants: &PipelineConstants, for_hlsl: bool) -> Result<()> {
    let mut capabilities = msl::supported_capabilities();
    if for_hlsl {
        capabilities &= hlsl::supported_capabilities();
    }
    let module = naga::front::wgsl::parse_str(wgsl)?;
    let info = Validator::new(ValidationFlags::all(), capabilities).validate(&module)?;
    ensure!(!has_matrix_arithmetic(&module, &info), "Metal has no operators on `simdgroup` matrices");
    for pass in &variant.passes {
        let entry_point = Some((ShaderStage::Compute, pass.entry_point.as_str()));
        let (module, info) = process_overrides(&module, &info, entry_point, constants)?;

        let options = msl::Options { lang_version: (2, 3), ..Default::default() };
        let (_, written) = msl::write_string(&module, &info, &options, &Default::default())?;
        written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
        ensure!(matrices_point_to_scalars(&module, &info), "naga's MSL for a matrix of packed vectors is ill-typed");

        if for_hlsl {
            let options = hlsl::Options { shader_model: hlsl::ShaderModel::V6_2, ..Default::default() };
            let written =
                hlsl::Writer::new(String::new(), &options, &Default::default()).write(&module, &info, None)?;
            written.entry_point_names.into_iter().try_for_each(|name| name.map(drop))?;
        }
    }
    Ok(())
}

/// The variant's constants on a typical device, for the first candidate and common size of all fields that are valid
/// for it, if any are.
fn compute_constants(entry: &Entry, variant: &Variant, [min_size, max_size]: [u32; 2]) -> PipelineConstants {
    let device = DeviceProperties {
        subgroup_min_size: min_size,
        subgroup_max_size: max_size,
        max_invocations: 1024,
        workgroup_memory: 32 << 10,
        ..DeviceProperties::default()
    };
    let candidates =
        Vec::from_iter(variant.candidates.iter().map(Some).chain(variant.candidates.is_empty().then_some(None)));
    let evaluate = |size, candidate| {
        let values = Vec::from_iter(entry.fields().map(|(_, field)| (field.name.as_str(), size)));
        let scope = Scope::new(&device, &values).enter_variant(variant, candidate);
        let constants =
            variant.constants.iter().map(|Constant { key, value }| (key.clone(), scope.eval(value).unwrap() as f64));
        (scope.eval(&variant.when).is_ok_and(|holds| holds != 0), constants.collect())
    };
    let mut evaluated = [256, 4096, 64, 63]
        .into_iter()
        .flat_map(|size| candidates.iter().map(move |&candidate| evaluate(size, candidate)));
    evaluated.find(|(is_valid, _)| *is_valid).unwrap_or_else(|| evaluate(256, candidates[0])).1
}

fn list_functions<'a>(
    module: &'a Module,
    info: &'a ModuleInfo,
) -> impl Iterator<Item = (&'a Function, &'a FunctionInfo)> {
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entry_points = module.entry_points.iter().enumerate();
    functions.chain(entry_points.map(|(index, entry_point)| (&entry_point.function, info.get_entry_point(index))))
}

fn has_matrix_arithmetic(module: &Module, info: &ModuleInfo) -> bool {
    list_functions(module, info).any(|(function, info)| {
        function.expressions.iter().any(|(handle, expression)| {
            matches!(expression, Expression::Binary { .. } | Expression::Unary { .. })
                && matches!(info[handle].ty.inner_with(&module.types), TypeInner::CooperativeMatrix { .. })
        })
    })
}

fn matrices_point_to_scalars(module: &Module, info: &ModuleInfo) -> bool {
    list_functions(module, info).all(|(function, info)| {
        let mut pointers = stored_matrices(&function.body);
        pointers.extend(function.expressions.iter().filter_map(|(_, expression)| match expression {
            Expression::CooperativeLoad { data, .. } => Some(data.pointer),
            _ => None,
        }));
        pointers.into_iter().all(|pointer| {
            let pointee = info[pointer].ty.inner_with(&module.types).pointer_base_type().unwrap();
            matches!(pointee.inner_with(&module.types), TypeInner::Scalar(_))
        })
    })
}

fn stored_matrices(block: &naga::Block) -> Vec<naga::Handle<Expression>> {
    let in_statement = |statement: &Statement| match statement {
        Statement::CooperativeStore { data, .. } => vec![data.pointer],
        Statement::Block(body) | Statement::Loop { body, .. } => stored_matrices(body),
        Statement::If { accept, reject, .. } => [stored_matrices(accept), stored_matrices(reject)].concat(),
        Statement::Switch { cases, .. } => cases.iter().flat_map(|case| stored_matrices(&case.body)).collect(),
        _ => Vec::new(),
    };
    block.iter().flat_map(in_statement).collect()
}
