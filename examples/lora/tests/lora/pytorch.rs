//! Several steps, against those of transformers and PEFT on the same dequantized weights.

use anyhow::Result;
use kernel_runtime::bytemuck::{self, Pod};
use kernel_runtime::{Gpu, OptimizerState, f16, wgpu};
use lora::{Element, Factor, IGNORED, Model, ModelFile, Rows, Settings, Trainer};
use safetensors::SafeTensors;

use crate::support::get_fixture;

const SETTINGS: Settings = Settings { batch: 2, tokens: 37, rank: 4, alpha: 6.0, seed: 0 };
const STEPS: usize = 4;
const LEARNING_RATE: f32 = 2e-3;

/// The relative errors that are allowed.
struct Tolerance {
    loss: f32,
    gradient: f32,
    update: f32,
}

const SINGLE: Tolerance = Tolerance { loss: 1e-6, gradient: 1e-4, update: 1e-3 };
/// AdamW's first step keeps only a gradient's sign, which rounding can flip where it is near zero.
const HALF: Tolerance = Tolerance { loss: 2e-4, gradient: 2e-2, update: 1e-1 };

#[test]
fn f16_steps_match() -> Result<()> {
    check::<f16>(&Gpu::builder().without_tuning_file().build()?, &HALF)
}

#[test]
fn f32_steps_match_with_no_optional_features_and_the_logits_in_chunks() -> Result<()> {
    // This holds 120 rows of logits, which round down to a chunk of 64 and leave one of 10.
    let limits = wgpu::Limits { max_storage_buffer_binding_size: 160_000, ..wgpu::Limits::defaults() };
    check::<f32>(
        &Gpu::builder().without_tuning_file().without_features(wgpu::Features::all()).limits(limits).build()?,
        &SINGLE,
    )
}

fn check<T: Element>(gpu: &Gpu, tolerance: &Tolerance) -> Result<()> {
    let bytes = std::fs::read(get_fixture("steps.safetensors"))?;
    let file = SafeTensors::deserialize(&bytes)?;
    let of = |when: &str, factor: &Factor| tensor::<f32>(&file, when, &factor.name);
    let model = Model::<T>::load(gpu, ModelFile::open(&get_fixture("tiny.gguf"))?)?;
    let mut trainer = Trainer::new(gpu, &model, SETTINGS)?;
    assert_eq!(trainer.layout().factors.len(), file.names().iter().filter(|name| name.starts_with("start.")).count());
    let mut state = trainer.state()?;
    for factor in &trainer.layout().factors {
        factor.indices().zip(of("start", factor)).for_each(|(index, value)| state.weights[index] = value);
    }
    trainer.restore(&state)?;

    for step in (0..STEPS).map(|step| step.to_string()) {
        let (inputs, targets) = (tensor(&file, &step, "inputs"), tensor(&file, &step, "targets"));
        let rows = Rows { inputs, targets, segment_ids: vec![0; 74] };
        let loss = trainer.step(&rows, LEARNING_RATE)?;
        assert_close(&[loss], &tensor(&file, &step, "loss"), tolerance.loss, &format!("the loss of step {step}"));
        let gradients: Vec<_> =
            trainer.scaled_gradients()?.iter().map(|value| value / state.scaler.loss_scale()).collect();
        for factor in &trainer.layout().factors {
            let what = format!("the gradient of {} in step {step}", factor.name);
            assert_close(&factor.gather(&gradients), &of(&step, factor), tolerance.gradient, &what);
        }
    }
    let end = trainer.state()?;
    for factor in &trainer.layout().factors {
        let start = of("start", factor);
        let update = |end: &[f32]| end.iter().zip(&start).map(|(end, start)| end - start).collect::<Vec<_>>();
        let (actual, expected) = (update(&factor.gather(&end.weights)), update(&of("end", factor)));
        assert_close(&actual, &expected, tolerance.update, &format!("the whole update of {}", factor.name));
    }
    Ok(())
}

#[test]
fn an_overflow_lowers_the_loss_scale_and_changes_no_weight() -> Result<()> {
    let gpu = Gpu::builder().without_tuning_file().build()?;
    let model = Model::<f16>::load(&gpu, ModelFile::open(&get_fixture("tiny.gguf"))?)?;
    let mut trainer = Trainer::new(&gpu, &model, SETTINGS)?;
    let mut before = trainer.state()?;
    before.scaler = OptimizerState::new(1e9)?;
    trainer.restore(&before)?;
    let rows = Rows { inputs: (0..74).collect(), targets: (1..75).collect(), segment_ids: vec![0; 74] };
    let loss = trainer.step(&rows, LEARNING_RATE)?;
    let after = trainer.state()?;
    assert!(loss.is_finite());
    assert_eq!((after.scaler.loss_scale(), after.scaler.steps_skipped()), (5e8, 1));
    assert_eq!((after.weights, after.m, after.v), (before.weights, before.m, before.v));
    Ok(())
}

#[test]
fn packed_records_have_the_gradients_of_separate_rows() -> Result<()> {
    let gpu = Gpu::builder().without_tuning_file().build()?;
    let model = Model::<f32>::load(&gpu, ModelFile::open(&get_fixture("tiny.gguf"))?)?;
    // Two records of 18 tokens start at 0 and at `second_start`, and the rest is padding.
    let compute_gradients = |second_start: usize| {
        let mut rows = Rows { inputs: vec![0; 74], targets: vec![IGNORED; 74], segment_ids: vec![2; 74] };
        for (record, start) in [(0, 0), (1, second_start)] {
            for (index, token) in (start..start + 18).zip(100 * record..) {
                (rows.inputs[index], rows.targets[index], rows.segment_ids[index]) = (token, token + 1, record);
            }
        }
        let mut trainer = Trainer::new(&gpu, &model, SETTINGS)?;
        trainer.step(&rows, LEARNING_RATE)?;
        trainer.scaled_gradients()
    };
    assert_close(&compute_gradients(18)?, &compute_gradients(37)?, SINGLE.gradient, "the packed gradient");
    Ok(())
}

fn tensor<T: Pod>(file: &SafeTensors, when: &str, name: &str) -> Vec<T> {
    bytemuck::pod_collect_to_vec(file.tensor(&format!("{when}.{name}")).unwrap().data())
}

fn assert_close(actual: &[f32], expected: &[f32], tolerance: f32, what: &str) {
    assert_eq!(actual.len(), expected.len(), "{what}");
    let difference: f32 = actual.iter().zip(expected).map(|(a, b)| (a - b).powi(2)).sum();
    let error = (difference / expected.iter().map(|value| value * value).sum::<f32>()).sqrt();
    assert!(error <= tolerance, "{what} is off by {error:e}");
}
