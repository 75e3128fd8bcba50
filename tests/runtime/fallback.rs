//! A pipeline that fails to compile gives way to the next valid choice.

use kernel_runtime::ErrorKind::Rejected;
use kernel_runtime::{Kernel, Program, Result, kernel};

use crate::logs::capture_logs;
use crate::{GPU, fails, scale, scaling};

kernel!("tests/runtime/kernels/fallible.wgsl.tera");

#[test]
fn every_way_to_run_falls_back_and_runs_each_pass_once() -> Result<()> {
    // With n = 50 the first candidate fails, and with n = 5 the whole first variant.
    for (n, expected_choice, expected_y) in [(50, "first/other", [1, 1, 5]), (5, "second/preferred", [1, 2, 5])] {
        for method in ["run", "encode", "warm_up", "batch", "batch encode", "batch set"] {
            let (kernel, mut y, mut batch) = (fallible::Kernel::new(&GPU)?, GPU.zeros(3)?, GPU.batch());
            assert_eq!(kernel.with_uniforms(&n).choice()?.to_string(), "first/preferred");
            let mut encoder = GPU.device().create_command_encoder(&Default::default());
            let args = fallible::Args { n, y: &mut y };
            let (result, warnings) = capture_logs("WARN fallible", || match method {
                "run" => kernel.run(args),
                "encode" => kernel.encode(&mut encoder, args),
                "warm_up" => {
                    GPU.warm_up([kernel.with_uniforms(&n)])?;
                    assert_eq!(kernel.with_uniforms(&n).choice()?.to_string(), expected_choice);
                    kernel.run(args)
                }
                "batch" => batch.add(&kernel, args).and_then(|_| batch.run()),
                "batch encode" => batch.add(&kernel, args).and_then(|_| batch.encode(&mut encoder)),
                _ => {
                    let dispatch = batch.add(&kernel, fallible::Args { n: 100, ..args })?;
                    batch.warm_up()?;
                    batch.set(&dispatch, &n)?;
                    batch.run()
                }
            });
            result?;
            GPU.queue().submit([encoder.finish()]);
            assert_eq!(y.read()?, expected_y, "{method}");
            assert_eq!(kernel.with_uniforms(&n).choice()?.to_string(), expected_choice, "{method}");
            assert_eq!(warnings.len(), 1, "{method}: {warnings:?}");
            assert!(
                warnings[0].contains("`first/preferred`") && warnings[0].contains("cannot compile"),
                "{warnings:?}"
            );
            // Other constants of the same candidate are unaffected.
            assert_eq!(kernel.with_uniforms(&100).choice()?.to_string(), "first/preferred");
        }
    }
    Ok(())
}

#[test]
fn a_shader_that_is_rejected_excludes_its_variant() -> Result<()> {
    let mut plan = crate::plans::plan("scale.wgsl.tera");
    plan.shaders[0].wgsl.push_str("not WGSL");
    let (program, x, mut y) =
        (Program::new(&GPU, &plan, "scale", &[])?, GPU.upload(&[1.0_f32; 2])?, GPU.zeros::<f32>(2)?);
    program.call().field("n", 2.0).field("factor", 3.0).input("x", &x).output("y", &mut y).run()?;
    let next_variant = program.call().field("n", 4.0).field("factor", 3.0).variant()?;
    assert_eq!((y.read()?, next_variant), (vec![3.0; 2], "single"));
    Ok(())
}

#[test]
fn nothing_runs_if_no_allowed_choice_compiles() -> Result<()> {
    let (kernel, scale) = (fallible::Kernel::new(&GPU)?, scale::Kernel::new(&GPU)?);
    let (mut y, mut scaled, mut batch) = (GPU.zeros(3)?, GPU.zeros(1)?, GPU.batch());
    batch.add(&scale, scaling(1, 2.0, &GPU.upload(&[1.0])?, &mut scaled))?;
    batch.add(&kernel, fallible::Args { n: 0, y: &mut y })?;
    for _ in 0..2 {
        fails(batch.run(), Rejected, &["first: cannot compile", "second: cannot compile"]);
    }
    let forced = kernel.call(fallible::Args { n: 5, y: &mut y }).force_variant("first").run();
    fails(forced, Rejected, &["the variant `first` cannot run", "cannot compile"]);
    assert_eq!((y.read()?, scaled.read()?), (vec![0; 3], vec![0.0]));
    Ok(())
}
