//! Chat records. `scripts/data_fixtures.py` recorded transformers' rendering of the templates in `fixtures/chat`.

use std::collections::BTreeMap;
use std::fs;

use anyhow::Result;
use gguf_rs_lib::prelude::MetadataValue;

use crate::support::{Workspace, get_fixture, string_value};

const ONE_TURN: &str = r#"{"messages": [{"role": "user", "content": "Q"}, {"role": "assistant", "content": "A"}]}"#;

fn create_workspace(template: &str) -> Result<Workspace> {
    Workspace::with_model("tokenizer/byte_pair.gguf", &[("tokenizer.chat_template", string_value(template))])
}

fn read_chat_fixture(name: &str) -> Result<String> {
    Ok(fs::read_to_string(get_fixture("chat").join(name))?)
}

#[test]
fn rendering_matches_transformers_and_only_the_assistants_turns_are_learned() -> Result<()> {
    let expected_texts: BTreeMap<String, Vec<String>> = serde_json::from_str(&read_chat_fixture("rendered.json")?)?;
    let end_turns = |end: &str| ["assistant", "2", "日本 🦙\nsí"].map(|content| format!("{content}{end}")).to_vec();
    let reasoning_spans = [
        "A",
        "<think>\nsecond\n</think>\n\nB",
        r#"<call>{"name": "café", "arguments": {"z": 1, "a": true}}</call>"#,
        "C",
    ];
    let cases = [
        ("chatml", "turns", end_turns("<|im_end|>")),
        ("llama3", "turns", end_turns("<|eot_id|>")),
        ("gemma", "turns", end_turns("<end_of_turn>")),
        ("mistral", "turns", end_turns("</s>")),
        ("qwen3", "turns", end_turns("<|im_end|>")),
        ("qwen3", "reasoning", reasoning_spans.map(|content| format!("{content}<|im_end|>")).to_vec()),
    ];
    for (style, data, expected_spans) in cases {
        let workspace = create_workspace(&read_chat_fixture(&format!("{style}.jinja"))?)?;
        let records = workspace.preview_text("data.jsonl", read_chat_fixture(&format!("{data}.jsonl"))?)?;
        let texts: Vec<_> = records.iter().map(|record| record.replace(['⟦', '⟧'], "")).collect();
        assert_eq!(texts, expected_texts[&format!("{style} {data}")]);
        // Mistral's template puts a space before the content, which the first token may include.
        let spans = records.iter().flat_map(|record| record.split(['⟦', '⟧']).skip(1).step_by(2));
        assert_eq!(spans.map(|span| span.trim_start_matches(' ')).collect::<Vec<_>>(), expected_spans, "{style}");
    }
    Ok(())
}

#[test]
fn bos_is_not_doubled_and_sentence_piece_learns_its_space_prefix() -> Result<()> {
    let template =
        "{{ bos_token }}{% for m in messages %}{{ m.content }}{{ '[/INST]' if loop.first else eos_token }}{% endfor %}";
    for template in [template, template.trim_start_matches("{{ bos_token }}")] {
        let overrides = [("tokenizer.chat_template", string_value(template))];
        let workspace = Workspace::with_model("tokenizer/sentence_piece.gguf", &overrides)?;
        assert_eq!(workspace.preview_text("data.jsonl", ONE_TURN)?, ["<s> Q[/INST]⟦ A</s>⟧"]);
    }
    Ok(())
}

#[test]
fn every_chat_schema_gives_the_same_record() -> Result<()> {
    let workspace = create_workspace(&read_chat_fixture("chatml.jinja")?)?;
    let records = [
        r#"{"prompt": "unused", "messages": [{"role": "system", "content": "S"}, {"role": "user", "content": "Q\n\nI"},
            {"role": "assistant", "content": "A<|im_end|>\n"}]}"#,
        r#"{"system": "S", "conversations": [{"from": "human", "value": "Q\n\nI"}, {"from": "gpt", "value": "A"}]}"#,
        r#"{"system": "S", "instruction": "Q", "input": "I", "output": "A", "text": "unused"}"#,
        r#"{"system": "S", "instruction": "Q\n\nI", "input": null, "output": "A"}"#,
        r#"{"system": "S", "prompt": "Q\n\nI", "completion": "A"}"#,
        r#"{"prompt": [{"role": "system", "content": "S"}, {"Role": "User", "content": [{"type": "text", "text": "Q\n\nI"}]}],
            "completion": [{"role": "assistant", "content": "A"}]}"#,
    ];
    let expected =
        "<|im_start|>system\nS<|im_end|>\n<|im_start|>user\nQ\n\nI<|im_end|>\n<|im_start|>assistant\n⟦A<|im_end|>⟧\n";
    assert_eq!(workspace.preview_text("data.json", records.join("\n"))?, [expected; 6]);
    Ok(())
}

#[test]
fn turns_in_a_prompt_or_with_weight_zero_are_not_learned() -> Result<()> {
    let workspace = create_workspace("{% for m in messages %}{{ m.content }}<|turn_done|>{% endfor %}")?;
    let records = r#"
        {"prompt": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}, {"role": "user", "content": "c"}],
            "completion": "d"}
        {"conversations": [{"from": "human", "value": "a"}, {"from": "gpt", "value": "b", "weight": 0},
            {"from": "human", "value": "c"}, {"from": "gpt", "value": "d", "weight": 1.0}]}
        {"history": [["a", "b"]], "instruction": "c", "output": "d"}"#;
    let texts = workspace.preview_text("data.jsonl", records)?;
    let texts: Vec<_> = texts.iter().map(|text| text.replace("<|turn_done|>", ".")).collect();
    assert_eq!(texts, ["a.b.c.⟦d.⟧", "a.b.c.⟦d.⟧", "a.⟦b.⟧c.⟦d.⟧"]);
    Ok(())
}

#[test]
fn a_template_without_an_end_token_gets_one_eos() -> Result<()> {
    let template = "{{ strftime_now('%d %b %Y') }}{% for m in messages %}|{{ m.role }}:{{ m.content }}|{% endfor %}";
    let overrides = [("tokenizer.chat_template", string_value(template))];
    let texts = Workspace::with_model("tiny.gguf", &overrides)?.preview_text("data.jsonl", ONE_TURN)?;
    assert_eq!(texts, ["26 Jul 2024|user:Q||assistant:⟦A<|end|>⟧"]);
    Ok(())
}

#[test]
fn parquet_and_csv_hold_messages() -> Result<()> {
    let workspace = create_workspace(&read_chat_fixture("llama3.jinja")?)?;
    let json_lines = read_chat_fixture("turns.jsonl")?;
    let expected = workspace.preview_tokens("data.jsonl", &json_lines)?;
    assert_eq!(workspace.preview_tokens("data.parquet", fs::read(get_fixture("parquet/turns.parquet"))?)?, expected);
    let lists = json_lines.lines().map(|line| &line[line.find('[').unwrap()..line.len() - 1]);
    let rows: Vec<_> = lists.map(|list| format!("\"{}\"\n", list.replace('"', "\"\""))).collect();
    assert_eq!(workspace.preview_tokens("data.csv", format!("messages\n{}", rows.concat()))?, expected);
    Ok(())
}

#[test]
fn an_unusable_template_or_message_is_an_error() -> Result<()> {
    let with_system = ONE_TURN.replacen('{', r#"{"system": "S", "#, 1);
    let chatml = read_chat_fixture("chatml.jinja")?;
    let cases = [
        ("", ONE_TURN, "line 1: the record is a chat, but the model has no chat template"),
        ("{% for %}", ONE_TURN, "the model's chat template is invalid: syntax error"),
        (
            "{{ raise_exception('no chats') }}",
            ONE_TURN,
            "the model's chat template failed: invalid operation: no chats",
        ),
        ("{{ 'x' * 99999999 ~ 'y' * 99999999 ~ 'z' * 99999999 ~ 'w' * 99999999 }}", ONE_TURN, "exceeds the limit of"),
        (
            "{% for m in messages if m.role != 'system' %}{{ m.content }}</s>{% endfor %}",
            &with_system,
            "drops message 1, whose role is `system`",
        ),
        (
            "{{ messages[1].content | length }}{% for m in messages %}{{ m.content }}</s>{% endfor %}",
            ONE_TURN,
            "cannot locate message 2",
        ),
        (&chatml, &ONE_TURN.replace("user", "narrator"), "`messages`: message 1: the role `narrator` is not supported"),
        (&chatml, &ONE_TURN.replace(r#""A""#, "null"), "message 2: `content` is missing or null"),
        (&chatml, &ONE_TURN.replace(r#""Q""#, r#"[{"type": "image"}]"#), "`content` may have only text parts"),
        (&chatml, &ONE_TURN.replace("assistant", "user"), "it has no text to learn from"),
    ];
    for (template, record, expected) in cases {
        create_workspace(template)?.assert_data_error("data.jsonl", record, expected)?;
    }
    Ok(())
}

#[test]
fn an_invalid_template_does_not_affect_other_records() -> Result<()> {
    let overrides = [
        ("tokenizer.chat_template", string_value("{% for %}")),
        ("tokenizer.ggml.add_bos_token", MetadataValue::Bool(true)),
    ];
    let texts = Workspace::with_model("tiny.gguf", &overrides)?.preview_text("data.jsonl", r#"{"text": "ab"}"#)?;
    assert_eq!(texts, ["<|end|>⟦ab<|end|>⟧"]);
    Ok(())
}
