"""The test's side of faults.c: it lists wgctl's calls on files, makes them fail, and hears of its syncs."""

from __future__ import annotations

import contextlib
import ctypes
import enum
import mmap
import subprocess
import threading
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from fixture import WGCTL

LIBRARY = Path(WGCTL).parents[1] / "tests/stress/libfaults.so"
WHOLE_DISK = ctypes.c_ulong(-1).value


class Mode(enum.IntEnum):
    OFF = 0
    LIST = 1
    ONCE = 2  # EIO
    SAME_KIND = 3  # from then on: EMFILE for all that opens, or ENOSPC for all that writes, or else EIO
    EVERY_KIND = 4  # from then on: EIO


class Shared(ctypes.Structure):
    _fields_ = (
        *((name, ctypes.c_uint) for name in ("mode", "site", "countdown", "failing", "reports_syncs")),
        ("log_length", ctypes.c_uint),
        ("syncing", ctypes.c_ulong),
        ("folders", ctypes.c_char * 256 * 2),
        ("load", ctypes.c_char * 256),
        ("log", ctypes.c_char * (4 << 20)),
    )


@dataclass(frozen=True)
class Call:
    """Threads and timers change the order of calls, so one is known by its stack and its turn there."""

    site: int
    turn: int
    name: str
    path: str
    stack: str

    def __str__(self) -> str:
        argv = ["addr2line", "--functions", "--inlines", "--basenames", "-e", WGCTL, *self.stack.split()]
        words = subprocess.run(argv, capture_output=True, text=True, input="", check=True).stdout.splitlines()
        frames = [f"{name} {line.split()[0]}" for name, line in zip(words[::2], words[1::2], strict=True)]
        return f"{self.name}({self.path}) in {' < '.join(frames[:10])}"


class Faults:
    """For the calls beneath two folders, of each program that is started with `env`."""

    def __init__(self, file: Path, folders: tuple[Path, Path]) -> None:
        if not LIBRARY.exists():
            raise FileNotFoundError(f"no {LIBRARY}: build it with scripts/test")
        with file.open("w+b") as handle:
            handle.truncate(ctypes.sizeof(Shared))
            self._shared = Shared.from_buffer(mmap.mmap(handle.fileno(), 0))
        for field, folder in zip(self._shared.folders, folders, strict=True):
            field.value = bytes(folder)
        self._top = f"{file.parent}/"
        self.env = {"LD_PRELOAD": str(LIBRARY), "WG_FAULTS": str(file)}

    def pretend_load(self, runnable: int) -> None:
        """Has /proc/loadavg say that so many tasks want a processor."""
        file = Path(self._top, "loadavg")
        file.write_text(f"0.00 0.00 0.00 {runnable}/{runnable} 1\n")
        self._shared.load = bytes(file)

    @contextlib.contextmanager
    def armed(self, mode: Mode, call: Call | None = None) -> Iterator[None]:
        shared = self._shared
        shared.site, shared.countdown = (call.site, call.turn) if call else (0, 0)
        shared.failing = shared.log_length = 0
        shared.mode = mode
        try:
            yield
        finally:
            shared.mode = Mode.OFF

    def calls(self) -> list[Call]:
        """All that were listed, or the chosen one if it came."""
        log = ctypes.string_at(ctypes.addressof(self._shared) + Shared.log.offset, self._shared.log_length)
        calls, turns = [], Counter[str]()
        for site, name, path, stack in (line.split("\t") for line in log.decode().split("\n")[:-1]):
            turns[site] += 1
            calls.append(Call(int(site), turns[site], name, path.removeprefix(self._top), stack))
        return calls

    @contextlib.contextmanager
    def hearing_syncs(self, synced: Callable[[int], None]) -> Iterator[None]:
        """`synced` gets an inode number or WHOLE_DISK, while all of the program's calls on files wait."""
        shared, done = self._shared, threading.Event()

        def listen() -> None:
            try:
                while not done.wait(0.0003):
                    if shared.syncing:
                        synced(shared.syncing)
                        shared.syncing = 0
            finally:
                shared.reports_syncs = False

        shared.syncing, shared.reports_syncs = 0, True
        with ThreadPoolExecutor(1) as pool:
            listener = pool.submit(listen)
            try:
                yield
            finally:
                done.set()
                listener.result()
