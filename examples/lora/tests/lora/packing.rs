//! Packing records into rows.

use anyhow::Result;
use lora::{Dataset, IGNORED, Rows, Statistics};

use crate::support::Workspace;

const END: u32 = 256;
const THE: u32 = 258;

fn gather_all_rows(dataset: &Dataset) -> Rows {
    dataset.sequential_batches(dataset.row_count()).next().unwrap()
}

#[test]
fn plain_text_is_split_into_rows_and_the_last_is_padded() -> Result<()> {
    let workspace = Workspace::new()?;
    let expected = Rows {
        inputs: vec![49, 50, 51, THE, 0xc3, 0xa9, 52, 0, 0],
        targets: vec![50, 51, THE, 0xc3, 0xa9, 52, END, IGNORED, IGNORED],
        segment_ids: vec![0, 0, 0, 0, 0, 0, 0, 1, 1],
    };
    for (name, contents) in [("a.txt", "123theé4<|end|>"), ("a.jsonl", r#"{"text": "123theé4"}"#)] {
        assert_eq!(gather_all_rows(&workspace.read_dataset(name, contents, 3)?), expected);
    }
    Ok(())
}

#[test]
fn records_share_rows_as_separate_segments_and_prompts_are_not_learned() -> Result<()> {
    let lines = r#"{"text": "12"} {"prompt": "345", "completion": "6"} {"text": "78<|end|>"}"#;
    let expected = Rows {
        inputs: vec![49, 50, 51, 52, 53, 54, 0, 55, 56, 0, 0, 0, 0, 0],
        targets: [vec![50, END, IGNORED, IGNORED, 54, END, IGNORED, 56, END], vec![IGNORED; 5]].concat(),
        segment_ids: vec![0, 0, 1, 1, 1, 1, 2, 0, 0, 1, 1, 1, 1, 1],
    };
    assert_eq!(gather_all_rows(&Workspace::new()?.read_dataset("a.jsonl", lines, 7)?), expected);
    Ok(())
}

#[test]
fn a_long_record_loses_its_end_and_is_counted() -> Result<()> {
    let workspace = Workspace::new()?;
    let lines = r#"{"prompt": "12", "completion": "3456"} {"prompt": "1234567", "completion": "8"} {"text": ""}"#;
    let dataset = workspace.read_dataset("a.jsonl", lines, 4)?;
    let expected = Rows { inputs: vec![49, 50, 51, 52], targets: vec![IGNORED, 51, 52, 53], segment_ids: vec![0; 4] };
    assert_eq!(gather_all_rows(&dataset), expected);
    let statistics = Statistics {
        record_count: 3,
        target_count: 3,
        truncated_count: 1,
        overlong_count: 1,
        empty_count: 1,
        required_row_length: 8,
    };
    assert_eq!(dataset.statistics(), statistics);
    let fitting = Statistics { target_count: 7, truncated_count: 0, overlong_count: 0, ..statistics };
    assert_eq!(workspace.read_dataset("a.jsonl", lines, 8)?.statistics(), fitting);
    assert_eq!(workspace.read_dataset("a.jsonl", lines, 7)?.statistics().truncated_count, 1);

    let message = workspace.read_dataset("a.jsonl", lines, 1).unwrap_err().to_string();
    assert!(message.starts_with("every record was left out") && message.contains("--tokens 8 would fit"), "{message}");
    Ok(())
}

#[test]
fn each_epoch_has_every_row_in_a_new_order_and_can_start_at_any_step() -> Result<()> {
    let dataset = Workspace::new()?.read_dataset("a.txt", "ABCDEFGHIJKLM", 1)?;
    let batches: Vec<Rows> = dataset.shuffled_batches(3, 5, 0).take(8).collect();
    let mut inputs: Vec<_> = batches.iter().flat_map(|batch| batch.inputs.clone()).collect();
    assert_ne!(inputs[..12], inputs[12..]);
    for epoch in inputs.chunks_mut(12) {
        epoch.sort_unstable();
        assert_eq!(epoch, (65..77).collect::<Vec<_>>());
    }
    assert_eq!(dataset.shuffled_batches(3, 5, 5).take(3).collect::<Vec<_>>(), batches[5..]);
    Ok(())
}
