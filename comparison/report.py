"""Merges the JSON of the benchmark and of its peers into Markdown tables, and draws the chart."""

import argparse
from collections.abc import Iterable
from pathlib import Path
from statistics import geometric_mean

from chart import chart
from results import OURS, Result, Results, load


def table(header: list[str], rows: Iterable[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows))


def microseconds(us: float | None) -> str:
    return "" if us is None else f"{us:,.0f}" if us >= 100 else f"{us:.1f}"


def rate(row: Result) -> str:
    return f"{row.copy_share:.0%} of copy" if row.memory_bound else f"{row.tflops:.1f} TFLOP/s"


def times(results: Results) -> str:
    def cells(row: Result) -> list[str]:
        timings = [row.us, *(row.peers.get(peer) for peer in results.peers)]
        best = min(us for us in timings if us is not None)
        marked = [f"**{microseconds(us)}**" if us == best and row.peers else microseconds(us) for us in timings]
        return [row.kernel, row.shape, row.settings, *marked, rate(row), f"{row.scratch_bytes / 2**20:.1f}"]

    header = ["kernel", "shape", "parameters", OURS, *results.peers, "our rate", "our scratch, MiB"]
    return table(header, map(cells, results.rows))


def means(results: Results) -> str:
    lines = []
    for peer in results.peers:
        for bound in ("memory", "arithmetic"):
            rows = [row for row in results.rows if peer in row.peers and row.memory_bound == (bound == "memory")]
            if speedups := [row.speedup(peer) for row in rows]:
                counts = [str(len(rows)), str(sum(speedup < 1 for speedup in speedups))]
                lines.append([peer, bound, *counts, f"{geometric_mean(speedups):.2f}x", f"{min(speedups):.2f}x"])
    return table(["against", "bound by", "rows", "lost", "geometric mean speed-up", "worst"], lines)


def gaps(results: Results, count: int) -> list[str]:
    """The worst rows by each measure."""
    memory = sorted((row for row in results.rows if row.memory_bound), key=lambda row: row.copy_share)
    arithmetic = sorted((row for row in results.rows if not row.memory_bound), key=lambda row: row.tflops or 0)
    rankings = [("rate", [(row, rate(row)) for row in rows]) for rows in (memory, arithmetic)]
    for peer in results.peers:
        rows = sorted((row for row in results.rows if peer in row.peers), key=lambda row: row.speedup(peer))
        rankings.append((f"speed-up over {peer}", [(row, f"{row.speedup(peer):.2f}x") for row in rows]))
    return [
        table(["row", "µs", measure], ([row.title, microseconds(row.us), value] for row, value in ranked[:count]))
        for measure, ranked in rankings
        if ranked
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="+", help="JSON from the benchmark, pytorch.py and burn/")
    parser.add_argument("--filter", default="", help="only the rows that hold all of these words")
    parser.add_argument("--gaps", type=int, metavar="N", help="rank the N worst rows in place of listing all")
    parser.add_argument("--chart", type=Path, metavar="SVG", help="also draw the speed-ups")
    options = parser.parse_args()

    results = load(options.files, options.filter.split())
    sections = [f"Median microseconds on {results.device}, which copied {results.copy_gb_per_s:,.0f} GB/s."]
    sections += gaps(results, options.gaps) if options.gaps else [times(results)]
    if results.peers:
        sections.append(means(results))
    print("\n\n".join(sections))
    if options.chart:
        options.chart.write_text(chart(results), encoding="utf-8")


if __name__ == "__main__":
    main()
