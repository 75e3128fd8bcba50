"""The JSON of the benchmark and of its peers, merged by row."""

import json
from dataclasses import dataclass, field
from pathlib import Path

OURS = "kernelc"


@dataclass
class Result:
    """One row. `peers` holds each other tool's microseconds."""

    kernel: str
    parameters: dict[str, str]
    fields: dict[str, float]
    us: float
    copy_share: float
    tflops: float | None
    scratch_bytes: int
    peers: dict[str, float] = field(default_factory=dict)

    @property
    def memory_bound(self) -> bool:
        return self.tflops is None

    @property
    def shape(self) -> str:
        # A zero is a stride or an index that was left at its default.
        sizes = (value for value in self.fields.values() if isinstance(value, int) and value > 0)
        return "\N{MULTIPLICATION SIGN}".join(map(str, sizes))

    @property
    def settings(self) -> str:
        parameters = {"dtype": "f32"} | self.parameters
        bare = ("dtype", "activation")
        return " ".join(
            value if name in bare or value.startswith("q") else f"{name}={value}" for name, value in parameters.items()
        )

    @property
    def title(self) -> str:
        return f"{self.kernel} {self.shape} {self.settings}"

    def speedup(self, peer: str) -> float:
        return self.peers[peer] / self.us


@dataclass
class Results:
    device: str
    copy_gb_per_s: float
    peers: list[str]
    rows: list[Result]


def load(paths: list[Path], words: list[str]) -> Results:
    """The rows whose case holds all of `words`. Where files of one tool share a row, the last one counts."""
    reports = [json.loads(path.read_text(encoding="utf-8-sig")) for path in paths]
    ours = [report for report in reports if report["tool"] == OURS]
    if not ours:
        raise SystemExit("none of the files is the benchmark's own; write one with its --json option")
    names = ("kernel", "parameters", "fields", "us", "copy_share", "tflops", "scratch_bytes")
    rows = {
        row["case"]: Result(*(row[name] for name in names))
        for report in ours
        for row in report["rows"]
        if all(word in row["case"] for word in words)
    }
    if not rows:
        raise SystemExit("no row matches the filter")
    for report in reports:
        for row in report["rows"]:
            if report["tool"] != OURS and row["case"] in rows:
                rows[row["case"]].peers[report["tool"]] = row["us"]
    tools = dict.fromkeys(report["tool"] for report in reports)
    peers = [tool for tool in tools if any(tool in row.peers for row in rows.values())]
    return Results(ours[-1]["device"], ours[-1]["copy_gb_per_s"], peers, list(rows.values()))
