"""Writes transformers' rendering of the tests' chat templates, and Parquet files as pyarrow writes them."""

import json
from pathlib import Path
from typing import Any

import pyarrow
import pyarrow.parquet
from transformers.utils.chat_template_utils import render_jinja_template

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
CHAT_CASES = [
    *((style, "turns") for style in ["chatml", "llama3", "gemma", "mistral", "qwen3"]),
    ("qwen3", "reasoning"),
]


def read_records(name: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in (FIXTURES / "chat" / f"{name}.jsonl").read_bytes().splitlines()]


def render_record(style: str, record: dict[str, Any]) -> str:
    template = (FIXTURES / "chat" / f"{style}.jinja").read_text()
    texts, _ = render_jinja_template(
        [record["messages"]], tools=record.get("tools"), chat_template=template, bos_token="<s>", eos_token="</s>"
    )
    return texts[0]


def main() -> None:
    rendered = {f"{style} {name}": [render_record(style, r) for r in read_records(name)] for style, name in CHAT_CASES}
    (FIXTURES / "chat" / "rendered.json").write_bytes(json.dumps(rendered, ensure_ascii=False, indent=1).encode())

    pairs = pyarrow.table({"id": [0.5, 1.5], "prompt": ["één, twee", 'say "x"\nnow'], "completion": [3, 4]})
    for codec in ["none", "snappy", "gzip", "lz4", "zstd"]:
        pyarrow.parquet.write_table(pairs, FIXTURES / "parquet" / f"pairs_{codec}.parquet", compression=codec)
    turns = pyarrow.Table.from_pylist(read_records("turns"))
    pyarrow.parquet.write_table(turns, FIXTURES / "parquet" / "turns.parquet", row_group_size=1)


if __name__ == "__main__":
    main()
