//! Token ids, against those that `scripts/tokenizer_fixtures.py` recorded from `llama-tokenize`.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use gguf_rs_lib::prelude::MetadataValue;
use kernel_runtime::bytemuck;
use serde::Deserialize;

use crate::support::{Workspace, get_fixture, string_value};

#[derive(Deserialize)]
struct Case {
    vocabulary: String,
    metadata: BTreeMap<String, serde_json::Value>,
    ids: Vec<Vec<u32>>,
    long_text_crc32: u32,
}

#[test]
fn ids_match_llama_cpp_for_each_tokenizer() -> Result<()> {
    let (texts, long_text): (Vec<String>, String) =
        serde_json::from_slice(&fs::read(get_fixture("tokenizer/texts.json"))?)?;
    let cases = fs::read_to_string(get_fixture("tokenizer/ids.jsonl"))?;
    assert_eq!(cases.lines().count(), 9);
    for line in cases.lines() {
        let Case { vocabulary, metadata, ids, long_text_crc32 } = serde_json::from_str(line)?;
        let convert =
            |value: &serde_json::Value| value.as_str().map_or(MetadataValue::Bool(value == true), string_value);
        let overrides: Vec<_> = metadata.iter().map(|(key, value)| (key.as_str(), convert(value))).collect();
        let workspace = Workspace::with_model(&format!("tokenizer/{vocabulary}.gguf"), &overrides)?;
        let encoder = workspace.load_encoder()?;
        let encode_text = |text: &str, mut ids: Vec<u32>| -> Result<Vec<u32>> {
            encoder.tokenizer().encode(text, &mut |id, _| ids.push(id))?;
            Ok(ids)
        };
        // A file's tokens are those of its text, after BOS if the model adds one.
        let file_tokens = workspace.preview_tokens("data.txt", "x!x")?.remove(0).tokens;
        let prefix = file_tokens.strip_suffix(encode_text("x!x", Vec::new())?.as_slice()).unwrap();
        assert_eq!(texts.len(), ids.len());
        for (text, expected) in texts.iter().zip(ids) {
            assert_eq!(encode_text(text, prefix.to_vec())?, expected, "{text:?} in {vocabulary} with {metadata:?}");
        }
        let checksum = crc32fast::hash(bytemuck::cast_slice(&encode_text(&long_text, prefix.to_vec())?));
        assert_eq!(checksum, long_text_crc32, "the long text in {vocabulary} with {metadata:?}");
    }
    Ok(())
}

#[test]
fn an_unsupported_tokenizer_is_rejected_by_name() -> Result<()> {
    let cases = [
        ("tokenizer.ggml.pre", string_value("falcon3"), "the pre-tokenizer `falcon3` is not supported"),
        ("tokenizer.ggml.model", string_value("t5"), "the tokenizer `t5` is not supported"),
        ("tokenizer.ggml.eos_token_id", MetadataValue::U32(333), "`tokenizer.ggml.eos_token_id` is 333, outside"),
        ("tokenizer.ggml.add_bos_token", string_value("yes"), "`tokenizer.ggml.add_bos_token` must be a boolean"),
    ];
    for (key, value, expected) in cases {
        Workspace::with_model("tiny.gguf", &[(key, value)])?.assert_data_error("data.txt", "text", expected)?;
    }
    Ok(())
}

#[test]
fn a_record_has_one_bos_and_one_eos() -> Result<()> {
    let workspace = Workspace::with_model("tokenizer/sentence_piece.gguf", &[])?;
    let records =
        r#"{"text": "the rain"} {"text": "<s>the rain</s>\n</s> "} {"prompt": "<s>the", "completion": " rain</s>"}"#;
    let expected = ["<s>⟦ the rain</s>⟧", "<s>⟦ the rain</s>⟧", "<s> the⟦ rain</s>⟧"];
    assert_eq!(workspace.preview_text("data.jsonl", records)?, expected);

    workspace.override_metadata(&[("tokenizer.ggml.add_eos_token", MetadataValue::Bool(true))])?;
    assert_eq!(workspace.preview_text("data.jsonl", records)?, expected);
    assert_eq!(workspace.preview_text("data.txt", "the rain")?, expected[..1]);
    Ok(())
}

#[test]
fn a_line_of_megabytes_loses_no_token_and_one_past_the_limit_is_rejected() -> Result<()> {
    let workspace = Workspace::new()?;
    let dataset = workspace.read_dataset("data.txt", "x".repeat(2 << 20), 512)?;
    assert_eq!(dataset.statistics().target_count, (2 << 20) - 1);
    workspace.assert_data_error("data.txt", "x".repeat(17 << 20), "over 16 MiB without a word boundary")
}
