"""Times what a fresh `wgctl run` pays before the kernel has cached anything, and what held files cost."""

from __future__ import annotations

import os
from dataclasses import dataclass

from scratch import Scratch

from .systems import (
    BARE,
    COMMAND_TIMEOUT_S,
    FLOOR,
    OURS,
    BenchError,
    build_floor,
    open_scratch,
    progress,
    shell,
)
from .workloads import SEED

ROUNDS = 9
IDLE_S = 3  # an agent takes longer than this to start and to think

# `timed` prints the microseconds of its own command alone.
PRELUDE = f"""
timed() {{ local t=${{EPOCHREALTIME/./}}; "$@" >/dev/null; echo $((${{EPOCHREALTIME/./}} - t)); }}
search() {{ rg -c zzyzx . || test $? = 1; }}
inside() {{ "$WGCTL" run -q --ro "$S/venv.tar" -- bash -ec "$(declare -f timed search); $*"; }}
idle() {{ inside "sleep {IDLE_S}; $*"; }}
unguarded() {{ "$S/passthrough" . "$S/mnt"; (cd "$S/mnt"; "$@"); fusermount3 -u "$S/mnt"; }}
"""
VENV = """
mkdir -p .venv/lib; echo 'home = /usr/bin' >.venv/pyvenv.cfg; cp -r tree .venv/lib
tar -cf "$S/venv.tar" .venv; rm -r .venv; echo /.venv >>.git/info/exclude
sleep 1.1; git status -s  # git reads again each file that is as young as its index
"""
UNPACK = 'tar --no-same-owner -xf "$S/venv.tar"'
CLEAR = '"$WGCTL" reject --all >/dev/null; rm -rf .venv'


@dataclass(frozen=True)
class Comparison:
    bare: str
    guarded: str
    target: float | None = None
    floor: str | None = None

    def scripts(self) -> dict[str, str]:
        return {BARE: self.bare, OURS: self.guarded, **({FLOOR: self.floor} if self.floor else {})}


def reading(name: str, command: str, target: float) -> dict[str, Comparison]:
    timed = f"timed {command}"
    return {
        f"first {name}": Comparison(timed, f"inside {timed}", target, f"unguarded {timed}"),
        f"first {name}, after {IDLE_S} s": Comparison(timed, f"idle {timed}"),
    }


COMPARISONS = {
    "run -- true, against bubblewrap alone": Comparison(
        "timed bwrap --unshare-all --dev-bind / / --proc /proc true", 'timed "$WGCTL" run -q -- true', 6
    ),
    **reading("git status", "git --no-optional-locks status -s", 2.5),
    **reading("rg", "search", 3),
    **reading("find", "find . -size +1M", 2.5),
    "unpacking the tree as held files": Comparison(
        f"{CLEAR}; timed {UNPACK}", f"{CLEAR}; inside timed {UNPACK}", 3, f"{CLEAR}; unguarded timed {UNPACK}"
    ),
    "approving them, against unpacking and syncing": Comparison(
        f"{CLEAR}; timed sh -c '{UNPACK}; sync -f .'",
        f'{CLEAR}; inside {UNPACK}; sync -f .; timed "$WGCTL" approve --all --yes',
        1.5,
    ),
}


def seconds_of(scratch: Scratch, script: str) -> float:
    result = scratch.run(["bash", "-ec", PRELUDE + script], scratch.path / "seed", COMMAND_TIMEOUT_S)
    if result.returncode:
        raise BenchError(f"`{script}` failed:\n{result.stderr[-2000:]}")
    return int(result.stdout) / 1e6


def measure(rounds: int | None) -> dict[str, dict[str, list[float]]]:
    seconds: dict[str, dict[str, list[float]]] = {}
    with open_scratch() as scratch:
        progress("making the tree")
        build_floor(scratch)
        shell(scratch, "mkdir mnt" + SEED + VENV)
        for title, each in COMPARISONS.items():
            progress(title)
            os.sync()
            seconds[title] = {system: [] for system in each.scripts()}
            for _ in range(rounds or (ROUNDS if each.target else 3)):
                for system, script in each.scripts().items():
                    seconds[title][system].append(seconds_of(scratch, script))
    return seconds
