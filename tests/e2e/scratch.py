"""A scratch folder with a home of its own, and an end to every process and mount that was started in it.

Run as a program, `scratch.py FOLDER` cleans up after a test that hangs or has died. The folder's watchdog
starts it. That has to be a process: a thread cannot help an interpreter that hangs in a page fault on a
mapped file of the mount.
"""

from __future__ import annotations

import contextlib
import os
import re
import select
import shutil
import signal
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

Word = str | os.PathLike[str]

# The environment of everything that is started in a scratch folder names it, which is how a daemon is found
# again after it has left its parent and its session.
MARKER = "WG_TEST_SCRATCH"

# A line says that all is well. It is a shell, since starting Python would be a tenth of a short test's work.
WATCHDOG = 'read -r -t "$0" || exec "$@"'

SANITIZER_OPTIONS = {
    # gcc's UBSan ignores log_path beside ASan. It aborts, and ASan logs the abort.
    "ASAN_OPTIONS": "handle_abort=1:print_suppressions=0",
    "UBSAN_OPTIONS": "halt_on_error=1:abort_on_error=1:print_stacktrace=1",
    "TSAN_OPTIONS": "second_deadlock_stack=1",
}
# Inside a sandbox the environment is cleared, so a report there goes to standard error.
SANITIZER_REPORT = re.compile(r"(ERROR|WARNING): \w+Sanitizer|\.[ch]:\d+:\d+: runtime error: ")
# All that the leak check logs when a test kills a process in the middle of it.
KILLED_IN_LEAK_CHECK = re.compile(r"(==\d+==Unable to get registers from thread \d+\.\n)*")


def find_wgctl(name: str | None = None) -> str:
    """The absolute path of the program under test: `name`, or $WGCTL, or the one in build/."""
    name = name or os.environ.get("WGCTL") or str(Path(__file__).resolve().parents[2] / "build/cli/wgctl")
    found = shutil.which(name)
    if not found:
        raise FileNotFoundError(f"no wgctl at {name}: build it with scripts/test, or set $WGCTL")
    return os.path.abspath(found)


def mounts_under(folder: Path) -> list[Path]:
    """The mountpoints at or beneath a folder, deepest first. Touches none of them, so it cannot hang."""
    found = []
    for line in Path("/proc/self/mountinfo").read_bytes().splitlines():
        name = re.sub(rb"\\([0-7]{3})", lambda m: bytes([int(m[1], 8)]), line.split(b" ")[4])
        if name.startswith(os.fsencode(folder)):
            found.append(Path(os.fsdecode(name)))
    return sorted((path for path in found if path.is_relative_to(folder)), reverse=True)


def words_of(pid: int, name: str) -> list[bytes]:
    with open(f"/proc/{pid}/{name}", "rb", buffering=0) as file:
        return file.read().split(b"\0")


def processes_of(folder: Path) -> Iterator[int]:
    """The live processes that were started in this scratch folder, and their descendants."""
    mark = os.fsencode(f"{MARKER}={folder}")
    for pid in (int(name) for name in os.listdir("/proc") if name.isdigit()):
        with contextlib.suppress(OSError):
            try:
                ours = mark in words_of(pid, "environ")
            except PermissionError:  # a daemon may hide its environment from its own user
                words = words_of(pid, "cmdline")
                inside = os.fsencode(f"{folder}/")
                ours = words[0].endswith(b"wgctl") and any(word.startswith(inside) for word in words)
            if ours:
                yield pid


def end_processes(folder: Path) -> None:
    for pid in processes_of(folder):
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.kill(pid, signal.SIGKILL)


def wait(pid: int, timeout: float) -> None:
    """Returns the moment that a process ends. Popen.wait() with a timeout polls, up to 50 ms late."""
    with contextlib.suppress(ProcessLookupError), open(os.pidfd_open(pid), "rb", buffering=0) as handle:
        select.select([handle], [], [], timeout)


def let_daemons_leave(folder: Path) -> None:
    """A daemon whose mount has gone looks for leaks last of all, after its caller has returned."""
    for pid in () if mounts_under(folder) else processes_of(folder):
        with contextlib.suppress(OSError):
            if Path(f"/proc/{pid}/comm").read_text() == "wgctl\n":
                wait(pid, 5)


def detach(mountpoint: Path) -> None:
    """Takes a mount away, whether its daemon lives or not."""
    command = ["umount", "--lazy", "--no-canonicalize"] if os.geteuid() == 0 else ["fusermount3", "-uzq"]
    subprocess.run([*command, mountpoint], check=False, timeout=30, stderr=subprocess.DEVNULL)


def remove(folder: Path) -> None:
    for mountpoint in mounts_under(folder):
        detach(mountpoint)
    if subprocess.run(
        ["rm", "-rf", "--one-file-system", folder], check=False, capture_output=True
    ).returncode:
        subprocess.run(["chmod", "-R", "u+rwx", folder], check=False)
        subprocess.run(["rm", "-rf", "--one-file-system", folder], check=False)


class Scratch:
    """A folder under /var/tmp, which unlike /tmp is a real disk and is not replaced in a sandbox."""

    def __init__(self, seconds: float) -> None:
        """After `seconds`, the watchdog kills all that was started here, which releases a hung caller."""
        self.path = Path(tempfile.mkdtemp(prefix="wg-", dir="/var/tmp")).resolve()
        self.path.chmod(0o755)
        for name in ("home", "run", "sanitizer"):
            (self.path / name).mkdir(mode=0o700)
        (self.path / "sanitizer").chmod(0o1777)
        self.env = self._environment()
        self._reports: list[str] = []
        self._watchdog = subprocess.Popen(
            ["bash", "-c", WATCHDOG, str(seconds), sys.executable, "-IS", __file__, self.path],
            stdin=subprocess.PIPE,
            start_new_session=True,
        )

    def _environment(self) -> dict[str, str]:
        foreign = ("GIT_", "XDG_", "WRITEGUARD_", "NOTIFY_SOCKET", "NO_COLOR", "PAGER", "EDITOR", "VISUAL")
        env = {name: value for name, value in os.environ.items() if not name.startswith(foreign)}
        env.update(
            {MARKER: str(self.path), "HOME": f"{self.path}/home", "XDG_RUNTIME_DIR": f"{self.path}/run"}
        )
        # A current git leaves a process behind after each commit, which keeps a mount busy for a moment.
        env["GIT_TEST_MAINT_AUTO_DETACH"] = "false"
        for name, options in SANITIZER_OPTIONS.items():
            env[name] = f"{options}:{env.get(name, '')}:log_path={self.path}/sanitizer/report"
        return env

    def run(
        self,
        argv: Sequence[Word],
        cwd: Word,
        timeout: float,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes = b"",
    ) -> subprocess.CompletedProcess[str]:
        """Runs a command to its end. Raises TimeoutError, with its output, if that takes too long."""
        # Files, not pipes: what the command leaves in the background may keep them open.
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as out,
            tempfile.TemporaryFile() as err,
        ):
            given.write(os.fsencode(stdin))
            given.seek(0)
            child = subprocess.Popen(
                argv,
                cwd=cwd,
                env={**self.env, **(env or {})},
                stdin=given,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            wait(child.pid, timeout)
            stdout, stderr = (os.fsdecode(os.pread(file.fileno(), 1 << 28, 0)) for file in (out, err))
        if SANITIZER_REPORT.search(stderr):
            self._reports.append(stderr)
        if child.poll() is None:
            # A process that waits for a FUSE reply dies only with the daemon.
            end_processes(self.path)
            child.kill()
            child.wait(30)
            raise TimeoutError(f"no end after {timeout} s: {argv}\n{stdout}{stderr}")
        return subprocess.CompletedProcess(argv, child.returncode, stdout, stderr)

    def close(self) -> list[str]:
        """Removes everything, and returns what went wrong out of sight: a hang, a sanitizer's reports."""
        let_daemons_leave(self.path)
        end_processes(self.path)
        logs = [log.read_text(errors="replace") for log in (self.path / "sanitizer").iterdir()]
        troubles = self._reports + [log for log in logs if not KILLED_IN_LEAK_CHECK.fullmatch(log)]
        if (self.path / "hung").exists():
            troubles.append("out of time: the watchdog killed the daemon and all else that was started")
        end_processes(self.path)  # what the dying ones have started meanwhile
        remove(self.path)
        self._watchdog.communicate(b"\n")
        return troubles


def watch(folder: Path) -> None:
    """Standard input ends when the owner closes the scratch folder, or dies."""
    seconds = 0
    while not select.select([sys.stdin], [], [], seconds)[0]:
        with contextlib.suppress(FileNotFoundError):
            (folder / "hung").touch()
        end_processes(folder)
        seconds = 10
    end_processes(folder)
    remove(folder)


if __name__ == "__main__":
    watch(Path(sys.argv[1]))
