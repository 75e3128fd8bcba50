//! Built-ins load with no `unsafe` in the user's crate.
#![forbid(unsafe_code)]

use kernel_runtime::{BuiltinPlan, Result, builtin_plans, kernel};

use crate::GPU;

kernel!("add");

/// What a build script generates for a built-in.
static PLANS: [BuiltinPlan; 2] = builtin_plans!("add", dtype = "[f32, f16]");

#[test]
fn both_macros_load_a_built_in_where_unsafe_code_is_forbidden() -> Result<()> {
    use kernel_runtime::Kernel;

    let from_name = PLANS[0].load(&GPU, "add", &[])?;
    assert_eq!(from_name.entry(), add::Kernel::new(&GPU)?.program().entry());
    assert_ne!(PLANS[0].parse()?, PLANS[1].parse()?);
    Ok(())
}
