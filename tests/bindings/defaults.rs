//! `//@ default`, in typed and untyped calls.

use anyhow::Result;
use kernel_runtime::{Kernel, kernel};

use crate::GPU;

kernel!("tests/bindings/shaders/defaults.wgsl");

#[test]
fn typed_and_untyped_calls_use_the_same_defaults() -> Result<()> {
    let expected = [-3.0, 7.0, 0.1, 2.0, 0.25];
    let (kernel, mut y) = (defaults::Kernel::new(&GPU)?, GPU.zeros::<f32>(5)?);
    kernel.run(defaults::Args { params: defaults::Params { beta: 2.0, ..Default::default() }, y: &mut y })?;
    assert_eq!(y.read()?, expected);
    assert_eq!(defaults::Range::default(), defaults::Range::new(-3, 0));

    let mut y = GPU.zeros::<f32>(5)?;
    let call = kernel.program().call().field("range.high", 0.0).field("size.x", 0.0);
    let error = call.output("y", &mut y).run().unwrap_err();
    assert!(error.to_string().ends_with("these fields need a value: `beta`"), "{error}");
    let call = kernel.program().call().field("range.high", 0.0).field("size.x", 0.0);
    call.field("beta", 2.0).output("y", &mut y).run()?;
    assert_eq!(y.read()?, expected);
    Ok(())
}
