"""Turns measurements into ratios and Markdown tables."""

from __future__ import annotations

import json
import operator
import os
import platform
import re
import statistics
import subprocess
from pathlib import Path
from typing import Any, NamedTuple

from .cold import COMPARISONS
from .systems import BARE, FLOOR, OURS, BenchError
from .workloads import WORKLOADS

FORMAT = 1
LEGEND = "Times the bare disk: the median of the rounds, and their range."


class Ratio(NamedTuple):
    median: float
    low: float
    high: float


def ratios(seconds: dict[str, list[float]]) -> dict[str, Ratio]:
    """Each round's time over the bare disk's in the same round."""
    found = {}
    for system in (system for system in seconds if system != BARE):
        each = [ours / bare for ours, bare in zip(seconds[system], seconds[BARE], strict=True)]
        found[system] = Ratio(statistics.median(each), min(each), max(each))
    return found


def number(value: float) -> str:
    """Three digits, or all of a whole part."""
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def cell(ratio: Ratio) -> str:
    return f"{number(ratio.median)} ({number(ratio.low)}-{number(ratio.high)})"


def milliseconds(seconds: list[float]) -> str:
    return f"{statistics.median(seconds) * 1000:.0f} ms"


def describe_machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    disk = subprocess.check_output(["findmnt", "-no", "FSTYPE", "-T", "/var/tmp"], text=True).split()[-1]
    cores = f"{len(os.sched_getaffinity(0))} cores of {model[1] if model else platform.machine()}"
    return f"{cores}, Linux {platform.release()}, {disk}, load {os.getloadavg()[0]:.1f} at the start"


def load(path: Path) -> Any:
    try:
        results = json.loads(path.read_bytes())
    except ValueError:
        results = None
    if not isinstance(results, dict) or results.get("format") != FORMAT:
        raise BenchError(f"{path} is not what this version's --json writes")
    return results


def table(rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    lines = [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in rows]
    lines.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def verdict(workload: str, found: dict[str, Ratio]) -> str:
    """A workload is to beat the peers, unless it holds files, which they do not. Some have a target too."""
    target, held = WORKLOADS[workload].target, WORKLOADS[workload].held
    limits = [ratio.median for system, ratio in found.items() if system not in (OURS, FLOOR) and not held]
    limits += [target] if target else []
    if OURS not in found or not limits:
        return ""
    return f"{target or 'the peers'}: {'met' if found[OURS].median <= min(limits) else 'MISSED'}"


def rounds_won(seconds: dict[str, list[float]]) -> str:
    """Against the peer that was faster in the most rounds. About half of them is a tie."""
    ours = seconds.get(OURS, [])
    won = [sum(map(operator.lt, ours, seconds[peer])) for peer in seconds if peer not in (BARE, OURS)]
    return f"{min(won)} of {len(ours)}" if ours and won else ""


def render_keys(measured: dict[str, dict[str, list[float]]]) -> str:
    rows = [["workload", "without a key", "with one", "ratio (range)"]]
    for title, seconds in measured.items():
        each = [ours / bare for bare, ours in zip(seconds["without"], seconds["with"], strict=True)]
        times = [f"{statistics.median(seconds[way]) * 1000:.0f} ms" for way in ("without", "with")]
        rows.append([title, *times, f"{statistics.median(each):.2f} ({min(each):.2f}-{max(each):.2f})"])
    return table(rows)


def render_fetch(measured: dict[str, dict[str, list[float]]]) -> str:
    rows = [["fetch", "on the host", "direct, in a run", "brokered", "brokered / direct (range)"]]
    for title, seconds in measured.items():
        each = [ours / direct for direct, ours in zip(seconds["direct"], seconds["brokered"], strict=True)]
        times = [f"{statistics.median(one) * 1000:.0f} ms" for one in seconds.values()]
        rows.append([title, *times, f"{statistics.median(each):.2f} ({min(each):.2f}-{max(each):.2f})"])
    return table(rows)


def render_compared(measured: dict[str, dict[str, list[float]]]) -> str:
    systems = list(dict.fromkeys(system for seconds in measured.values() for system in ratios(seconds)))
    rows = [["workload", "without a guard", *systems, "target"]]
    for title, seconds in measured.items():
        found = ratios(seconds)
        cells = [cell(found[system]) if system in found else "" for system in systems]
        target = COMPARISONS[title].target if title in COMPARISONS else None
        outcome = f"{target}: {'met' if found[OURS].median <= target else 'MISSED'}" if target else ""
        rows.append([title, milliseconds(seconds[BARE]), *cells, outcome])
    return table(rows)


def render(results: dict[str, Any]) -> str:
    if "fetch" in results:
        return f"{results['machine']}\n\n{render_fetch(results['fetch'])}"
    if "compared" in results:
        return f"{results['machine']}\n{LEGEND}\n\n{render_compared(results['compared'])}"
    if "keys" in results:
        return f"{results['machine']}\n\n{render_keys(results['keys'])}"
    if trees := results.get("scale"):
        rows = [
            [name, *(f"{tree[name]:,}" if isinstance(value, int) else number(tree[name]) for tree in trees)]
            for name, value in trees[0].items()
        ]
        return f"{results['machine']}\n\n{table(rows)}"
    rows = []
    for workload, seconds in results["seconds"].items():
        found = ratios(seconds)
        rows = rows or [["workload", "bare disk", *found, "rounds won", "target"]]
        bare, cells = milliseconds(seconds[BARE]), map(cell, found.values())
        rows.append([WORKLOADS[workload].title, bare, *cells, rounds_won(seconds), verdict(workload, found)])
    return f"{results['machine']}; {results['files']:,} files\n{LEGEND}\n\n{table(rows)}"
