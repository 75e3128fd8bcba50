//! A shader that the build accepts dispatches from a thread with a small stack.

use kernel_compiler::{Target, Template};
use kernel_runtime::{Gpu, Program, Result};

/// An eighth of the default for a spawned thread.
const STACK_SIZE: usize = 256 << 10;

/// Compiles a shader that sets `y[0]` from `x = 1`, then loads, runs and drops it on a new thread.
fn run_on_small_stack(declarations: &str, statements: &str) -> Result<Vec<u32>> {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("deep.wgsl");
    let wgsl = format!(
        "//@ pass main: workgroups(1)
        @group(0) @binding(0) var<storage, read_write> y: array<u32>;
        {declarations}
        @compute @workgroup_size(1) fn main() {{ let x = y[0]; {statements} }}"
    );
    std::fs::write(&path, wgsl).unwrap();
    let plan = Template::load(path).unwrap().compile(&[]).unwrap().plan(Target::Native).unwrap();
    let gpu = Gpu::new()?;
    let run = move || {
        let mut y = gpu.upload(&[1])?;
        Program::new(&gpu, &plan, "deep", &[])?.call().output("y", &mut y).run()?;
        y.read()
    };
    std::thread::Builder::new().stack_size(STACK_SIZE).spawn(run).unwrap().join().unwrap()
}

#[test]
fn a_long_sum_dispatches() -> Result<()> {
    for term_count in [512, 4000] {
        let sum = vec!["x"; term_count].join("+");
        assert_eq!(run_on_small_stack("", &format!("y[0] = {sum};"))?, [term_count as u32]);
    }
    Ok(())
}

#[test]
fn a_long_chain_of_branches_dispatches() -> Result<()> {
    let branches: Vec<_> = (1..=1000).map(|value| format!("if x == {value} {{ y[0] = {}; }}", value + 7)).collect();
    assert_eq!(run_on_small_stack("", &branches.join(" else "))?, [8]);
    Ok(())
}

#[test]
fn a_long_chain_of_declarations_dispatches() -> Result<()> {
    let constants: String = (0..2000).map(|index| format!("const c{index} = c{} + 1u;\n", index + 1)).collect();
    assert_eq!(run_on_small_stack(&format!("{constants} const c2000 = 0u;"), "y[0] = x + c0;")?, [2001]);
    Ok(())
}
