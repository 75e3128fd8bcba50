//! The typed view of the optimizer's state, against the kernel that writes it.

use kernel_runtime::ErrorKind::Argument;
use kernel_runtime::{OptimizerState, Result, kernel};

use crate::{GPU, fails};

kernel!("gradient_norm");

#[test]
fn the_view_has_the_layout_that_gradient_norm_writes() -> Result<()> {
    let (kernel, mut buffer) = (gradient_norm::Kernel::new(&GPU)?, OptimizerState::new(8.0)?.upload(&GPU)?);
    let mut run_step = |gradient: [f32; 2]| {
        let params = gradient_norm::Params { len: 2, max_norm: 0.0, growth_interval: 100 };
        kernel.run(gradient_norm::Args { params, grad: &GPU.upload(&gradient)?, state: &mut buffer })?;
        OptimizerState::read(&buffer)
    };
    run_step([8.0, 0.0])?;
    let state = run_step([24.0, 32.0])?;
    assert_eq!((state.loss_scale(), state.multiplier(), state.is_non_finite()), (8.0, 0.125, false));
    assert_eq!((state.steps_taken(), state.steps_since_scale_change(), state.steps_skipped()), (2, 2, 0));
    assert!((state.gradient_norm() - 5.0).abs() < 1e-5 && state.pending_squares() == 0.0, "{state:?}");

    let state = run_step([f32::INFINITY, 0.0])?;
    assert_eq!((state.loss_scale(), state.is_non_finite()), (4.0, true));
    assert_eq!((state.steps_taken(), state.steps_since_scale_change(), state.steps_skipped()), (2, 0, 1));
    Ok(())
}

#[test]
fn a_zeroed_state_has_a_loss_scale_of_one() -> Result<()> {
    let state = OptimizerState::read(&GPU.zeros(OptimizerState::LEN)?)?;
    assert_eq!((state, state.loss_scale()), (OptimizerState::default(), 1.0));
    Ok(())
}

#[test]
fn an_invalid_loss_scale_or_a_short_buffer_is_an_error() -> Result<()> {
    for loss_scale in [0.0, -1.0, f32::NAN, f32::INFINITY] {
        fails(OptimizerState::new(loss_scale), Argument, &["`loss_scale`", "positive and finite"]);
    }
    fails(OptimizerState::read(&GPU.zeros(7)?), Argument, &["7 elements", "needs 8"]);
    Ok(())
}
