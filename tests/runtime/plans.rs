//! Plans from files are not believed.

use kernel_compiler::{Target, Template};
use kernel_runtime::ErrorKind::{self, Argument, Rejected, Unsupported};
use kernel_runtime::plan::Plan;
use kernel_runtime::{Program, Result, f16};
use serde_json::Value;

use crate::{GPU, fails};

pub fn plan(file: &str) -> Plan {
    let template = Template::load_from(env!("CARGO_MANIFEST_DIR"), format!("tests/runtime/kernels/{file}")).unwrap();
    template.compile(&[]).unwrap().plan(Target::Native).unwrap()
}

fn sum_of_six_ones(plan: &Plan) -> Result<Vec<u32>> {
    let (program, x, mut sum) = (Program::new(&GPU, plan, "total", &[])?, GPU.upload(&[1_u32; 6])?, GPU.zeros(1)?);
    program.call().field("rows", 2.0).field("cols", 3.0).input("x", &x).output("sum", &mut sum).run()?;
    sum.read()
}

#[test]
fn matrices_need_an_opt_in_whatever_the_plan_claims() -> Result<()> {
    let mut plan = plan("scale.wgsl.tera");
    plan.shaders[0].wgsl.insert_str(0, "enable /**/ wgpu_cooperative_matrix;");
    assert!(Program::new(&GPU, &plan, "scale", &[])?.variants().eq(["single"]));
    plan.entries[0].variants.pop();
    fails(Program::new(&GPU, &plan, "scale", &[]), Unsupported, &["`pairs`", "with_matrices"]);
    // SAFETY: the shader only enables matrices, and loads none.
    assert!(unsafe { Program::with_matrices(&GPU, &plan, "scale", &[]) }?.variants().eq(["pairs"]));
    Ok(())
}

#[test]
fn a_long_let_is_evaluated_once_and_fails_only_where_it_is_used() -> Result<()> {
    let program = Program::new(&GPU, &plan("lets.wgsl.tera"), "lets", &[])?;
    let run = |n: f64, guarded: f64| {
        let mut y = GPU.zeros::<u32>(1)?;
        program.call().field("n", n).field("guarded", guarded).output("y", &mut y).run()?;
        y.read()
    };
    assert_eq!((run(4.0, 0.0)?, run(0.0, 1.0)?), (vec![3 << 20], vec![7]));
    fails(run(0.0, 0.0), Argument, &["`12 / n`", "divides by zero"]);
    Ok(())
}

#[test]
fn entries_and_overrides_are_checked_by_name() {
    let mut plan = plan("plain.wgsl");
    fails(Program::new(&GPU, &plan, "main", &[]), Argument, &["no entry `main`", "`count`"]);
    fails(Program::new(&GPU, &plan, "count", &[("wide", 1.0)]), Argument, &["no override `wide`", "`width`"]);
    fails(Program::new(&GPU, &plan, "count", &[("width", -1.0)]), Argument, &["`width`", "-1"]);
    plan.entries[0].overrides[0].required = true;
    fails(Program::new(&GPU, &plan, "count", &[]), Argument, &["needs a value"]);
}

#[test]
fn a_broken_plan_or_shader_is_an_error() {
    let mut plan = plan("total.wgsl");
    plan.shaders[0].wgsl.push_str("nonsense");
    fails(sum_of_six_ones(&plan), Rejected, &["cannot compile total"]);
    plan.shaders.clear();
    fails(sum_of_six_ones(&plan), ErrorKind::Plan, &["total: the plan is malformed"]);
}

#[test]
fn no_number_in_a_plan_causes_a_panic() -> Result<()> {
    fn numbers(value: &Value, path: &str) -> Vec<String> {
        let inside = |key: &dyn std::fmt::Display, part| numbers(part, &format!("{path}/{key}"));
        match value {
            Value::Number(_) => vec![path.to_owned()],
            Value::Array(parts) => parts.iter().enumerate().flat_map(|(at, part)| inside(&at, part)).collect(),
            Value::Object(parts) => parts.iter().flat_map(|(key, part)| inside(key, part)).collect(),
            _ => Vec::new(),
        }
    }
    let good = serde_json::to_value(plan("total.wgsl")).unwrap();
    let mut refused = 0;
    for path in numbers(&good, "") {
        for number in [0, 3, u32::MAX.into(), u64::MAX] {
            let mut damaged = good.clone();
            *damaged.pointer_mut(&path).unwrap() = number.into();
            let outcome = Plan::from_json(&damaged.to_string()).map(|plan| sum_of_six_ones(&plan));
            refused += usize::from(!matches!(outcome, Ok(Ok(_))));
        }
    }
    assert!(refused > 100, "{refused}");
    assert_eq!(sum_of_six_ones(&plan("total.wgsl"))?, [6]);
    Ok(())
}

#[test]
fn a_plan_of_version_1_runs() -> Result<()> {
    let plan = Plan::from_json(include_str!("fixtures/rmsnorm_backward.plan.json"))?;
    let program = Program::new(&GPU, &plan, "rmsnorm_backward", &[])?;
    let [x, weight, dy] = [[1.0, -1.0], [2.0, 3.0], [1.0, 1.0]].map(|it| GPU.upload(&it.map(f16::from_f32)).unwrap());
    let (rstd, mut dx, mut dweight) = (GPU.upload(&[1.0_f32])?, GPU.zeros::<f16>(2)?, GPU.zeros::<f32>(2)?);
    let call = program.call().field("rows", 1.0).field("cols", 2.0);
    let call = call.input("x", &x).input("weight", &weight).input("dy", &dy).input("rstd", &rstd);
    call.output("dx", &mut dx).output("dweight", &mut dweight).run()?;
    assert_eq!((plan.version, dx.read()?, dweight.read()?), (1, vec![f16::from_f32(2.5); 2], vec![1.0, -1.0]));
    Ok(())
}
