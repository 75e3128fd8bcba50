"""Writes the tests' tiny quantized model, and PyTorch's loss and adapter gradients over some steps on it."""

from pathlib import Path

import gguf
import numpy as np
import torch
from gguf import GGMLQuantizationType as Type
from layout import finish_file, start_file
from llama import Llama
from safetensors.torch import save_file

FIXTURES = Path(__file__).parent.parent / "tests" / "fixtures"
# tests/lora/pytorch.rs has the same settings.
STEPS, BATCH, TOKENS, RANK, ALPHA, LEARNING_RATE = 4, 2, 37, 4, 6, 2e-3

WIDTH, HIDDEN, KV_WIDTH = 64, 256, 32
SHAPES = {
    "attn_q": (WIDTH, WIDTH),
    "attn_k": (KV_WIDTH, WIDTH),
    "attn_v": (KV_WIDTH, WIDTH),
    "attn_output": (WIDTH, WIDTH),
    "ffn_gate": (HIDDEN, WIDTH),
    "ffn_up": (HIDDEN, WIDTH),
    "ffn_down": (WIDTH, HIDDEN),
}
# The trainer stacks the first layer's projections, and cannot stack the second's.
LAYERS = [
    [Type.Q5_0, Type.Q5_0, Type.Q8_0, Type.Q5_0, Type.Q5_0, Type.Q5_0, Type.Q6_K],
    [Type.Q5_0, Type.BF16, Type.F32, Type.Q5_0, Type.Q4_0, Type.F16, Type.Q4_K],
]
# The gguf package cannot quantize to these, so they get random bytes, and f16 scales at these offsets.
BLOCK_SCALES = {Type.Q4_K: {0: 3e-4, 2: 2e-3}, Type.Q6_K: {208: 5e-5}}
MERGES = ["t h", "th e", "Ġ the", "i n"]

random = np.random.default_rng(0)


def random_matrix(shape: tuple[int, int], kind: Type) -> np.ndarray:
    if kind not in BLOCK_SCALES:
        return gguf.quantize(random.normal(0, shape[1] ** -0.5, shape).astype(np.float32), kind)
    weights, size = gguf.GGML_QUANT_SIZES[kind]
    blocks = random.integers(0, 256, (shape[0] * shape[1] // weights, size), dtype=np.uint8)
    for offset, scale in BLOCK_SCALES[kind].items():
        blocks[:, offset : offset + 2] = np.array([scale], np.float16).view(np.uint8)
    return blocks.reshape(shape[0], -1)


def write_model(path: Path) -> None:
    # A byte's token has the byte's value. Byte-level BPE spells those that do not print as the letters from 256 on.
    spare = iter(range(256, 512))
    tokens = [chr(byte if chr(byte).isprintable() and byte != 32 else next(spare)) for byte in range(256)]
    tokens += ["<|end|>", *(merge.replace(" ", "") for merge in MERGES), *(f"unused{i}" for i in range(72))]
    config = {
        "num_hidden_layers": len(LAYERS),
        "hidden_size": WIDTH,
        "intermediate_size": HIDDEN,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-5,
        "rope_theta": 1000.0,
        "max_position_embeddings": 512,
        "vocab_size": len(tokens),
    }
    writer = start_file(path, config, tokens, {256})
    writer.add_token_merges(MERGES)
    writer.add_bos_token_id(256)
    writer.add_eos_token_id(256)
    writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
    writer.add_rope_scaling_factor(1.5)
    writer.add_tensor("rope_freqs.weight", np.linspace(1, 3, 8, dtype=np.float32))
    for table in ["token_embd.weight", "output.weight"]:
        writer.add_tensor(table, random_matrix((len(tokens), WIDTH), Type.Q8_0), raw_dtype=Type.Q8_0)
    for layer, kinds in enumerate(LAYERS):
        for (name, shape), kind in zip(SHAPES.items(), kinds, strict=True):
            writer.add_tensor(f"blk.{layer}.{name}.weight", random_matrix(shape, kind), raw_dtype=kind)
    for norm in ["output", *(f"blk.{layer}.{block}" for layer in range(len(LAYERS)) for block in ["attn", "ffn"])]:
        writer.add_tensor(f"{norm}_norm.weight", random.uniform(0.5, 1.5, WIDTH).astype(np.float32))
    finish_file(writer)


def write_steps(model: Path, path: Path) -> None:
    llama = Llama(model, RANK, ALPHA)
    # Unlike in real training B does not start at zero, so that A has a gradient from the first step.
    start = {name: torch.tensor(random.normal(0, 0.05, tuple(p.shape))).float() for name, p in llama.adapters.items()}
    llama.load(start)
    saved = {f"start.{name}": values for name, values in start.items()}
    optimizer = torch.optim.AdamW(llama.adapters.values(), lr=LEARNING_RATE, weight_decay=0.01)
    for step in range(STEPS):
        inputs, targets = torch.tensor(random.integers(0, llama.config["vocab_size"], (2, BATCH, TOKENS)))
        targets[0, : 5 * step] = -1
        optimizer.zero_grad()
        loss = llama.loss(inputs, targets)
        loss.backward()
        gradients = llama.exported({name: parameter.grad for name, parameter in llama.adapters.items()})
        results = {"inputs": inputs.int(), "targets": targets.int(), "loss": loss.detach(), **gradients}
        saved |= {f"{step}.{name}": values for name, values in results.items()}
        norm = torch.nn.utils.clip_grad_norm_(llama.adapters.values(), 1.0)
        optimizer.step()
        print(f"step {step}: loss {loss.item():.4f}, gradient norm {norm:.4f}")
    save_file(saved | {f"end.{name}": values for name, values in llama.exported(llama.adapters).items()}, path)


if __name__ == "__main__":
    write_model(FIXTURES / "tiny.gguf")
    write_steps(FIXTURES / "tiny.gguf", FIXTURES / "steps.safetensors")
