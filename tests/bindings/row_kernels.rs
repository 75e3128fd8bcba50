//! The softmax of `docs/row-kernels.md`, and the components that users' row kernels are built from.

use anyhow::Result;
use kernel_compiler::Template;
use kernel_runtime::kernel;

use crate::GPU;

kernel!("examples/kernels/softmax.wgsl.tera");
kernel!("tests/bindings/templates/reduction.wgsl.tera", op = [sum, max, min], reduction = [auto, tree]);

#[test]
fn the_page_shows_the_tested_softmax() {
    assert!(
        include_str!("../../docs/row-kernels.md").contains(include_str!("../../examples/kernels/softmax.wgsl.tera"))
    );
}

#[test]
fn softmax_matches_float64_on_cached_and_reloaded_rows() -> Result<()> {
    let kernel = softmax::Kernel::new(&GPU)?;
    for (rows, cols) in [(37, 7), (5, 1000), (2, 40_000)] {
        let logits = Vec::from_iter((0..rows * cols).map(|index| 100.0 + (index % 23) as f32 / 4.0));
        let (x, mut y) = (GPU.upload(&logits)?, GPU.zeros(logits.len())?);
        kernel.run(softmax::Args { params: softmax::Params { rows, cols }, x: &x, y: &mut y })?;
        for (logits, actual) in logits.chunks(cols as usize).zip(y.read()?.chunks(cols as usize)) {
            let total: f64 = logits.iter().map(|&logit| f64::from(logit).exp()).sum();
            for (&logit, &actual) in logits.iter().zip(actual) {
                let expected = f64::from(logit).exp() / total;
                assert!((f64::from(actual) / expected - 1.0).abs() < 1e-5, "{actual} is not {expected}, cols = {cols}");
            }
        }
    }
    Ok(())
}

#[test]
fn each_reduction_computes_its_own_operation() -> Result<()> {
    use reduction::{Op, Reduction};
    for method in [Reduction::Auto, Reduction::Tree] {
        for (op, expected) in [(Op::Sum, 2144.0), (Op::Max, 65.0), (Op::Min, 2.0)] {
            let mut result = GPU.zeros(1)?;
            reduction::Kernel::new(&GPU, op, method)?.run(reduction::Args { result: &mut result })?;
            assert_eq!(result.read()?, [expected]);
        }
    }
    Ok(())
}

#[test]
fn an_unknown_reduction_is_an_error() -> Result<()> {
    let template = Template::load("tests/bindings/templates/reduction.wgsl.tera")?;
    let message = template.compile(&[("op", "product")]).err().unwrap().to_string();
    assert!(message.contains("product") && message.contains("min"), "{message}");
    Ok(())
}
