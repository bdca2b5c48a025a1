"""Times the workloads. A round runs one on each system in turn, so that a busy moment hits them alike."""

from __future__ import annotations

import os
import time
from typing import Any

from .systems import BARE, FLOOR, OURS, BenchError, Place, build_floor, open_scratch, progress, shell
from .workloads import SEED, WORKLOADS, Workload


def time_rounds(workload: Workload, places: list[Place], rounds: int) -> dict[str, list[float]]:
    seconds: dict[str, list[float]] = {place.name: [] for place in places}
    for number in range(rounds):
        first = number % len(places)  # so that no system always follows the same one
        for place in places[first:] + places[:first]:
            place.run(workload.prepare)
            if workload.remount:
                place.unmount()
                place.mount()
            seconds[place.name].append(place.run(workload.timed))
            if workload.held and place.name == OURS and (place.source / workload.held).exists():
                raise BenchError(f"{workload.held} was not held")
    return seconds


def measure(workloads: list[str], systems: list[str], rounds: int | None) -> dict[str, Any]:
    with open_scratch() as scratch:
        progress("making the trees")
        shell(scratch, SEED)
        if FLOOR in systems:
            build_floor(scratch)
        for name in workloads:
            shell(scratch, WORKLOADS[name].inputs)
        places = [Place(scratch, name) for name in (BARE, *systems)]
        for place in places:
            shell(scratch, f"cp -a seed '{place.source.name}'")
            place.mount()
        time.sleep(1.1)  # git reads again each file that is as young as its index

        seconds = {}
        for name in workloads:
            progress(name)
            os.sync()
            seconds[name] = time_rounds(WORKLOADS[name], places, rounds or WORKLOADS[name].rounds)
        for place in places:
            place.unmount()
        files = sum(len(names) for _, _, names in os.walk(scratch.path / "seed/tree"))
    return {"files": files, "seconds": seconds}
