"""The file systems that are compared, and running commands on them."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from scratch import Scratch, find_wgctl, mounts_under, processes_of, wait

BARE = "bare"
OURS = "writeguard"
FLOOR = "FUSE alone"
COMMAND_TIMEOUT_S = 900


class BenchError(Exception):
    pass


@dataclass(frozen=True)
class System:
    mount: str
    unmount: str = 'fusermount3 -u "$MNT"'


# Each has its default settings and writes to the real tree: fuse-overlayfs gets it as its upper layer, so
# that it pays for no copy-up. writeguard's defaults include the guard, the audit log and undo.
SYSTEMS = {
    OURS: System('"$WGCTL" mount "$SRC" "$MNT"', '"$WGCTL" unmount "$MNT"'),
    "bindfs": System('bindfs --no-allow-other "$SRC" "$MNT"'),
    "fuse-overlayfs": System(
        'mkdir -p lower work; fuse-overlayfs -o "lowerdir=$S/lower,upperdir=$SRC,workdir=$S/work" "$MNT"'
    ),
    FLOOR: System('./passthrough "$SRC" "$MNT"'),
}
COMPLETE = [name for name in SYSTEMS if name != FLOOR]  # those that can do every workload


def progress(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


@contextlib.contextmanager
def open_scratch() -> Iterator[Scratch]:
    scratch = Scratch(4 * 3600)
    try:
        scratch.env.update(S=str(scratch.path), WGCTL=find_wgctl())
        (scratch.path / "home/.gitconfig").write_text(
            "[user]\nname = t\nemail = t@example.invalid\n[gc]\nauto = 0\n[init]\ndefaultBranch = main\n"
        )
        yield scratch
    finally:
        troubles = scratch.close()
    if troubles:
        raise BenchError("\n".join(troubles))


def shell(scratch: Scratch, script: str, cwd: Path | None = None, **env: str) -> float:
    """Runs bash, which must succeed, and returns the seconds that it took."""
    start = time.perf_counter()
    result = scratch.run(["bash", "-ec", script], cwd or scratch.path, COMMAND_TIMEOUT_S, env)
    seconds = time.perf_counter() - start
    if result.returncode:
        raise BenchError(f"`{script}` failed in {cwd or scratch.path}:\n{result.stderr[-2000:]}")
    return seconds


def build_floor(scratch: Scratch) -> None:
    flags = "-O2 -D_GNU_SOURCE -DFUSE_USE_VERSION=35"
    script = f'cc {flags} -o passthrough "$SOURCE" $(pkg-config --cflags --libs fuse3)'
    shell(scratch, script, SOURCE=str(Path(__file__).with_name("passthrough.c")))


class Place:
    """A tree of its own in the scratch folder, seen through one of SYSTEMS or as the bare disk."""

    def __init__(self, scratch: Scratch, name: str) -> None:
        self.scratch, self.name = scratch, name
        self.source = scratch.path / f"{name}.src"
        self.view = self.source if name == BARE else scratch.path / f"{name}.mnt"
        self.daemons: set[int] = set()

    def run(self, script: str) -> float:
        return shell(self.scratch, script, self.view)

    def mount(self) -> float:
        """Returns the seconds until the mount was ready."""
        if self.name == BARE:
            return 0
        self.view.mkdir(exist_ok=True)
        before = set(processes_of(self.scratch.path))
        seconds = shell(self.scratch, SYSTEMS[self.name].mount, SRC=str(self.source), MNT=str(self.view))
        self.daemons = set(processes_of(self.scratch.path)) - before
        if not mounts_under(self.view):
            raise BenchError(f"{self.name} returned without a mount at {self.view}")
        return seconds

    def unmount(self) -> None:
        if self.name != BARE:
            shell(self.scratch, SYSTEMS[self.name].unmount, MNT=str(self.view))
        for pid in self.daemons:
            wait(pid, 60)
