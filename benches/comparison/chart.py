"""One picture of every ratio and its goal. Only this needs matplotlib."""

import re
from collections import defaultdict
from pathlib import Path

import matplotlib  # type: ignore
from matplotlib.figure import Figure  # type: ignore

from .results import Cell, Results

TICKS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5]


def lines_of(results: Results) -> dict[str, list[Cell]]:
    lines: dict[str, list[Cell]] = defaultdict(list)
    for table in (table for section in results.values() for table in section.tables if table.label):
        for cell in table.cells:
            lines[table.label.format(row=re.sub(r" \(goal.*", "", cell.row))].append(cell)
    return lines


def draw(results: Results, path: Path) -> None:
    lines = lines_of(results)
    cells = [(cell, height) for height, line in enumerate(lines.values()) for cell in line if cell.ratio]
    figure = Figure(figsize=(9.5, 1.2 + 0.33 * len(lines)), layout="constrained")
    axes = figure.subplots()
    goals = sorted({(cell.goal, height) for cell, height in cells})
    marks = [
        ("meets its goal", "o", "#0072b2", [(cell.ratio, at) for cell, at in cells if not cell.misses]),
        ("misses it", "X", "#d55e00", [(cell.ratio, at) for cell, at in cells if cell.misses]),
    ]
    for label, marker, colour, points in marks:
        axes.scatter([x for x, _ in points], [y for _, y in points], 36, colour, marker, alpha=0.7, label=label)
    axes.scatter([x for x, _ in goals], [y for _, y in goals], 260, "black", "|", label="goal")
    axes.axvline(1, color="grey", linewidth=1)
    axes.set_xscale("log")
    low, high = axes.get_xlim()
    ticks = [tick for tick in TICKS if low <= tick <= high]
    axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    axes.set_yticks(range(len(lines)), list(lines))
    axes.invert_yaxis()
    axes.set_xlabel("atmi's time over the peer's (left is faster)")
    axes.grid(alpha=0.25)
    axes.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False)
    # The same figures give the same bytes.
    with matplotlib.rc_context({"svg.hashsalt": "atmi", "svg.fonttype": "none"}):
        figure.savefig(path, metadata={"Date": None, "Creator": None})
