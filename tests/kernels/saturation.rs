//! Overflow on a device whose f32-to-f16 conversion saturates at 65504, as Vulkan allows and Direct3D requires.

use kernel_compiler::{Target, Template};
use kernel_runtime::Program;
use kernel_testing::{Cases, Instance};
use naga::valid::{Capabilities, ValidationFlags, Validator};
use naga::{Expression, Scalar, TypeInner};

/// Rewrites each conversion from f32 to f16 so that it clamps a finite operand to f16's range.
fn saturate_conversions(wgsl: &str) -> String {
    let module = naga::front::wgsl::parse_str(wgsl).unwrap();
    let info = Validator::new(ValidationFlags::all(), Capabilities::all()).validate(&module).unwrap();
    let functions = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    let entry_points = module.entry_points.iter().enumerate();
    let entry_points = entry_points.map(|(index, entry_point)| (&entry_point.function, info.get_entry_point(index)));

    let mut insertions = Vec::new();
    for (function, info) in functions.chain(entry_points) {
        for (handle, expression) in function.expressions.iter() {
            let &Expression::As { expr, target: Scalar::F16 } = expression else { continue };
            let lane_count = match *info[expr].ty.inner_with(&module.types) {
                TypeInner::Scalar(Scalar::F32) => 1,
                TypeInner::Vector { size, scalar: Scalar::F32 } => size as u8,
                _ => continue,
            };
            let span = function.expressions.get_span(handle).to_range().unwrap();
            let operand_start = span.start + wgsl[span.clone()].find('(').unwrap() + 1;
            insertions.extend([(operand_start, format!("saturate{lane_count}(")), (span.end - 1, ")".to_owned())]);
        }
    }
    insertions.sort();
    let mut text = wgsl.to_owned();
    insertions.iter().rev().for_each(|(offset, insertion)| text.insert_str(*offset, insertion));
    for (lane_count, name) in [(1, "f32"), (2, "vec2f"), (4, "vec4f")] {
        text += &format!(
            "fn saturate{lane_count}(x: {name}) -> {name} {{
                return select(x, clamp(x, {name}(-65504.0), {name}(65504.0)), abs(x) <= {name}(3e38));
            }}\n"
        );
    }
    text
}

fn load_saturating(instance: &Instance) -> Program {
    let arguments: Vec<_> = instance.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let kernel = Template::load(&instance.kernel).unwrap().compile(&arguments).unwrap();
    let mut plan = kernel.plan(Target::Native).unwrap();
    // A device that is known not to saturate would skip the code under test.
    for shader in &mut plan.shaders {
        shader.wgsl = saturate_conversions(&shader.wgsl.replace("if !MAY_SATURATE_F16", "if false"));
    }
    // SAFETY: this is a built-in, and the rewrite changes no index.
    unsafe { Program::trusted(instance.program.gpu(), &plan, &plan.name, &[]) }.unwrap()
}

fn saturating(line: &str) -> Cases {
    Cases::new(line).with_program(load_saturating)
}

/// Random values, of which every 50th is `value`.
fn mix_in(value: f64) -> impl Fn(usize, f64) -> f64 + Copy {
    move |index, random| if index % 50 == 5 { value * random.signum() } else { random }
}

#[test]
fn the_rewritten_conversion_saturates() {
    let wgsl = "enable f16; fn narrow(x: vec2f, y: f32) -> f16 { return vec2<f16>(x * 2.0).x + f16(f32(f16(y))); }";
    let rewritten = saturate_conversions(wgsl);
    assert!(
        rewritten.contains("vec2<f16>(saturate2(x * 2.0)).x + f16(saturate1(f32(f16(saturate1(y)))))"),
        "{rewritten}"
    );
}

#[test]
fn the_largest_finite_value_stays_finite() {
    let values = |index: usize, _| [65504.0, -65519.0, 65520.0, -65520.0, 1e30, f64::INFINITY, f64::NAN, 1.0][index];
    saturating("cast to=f16 len=7,8").input("x", values).check();
}

#[test]
fn element_wise_outputs_overflow_to_infinity() {
    saturating("add,scale dtype=f16 len=7,8 alpha=8").input("x", mix_in(6e4)).input("other", mix_in(6e4)).check();
    saturating("scale dtype=f16 len=8 alpha=8").input("x", mix_in(6e4)).check();
    let gated = saturating("gated_forward,gated_backward dtype=f16 rows=3 cols=8");
    gated.input("up", mix_in(6e4)).input("gate", |_, _| 8.0).check();
    let rope = saturating("rope_backward dtype=f16 batch=1 tokens=5 heads=1 head_dim=8");
    rope.input("dy", |_, _| 65000.0).check();
    saturating("embedding_forward dtype=f16 weight_dtype=f32 tokens=3 vocab=2 cols=8")
        .input("weight", mix_in(1e6))
        .check();
    saturating("adamw f16_copy=true len=8 lr=0.1 beta1=0.9 beta2=0.9 weight_decay=0")
        .input("weight", mix_in(1e6))
        .check();
}

#[test]
fn row_outputs_overflow_to_infinity() {
    let norms = saturating("rmsnorm_backward,layernorm_backward dtype=f16 rows=3 cols=64");
    norms.input("dy", mix_in(6e4)).input("weight", |_, _| 8.0).check();
    saturating("cross_entropy dtype=f16 rows=3 cols=8 ignore_index=99 scale=1e7").check();
    let convolution = saturating("causal_conv1d_backward dtype=f16 activation=none batch=1 tokens=9 channels=4");
    convolution.input("dy", mix_in(6e4)).input("weight", |_, _| 8.0).check();
}

#[test]
fn matmul_and_attention_outputs_overflow_to_infinity() {
    let matmul = saturating("linear_backward_input dtype=f16 m=37 n=40 k=48,47");
    matmul.input("dy", |i, random| if i == 5 { 6e4 } else { random }).input("weight", |_, random| 4.0 + random).check();
    let attention = saturating("attention_backward dtype=f16 batch=1 tokens=2 heads=1 kv_heads=1 head_dim=8 scale=1");
    // The scores are equal, so the first key's `dv` is 90,000.
    attention.input("k", |_, _| 0.0).input("v", |_, _| 0.0).input("dy", |_, _| 6e4).check();
}
