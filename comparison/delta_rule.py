"""Times the delta-rule rows of the benchmark's JSON output in flash-linear-attention, as `pytorch.py` times the others.

Needs CUDA and the package `fla-core`. Its first run takes minutes, while Triton tunes its kernels.
"""

import argparse
import json
import sys
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from fla.ops.gated_delta_rule import chunk_gated_delta_rule
from torch import Tensor

import pytorch
from workloads import WORKLOADS, Row, Workload

KERNELS = ("gated_delta_rule_forward", "gated_delta_rule_backward")


def create_workload(row: Row) -> Workload:
    batch, tokens, heads, key_heads = row.sizes("batch", "tokens", "heads", "key_heads")
    key_dim, value_dim = row.sizes("key_dim", "value_dim")

    def run_forward(*inputs: Tensor) -> Tensor:
        return chunk_gated_delta_rule(*inputs, scale=row.fields["scale"])[0]

    def create_arguments() -> list[Tensor | None]:
        q, k = (F.normalize(row.random(batch, tokens, key_heads, key_dim), dim=-1) for _ in range(2))
        v = row.random(batch, tokens, heads, value_dim)
        log_decay, beta = -0.1 * torch.rand(batch, tokens, heads), torch.rand(batch, tokens, heads)
        return [tensor.requires_grad_(row.backward) for tensor in (q, k, v, log_decay, beta)]

    return Workload(run_forward, create_arguments)


def is_comparable(row: dict[str, Any]) -> bool:
    """The peer multiplies f32 as TF32, and takes segments as lengths, which the benchmark's output lacks."""
    parameters = row["parameters"]
    return row["kernel"] in KERNELS and parameters.get("dtype") == "f16" and parameters.get("segments") != "true"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path, help="the benchmark's --json output")
    parser.add_argument("output", type=Path)
    options = parser.parse_args()

    rows = list(filter(is_comparable, json.loads(options.benchmark.read_text(encoding="utf-8-sig"))["rows"]))
    if not rows:
        sys.exit(f"{options.benchmark} has no delta-rule row with dtype=f16 and without segments")
    if not torch.cuda.is_available():
        sys.exit("flash-linear-attention needs a CUDA device, and PyTorch finds none")
    WORKLOADS.update(dict.fromkeys(KERNELS, create_workload))
    pytorch.start_worker()

    timings: list[dict[str, Any]] = []
    report = {"tool": "FLA", "version": version("fla-core"), "device": pytorch.device_name(), "rows": timings}
    for row in rows:
        try:
            microseconds = pytorch.measure(json.dumps(row), compiled=False)
        except RuntimeError as error:
            # It refuses the backward pass on Hopper under some versions of Triton.
            print(f"{'failed':>13}  {row['case']}: {error}", flush=True)
            continue
        timings.append({"case": row["case"], "us": microseconds})
        options.output.write_text(json.dumps(report, indent=1))
        print(f"{microseconds:10.1f} us  {row['case']}", flush=True)
    sys.exit(len(timings) < len(rows))


if __name__ == "__main__":
    main()
