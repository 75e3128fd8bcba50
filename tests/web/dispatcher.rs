//! The JavaScript dispatcher gets right answers from plans, on Chrome's implementation of WebGPU.

use std::collections::HashMap;

use kernel_compiler::{Target, Template};
use kernel_runtime::bytemuck::pod_collect_to_vec;
use kernel_runtime::{Gpu, Program};
use kernel_testing::{Case, CheckOptions, Instance, Profile, ReferenceCheck};
use serde_json::{Value, json};

use crate::chrome;

/// Between them these have several passes, scratch, constants, empty tensors and packed weights.
const CASES: &[&str] = &[
    "rmsnorm_forward,rmsnorm_backward dtype=f32,f16 rows=0,9 cols=7,768",
    "layernorm_backward dtype=f16 activation=gelu rows=3 cols=20001",
    "causal_conv1d_forward,causal_conv1d_backward bias=true batch=2 tokens=37 channels=12",
    "linear_forward,linear_backward_input,linear_backward_weight dtype=f32,f16 m=33 n=20 k=70",
    "linear_forward,linear_backward_input weight_dtype=q4_k,q5_0 m=3 n=5 k=256",
    "cross_entropy rows=3 cols=1001 ignore_index=7 scale=0.5",
];

#[test]
#[ignore = "needs Node.js, and a Vulkan driver that Chrome supports"]
fn the_dispatcher_runs_built_ins() {
    let cases = CASES.iter().flat_map(|line| Case::expand(line).unwrap());
    let instances: Vec<_> = cases.map(|case| Instance::new(&case, Profile::F16Only).unwrap()).collect();
    let reference_checks: Vec<_> =
        instances.iter().map(|instance| ReferenceCheck::new(instance, &CheckOptions::default()).unwrap()).collect();
    for features in [&["shader-f16", "subgroups"][..], &["shader-f16"]] {
        let calls: Vec<_> = instances
            .iter()
            .zip(&reference_checks)
            .map(|(instance, reference_check)| call(instance, reference_check))
            .collect();
        let input = json!({ "features": features, "calls": calls });
        let (results, failure) = chrome::node::<HashMap<String, Vec<u8>>>("run.js", &input);
        assert_eq!((failure, results.len()), (None, instances.len()));
        for ((instance, reference_check), result) in instances.iter().zip(&reference_checks).zip(results) {
            for tensor in instance.tensors().unwrap().iter().filter(|tensor| tensor.writable) {
                let result = reference_check.compare_output(instance, tensor, &result[&tensor.name]);
                result.unwrap_or_else(|error| panic!("{instance} with {features:?}: {error}"));
            }
        }
    }
}

#[test]
#[ignore = "needs Node.js, and a Vulkan driver that Chrome supports"]
fn the_dispatcher_selects_the_same_candidates_as_the_runtime() {
    let kernel = Template::load("tests/runtime/kernels/tiled.wgsl.tera").unwrap().compile(&[]).unwrap();
    let (plan, sizes) = (kernel.plan(Target::Web).unwrap(), [8, 15, 17, 100, 1000]);
    let create_call = |n: usize| json!({ "plan": plan, "fields": { "n": n }, "bytes": { "y": vec![0; 4 * n], "report": vec![0; 12] } });
    let (results, failure) =
        chrome::node::<HashMap<String, Vec<u8>>>("run.js", &json!({ "features": [], "calls": sizes.map(create_call) }));
    assert_eq!((failure, results.len()), (None, sizes.len()));
    for (n, result) in sizes.into_iter().zip(results) {
        let actual: Vec<u32> = pod_collect_to_vec(&result["report"]);
        let gpu = Gpu::builder().without_tuning_file().compute_units(actual[2]).build().unwrap();
        let mut buffers = [n, 3].map(|length| gpu.zeros::<u32>(length).unwrap());
        let program = Program::new(&gpu, &plan, "tiled", &[]).unwrap();
        program.call().field("n", n as f64).buffers(&mut buffers).run().unwrap();
        assert_eq!((actual, pod_collect_to_vec(&result["y"])), (buffers[1].read().unwrap(), vec![1_u32; n]));
    }
}

#[test]
#[ignore = "needs Node.js, and a Vulkan driver that Chrome supports"]
fn the_dispatcher_runs_a_plan_of_version_1() {
    let case = &Case::expand("rmsnorm_backward dtype=f16 rows=9 cols=768").unwrap()[0];
    let instance = Instance::new(case, Profile::F16Only).unwrap();
    let reference_check = ReferenceCheck::new(&instance, &CheckOptions::default()).unwrap();
    let mut call = call(&instance, &reference_check);
    call["plan"] = serde_json::from_str(include_str!("../runtime/fixtures/rmsnorm_backward.plan.json")).unwrap();
    let input = json!({ "features": ["shader-f16", "subgroups"], "calls": [call] });
    let (results, failure) = chrome::node::<HashMap<String, Vec<u8>>>("run.js", &input);
    assert_eq!((failure, results.len()), (None, 1));
    for tensor in instance.tensors().unwrap().iter().filter(|tensor| tensor.writable) {
        reference_check.compare_output(&instance, tensor, &results[0][&tensor.name]).unwrap();
    }
}

fn call(instance: &Instance, reference_check: &ReferenceCheck) -> Value {
    let arguments: Vec<_> = instance.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let plan = Template::load(&instance.kernel).unwrap().compile(&arguments).unwrap().plan(Target::Web).unwrap();
    let fields: HashMap<_, _> = instance.fields.iter().map(|field| (&field.name, field.value)).collect();
    let bytes = instance.tensors().unwrap().into_iter().map(|tensor| {
        let bytes = reference_check.contents(&tensor.name).map_or_else(|| vec![0xff; tensor.size()], <[u8]>::to_vec);
        (tensor.name, bytes)
    });
    json!({ "plan": plan, "fields": fields, "bytes": bytes.collect::<HashMap<_, _>>() })
}
