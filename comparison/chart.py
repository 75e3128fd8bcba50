"""The speed-up over each peer as an SVG bar chart. Wins reach right of the axis and losses left."""

import math
from html import escape
from itertools import cycle

from results import OURS, Results

COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7")
WIDTH, LABELS_END, PLOT_START, PLOT_END, TOP = 920, 440, 490, 870, 76
BAR, GAP = 10, 8


def text(x: float, y: float, content: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(content)}</text>'


def rectangle(x: float, y: float, width: float, height: float, colour: str) -> str:
    return f'<rect x="{x:.1f}" y="{y:.1f}" width="{width:.1f}" height="{height:.1f}" fill="{colour}"/>'


def chart(results: Results) -> str:
    rows = [row for row in results.rows if row.peers]
    if not rows:
        raise SystemExit("a chart needs a peer's times; add the output of pytorch.py")
    colours = dict(zip(results.peers, cycle(COLOURS)))
    doublings = [math.log2(row.speedup(peer)) for row in rows for peer in row.peers]
    low, high = math.floor(min(-1, *doublings)), math.ceil(max(1, *doublings))
    height = TOP + sum(len(row.peers) * BAR + GAP for row in rows) + GAP

    def x_of(speedup: float) -> float:
        return PLOT_START + (math.log2(speedup) - low) / (high - low) * (PLOT_END - PLOT_START)

    title = f"Speed-up of {OURS} on {results.device}; bars to the left are losses"
    parts = [rectangle(0, 0, WIDTH, height, "white"), text(16, 26, title, size=15)]
    for index, (peer, colour) in enumerate(colours.items()):
        parts += [rectangle(16 + 150 * index, 42, BAR, BAR, colour), text(32 + 150 * index, 51, f"over {peer}")]
    for doubling in range(low, high + 1):
        x, label = x_of(2.0**doubling), f"{2**doubling}x" if doubling >= 0 else f"1/{2**-doubling}"
        colour = "#dddddd" if doubling else "#333333"
        parts += [rectangle(x - 0.5, TOP - 4, 1, height - TOP, colour), text(x, TOP - 10, label, "middle")]

    y = TOP
    for row in rows:
        parts.append(text(LABELS_END, y + len(row.peers) * BAR / 2 + 4, row.title, "end"))
        for peer in row.peers:
            speedup = row.speedup(peer)
            left, right = sorted((x_of(1), x_of(speedup)))
            x, anchor = (right + 4, "start") if speedup >= 1 else (left - 4, "end")
            parts.append(rectangle(left, y, right - left, BAR - 1, colours[peer]))
            parts.append(text(x, y + BAR - 2, f"{speedup:.2f}", anchor, size=9))
            y += BAR
        y += GAP
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif">'
    return "\n".join([opening, f"<title>{escape(title)}</title>", *parts, "</svg>\n"])
