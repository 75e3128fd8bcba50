//! A new run of `lora train`.

use std::fs;

use anyhow::Result;
use gguf_rs_lib::prelude::{GGUFFileReader, MetadataValue};
use kernel_runtime::bytemuck;

use crate::support::{Workspace, get_fixture, string_value};

pub const TRAIN: &str = "train model.gguf data.txt --batch 2 --tokens 37 --rank 4 --learning-rate 0.01 --warmup 3";

pub fn create_workspace() -> Result<Workspace> {
    let workspace = Workspace::new()?;
    workspace.write_file("data.txt", "the rain in the plain is the main thing. ".repeat(8))?;
    Ok(workspace)
}

#[test]
fn training_lowers_the_loss_and_writes_an_adapter_for_llama_cpp() -> Result<()> {
    let workspace = create_workspace()?;
    let (stdout, _) = workspace.run_command(&format!("{TRAIN} --output out --steps 20"))?;
    assert!(stdout.contains("loss └ steps 1 to 20"), "{stdout}");
    let losses = workspace.read_losses("out")?;
    assert!(losses[19] < 0.5 * losses[0], "{losses:?}");

    let mut adapter = GGUFFileReader::new(fs::File::open(workspace.get_path("out/adapter.gguf"))?)?;
    let texts = ["general.architecture", "general.type", "adapter.type"].map(|key| adapter.metadata().get_string(key));
    assert_eq!(texts, ["llama", "adapter", "lora"].map(Some));
    assert_eq!((adapter.metadata().get_f64("adapter.lora.alpha"), adapter.tensor_count()), (Some(8.0), 2 * 7 * 2));
    for (name, innermost_first) in [("blk.1.ffn_down.weight.lora_a", [256, 4]), ("blk.0.attn_k.weight.lora_b", [4, 32])]
    {
        assert_eq!(adapter.get_tensor_info(name).unwrap().shape().dims(), innermost_first);
        let values: Vec<f32> = bytemuck::pod_collect_to_vec(adapter.load_tensor_data(name)?.unwrap().as_slice());
        assert!(values.iter().all(|value| value.is_normal()), "{name} is {values:?}");
    }
    Ok(())
}

#[test]
fn the_default_schedule_learns_a_small_file() -> Result<()> {
    let workspace = Workspace::new()?;
    let records =
        (0..4).map(|item| format!("{{\"prompt\": \"Item {item}?\", \"completion\": \" It is {}.\"}}\n", item * item));
    workspace.write_file("data.jsonl", records.collect::<String>())?;
    let (_, log) = workspace.run_command("train model.gguf data.jsonl --output out --batch 2 --tokens 37")?;
    assert!(log.contains("plan: 100 steps of 2 rows (100.0 epochs), learning rate 0.0002, warm-up 10 steps"), "{log}");
    let losses = workspace.read_losses("out")?;
    let (before, after) = (losses[0], losses[99]);
    assert!(after < 0.6 * before, "the loss went from {before} to {after}");
    Ok(())
}

#[test]
fn a_run_reports_long_records_and_shortens_the_warm_up_of_a_short_run() -> Result<()> {
    let workspace = Workspace::new()?;
    let (long, short) = ("x".repeat(50), "ab");
    workspace.write_file("data.csv", format!("prompt,completion\n{short},{long}\n{long},{short}\n{long},{long}\n"))?;
    let (_, log) =
        workspace.run_command("train model.gguf data.csv --output out --batch 2 --tokens 37 --rank 4 --steps 1")?;
    let expected = "1 record cut at the end, 2 left out because the prompt fills the row; --tokens 100 would fit them";
    assert!(log.contains(expected) && log.contains("warm-up 0 steps"), "{log}");
    Ok(())
}

#[test]
fn metadata_that_is_not_applied_is_rejected_unless_it_has_no_effect() -> Result<()> {
    let cases = [
        ("llama.attention.causal", MetadataValue::Bool(false), MetadataValue::Bool(true)),
        ("llama.attention.sliding_window", MetadataValue::U32(16), MetadataValue::U32(512)),
        ("llama.attention.max_alibi_bias", MetadataValue::F32(8.0), MetadataValue::F32(0.0)),
        ("llama.attention.value_length", MetadataValue::U32(8), MetadataValue::U32(16)),
        ("llama.expert_count", MetadataValue::U32(8), MetadataValue::U32(0)),
        ("llama.rope.freq_base", string_value("500"), MetadataValue::F32(500.0)),
    ];
    let workspace = create_workspace()?;
    for (key, unsupported, supported) in cases {
        workspace.override_metadata(&[(key, unsupported)])?;
        workspace.assert_error(&format!("{TRAIN} --output out"), &format!("`{key}`"))?;
        workspace.override_metadata(&[(key, supported)])?;
    }
    workspace.run_command(&format!("{TRAIN} --output out --steps 1"))?;
    workspace.override_metadata(&[("llama.logit_scale", MetadataValue::F32(0.5))])?;
    workspace
        .assert_error(&format!("{TRAIN} --output other"), "the metadata `llama.logit_scale` = 0.5 is not supported")
}

#[test]
fn an_unusable_model_is_rejected_with_the_cause() -> Result<()> {
    let (workspace, model) = (create_workspace()?, fs::read(get_fixture("tiny.gguf"))?);
    // Overwrites the bytes that lie `skip` past the end of a name.
    let patched = |name: &str, skip: isize, bytes: &[u8]| {
        let end = model.windows(name.len()).position(|window| window == name.as_bytes()).unwrap() + name.len();
        let mut copy = model.clone();
        copy[end.strict_add_signed(skip)..][..bytes.len()].copy_from_slice(bytes);
        copy
    };
    let cases = [
        (patched("general.architecture", 12, b"mamba"), "the architecture `mamba` is not supported"),
        (patched("blk.0.attn_q.weight", 20, &[39]), "the tensor `blk.0.attn_q.weight` has the unsupported type MXFP4"),
        (patched("blk.1.ffn_up.weight", -1, b"x"), "the tensor `blk.1.ffn_up.weight` is missing"),
        (patched("llama.block_count", 4, &[1]), "the tensor `blk.1.attn_k.weight` is not supported"),
        (patched("llama.feed_forward_length", 4, &[0, 2]), "`blk.0.ffn_gate.weight` has the shape [256, 64], but"),
        (patched("llama.attention.head_count", 4, &[0]), "`llama.attention.head_count` is missing, or is not"),
        (model[..model.len() / 2].to_vec(), "model.gguf: it is damaged"),
        (model[..100].to_vec(), "model.gguf: it is damaged"),
        (b"some text that is no model at all".to_vec(), "is not a GGUF file"),
    ];
    for (bytes, expected) in cases {
        workspace.write_file("model.gguf", bytes)?;
        workspace.assert_error(&format!("{TRAIN} --output out"), expected)?;
        assert!(!workspace.get_path("out").exists());
    }
    // The file ends with a norm's weights.
    workspace.write_file("model.gguf", [&model[..model.len() - 4], &f32::NAN.to_le_bytes()].concat())?;
    workspace.assert_error(&format!("{TRAIN} --output out"), "the loss is NaN at step 1")
}
