"""Times the f16 attention rows of the benchmark's JSON output in FlexAttention, or in SDPA with a mask.

It measures as `pytorch.py` does, and the masks are built before the timing starts. Without CUDA it serves only to try
the script, and FlexAttention has no backward pass.
"""

import argparse
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention.flex_attention import create_block_mask, create_mask, flex_attention

import pytorch
from workloads import WORKLOADS, Row, Workload

KERNELS = ("attention_forward", "attention_backward")
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
# As in benches/kernels/work.rs.
SEGMENT_LENGTH = 700

Attention = Callable[[Tensor, Tensor, Tensor], Tensor]
MaskFunction = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]


def get_lengths(row: Row) -> tuple[int, int]:
    """The queries and the keys of a sequence."""
    return int(row.fields["tokens"]), int(row.fields.get("kv_tokens", row.fields["tokens"]))


def create_mask_function(row: Row) -> MaskFunction:
    query_count, key_count = get_lengths(row)
    causal, segments, window = row.flag("causal", True), row.flag("segments"), int(row.fields.get("window", 0))
    segment_ids = torch.arange(key_count, device=DEVICE) // SEGMENT_LENGTH

    def is_visible(_sequence: Tensor, _head: Tensor, query: Tensor, key: Tensor) -> Tensor:
        position = query + (key_count - query_count)
        visible = key <= position if causal else key >= 0
        if window:
            visible = visible & ((position - key).abs() < window)
        return visible & (segment_ids[position] == segment_ids[key]) if segments else visible

    return is_visible


def create_sdpa(row: Row) -> Attention:
    if row.flag("soft_cap"):
        raise NotImplementedError("SDPA has no soft cap")
    mask = create_mask(create_mask_function(row), 1, 1, *get_lengths(row), device=DEVICE)
    # Without a mask tensor, SDPA can select its fastest kernels.
    options: dict[str, Any] = {"scale": row.fields["scale"], "enable_gqa": True}
    if mask.shape[2] == mask.shape[3] and torch.equal(mask, torch.ones_like(mask).tril()):
        options["is_causal"] = True
    elif not mask.all():
        options["attn_mask"] = torch.zeros_like(mask, dtype=row.dtype).masked_fill(~mask, -torch.inf)
    return lambda q, k, v: F.scaled_dot_product_attention(q, k, v, **options)


def create_flex_attention(row: Row) -> Attention:
    is_visible, lengths = create_mask_function(row), get_lengths(row)
    options: dict[str, Any] = {"scale": row.fields["scale"], "enable_gqa": True}
    if not create_mask(is_visible, 1, 1, *lengths, device=DEVICE).all():
        options["block_mask"] = create_block_mask(is_visible, None, None, *lengths, device=DEVICE)
    if cap := row.fields.get("cap"):
        options["score_mod"] = lambda score, _sequence, _head, _query, _key: cap * torch.tanh(score / cap)
    # Each row compiles anew, and its backward graph runs more than once.
    torch.compiler.reset()
    torch._functorch.config.donated_buffer = False
    compiled = torch.compile(flex_attention, dynamic=False, fullgraph=True)
    return lambda q, k, v: compiled(q, k, v, **options)


PEERS = {"flex": ("FlexAttention", create_flex_attention), "sdpa": ("SDPA", create_sdpa)}


def create_workload(row: Row, attention: Attention) -> Workload:
    batch, heads, kv_heads, head_dim = row.sizes("batch", "heads", "kv_heads", "head_dim")
    query_count, key_count = get_lengths(row)
    shapes = [(query_count, heads), (key_count, kv_heads), (key_count, kv_heads)]
    return Workload(
        lambda *inputs: attention(*(tensor.transpose(1, 2) for tensor in inputs)),
        lambda: [row.random(batch, *shape, head_dim, grad=row.backward) for shape in shapes],
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path, help="the benchmark's --json output")
    parser.add_argument("output", type=Path)
    parser.add_argument("--peer", choices=PEERS, default="flex")
    options = parser.parse_args()

    rows = json.loads(options.benchmark.read_text(encoding="utf-8-sig"))["rows"]
    rows = [row for row in rows if row["kernel"] in KERNELS and row["parameters"].get("dtype") == "f16"]
    if not rows:
        sys.exit(f"{options.benchmark} has no attention row with dtype=f16")
    tool, create_attention = PEERS[options.peer]
    WORKLOADS.update(dict.fromkeys(KERNELS, lambda row: create_workload(row, create_attention(row))))
    pytorch.start_worker()

    timings: list[dict[str, Any]] = []
    report = {"tool": tool, "version": torch.__version__, "device": pytorch.device_name(), "rows": timings}
    has_failed = False
    for row in rows:
        try:
            microseconds = pytorch.measure(json.dumps(row), compiled=False)
        except RuntimeError as error:
            has_failed |= not isinstance(error, NotImplementedError)
            print(f"{'skipped':>13}  {row['case']}: {error!r:.300}", flush=True)
            continue
        timings.append({"case": row["case"], "us": microseconds})
        options.output.write_text(json.dumps(report, indent=1))
        print(f"{microseconds:10.1f} us  {row['case']}", flush=True)
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
