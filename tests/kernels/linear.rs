//! The linear layer and its gradients, with dense and quantized weights.

use kernel_compiler::{Target, Template};
use kernel_runtime::Program;
use kernel_testing::{Case, Cases, Instance, Profile, check};

const ALL: &str = "linear_forward,linear_backward_input,linear_backward_weight";
const WEIGHTED: &str = "linear_forward,linear_backward_input";
const BACKWARD: &str = "linear_backward_input,linear_backward_weight";
const FORMATS: &str = "q4_k,q5_k,q6_k,q8_0,q5_0,q4_0,q4_1,q5_1,q2_k,q3_k,iq4_nl,iq4_xs";

#[test]
fn every_variant() {
    let cases = Cases::new(format!("{ALL} dtype=f16 m=139 n=136 k=168"));
    cases.and("linear_forward dtype=f16 m=2 n=136 k=168").every_variant().check();
    Cases::new("linear_backward_input dtype=f16 weight_dtype=q5_0 m=1100 n=72 k=96").every_variant().check();
}

#[test]
fn sizes_around_the_edges_of_tiles() {
    check(format!("{ALL} m=1,127,257 n=132 k=260"));
    check(format!("{ALL} dtype=f32,f16 m=131 n=67,129 k=133"));
    check(format!("{ALL} m=1,3 n=1 k=1"));
}

#[test]
fn wide_outputs() {
    check("linear_forward dtype=f16 m=261 n=584,1160 k=136");
    // More rows of tiles than a rasterization group has.
    check("linear_backward_input dtype=f16 accumulate=true m=1100 n=72 k=1160");
    check("linear_backward_weight dtype=f16 m=421 n=136 k=1160");
}

#[test]
fn the_tiles_of_a_tail_wave_are_split() {
    let line = "linear_backward_input accumulate=true m=1541 n=196 k=1412";
    let scratch = scratch_bytes(&Case::expand(line).unwrap()[0]);
    assert!(4096 < scratch && scratch < 1541 * 1412 * 4, "{scratch}");
    check(line);
}

#[test]
fn sums_that_exceed_the_loop_limit_of_lavapipe_22() {
    let k = 1 << 25;
    let line = format!("linear_forward m=1 n=1 k={k}");
    let instance = Instance::new(&Case::expand(&line).unwrap()[0], Profile::Native).unwrap();
    let gpu = instance.program.gpu();
    let (ones, mut y) = (gpu.upload(&[1.0_f32].repeat(k)).unwrap(), gpu.zeros::<f32>(1).unwrap());
    instance.call().input("x", &ones).input("weight", &ones).output("y", &mut y).run().unwrap();
    assert_eq!(y.read().unwrap(), [k as f32]);

    // The tiled variants split such a sum 256 ways, even on a device with few compute units.
    let scratch = instance.call().force_candidate("tile_64x16x32").scratch_bytes().unwrap();
    assert!(scratch >= 256 * 64 * 16 * 4, "{scratch}");
    Cases::new("linear_forward m=20 n=3 k=300000").on(Profile::Native).check();
}

#[test]
fn the_bias_gradient_of_many_rows_is_summed_in_chunks() {
    check("linear_backward_weight bias=true m=16384,16385 n=19 k=1");
}

#[test]
fn quantized_weights_past_the_range_of_f16() {
    // Every seventh q8_0 block has a scale of at least 2^12.
    let large_scales = |i: usize, byte| if i % (34 * 7) == 1 { 108.0 } else { byte };
    let sizes = "dtype=f16 weight_dtype=q8_0 m=37 n=72 k=96 alpha=1e-4";
    let cases = Cases::new(format!("{WEIGHTED} {sizes}")).and(format!("linear_forward {sizes} m=1"));
    cases.input("weight", large_scales).every_variant().check();
    let cases = Cases::new(format!("{WEIGHTED} {sizes} k=800 low_rank=true rank=8 accumulate=true"));
    cases.clone().input("weight", large_scales).check();
    cases.input("low", |i, random| if i == 9 { f64::INFINITY } else { random }).check();
}

#[test]
fn few_rows_take_any_number_of_columns() {
    check("linear_forward variant=few_rows dtype=f16 bias=true accumulate=true m=2 n=1,67 k=168");
}

#[test]
fn a_batch_of_any_size_needs_few_pipelines() {
    // A program of its own, since an instance's also counts the pipelines of other tests.
    let plan =
        Template::load("linear_forward").unwrap().compile(&[("dtype", "f16")]).unwrap().plan(Target::Native).unwrap();
    // SAFETY: the plan is that of an unmodified built-in.
    let program = unsafe { Program::trusted(&Profile::Full.gpu().unwrap(), &plan, &plan.name, &[]) }.unwrap();
    let call = |m| program.call().field("m", f64::from(m)).field("n", 136.0).field("k", 168.0).field("alpha", 1.0);
    program.gpu().warm_up((1..20_000).step_by(7).map(call)).unwrap();
    assert!((2..=8).contains(&program.compiled_pipelines()), "{}", program.compiled_pipelines());
}

#[test]
fn low_rank_adapters() {
    let cases = |dtype, sizes| format!("{ALL} dtype={dtype} accumulate=true m=301 {sizes}");
    check(cases("f16", "n=16 k=576"));
    check(cases("f16", "n=576 k=16"));
    check(cases("f32", "n=16 k=576"));
    check("linear_backward_weight dtype=f16 m=301 n=16,24 k=2056");
}

#[test]
fn a_fused_low_rank_term() {
    Cases::new(format!("{WEIGHTED} low_rank=true dtype=f16 m=139 n=136 k=168 rank=40")).every_variant().check();
    check(format!("{WEIGHTED} low_rank=true weight_dtype=q5_0 accumulate=true m=1 n=1088 k=1088 rank=0,3"));
}

#[test]
fn empty_tensors() {
    for sizes in ["m=0 n=136 k=168", "m=139 n=0 k=168", "m=139 n=136 k=0", "m=1 n=136 k=0"] {
        check(format!("linear_forward,linear_backward_weight dtype=f16 bias=true {sizes}"));
        check(format!("linear_backward_input dtype=f16 {sizes}"));
    }
    check("linear_backward_weight bias=true accumulate=true m=0 n=132 k=260");
    check("linear_forward weight_dtype=q4_k m=1 n=8 k=0");
}

#[test]
fn long_sums_are_split() {
    let lines = [
        "linear_forward bias=true activation=silu m=40 n=40,37 k=100000",
        "linear_backward_input dtype=f16 weight_dtype=q8_0 m=40 n=9000 k=64",
        "linear_backward_weight dtype=f32,f16 bias=true accumulate=true m=100003 n=16 k=40",
    ];
    for line in lines {
        for case in Case::expand(line).unwrap() {
            assert!(scratch_bytes(&case) > 4096, "{case} is not split");
        }
        check(line);
    }
}

#[test]
fn devices_without_optional_features() {
    Cases::new(format!("{ALL} m=139 n=136,67 k=168")).on(Profile::Baseline).check();
    Cases::new(format!("{WEIGHTED} weight_dtype=q6_k m=1,139 n=72 k=256")).on(Profile::Baseline).check();
    Cases::new(format!("{ALL} m=70 n=16,168 k=16")).on(Profile::Baseline).check();
    let most_buffers = "linear_forward dtype=f16 bias=true activation=gelu save_preact=true m=70 n=72 k=1024";
    Cases::new(most_buffers).on(Profile::F16Only).check();
}

#[test]
fn surplus_workgroups_of_a_folded_grid_write_nothing() {
    let cases = Cases::new("linear_forward accumulate=true m=8501 n=132 k=40")
        .and("linear_forward accumulate=true m=1 n=2036 k=1024")
        .and("linear_backward_weight bias=true accumulate=true m=1100 n=1068 k=44");
    cases.on(Profile::NarrowGrid).check();
}

#[test]
fn workgroup_sizes() {
    check("linear_forward workgroup_size=64,128,256 m=1,139 n=136 k=168");
    check("linear_forward workgroup_size=64,256 dtype=f16 m=139 n=584 k=168");
}

#[test]
fn fused_epilogues() {
    check("linear_forward bias=true activation=relu,gelu save_preact=true m=1,37 n=40 k=48 alpha=-0.25");
    check("linear_forward dtype=f16 bias=true activation=gelu_tanh save_preact=true accumulate=true m=37 n=40,39 k=48");
}

#[test]
fn gradients_through_activations() {
    check("linear_backward_input activation=relu,gelu m=37 n=40 k=48");
    check("linear_backward_weight activation=gelu_tanh bias=true m=37 n=40,39 k=48");
    check(format!("{BACKWARD} dtype=f16 activation=silu m=37 n=40,39 k=48"));
}

#[test]
fn activations_far_from_zero() {
    for size in [11.0, 100.0] {
        let far = move |_, random: f64| size * random.signum();
        let forward = Cases::new("linear_forward bias=true activation=gelu,gelu_tanh,silu m=1 n=40 k=48 alpha=0");
        forward.input("bias", far).check();
        Cases::new("linear_backward_input activation=gelu m=37 n=40 k=48").input("preact", far).check();
    }
}

#[test]
fn weights_of_another_type() {
    check(format!("{WEIGHTED} dtype=f32 weight_dtype=f16 m=1,37 n=40 k=48"));
    // Weights that f16 cannot hold.
    let cases = Cases::new(format!("{WEIGHTED} dtype=f16 weight_dtype=f32 m=1,37 n=40 k=48 alpha=1e-6"));
    cases.input("weight", |_, random| 1e6 * random).check();
}

#[test]
fn quantized_weights() {
    // An odd number of blocks in a row puts every other row in the middle of a word.
    check(format!("linear_forward weight_dtype={FORMATS} m=1 n=12 k=768"));
    check("linear_backward_input dtype=f16 weight_dtype=q4_k,q6_k m=37 n=72 k=768");
    check("linear_forward dtype=f16 weight_dtype=q5_k m=1,37,1100 n=72 k=512");
    check("linear_backward_input dtype=f16 weight_dtype=iq4_xs m=37 n=72 k=768");
    check("linear_forward dtype=f16 weight_dtype=q8_0 m=37 n=39 k=96");
    check("linear_backward_input weight_dtype=q4_0 m=37 n=39 k=96");
    check("linear_backward_input dtype=f16 weight_dtype=q8_0 activation=silu m=37 n=39,40 k=32");
}

#[test]
fn quantized_rows_are_whole_blocks() {
    let case = &Case::expand("linear_forward weight_dtype=q4_k m=1 n=8 k=288").unwrap()[0];
    let error = Instance::new(case, Profile::Full).unwrap().call().variant().unwrap_err().to_string();
    assert!(error.contains("`k` must be a multiple of 256, the weights in a q4_k block"), "{error}");
}

#[test]
fn quantized_weights_have_their_exact_length() {
    let case = &Case::expand("linear_forward weight_dtype=q4_0 m=1 n=4 k=32").unwrap()[0];
    let instance = Instance::new(case, Profile::Full).unwrap();
    let tensors = instance.tensors().unwrap();
    let too_long = tensors.iter().map(|tensor| instance.program.gpu().zeros::<u8>(tensor.size() + 8).unwrap());
    let mut buffers: Vec<_> = too_long.collect();
    let error = instance.call().buffers(&mut buffers).run().unwrap_err().to_string();
    assert!(error.contains("`weight` has 80 elements, and needs exactly 72"), "{error}");
}

#[test]
fn quantized_weights_stay_packed() {
    let sizes = "m=1,512,8192 n=256,4096,8191 k=256,4096,8192";
    for case in Case::expand(&format!("{WEIGHTED} dtype=f16 weight_dtype=q4_k activation=silu {sizes}")).unwrap() {
        assert!(scratch_bytes(&case) < 64 << 20, "{case}");
    }
}

#[test]
fn sums_are_f32_under_f16() {
    let four = |_, _| 4.0;
    let forward = Cases::new("linear_forward dtype=f16 m=1,37 n=40 k=4096 alpha=0.5");
    forward.input("x", four).input("weight", four).check();
    let backward = Cases::new("linear_backward_weight dtype=f16 bias=true m=4096 n=136 k=168 alpha=1");
    backward.input("x", four).input("dy", four).check();
}

#[test]
fn non_finite_values_show_in_outputs() {
    let at = |index, value| move |i, random| if i == index { value } else { random };
    let cases = Cases::new(format!("{ALL} dtype=f16 m=139 n=136 k=168"))
        .and(format!("{ALL} dtype=f16 m=131 n=67 k=133"))
        .and("linear_forward bias=true activation=relu save_preact=true m=1,37 n=40 k=48");
    for value in [f64::NAN, f64::INFINITY] {
        for tensor in ["x", "dy", "weight"] {
            cases.clone().input(tensor, at(1, value)).check();
        }
    }
}

#[test]
fn outputs_that_overflow_f16_are_infinite() {
    let large = |i, random| if i == 5 { 60000.0 } else { random };
    let cases = Cases::new("linear_backward_input dtype=f16 m=139 n=136 k=168 alpha=1");
    cases.input("dy", large).input("weight", |_, random| 4.0 + random).check();
}

fn scratch_bytes(case: &Case) -> u64 {
    Instance::new(case, Profile::Full).unwrap().call().scratch_bytes().unwrap()
}
