//! Resuming `lora train` from a checkpoint.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use anyhow::Result;
use gguf_rs_lib::prelude::MetadataValue;
use kernel_runtime::{Gpu, Kernel, kernel};

use crate::support::{Workspace, get_fixture, read_loss_table, string_value};
use crate::train::{TRAIN, create_workspace};

const RESUME: &str = "train model.gguf data.txt --output out";
const CHECKPOINT: &str = "out/checkpoint.safetensors";

/// With the checkpoint of format 1 that the first release wrote after 5 steps.
fn create_released_workspace() -> Result<Workspace> {
    let workspace = Workspace::new()?;
    fs::create_dir(workspace.get_path("out"))?;
    fs::copy(get_fixture("released/checkpoint.safetensors"), workspace.get_path(CHECKPOINT))?;
    fs::copy(get_fixture("released/notes.txt"), workspace.get_path("data.txt"))?;
    Ok(workspace)
}

#[test]
fn a_killed_run_resumes_to_the_same_bits_with_its_stored_options() -> Result<()> {
    let workspace = create_workspace()?;
    let mut command =
        workspace.create_command(&format!("{TRAIN} --output out --steps 1000000 --save-every 2 --dtype f32"));
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let reached_step = log.any(|line| line.is_ok_and(|line| line.starts_with("step 6/")));
    child.kill()?;
    child.wait()?;
    assert!(reached_step);

    let step_count = workspace.read_losses("out")?.len() + 5;
    assert!(workspace.run_command(&format!("{RESUME} --steps {step_count}"))?.1.contains("resuming after step"));
    assert!(workspace.run_command(RESUME)?.1.contains("no steps remain"));
    workspace.run_command(&format!("{TRAIN} --output uninterrupted --steps {step_count} --dtype f32"))?;
    for name in ["loss.csv", "adapter.gguf"] {
        let read_output = |directory: &str| fs::read(workspace.get_path(directory).join(name));
        assert!(read_output("out")? == read_output("uninterrupted")?, "{name} differs");
    }
    Ok(())
}

/// Writes a tuning file that gives the trainer's forward norms another order of summation than their default.
fn write_tuning_file(workspace: &Workspace) -> Result<()> {
    kernel!("rmsnorm_forward", weight_dtype = f32, residual = true);

    let gpu = Gpu::builder().without_tuning_file().build()?;
    let (kernel, fields) = (rmsnorm_forward::Kernel::new(&gpu)?, [("rows", 2.0 * 37.0), ("cols", 64.0), ("eps", 1e-5)]);
    let mut buffers = gpu.create_random_buffers(&kernel.program().storage_bindings(&fields)?)?;
    let mut batch = gpu.batch();
    batch.add_call(kernel.program().call().fields(&fields).buffers(&mut buffers))?;
    let result = batch.tune()?.results.remove(0);
    let mut tuning: serde_json::Value = serde_json::from_str(&gpu.tuning().to_json())?;
    let (entry, last) = (&mut tuning["devices"][0]["choices"][0], &result.choices[result.choices.len() - 1].choice);
    (entry["variant"], entry["candidate"]) = (last.variant.clone().into(), last.candidate.clone().into());
    workspace.write_file("tuning.json", tuning.to_string())
}

#[test]
fn a_resumed_run_keeps_its_tuning_when_the_file_changes() -> Result<()> {
    let workspace = create_workspace()?;
    let train = |directory: &str, step_count: u32| -> Result<Vec<u8>> {
        workspace.run_command(&format!("{TRAIN} --output {directory} --steps {step_count} --dtype f32"))?;
        Ok(fs::read(workspace.get_path(directory).join("adapter.gguf"))?)
    };
    let untuned = train("untuned", 2)?;
    train("started_untuned", 1)?;
    write_tuning_file(&workspace)?;
    let tuned = train("tuned", 2)?;
    assert!(tuned != untuned, "the tuning file does not change the bits");
    assert!(train("started_untuned", 2)? == untuned);

    train("started_tuned", 1)?;
    fs::remove_file(workspace.get_path("tuning.json"))?;
    assert!(train("started_tuned", 2)? == tuned);
    Ok(())
}

#[test]
fn a_released_checkpoint_resumes_to_the_released_losses() -> Result<()> {
    let expected = read_loss_table(&get_fixture("released/expected-loss.csv"))?;
    for options in ["--batch 1 --tokens 32 --rank 4 --steps 8", "--steps 8"] {
        let workspace = create_released_workspace()?;
        workspace.run_command(&format!("{RESUME} {options}"))?;
        let actual = workspace.read_losses("out")?;
        assert_eq!((actual.len(), &actual[..5]), (8, &expected[..5]));
        assert!(actual.iter().zip(&expected).all(|(a, b)| (a - b).abs() < 3e-3), "{actual:?} is not {expected:?}");
    }
    Ok(())
}

#[test]
fn a_released_checkpoint_continues_on_other_rows_only_when_asked() -> Result<()> {
    let workspace = create_released_workspace()?;
    workspace.write_file("data.txt", r#"{"text": "The first release took this for plain text."}"#)?;
    workspace.assert_error(RESUME, "an earlier version wrote it, and either the corrected data handling")?;
    workspace.assert_error(RESUME, "give --accept-new-rows to continue on the new rows")?;
    assert!(fs::read(workspace.get_path(CHECKPOINT))? == fs::read(get_fixture("released/checkpoint.safetensors"))?);

    workspace.run_command(&format!("{RESUME} --steps 6 --accept-new-rows"))?;
    workspace.run_command(&format!("{RESUME} --steps 7"))?;
    let (actual, released) =
        (workspace.read_losses("out")?, read_loss_table(&get_fixture("released/expected-loss.csv"))?);
    assert_eq!((actual.len(), &actual[..5]), (7, &released[..5]));
    Ok(())
}

#[test]
fn a_changed_hyperparameter_is_rejected_and_a_changed_name_is_not() -> Result<()> {
    let workspace = create_workspace()?;
    workspace.run_command(&format!("{TRAIN} --output out --steps 1"))?;
    let cases = [
        ("llama.rope.freq_base", 1000.0, 500.0),
        ("llama.attention.layer_norm_rms_epsilon", 1e-5, 1e-6),
        ("llama.rope.scaling.factor", 1.5, 2.0),
        ("llama.rope.scaling.attn_factor", 1.0, 1.25),
    ];
    for (key, original, changed) in cases {
        workspace.override_metadata(&[(key, MetadataValue::F32(changed))])?;
        let expected = format!("its {key} is {original}, and this run's is {changed}");
        workspace.assert_error(&format!("{RESUME} --accept-new-rows"), &expected)?;
        workspace.override_metadata(&[(key, MetadataValue::F32(original))])?;
    }
    workspace.override_metadata(&[("general.name", string_value("renamed"))])?;
    workspace.run_command(RESUME)?;
    workspace.override_metadata(&[("tokenizer.ggml.add_bos_token", MetadataValue::Bool(true))])?;
    workspace.assert_error(RESUME, "the data, the tokenizer or the chat template changed")
}

#[test]
fn other_options_replace_a_checkpoint_that_has_no_steps() -> Result<()> {
    let workspace = create_workspace()?;
    let mut command = workspace.create_command(&format!("{TRAIN} --output out --steps 1000000 --save-every 1000000"));
    let mut child = command.stderr(Stdio::piped()).spawn()?;
    let mut log = BufReader::new(child.stderr.take().unwrap()).lines();
    let printed_plan = log.any(|line| line.is_ok_and(|line| line.starts_with("plan: ")));
    child.kill()?;
    child.wait()?;
    assert!(printed_plan && workspace.get_path(CHECKPOINT).exists());

    let (_, log) = workspace.run_command(&format!("{TRAIN} --output out --steps 1 --seed 1"))?;
    assert!(log.contains("starting a new run"), "{log}");
    workspace.assert_error(&format!("{RESUME} --seed 0"), "its --seed is 1, and this run's is 0")
}

#[test]
fn another_runs_files_are_never_replaced() -> Result<()> {
    let workspace = create_workspace()?;
    workspace.run_command(&format!("{TRAIN} --output out --steps 1"))?;
    let adapter = fs::read(workspace.get_path("out/adapter.gguf"))?;
    workspace.assert_error(&format!("{RESUME} --seed 1"), "its --seed is 0, and this run's is 1")?;
    let lock = fs::File::open(workspace.get_path("out/.lock"))?;
    lock.lock()?;
    workspace.assert_error(RESUME, "another run is writing in out")?;
    lock.unlock()?;
    workspace.write_file("data.txt", "other words")?;
    workspace.assert_error(RESUME, "its data checksum is")?;

    let bytes = fs::read(workspace.get_path(CHECKPOINT))?;
    let flip_bit = |index: usize| [&bytes[..index], &[bytes[index] ^ 1], &bytes[index + 1..]].concat();
    let find_value = |key: &str| {
        let prefix = format!("\"{key}\":\"");
        bytes.windows(prefix.len()).position(|window| window == prefix.as_bytes()).unwrap() + prefix.len()
    };
    let cases = [
        (flip_bit(bytes.len() - 1), "checkpoint.safetensors: it is damaged (its checksum is wrong)"),
        (flip_bit(find_value("--seed")), "it is damaged (its checksum is wrong)"),
        (flip_bit(find_value("format_version")), "its format version is 3, and this program reads 1 to 2"),
        (bytes[..bytes.len() / 2].to_vec(), "checkpoint.safetensors: it is damaged"),
    ];
    for (damaged, expected) in cases {
        workspace.write_file(CHECKPOINT, damaged)?;
        workspace.assert_error(RESUME, expected)?;
    }
    fs::remove_file(workspace.get_path(CHECKPOINT))?;
    workspace.assert_error(RESUME, "adapter.gguf exists and has no checkpoint")?;
    assert!(fs::read(workspace.get_path("out/adapter.gguf"))? == adapter);
    Ok(())
}
