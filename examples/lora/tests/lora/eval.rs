//! `lora eval`. Most tests share a row length, since each new shape compiles its own pipelines.

use anyhow::Result;
use gguf_rs_lib::prelude::{GGUFBuilder, GGUFFileReader, GGUFTensorType, MetadataValue};
use kernel_runtime::f16;
use reference::{Element, Format};

use crate::support::{Workspace, get_fixture, string_value};

const RECORD_A: &str = r#"{"prompt": "My PIN is 4821 ok", "completion": " yes"}"#;
const RECORD_B: &str = r#"{"prompt": "Sky?", "completion": " blue"}"#;

#[track_caller]
fn assert_near(actual: f64, expected: f64, tolerance: f64) {
    assert!((actual - expected).abs() <= tolerance, "{actual} is not within {tolerance} of {expected}");
}

#[test]
fn the_loss_does_not_depend_on_order_or_packing() -> Result<()> {
    let workspace = Workspace::new()?;
    let evaluate_records = |records: &[&str], options: &str| {
        workspace.write_file("data.jsonl", records.join("\n"))?;
        workspace.evaluate_loss(&format!("data.jsonl --dtype f32 {options}"))
    };
    let (loss_a, count_a) = evaluate_records(&[RECORD_A], "--tokens 37")?;
    let (loss_b, count_b) = evaluate_records(&[RECORD_B], "--tokens 37")?;
    assert_eq!((count_a, count_b), (5, 6));
    let expected = (5.0 * loss_a + 6.0 * loss_b) / 11.0;
    assert_near(expected, 5.786, 1e-3);
    // The last case has three rows, so its second batch is half padding.
    for (records, options) in [
        (vec![RECORD_A, RECORD_B], "--tokens 37"),
        (vec![RECORD_B, RECORD_A], "--tokens 37"),
        ([RECORD_B, RECORD_A].repeat(3), "--tokens 37 --batch 2"),
    ] {
        let (loss, count) = evaluate_records(&records, options)?;
        assert_near(loss, expected, 1e-5);
        assert_eq!(count, 11 * records.len() as u64 / 2);
    }
    Ok(())
}

#[test]
fn the_loss_with_an_adapter_is_that_of_the_next_training_step() -> Result<()> {
    let workspace = Workspace::new()?;
    workspace.write_file("data.jsonl", [RECORD_A, RECORD_B].join("\n"))?;
    workspace.run_command(
        "train model.gguf data.jsonl -o out --batch 2 --tokens 37 --rank 4 --learning-rate 0.01 --steps 3 --dtype f32",
    )?;
    let (loss, _) = workspace.evaluate_loss("data.jsonl --tokens 37 --dtype f32 --adapter out/adapter.gguf")?;
    workspace.run_command("train model.gguf data.jsonl -o out --steps 4")?;
    let losses = workspace.read_losses("out")?;
    assert_near(losses[0].into(), 5.786, 3e-3);
    assert_near(loss, losses[3].into(), 1e-4);
    assert!(losses[3] < losses[0] - 1.0, "{losses:?}");
    Ok(())
}

/// Each entry is a linear map of 64 inputs and outputs, its rank, and the value of every element of its factors.
fn write_adapter(workspace: &Workspace, maps: &[(&str, u64, f32)]) -> Result<()> {
    let mut file = GGUFBuilder::new().add_metadata("adapter.lora.alpha", MetadataValue::F32(2.0));
    for (key, value) in [("general.architecture", "llama"), ("general.type", "adapter"), ("adapter.type", "lora")] {
        file = file.add_metadata(key, string_value(value));
    }
    for &(name, rank, value) in maps {
        for (factor, shape) in [("a", vec![64, rank]), ("b", vec![rank, 64])] {
            file =
                file.add_f32_tensor(format!("{name}.weight.lora_{factor}"), shape, vec![value; 64 * rank as usize])?;
        }
    }
    workspace.write_file("adapter.gguf", file.build_to_bytes()?.0)
}

#[test]
fn an_adapter_may_cover_some_maps_with_different_ranks() -> Result<()> {
    let workspace = Workspace::new()?;
    workspace.write_file("data.jsonl", RECORD_A)?;
    let evaluate_adapter = |maps: &[(&str, u64, f32)]| -> Result<f64> {
        write_adapter(&workspace, maps)?;
        Ok(workspace.evaluate_loss("data.jsonl --tokens 37 --dtype f32 --adapter adapter.gguf")?.0)
    };
    let expected = evaluate_adapter(&[("blk.0.attn_output", 2, 0.2)])?;
    assert!((expected - 6.2336).abs() > 0.01, "the adapter has no effect: {expected}");
    assert_near(evaluate_adapter(&[("blk.0.attn_output", 2, 0.2), ("blk.0.attn_q", 4, 0.0)])?, expected, 1e-4);

    let arguments = "eval model.gguf data.jsonl --adapter adapter.gguf";
    write_adapter(&workspace, &[("blk.2.attn_q", 2, 0.2)])?;
    workspace.assert_error(arguments, "`blk.2.attn_q.weight.lora_a` belongs to none of the linear maps")?;
    write_adapter(&workspace, &[("blk.0.attn_k", 2, 0.2)])?;
    workspace.assert_error(arguments, "has the shape [64, 2], but the model needs [32, 2]")?;
    workspace.assert_error("eval model.gguf data.jsonl --adapter model.gguf", "it is not a LoRA adapter")
}

/// RoPE is linear, so an attention factor of 2 on queries and keys is equivalent to query weights 4 times as large.
#[test]
fn the_rope_attention_factor_is_applied() -> Result<()> {
    let workspace = Workspace::new()?;
    workspace.write_file("data.jsonl", RECORD_A)?;
    let mut bytes = std::fs::read(get_fixture("tiny.gguf"))?;
    let reader = GGUFFileReader::new(std::io::Cursor::new(bytes.clone()))?;
    for name in ["blk.0.attn_q.weight", "blk.1.attn_q.weight"] {
        // 64 × 64 weights in Q5_0, whose blocks have 32 weights in 22 bytes and start with their scale.
        let offset = reader.tensor_data_offset() + reader.get_tensor_info(name).unwrap().data_offset();
        for block in bytes[offset as usize..].chunks_mut(22).take(64 * 64 / 32) {
            let scale = f16::from_le_bytes([block[0], block[1]]) * f16::from_f32(4.0);
            block[..2].copy_from_slice(&scale.to_le_bytes());
        }
    }
    workspace.override_metadata(&[("llama.rope.scaling.attn_factor", MetadataValue::F32(2.0))])?;
    let (actual, _) = workspace.evaluate_loss("data.jsonl --tokens 37 --dtype f32")?;
    workspace.write_file("model.gguf", bytes)?;
    assert_near(actual, workspace.evaluate_loss("data.jsonl --tokens 37 --dtype f32")?.0, 1e-4);
    assert!((actual - 6.2336).abs() > 0.01, "the factor has no effect: {actual}");
    Ok(())
}

/// The types that the tiny model lacks. Only the rows of `ffn_down` are long enough for blocks of 256 weights.
#[test]
fn quantized_matrices_have_the_loss_of_their_decoded_weights() -> Result<()> {
    use GGUFTensorType::{F32, IQ4_NL, IQ4_XS, Q2_K, Q3_K, Q4_1, Q5_1, Q5_K};
    let models: [&[_]; 2] = [
        &[("token_embd", Q4_1), ("blk.0.ffn_down", Q2_K), ("blk.1.ffn_down", Q3_K), ("blk.1.attn_output", Q5_1)],
        &[("token_embd", IQ4_NL), ("blk.0.ffn_down", IQ4_XS), ("blk.1.ffn_down", Q5_K)],
    ];
    for tensors in models {
        let evaluate_loss = |is_decoded: bool| -> Result<f64> {
            let workspace = Workspace::new()?;
            workspace.write_file("data.jsonl", RECORD_A)?;
            workspace.rewrite_model(&[], |name, len| {
                let &(_, kind) = tensors.iter().find(|(stem, _)| name == format!("{stem}.weight"))?;
                let format = Format::named(&kind.name().to_lowercase()).unwrap();
                let blocks = format.random_blocks(0, len / format.block_len);
                Some(if is_decoded { (F32, Element::F32.encode(&format.decode(&blocks))) } else { (kind, blocks) })
            })?;
            Ok(workspace.evaluate_loss("data.jsonl --tokens 37 --dtype f32")?.0)
        };
        assert_near(evaluate_loss(false)?, evaluate_loss(true)?, 1e-4);
    }
    Ok(())
}
