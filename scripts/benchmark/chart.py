"""Draws the ratios as an SVG bar chart, on a log scale that starts at the bare disk."""

from __future__ import annotations

import math
from html import escape
from typing import Any

from .report import number, ratios
from .systems import SYSTEMS, BenchError
from .workloads import WORKLOADS

WIDTH, LEFT, RIGHT, TOP, BOTTOM = 800, 190, 60, 84, 34
BAR, GAP = 13, 12
COLOURS = dict(zip(SYSTEMS, ("#0b6fc2", "#e0a458", "#9aa3ad", "#5b8c5a"), strict=True))
TICKS = (0.2, 0.5, 1, 2, 5, 10, 20, 50, 100, 200, 500, 1000)


def text(x: float, y: float, content: str, anchor: str = "start", size: int = 12) -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(content)}</text>'


def box(x: float, y: float, to_x: float, height: float, colour: str) -> str:
    size = f'width="{max(abs(to_x - x), 1):.1f}" height="{height}"'
    return f'<rect x="{min(x, to_x):.1f}" y="{y:.1f}" {size} fill="{colour}"/>'


def draw(results: dict[str, Any]) -> str:
    if "seconds" not in results:
        raise BenchError("the results of --scale have no chart")
    rows = {WORKLOADS[name].title: ratios(seconds) for name, seconds in results["seconds"].items()}
    systems = list(next(iter(rows.values())))
    low = min(1, *(ratio.low for row in rows.values() for ratio in row.values()))
    high = max(2, *(ratio.high for row in rows.values() for ratio in row.values()))
    pitch = len(systems) * BAR + GAP
    end = TOP + len(rows) * pitch

    def x_of(ratio: float) -> float:
        return LEFT + (WIDTH - LEFT - RIGHT) * math.log(ratio / low) / math.log(high / low)

    parts = [box(0, 0, WIDTH, end + BOTTOM, "#fff")]
    parts.append(text(16, 26, "Time taken, as a multiple of the bare disk's. Shorter is better.", size=15))
    for index, system in enumerate(systems):
        x = 16 + 130 * index
        parts += [box(x, 40, x + 12, 12, COLOURS[system]), text(x + 18, 50, system)]
    for tick in (tick for tick in TICKS if low <= tick <= high):
        parts.append(box(x_of(tick), TOP - 6, x_of(tick), end - TOP, "#555" if tick == 1 else "#e3e6ea"))
        parts.append(text(x_of(tick), TOP - 11, f"{tick}×", "middle", 11))
    for index, (title, row) in enumerate(rows.items()):
        top = TOP + index * pitch
        parts.append(text(LEFT - 12, top + (pitch - GAP) / 2 + 4, title, "end"))
        for place, (system, ratio) in enumerate(row.items()):
            y = top + place * BAR
            parts.append(box(x_of(1), y, x_of(ratio.median), BAR - 2, COLOURS[system]))
            parts.append(box(x_of(ratio.low), y + 5, x_of(ratio.high), 1, "#222"))
            parts.append(text(x_of(max(ratio.high, 1)) + 5, y + 9.5, number(ratio.median), size=11))
    parts.append(text(16, end + 8, "Bars are medians, and lines span the rounds.", size=11))
    parts.append(text(16, end + 23, results["machine"], size=11))
    head = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {end + BOTTOM}" width="{WIDTH}"'
    return "\n".join([f'{head} font-family="sans-serif" fill="#222">', *parts, "</svg>\n"])
