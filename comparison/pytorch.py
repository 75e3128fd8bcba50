"""Times the rows of the benchmark's JSON output in PyTorch, by CUDA graph replay, and writes JSON of the same form.

Without CUDA it uses the CPU and the wall clock, which serves only to try the script.
"""

import argparse
import json
import multiprocessing
import os
import statistics
import sys
import time
from collections.abc import Callable
from concurrent.futures import Future, ProcessPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

import torch

from formulas import FORMULAS, create_workload
from workloads import Row, Workload, workload

SAMPLES = 11


def start_worker() -> None:
    if torch.cuda.is_available():
        # Backward runs on its forward's stream, and the default stream cannot be captured.
        torch.cuda.set_stream(torch.cuda.Stream())


@cache
def prepare(row_json: str, compiled: bool) -> Workload:
    row = json.loads(row_json)
    create = create_workload if row["kernel"] in FORMULAS else workload
    work = create(Row(row["kernel"], row["parameters"], row["fields"]))
    if compiled:
        # All rows of a kernel share a code object, and a backward graph runs more than once.
        torch._dynamo.config.recompile_limit = torch._dynamo.config.accumulated_recompile_limit = 10_000
        torch._functorch.config.donated_buffer = False
        work.function = torch.compile(work.function, dynamic=False, fullgraph=True)
    return work


def bind(work: Workload) -> Callable[[], object]:
    """The call to time, on tensors of its own."""
    with torch.device("cuda" if torch.cuda.is_available() else "cpu"):
        arguments = work.arguments()
    trained = [tensor for tensor in arguments if tensor is not None and tensor.requires_grad]
    if not trained:
        return lambda: work.function(*arguments)
    result = work.function(*arguments)
    outputs = result if isinstance(result, tuple) else (result,)
    gradients = [torch.randn_like(output) for output in outputs]
    return lambda: torch.autograd.grad(outputs, trained, gradients, retain_graph=True)


def warm_up(row_json: str, compiled: bool) -> None:
    bind(prepare(row_json, compiled))()
    if torch.cuda.is_available():
        torch.cuda.synchronize()
        torch.cuda.empty_cache()


def graph_timer(run: Callable[[], None]) -> Callable[[], float]:
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        run()

    def seconds() -> float:
        start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
        # The first replay keeps the GPU busy while the second is launched.
        graph.replay()
        start.record()
        graph.replay()
        end.record()
        end.synchronize()
        return start.elapsed_time(end) / 1e3

    return seconds


def wall_timer(run: Callable[[], None]) -> Callable[[], float]:
    def seconds() -> float:
        start = time.perf_counter()
        run()
        return time.perf_counter() - start

    return seconds


def measure(row_json: str, compiled: bool) -> float:
    """Median microseconds for one call, rotating among as many copies of the tensors as the benchmark did."""
    row = json.loads(row_json)
    copies = [bind(prepare(row_json, compiled)) for _ in range(row["copies"])]
    results = [call() for call in copies]

    def run() -> None:
        for turn in range(row["calls"]):
            # Holding on to a result stops the next call from writing to the same, cached, memory.
            results[turn % len(copies)] = copies[turn % len(copies)]()

    timer = graph_timer(run) if torch.cuda.is_available() else wall_timer(run)
    return statistics.median(timer() for _ in range(SAMPLES)) * 1e6 / row["calls"]


def device_name() -> str:
    return torch.cuda.get_device_name() if torch.cuda.is_available() else "CPU"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("benchmark", type=Path, help="the benchmark's --json output")
    parser.add_argument("output", type=Path)
    parser.add_argument("--compile", action="store_true", help="time torch.compile in place of eager mode")
    parser.add_argument("--filter", default="", help="only the rows that hold all of these words")
    parser.add_argument("--jobs", type=int, default=os.cpu_count(), help="processes that compile at once")
    options = parser.parse_args()

    rows = json.loads(options.benchmark.read_text(encoding="utf-8-sig"))["rows"]
    rows = [row for row in rows if all(word in row["case"] for word in options.filter.split())]
    if not rows:
        sys.exit("no row matches the filter")
    os.environ["TORCHINDUCTOR_COMPILE_THREADS"] = "1"
    # A pool of one process each, since a row must be timed by the process that compiled it.
    workers = [
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), start_worker)
        for _ in range(min(options.jobs, len(rows)) if options.compile else 1)
    ]
    jobs = [(row, workers[index % len(workers)]) for index, row in enumerate(rows)]
    warm_ups: list[Future[None]] = [worker.submit(warm_up, json.dumps(row), options.compile) for row, worker in jobs]
    failures = [future.exception() for future in warm_ups]

    report: dict[str, Any] = {
        "tool": "torch.compile" if options.compile else "PyTorch",
        "version": torch.__version__,
        "device": workers[0].submit(device_name).result(),
        "rows": [],
    }
    failed = False
    for (row, worker), failure in zip(jobs, failures, strict=True):
        if failure is None:
            timing = worker.submit(measure, json.dumps(row), options.compile)
            failure = timing.exception()
        if failure is None:
            report["rows"].append({"case": row["case"], "us": timing.result()})
            options.output.write_text(json.dumps(report, indent=1))
            print(f"{timing.result():10.1f} us  {row['case']}", flush=True)
        else:
            failed |= not isinstance(failure, NotImplementedError)
            print(f"{'skipped':>13}  {row['case']}: {failure!r:.300}", flush=True)
    sys.exit(failed)


if __name__ == "__main__":
    main()
