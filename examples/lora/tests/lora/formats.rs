//! File formats, through `lora preview`.

use std::fs;

use anyhow::Result;

use crate::support::{PreviewRecord, Workspace, get_fixture};

const JSON_LINES: &str = r#"{"prompt": "één, twee", "completion": "3"}
{"prompt": "say \"x\"\nnow", "completion": "4", "id": [7]}
"#;
const CSV: &str = "prompt,completion\n\"één, twee\",3\n\"say \"\"x\"\"\nnow\",4\n";
const EXPECTED: [&str; 2] = ["één, twee⟦3<|end|>⟧", "say \"x\"\nnow⟦4<|end|>⟧"];

#[test]
fn preview_prints_tokens_and_learned_flags_without_a_gpu() -> Result<()> {
    let workspace = Workspace::new()?;
    workspace.write_file("data.jsonl", r#"{"prompt": "Q?", "completion": "A<|end|>\n"}"#)?;
    let mut command = workspace.create_command("preview model.gguf data.jsonl --json");
    let output = command.env("VK_DRIVER_FILES", workspace.get_path("missing.json")).output()?;
    assert_eq!(String::from_utf8(output.stdout)?, "{\"tokens\":[81,63,65,256],\"learned\":[false,false,true,true]}\n");

    let expected = PreviewRecord { tokens: vec![97, 10, 98], learned: vec![false, true, true] };
    assert_eq!(workspace.preview_tokens("data.txt", "\u{feff}a\r\nb")?, [expected]);
    Ok(())
}

#[test]
fn every_format_and_spelling_gives_the_same_records() -> Result<()> {
    let workspace = Workspace::new()?;
    let array = format!("[\n{}\n]", JSON_LINES.trim().replace("}\n", "},\n"));
    let files = [
        ("a.jsonl", JSON_LINES.to_owned()),
        ("a.NDJSON", JSON_LINES.replace("prompt", "Prompt ").replace("\"3\"", "3").replace("}\n", "}\n \n")),
        ("a.json", JSON_LINES.to_owned()),
        ("a.txt", JSON_LINES.to_owned()),
        ("a.json", array.clone()),
        ("a", array),
        ("a.csv", CSV.to_owned()),
        ("a.txt", CSV.to_owned()),
        ("a.CSV", "\n;;\nid;PROMPT;Completion;\n1;één, twee;3;\n;;;\n\n2;\"say \"\"x\"\"\nnow\";4".to_owned()),
        ("a.tsv", "completion\tprompt\n3\téén, twee\n4\t\"say \"\"x\"\"\nnow\"\n".to_owned()),
    ];
    for (name, text) in files {
        assert_eq!(workspace.preview_text(name, &text)?, EXPECTED, "{text}");
        assert_eq!(
            workspace.preview_text(name, format!("\u{feff}{}", text.replace('\n', "\r\n")))?,
            EXPECTED,
            "{text}"
        );
    }
    for (codec, name) in
        [("none", "a.bin"), ("snappy", "a.parquet"), ("gzip", "a.PARQUET"), ("lz4", "a"), ("zstd", "a")]
    {
        let bytes = fs::read(get_fixture(&format!("parquet/pairs_{codec}.parquet")))?;
        assert_eq!(workspace.preview_text(name, bytes)?, EXPECTED, "{codec}");
    }
    Ok(())
}

#[test]
fn prose_that_resembles_a_format_stays_plain_text() -> Result<()> {
    let workspace = Workspace::new()?;
    for text in ["[1] A note.", "{braces} and more", "PAR1 is a magic number", "Input, output, text\nand more"] {
        assert_eq!(workspace.preview_text("a.txt", text)?, [format!("{}⟦{}⟧", &text[..1], &text[1..])]);
    }
    Ok(())
}

#[test]
fn without_a_chat_template_alpaca_is_a_prompt_and_a_completion() -> Result<()> {
    let records = r#"[{"instruction": "Q", "input": "", "output": "A"}, {"instruction": "Q", "input": "I", "output": "A"},
        {"instruction": "Q", "output": "A", "text": "Q: A"}]"#;
    let expected = ["Q\n\n⟦A<|end|>⟧", "Q\n\nI\n\n⟦A<|end|>⟧", "Q⟦: A<|end|>⟧"];
    assert_eq!(Workspace::new()?.preview_text("a.json", records)?, expected);
    Ok(())
}

#[test]
fn without_a_chat_template_a_record_with_text_ignores_its_chat_fields() -> Result<()> {
    let records = r#"{"text": "ab", "messages": [{"role": "user", "content": "a"}, {"role": "assistant", "content": "b"}]}
        {"text": "ab", "conversations": 3, "system": {"os": "linux"}, "tools": "hammer"}"#;
    assert_eq!(Workspace::new()?.preview_text("a.jsonl", records)?, ["a⟦b<|end|>⟧"; 2]);
    Ok(())
}

#[test]
fn a_csv_row_with_only_text_is_a_text_record() -> Result<()> {
    let texts = Workspace::new()?.preview_text("a.csv", "id,text,prompt,completion\n1,hello,,\n2,,Q,A\n")?;
    assert_eq!(texts, ["h⟦ello<|end|>⟧", "Q⟦A<|end|>⟧"]);
    Ok(())
}

#[test]
fn a_csv_cell_of_json_that_is_not_messages_is_a_string() -> Result<()> {
    let texts = Workspace::new()?.preview_text("a.csv", "prompt,completion\nQ,\"[{\"\"role\"\": \"\"CEO\"\"}]\"")?;
    assert_eq!(texts, [r#"Q⟦[{"role": "CEO"}]<|end|>⟧"#]);
    Ok(())
}

#[test]
fn invalid_data_is_rejected_with_its_location_and_cause() -> Result<()> {
    let workspace = Workspace::new()?;
    let cases: [(&str, &[u8], &str); 20] = [
        ("a.txt", b"", "a.txt: it has no text to learn from"),
        ("a.txt", b"ab\xff", "it is not UTF-8 text"),
        ("a.yaml", b"- text: ab", "`.yaml` files are not supported"),
        ("a.jsonl.gz", b"\x1f\x8b", "decompress it first"),
        ("a.jsonl", b"{\"text\": \"ab\"}\n{\"text\": ", "it is not valid JSON: EOF while parsing a value at line 2"),
        (
            "a.jsonl",
            b"{\"text\": \"ab\"}\n\n{\"prompt\": \"ab\"}",
            "line 3: the record has only `prompt`; a record needs",
        ),
        ("a.txt", b"{\"question\": \"a\", \"answer\": \"b\"}", "line 1: the record has only `question`, `answer`"),
        ("a.json", b"[\n\"ab\"]", "line 2: the record: expected an object, found a string"),
        ("a.json", b"{\"text\": 2.50}", "line 1: `text`: expected a string, found a number"),
        ("a.json", b"{\"text\": \"a\", \"prompt\": \"b\"}", "`text` excludes `prompt` and `completion`"),
        ("a.json", b"{\"text\": \"a\", \"Text\": \"b\"}", "two fields are named `text`"),
        ("a.csv", b"question,answer\na,b", "the first row must be a header that names the columns"),
        ("a.csv", b"prompt,completion\na,b\n\nc,d,e", "line 4: the row has 3 fields and the header has 2"),
        ("a.csv", b"prompt,completion\na", "line 2: the row has 1 fields and the header has 2"),
        ("a.csv", b"prompt,completion\na,\"b\nc,d\n", "line 2: a quoted field is not closed"),
        ("a.csv", b"prompt, completion\na, b", "line 2: a space follows each delimiter"),
        ("a.csv", b"text,text\na,b", "the header names `text` twice"),
        ("a.csv", b"messages\n[{'role': 'user'}]", "line 2: `messages` is not a JSON list"),
        (
            "a.csv",
            b"prompt,completion\n\"[{'content': 'Q', 'role': 'user'}]\",A",
            "line 2: `prompt` is a list of messages in Python's syntax",
        ),
        ("a.parquet", b"prompt,completion", "it is not a valid Parquet file"),
    ];
    for (name, contents, expected) in cases {
        workspace.assert_data_error(name, contents, expected)?;
    }
    fs::File::create(workspace.get_path("large.txt"))?.set_len((1 << 30) + 1)?;
    workspace.assert_error("preview model.gguf large.txt", "it is over the limit of 1 GiB")
}

#[test]
fn loading_a_large_file_logs_its_progress() -> Result<()> {
    let workspace = Workspace::new()?;
    workspace
        .write_file("a.jsonl", format!("{{\"text\": \"ab\", \"id\": \"{}\"}}\n", "x".repeat(100_000)).repeat(20))?;
    let (_, log) = workspace.run_command("preview model.gguf a.jsonl")?;
    assert_eq!(log.matches("reading data: ").count(), 9, "{log}");
    Ok(())
}
