"""Measures the daemon on a very large tree: mount time, memory, idle CPU, and agents side by side."""

from __future__ import annotations

import multiprocessing
import os
import re
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from .systems import OURS, BenchError, Place, open_scratch, progress, shell

Figures = dict[str, float]

FILES_PER_FOLDER = 100
HELD_FOLDER = ".claude/skills/large"
AGENTS = 8
SPELL_S = 3
LARGE_MIB = 512
MIB = 1 << 20
PACKAGES = 4200
SHOWN = 100_000
COMMIT = "git -c user.name=a -c user.email=a@example.invalid -c gc.auto=0 commit -qm first"
GLOB_HOOK = 'for d in packages/*; do "$d/lint.sh"; (cd "$d" && npm test); done\n./tools/check.sh\n'


def fill(top: Path, files: int, content: bytes = b"") -> None:
    for number in range(files):
        group, name = divmod(number, FILES_PER_FOLDER)
        folder = f"{top}/group-{group // 100}/module-{group % 100}"
        if name == 0:
            os.makedirs(folder)
        with open(f"{folder}/source-file-{name}.c", "wb", buffering=0) as file:
            file.write(content and b"%s %d\n" % (content, number))


def total(place: Place, pattern: str, files: str) -> int:
    """Adds up a field of /proc over the daemon's processes."""
    texts = [path.read_text() for pid in place.daemons for path in Path(f"/proc/{pid}").glob(files)]
    if not texts:
        raise BenchError("the daemon is gone")
    return sum(int(value) for text in texts for value in re.findall(pattern, text))


def resident(place: Place) -> int:
    return total(place, r"VmRSS:\s+(\d+)", "status") * 1024


def cpu_seconds(place: Place) -> float:
    return total(place, r"^(\d+)", "task/*/schedstat") / 1e9


def await_rest(place: Place) -> None:
    """Returns when the daemon has done nothing for two seconds, or after a minute."""
    for _ in range(30):
        before = cpu_seconds(place)
        time.sleep(2)
        if cpu_seconds(place) - before < 0.002:
            return


def measure_mounting(place: Place, label: str) -> Figures:
    """Medians of five rounds, each a `find` on the bare disk and then a mount. The last mount stays."""
    rounds = []
    for number in range(5):
        if number:
            place.unmount()
        rounds.append((shell(place.scratch, "find . >/dev/null", place.source), place.mount()))
    return {
        f"{label}, s": statistics.median(mount for _, mount in rounds),
        f"{label}, times a find": statistics.median(mount / find for find, mount in rounds),
    }


def measure_memory(place: Place) -> Figures:
    at_mount = resident(place)
    walk = place.run('find tree -printf "%s\\n" | wc -l >"$S/count"')
    inodes = int((place.scratch.path / "count").read_text())
    await_rest(place)
    walked = resident(place)

    before = cpu_seconds(place)
    time.sleep(SPELL_S)
    idle = (cpu_seconds(place) - before) / SPELL_S

    # The host takes the tree away, so the kernel forgets its inodes. Dropping caches would need root.
    (place.source / "tree").rename(place.scratch.path / "away")
    await_rest(place)
    forgotten = resident(place)
    (place.scratch.path / "away").rename(place.source / "tree")
    await_rest(place)
    return {
        "first find through the mount, s": walk,
        "memory after mounting, MiB": at_mount / MIB,
        "memory after that find, MiB": walked / MIB,
        "memory for each inode, bytes": (walked - at_mount) / inodes,
        "memory after forget, MiB": forgotten / MIB,
        "idle CPU, %": 100 * idle,
    }


def agent(folder: Path, stop: Path) -> list[float]:
    """Saves and deletes a small file until `stop` exists, and returns how long each time took."""
    folder.mkdir(parents=True, exist_ok=True)
    seconds: list[float] = []
    while not (seconds and stop.exists()):
        start = time.perf_counter()
        (folder / "new").write_bytes(b"x" * 1000)
        (folder / "new").rename(folder / "saved").unlink()
        seconds.append(time.perf_counter() - start)
    return seconds


def agents_during(
    place: Place, label: str, count: int, action: Callable[[], object], held: int = 0
) -> Figures:
    """The first `held` of the agents save in a guarded folder."""
    stop = place.scratch.path / "stop"
    stop.unlink(missing_ok=True)
    folders = [
        place.view / (f".vscode/{number}" if number < held else f"agent-{number}") for number in range(count)
    ]
    with ProcessPoolExecutor(count, multiprocessing.get_context("fork")) as pool:
        futures = [pool.submit(agent, folder, stop) for folder in folders]
        try:
            action()
        finally:
            stop.touch()
        agents = [future.result() for future in futures]
    figures = {
        f"{label}: saves a second": sum(len(seconds) / sum(seconds) for seconds in agents),
        f"{label}: slowest save, ms": 1000 * max(max(seconds) for seconds in agents[held:]),
    }
    if held:
        figures[f"{label}: slowest held save, ms"] = 1000 * max(max(seconds) for seconds in agents[:held])
    return figures


def measure_large_copy(place: Place) -> Figures:
    """The first change to a file copies it for undo."""
    shell(place.scratch, f"head -c {LARGE_MIB}M /dev/zero >large", place.source)
    label = f"{AGENTS} agents beside a copy of {LARGE_MIB} MiB for undo"
    return agents_during(place, label, AGENTS, lambda: place.run("sleep 1; echo >>large"))


def measure_large_rename(place: Place) -> Figures:
    """In a folder of its own, since the kernel locks the one in which a name changes."""
    shell(place.scratch, "mkdir outer; mv tree outer", place.source)
    await_rest(place)
    label = f"{AGENTS} agents beside a rename of the tree"
    return agents_during(place, label, AGENTS, lambda: place.run("sleep 1; mv outer/tree outer/renamed"))


def measure_held(place: Place, held: int) -> Figures:
    def approve() -> None:
        figures["approving them, s"] = shell(
            place.scratch, f'"$WGCTL" approve --yes {HELD_FOLDER}', place.source
        )

    def arrived() -> int:
        return sum(len(names) for _, _, names in os.walk(place.source / HELD_FOLDER))

    start = time.perf_counter()
    fill(place.view / HELD_FOLDER, held, b"held")
    figures = {"held files": held, "writing them, s": time.perf_counter() - start}
    figures["status with them, s"] = shell(place.scratch, '"$WGCTL" status', place.source)
    if arrived():
        raise BenchError(f"{HELD_FOLDER} was not held")
    place.unmount()
    figures |= measure_mounting(place, "mount with them")
    await_rest(place)
    figures["memory with them, MiB"] = resident(place) / MIB
    place.run(f"find {HELD_FOLDER} >/dev/null")
    await_rest(place)
    figures["memory with them and their inodes, MiB"] = resident(place) / MIB
    figures |= agents_during(place, f"{AGENTS} agents beside the approval", AGENTS, approve, held=2)
    if arrived() != held:
        raise BenchError(f"{arrived()} of {held} approved files reached the host")
    place.unmount()
    place.mount()
    await_rest(place)
    figures["memory at the next mount, MiB"] = resident(place) / MIB
    return figures


def measure_held_status(held: int) -> Figures:
    """Medians of five rounds, each a `git status` of as many files and then a command of ours."""
    with open_scratch() as scratch:
        place, bare = Place(scratch, OURS), scratch.path / "bare"
        fill(bare, held, b"held")
        shell(scratch, f"git init -q; git add -A; sleep 1; git status; {COMMIT}", bare)
        place.source.mkdir(exist_ok=True)
        shell(scratch, "git init -q", place.source)
        place.mount()
        fill(place.view / HELD_FOLDER, held, b"held")

        def against_git(label: str, command: str) -> Figures:
            first = shell(scratch, command, place.source)
            rounds = [
                (shell(scratch, "git status", bare), shell(scratch, command, place.source)) for _ in range(5)
            ]
            label = f"{label} with {held:,} held files"
            return {
                f"{label}, the first, s": first,
                f"{label}, s": statistics.median(ours for _, ours in rounds),
                f"{label}, times a git status": statistics.median(ours / git for git, ours in rounds),
            }

        figures = against_git("status from a daemon", '"$WGCTL" status')
        place.unmount()
        figures |= against_git("status without a daemon", '"$WGCTL" status')
        return figures | against_git("run -- true", '"$WGCTL" run --quiet -- true')


def making_packages(hook: str) -> float:
    """How long the agent takes to make many folders in a repository with this pre-commit hook."""
    with open_scratch() as scratch:
        place = Place(scratch, OURS)
        (place.source / "packages").mkdir(parents=True)
        shell(scratch, "git init -q; mkdir -p .git/hooks", place.source)
        (place.source / ".git/hooks/pre-commit").write_text(hook)
        place.mount()
        seconds = place.run(f"mkdir packages/p{{1..{PACKAGES}}}")
        place.unmount()
    return seconds


def measure_glob() -> Figures:
    """The median of five rounds, each without a hook that loops over the folders and then with it."""
    rounds = [(making_packages("true\n"), making_packages(GLOB_HOOK)) for _ in range(5)]
    label = f"{PACKAGES:,} mkdirs that a hook's glob matches"
    return {
        f"{label}, s": statistics.median(beside for _, beside in rounds),
        f"{label}, times without it": statistics.median(beside / alone for alone, beside in rounds),
    }


def measure_show(files: int) -> Figures:
    """Medians of five rounds, each a `git status` and a `wgctl show`, after a run that changed every file."""
    with open_scratch() as scratch:
        place = Place(scratch, OURS)
        fill(place.source / "tree", files)
        shell(scratch, f"git init -q; git add -A; {COMMIT}", place.source)
        place.mount()
        place.run("find tree -type f -exec sh -c 'for f; do echo x >>\"$f\"; done' sh {} +")
        place.unmount()
        show = f'"$WGCTL" show >"$S/shown"; grep -q "^{files:,} files changed" "$S/shown"'
        rounds = [
            (shell(scratch, "git status >/dev/null", place.source), shell(scratch, show, place.source))
            for _ in range(5)
        ]
    label = f"show of a run that changed {files:,} files"
    return {
        f"{label}, s": statistics.median(shown for _, shown in rounds),
        f"{label}, times a git status": statistics.median(shown / status for status, shown in rounds),
    }


def measure(files: int, repositories: int, held: int) -> Figures:
    with open_scratch() as scratch:
        progress(f"{files:,} files: making the tree")
        place = Place(scratch, OURS)
        fill(place.source / "tree", files)
        nested = f"for n in $(seq {repositories}); do git init -q nested/$n; done"
        shell(scratch, f"git init -q; {nested}; sync", place.source)

        progress(f"{files:,} files: mounting")
        figures: Figures = {"files": files, "nested repositories": repositories}
        figures |= measure_mounting(place, "mount")

        progress(f"{files:,} files: memory")
        figures |= measure_memory(place)
        progress(f"{files:,} files: agents")
        figures |= agents_during(place, "1 agent", 1, lambda: time.sleep(SPELL_S))
        figures |= agents_during(place, f"{AGENTS} agents", AGENTS, lambda: time.sleep(SPELL_S))
        figures |= measure_large_copy(place)
        figures |= measure_large_rename(place)
        progress(f"{files:,} files: held files")
        figures |= measure_held(place, held)
        place.unmount()
    progress("status with many held files")
    figures |= measure_held_status(held)
    progress("folders that a glob matches")
    figures |= measure_glob()
    progress("showing a large run")
    return figures | measure_show(min(files, SHOWN))
