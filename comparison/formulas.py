"""The formulas of the benchmark as PyTorch users write them, with PyTorch's own operation where it has one.

As a script, it prints each peer's time over kernelc's for the forward and the backward kernel together.
"""

import argparse
import statistics
from collections import defaultdict
from collections.abc import Callable
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from results import Result, load
from workloads import Row, Workload

EPS = 1e-5


def compute_distillation_loss(student: Tensor, teacher: Tensor) -> Tensor:
    return F.kl_div(F.log_softmax(student, 1), F.log_softmax(teacher, 1), reduction="none", log_target=True).sum(1)


def compute_snake(x: Tensor, log_frequency: Tensor) -> Tensor:
    frequency = log_frequency.exp()
    return x + torch.sin(frequency * x).square() / frequency


def compute_clamped_swiglu(gate: Tensor, up: Tensor) -> Tensor:
    limited = gate.clamp(max=1.5)
    return limited * torch.sigmoid(1.702 * limited) * (up.clamp(-1.5, 1.5) + 1)


# The numbers of [rows, cols] and of [cols] arguments, and the function.
FORMULAS: dict[str, tuple[int, int, Callable[..., Tensor]]] = {
    "layernorm": (1, 2, lambda x, weight, bias: F.layer_norm(x, weight.shape, weight, bias, EPS)),
    "mish": (1, 0, lambda x: F.mish(x)),
    "bias_gelu": (1, 1, lambda x, bias: F.gelu(x + bias, approximate="tanh")),
    "cosine_similarity": (2, 0, lambda a, b: F.cosine_similarity(a, b)),
    "distillation": (2, 0, compute_distillation_loss),
    "huber_loss": (2, 0, lambda x, targets: F.huber_loss(x, targets, reduction="none").mean(1)),
    "dynamic_tanh": (1, 2, lambda x, weight, bias: weight * torch.tanh(0.5 * x) + bias),
    "snake": (1, 1, compute_snake),
    "clamped_swiglu": (2, 0, compute_clamped_swiglu),
    "residual_norm": (2, 1, lambda x, residual, weight: F.rms_norm(x + residual, weight.shape, 1 + weight, EPS)),
}


def create_workload(row: Row) -> Workload:
    matrix_count, vector_count, function = FORMULAS[row.kernel]
    rows, cols = row.sizes("rows", "cols")
    shapes: list[tuple[int, ...]] = [(rows, cols) for _ in range(matrix_count)]
    shapes += [(cols,)] * vector_count
    return Workload(function, lambda: [row.random(*shape, grad=row.backward) for shape in shapes])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path, nargs="+", help="the JSON of the benchmark and of pytorch.py")
    options = parser.parse_args()

    directions: dict[str, list[Result]] = defaultdict(list)
    for result in load(options.results, []).rows:
        if result.kernel in FORMULAS:
            directions[f"{result.kernel} {result.shape} {result.parameters['dtype']}"].append(result)
    speedups: dict[str, list[float]] = defaultdict(list)
    for title, results in directions.items():
        line = f"{title}: {' + '.join(f'{result.us:.1f}' for result in results)} us"
        for peer in sorted(set.intersection(*(set(result.peers) for result in results))):
            speedups[peer].append(sum(result.peers[peer] for result in results) / sum(result.us for result in results))
            line += f", {speedups[peer][-1]:.2f}x {peer}"
        print(line)
    for peer, values in speedups.items():
        print(f"geometric mean of {len(values)}: {statistics.geometric_mean(values):.2f}x {peer}")


if __name__ == "__main__":
    main()
