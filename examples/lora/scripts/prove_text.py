"""Trains SmolLM2 on a text with `lora train`, and checks its losses with PyTorch and its adapter with llama.cpp."""

import argparse
import math
import re
import subprocess
import sys
import tempfile
from pathlib import Path

import torch
import transformers
from layout import SMOLLM2
from llama import Llama, dequantized

RANK, ALPHA = 16, 32


def train(model: Path, data: Path, output: Path, **options: object) -> list[float]:
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    subprocess.run(["lora", "train", model, data, "--output", output, *flags], check=True)
    return [float(line.split(",")[1]) for line in (output / "loss.csv").read_text().splitlines()[1:]]


def llama_cpp_loss(model: Path, data: Path, length: int, adapter: Path | None = None) -> float:
    command = ["llama-perplexity", "--model", str(model), "--file", str(data), "--ctx-size", str(length)]
    command += ["--batch-size", str(length), *(["--lora", str(adapter)] if adapter else [])]
    log = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", check=False
    ).stdout
    found = re.search(r"Final estimate: PPL = ([\d.]+)", log)
    if not found:
        sys.exit(f"{log}\nerror: llama-perplexity failed")
    return math.log(float(found[1]))


@torch.no_grad()
def training_loss(llama: Llama, tokens: torch.Tensor, length: int) -> float:
    """Over all the text, cut into rows as the trainer cuts it."""
    inputs, targets = (
        torch.nn.utils.rnn.pad_sequence(part.split(length), True, padding)
        for part, padding in [(tokens[:-1], 0), (tokens[1:], -1)]
    )
    return llama.loss(inputs, targets).item()


@torch.no_grad()
def perplexity_loss(llama: Llama, tokens: torch.Tensor, length: int) -> float:
    """Over the second half of each whole row, which is what llama-perplexity scores."""
    rows = tokens[: len(tokens) // length * length].view(-1, length)
    targets = rows[:, 1:].clone()
    targets[:, : length // 2] = -1
    return llama.loss(rows[:, :-1], targets).item()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--data", type=Path, default=Path(__file__).parent.parent / "sample.txt")
    parser.add_argument("--tokens", type=int, default=48, help="in a row; the text must fill two")
    parser.add_argument("--steps", type=int, default=6, help="each is over the whole text")
    options = parser.parse_args()
    model, data, length = options.model, options.data, options.tokens

    tokenizer = transformers.AutoTokenizer.from_pretrained(SMOLLM2)
    tokens = torch.tensor(tokenizer.encode(data.read_text(encoding="utf-8-sig"), add_special_tokens=False))
    llama = Llama(model, RANK, ALPHA)
    start = training_loss(llama, tokens, length)
    before = llama_cpp_loss(model, data, length), perplexity_loss(llama, tokens, length)
    with tempfile.TemporaryDirectory() as directory:
        batch, adapter = math.ceil((len(tokens) - 1) / length), Path(directory) / "adapter.gguf"
        losses = train(
            model,
            data,
            Path(directory),
            batch=batch,
            tokens=length,
            steps=options.steps,
            rank=RANK,
            alpha=ALPHA,
            warmup=0,
            learning_rate=5e-4,
        )
        llama.load(dequantized(adapter))
        after = llama_cpp_loss(model, data, length, adapter), perplexity_loss(llama, tokens, length)

    print(f"starting loss:          ours {losses[0]:.4f}, PyTorch {start:.4f}")
    print(f"loss at the last step:  ours {losses[-1]:.4f}")
    for label, (theirs, reference) in [("without the adapter:", before), ("with the adapter:", after)]:
        print(f"{label:23} perplexity {math.exp(theirs):.3f} in llama.cpp, {math.exp(reference):.3f} in PyTorch")
    claims = {
        "the starting loss is within 1% of PyTorch's": abs(losses[0] / start - 1) <= 0.01,
        "training lowers the loss by a tenth or more": losses[-1] <= 0.9 * losses[0],
        "llama.cpp confirms the drop": after[0] <= 0.9 * before[0],
        "llama.cpp and PyTorch agree on the adapter, within 0.1 of loss": abs(after[0] - after[1]) <= 0.1,
    }
    for claim, holds in claims.items():
        print("ok    " if holds else "FAILED", claim)
    sys.exit(not all(claims.values()))


if __name__ == "__main__":
    main()
