//! Kernels that are compiled with `sanitize = true`.

use kernel_compiler::{Target, Template};
use kernel_runtime::ErrorKind::{Argument, OutOfBounds, Plan, Unwritten};
use kernel_runtime::{Grid, Kernel, Program, Result, kernel, plan};

use crate::{GPU, fails};

kernel!("tests/runtime/kernels/offsets.wgsl.tera", sanitize = true);
kernel!(mod checked_gated = "gated_backward", dtype = f16, sanitize = true);

fn compile_plan(kernel: &str, arguments: &[(&str, &str)]) -> plan::Plan {
    Template::load(kernel).unwrap().compile(arguments).unwrap().plan(Target::Native).unwrap()
}

fn load_entry(entry: &str) -> Program {
    let plan = compile_plan("tests/runtime/kernels/accesses.wgsl", &[("sanitize", "true")]);
    Program::new(&GPU, &plan::Plan::from_json(&plan.to_json()).unwrap(), entry, &[]).unwrap()
}

/// Runs a call on zeroed buffers with these sizes in bytes.
fn run_on_zeros(program: &Program, fields: &[(&str, f64)], invocations: u32, sizes: &[usize]) -> Result<()> {
    let mut buffers = sizes.iter().map(|&size| GPU.zeros::<u8>(size)).collect::<Result<Vec<_>>>()?;
    program.call().fields(fields).grid(invocations.into()).buffers(&mut buffers).run()
}

#[test]
fn the_first_violation_is_reported_with_its_array_index_and_line() -> Result<()> {
    let kernel = offsets::Kernel::new(&GPU)?;
    // The buffers are longer than their shapes, so wgpu's own checks see nothing.
    let run =
        |fields: &[_]| run_on_zeros(kernel.program(), &[&[("n", 6.0), ("count", 6.0)], fields].concat(), 0, &[64; 2]);
    run(&[])?;
    let read = [
        "offsets: out-of-bounds read of `x` at index 6; its length is 6, from its shape [n] (n = 6)",
        "at kernelc/components/tensor.tera:",
        "rendered from tests/runtime/kernels/offsets.wgsl.tera:11: {{ <tensor.declare",
        "called at tests/runtime/kernels/offsets.wgsl.tera:21: tile[",
    ];
    fails(run(&[("x_offset", 2.0)]), OutOfBounds, &read);
    fails(run(&[("count", 7.0)]), OutOfBounds, &read);
    fails(run(&[("y_offset", 1.0)]), OutOfBounds, &["write of `y` at index 6;", "offsets.wgsl.tera:24: y[i"]);
    fails(run(&[("tile_offset", 3.0)]), OutOfBounds, &["write of `tile` at index 8; its length is 8"]);
    fails(run(&[("local_offset", -1.0), ("y_offset", 1.0)]), OutOfBounds, &["`local` at index -1; its length is 2"]);
    fails(run(&[("count", 4.0)]), Unwritten, &["`y` has 2 of 6 elements unwritten, the first at index 4"]);
    Ok(())
}

#[test]
fn writes_are_tracked_for_each_component() -> Result<()> {
    let program = load_entry("write_components");
    let run = |lanes| run_on_zeros(&program, &[("n", 8.0), ("lanes", lanes)], 2, &[32]);
    run(4.0)?;
    fails(run(3.0), Unwritten, &["`vectors` has 2 of 8 elements unwritten, the first at index 3"]);
    fails(run(5.0), OutOfBounds, &["write of `vectors[id.x]` at index 4; its length is 4"]);
    Ok(())
}

#[test]
fn the_last_pair_of_an_odd_f16_tensor_may_be_read_and_not_written() -> Result<()> {
    let program = load_entry("copy_pairs");
    let run = |lanes, count: u32| run_on_zeros(&program, &[("n", 5.0), ("lanes", lanes)], count, &[10; 2]);
    run(2.0, 3)?;
    fails(run(1.0, 3), OutOfBounds, &["write of `halves` at index 2; its length is 2, at 2 elements for each index"]);
    fails(run(2.0, 4), OutOfBounds, &["read of `pairs` at index 3; its length is 3"]);
    Ok(())
}

#[test]
fn a_buffer_with_no_shape_is_checked_against_its_slice() -> Result<()> {
    let (count, copy) = (load_entry("count"), load_entry("copy"));
    run_on_zeros(&count, &[], 2, &[16])?;
    fails(run_on_zeros(&count, &[], 4, &[16]), OutOfBounds, &["read and write of `counts` at index 3"]);

    let (source, mut destination) = (GPU.upload(&[1_u32, 2, 3, 4, 5, 6])?, GPU.zeros::<u32>(6)?);
    let mut run = |count: u32| {
        let (source, mut destination) = (source.slice(1..4)?, destination.slice_mut(2..5)?);
        copy.call().input("source", &*source).output("destination", &mut *destination).grid(Grid::from(count)).run()
    };
    fails(run(2), Unwritten, &["`destination` has 1 of 3 elements unwritten, the first at index 2"]);
    fails(run(4), OutOfBounds, &["read of `source` at index 3; its length is 3", "accesses.wgsl:44: destination["]);
    run(3)?;
    assert_eq!(destination.read()?[2..5], [2, 3, 4]);
    Ok(())
}

#[test]
fn a_batch_checks_each_run_and_an_encoder_is_rejected() -> Result<()> {
    let (kernel, x, mut y) = (offsets::Kernel::new(&GPU)?, GPU.upload(&[1.0, 2.0])?, GPU.zeros(2)?);
    let params = offsets::Params { n: 2, count: 2, ..Default::default() };
    let mut batch = GPU.batch();
    let dispatch =
        batch.add(&kernel, offsets::Args { params: offsets::Params { count: 3, ..params }, x: &x, y: &mut y })?;
    for _ in 0..2 {
        fails(batch.run(), OutOfBounds, &["offsets: out-of-bounds read of `x` at index 2"]);
    }
    batch.set(&dispatch, &params)?;
    y.clear()?;
    batch.run()?;
    assert_eq!(y.read()?, [1.0, 2.0]);

    let mut encoder = GPU.device().create_command_encoder(&Default::default());
    fails(batch.encode(&mut encoder), Argument, &["cannot be encoded"]);
    fails(kernel.encode(&mut encoder, offsets::Args { params, x: &x, y: &mut y }), Argument, &["cannot be encoded"]);
    Ok(())
}

#[test]
fn built_ins_with_strides_and_scratch_have_no_violation() -> Result<()> {
    let norm = Program::new(&GPU, &compile_plan("gradient_norm", &[("sanitize", "true")]), "gradient_norm", &[])?;
    let gated = checked_gated::Kernel::new(&GPU)?;
    let cases: [(_, &[_]); 3] = [
        (gated.program(), &[("rows", 3.0), ("cols", 5.0), ("stride", 7.0)]),
        (gated.program(), &[("rows", 3.0), ("cols", 8.0), ("stride", 12.0)]),
        (&norm, &[("len", 5000.0), ("max_norm", 1.0), ("growth_interval", 0.0)]),
    ];
    for (program, fields) in cases {
        let mut buffers = GPU.create_random_buffers(&program.storage_bindings(fields)?)?;
        program.call().fields(fields).buffers(&mut buffers).run()?;
    }
    Ok(())
}

#[test]
fn a_sanitized_plan_is_never_trusted() {
    let mut plan = compile_plan("scale", &[("sanitize", "true")]);
    plan.shaders.iter_mut().for_each(|shader| shader.wgsl += "// wgpu_cooperative_matrix");
    // SAFETY: only a comment differs from the built-in's plan.
    let error = unsafe { Program::trusted(&GPU, &plan, "scale", &[]) }.unwrap_err();
    assert!(error.to_string().contains("opt in with the unsafe `with_matrices`"), "{error}");
}

#[test]
fn only_a_sanitized_plan_has_version_3() {
    let (mut sanitized, plain) = (compile_plan("add", &[("sanitize", "true")]), compile_plan("add", &[]));
    assert!(sanitized.version == 3 && plain.version < 3 && !plain.to_json().contains("sanitizer"));
    sanitized.entries[0].variants[0].sanitizer.as_mut().unwrap().buffers.clear();
    fails(Program::new(&GPU, &sanitized, "add", &[]), Plan, &["malformed", "no buffer for `x`"]);
}
