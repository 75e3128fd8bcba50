"""Fine-tunes SmolLM2 on chats with `lora train`, and checks the tokens and the adapter with llama.cpp."""

import argparse
import json
import subprocess
import sys
import tempfile
from pathlib import Path

import transformers
from layout import SMOLLM2
from tokenizer_fixtures import tokenize


def run_command(*command: object) -> str:
    return subprocess.run(list(map(str, command)), stdout=subprocess.PIPE, check=True, encoding="utf-8").stdout


def generate_answer(model: Path, prompt: str, adapter: Path | None) -> str:
    command = ["llama-completion", "--model", str(model), "--prompt", prompt, "--no-escape", "--no-conversation"]
    command += ["--no-display-prompt", "--temp", "0", "--predict", "16", "--ctx-size", "512"]
    command += ["--lora", str(adapter)] if adapter else []
    output = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, check=True, encoding="utf-8").stdout
    return output.strip().removesuffix("[end of text]").strip()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).parent.parent / "sample.jsonl")
    parser.add_argument("--tokens", type=int, default=88, help="in a row; all chats must fit in one")
    parser.add_argument("--steps", type=int, default=8)
    options = parser.parse_args()
    model, data, shape = options.model, options.data, ["--batch", 1, "--tokens", options.tokens]

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    chats = [json.loads(line)["messages"] for line in data.read_bytes().splitlines()]
    expected_tokens = [tokenize(model, tokenizer.apply_chat_template(chat, tokenize=False)) for chat in chats]
    turns = [
        (chat[:index], turn["content"])
        for chat in chats
        for index, turn in enumerate(chat)
        if turn["role"] == "assistant"
    ]
    records = [json.loads(line) for line in run_command("lora", "preview", model, data, "--json").splitlines()]
    learned = [
        token for r in records for token, is_learned in zip(r["tokens"], r["learned"], strict=True) if is_learned
    ]

    with tempfile.TemporaryDirectory() as directory:
        adapter = Path(directory) / "adapter.gguf"
        run_command(
            "lora", "train", model, data, "-o", directory, *shape, "--steps", options.steps, "--learning-rate", 1e-3
        )
        losses = [float(line.split(",")[1]) for line in (Path(directory) / "loss.csv").read_text().splitlines()[1:]]
        final_loss = json.loads(run_command("lora", "eval", model, data, *shape, "--adapter", adapter, "--json"))[
            "loss"
        ]
        prompts = [tokenizer.apply_chat_template(chat, tokenize=False, add_generation_prompt=True) for chat, _ in turns]
        before, after = ([generate_answer(model, prompt, path) for prompt in prompts] for path in [None, adapter])

    print(f"loss: {losses[0]:.4f} at the start, {final_loss:.4f} with the adapter")
    for (chat, _), base_answer, adapted_answer in zip(turns, before, after, strict=True):
        print(
            f"{chat[-1]['content']}\n  without the adapter: {base_answer!r}\n  with the adapter:    {adapted_answer!r}"
        )
    answers = [answer for _, answer in turns]
    claims = {
        "the tokens are llama-tokenize's for transformers' rendering": [r["tokens"] for r in records]
        == expected_tokens,
        "only the answers and their end tokens are learned": tokenizer.decode(learned)
        == "".join(answer + tokenizer.eos_token for answer in answers),
        "training halves the loss": final_loss <= 0.5 * losses[0],
        "llama.cpp gives the trained answers with the adapter, and not without": after == answers != before,
    }
    for claim, holds in claims.items():
        print("ok    " if holds else "FAILED", claim)
    sys.exit(not all(claims.values()))


if __name__ == "__main__":
    main()
