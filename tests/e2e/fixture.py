"""The base class of the tests that use real mounts and real git.

    class Hooks(Fixture):
        def test_a_new_hook_is_held(self) -> None:
            self.mount()
            self.agent("echo true >.git/hooks/pre-commit")
            self.host("test ! -e .git/hooks/pre-commit")
            self.assertEqual(self.pending_paths(), [".git/hooks/pre-commit"])

Run one file with `WGCTL=build/cli/wgctl python3 -m unittest discover -s tests/e2e -p test_hooks.py`.
"""

from __future__ import annotations

import json
import os
import subprocess
import time
import unittest
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, TypeVar

from scratch import Scratch, Word, detach, find_wgctl, mounts_under, processes_of
from strict import strict

T = TypeVar("T")
Result = subprocess.CompletedProcess[str]

CHECKOUT = Path(__file__).resolve().parents[2]
WGCTL = find_wgctl()

GIT_ENVIRONMENT = {
    "GIT_AUTHOR_NAME": "t",
    "GIT_AUTHOR_EMAIL": "t@example.invalid",
    "GIT_COMMITTER_NAME": "t",
    "GIT_COMMITTER_EMAIL": "t@example.invalid",
    "GIT_EDITOR": "true",
}

# Started by root, scripts/test runs each test as root and as an ordinary user. One that runs as neither is
# reported as NOT RUN.
needs_root = unittest.skipUnless(os.geteuid() == 0, "needs root")


class Fixture(unittest.TestCase):
    """Each test gets `self.scratch`, and in it `self.home`, an empty `self.mnt`, and `self.ws`: a repository
    on branch main with README.md and src/main.c committed. Commands run with `self.env`, which a test may
    change. In shell commands, $S, $WS, $MNT and $WGCTL are set.

    Each helper that runs a command takes the keywords of `call`, and fails the test on another exit status
    than the expected one.
    """

    command_timeout: float = 60
    test_timeout: float = 240

    def setUp(self) -> None:
        self._scratch = Scratch(self.test_timeout)
        self._children: list[subprocess.Popen[Any]] = []
        self._daemons: dict[Path, subprocess.Popen[Any]] = {}
        self.addCleanup(self._clean_up)

        self.scratch = self._scratch.path
        self.home, self.ws, self.mnt = (self.scratch / name for name in ("home", "ws", "mnt"))
        self.config_home, self.state_home = self.home / ".config", self.home / ".local/state"
        self.env = self._scratch.env
        self.env.update(GIT_ENVIRONMENT, S=str(self.scratch), WS=str(self.ws), MNT=str(self.mnt), WGCTL=WGCTL)
        self.env.update(XDG_CONFIG_HOME=str(self.config_home), XDG_STATE_HOME=str(self.state_home))

        self.mnt.mkdir()
        self.write(self.ws / "README.md", "hello\n")
        self.write(self.ws / "src/main.c", "int main(void) { return 0; }\n")
        self.host("git init -q -b main .; git add -A; git commit -qm first")

    def _clean_up(self) -> None:
        try:
            # An orderly end lets a daemon report its leaks.
            for mountpoint in mounts_under(self.scratch):
                self.wgctl("unmount", mountpoint, cwd=self.scratch, status=None, timeout=20)
        finally:
            troubles = self._scratch.close()
            for child in self._children:
                with child:
                    child.kill()
        if troubles:
            self.fail("\n".join(troubles))

    # Commands

    def call(
        self,
        argv: Sequence[Word],
        *,
        status: int | None = 0,
        cwd: Word | None = None,
        env: Mapping[str, str] | None = None,
        stdin: str | bytes = b"",
        timeout: float | None = None,
    ) -> Result:
        """Runs a program, in the workspace unless `cwd` is given. `status=None` accepts any exit status."""
        result = self._scratch.run(argv, cwd or self.ws, timeout or self.command_timeout, env, stdin)
        if status is not None and result.returncode != status:
            self.fail(
                f"exit status {result.returncode}, not {status}: {argv}\n{result.stdout}{result.stderr}"
            )
        return result

    def spawn(self, argv: Sequence[Word], **popen: Any) -> subprocess.Popen[Any]:
        """Starts a program and does not wait for it. It is killed when the test ends."""
        popen = {"cwd": self.ws, "env": self.env, "stdin": subprocess.DEVNULL, **popen}
        popen.setdefault("start_new_session", True)
        self._children.append(subprocess.Popen(argv, **popen))
        return self._children[-1]

    def host(self, script: str, **how: Any) -> Result:
        """Runs bash in the real folder. It stops at the first failure; `fails CMD` expects one."""
        return self.call(["bash", "-c", strict(script)], **how)

    def agent(self, script: str, **how: Any) -> Result:
        """Runs bash in the mount."""
        if "cwd" not in how:
            self.assertTrue(self.is_mounted(), "nothing is mounted")
        return self.host(script, **{"cwd": self.mnt, **how})

    def wgctl(self, *words: Word, **how: Any) -> Result:
        return self.call([WGCTL, *words], **how)

    def wgctl_json(self, command: str, *words: Word, **how: Any) -> Any:
        return json.loads(self.wgctl(command, "--json", *words, **how).stdout)

    def pending(self, **how: Any) -> list[dict[str, Any]]:
        """The items that wait for review, as docs/internals/control.md describes them."""
        return list(self.wgctl_json("status", **how)["pending"])

    def pending_paths(self, **how: Any) -> list[str]:
        return sorted(item["path"] for item in self.pending(**how))

    # Mounts

    def mount(self, *flags: str, workspace: Path | None = None, mountpoint: Path | None = None) -> None:
        """Mounts as a user would, with the daemon in the background."""
        self.wgctl("mount", *flags, workspace or self.ws, mountpoint or self.mnt, cwd=self.scratch)

    def mount_foreground(
        self, *flags: str, workspace: Path | None = None, mountpoint: Path | None = None
    ) -> subprocess.Popen[Any]:
        """Mounts with the daemon as a child, to be signalled or killed. It prints to daemon.log."""
        at = mountpoint or self.mnt
        log = self.scratch / "daemon.log"
        with log.open("ab") as out:
            argv: list[Word] = [WGCTL, "mount", "--foreground", *flags, workspace or self.ws, at]
            daemon = self.spawn(argv, cwd=self.scratch, stdout=out, stderr=out)
        self.wait_for(lambda: daemon.poll() is not None or self._answers(at), "the mount")
        if daemon.returncode is not None:
            self.fail(f"the daemon left with status {daemon.returncode}:\n{log.read_text(errors='replace')}")
        self._daemons[at] = daemon
        return daemon

    def _answers(self, mountpoint: Path) -> bool:
        try:
            # statfs is never cached, so the dead mount of a killed daemon fails it.
            return (
                self.is_mounted(mountpoint) and bool(os.statvfs(mountpoint)) and self.is_mounted(mountpoint)
            )
        except OSError:
            return False

    def is_mounted(self, mountpoint: Path | None = None) -> bool:
        return (mountpoint or self.mnt) in mounts_under(mountpoint or self.mnt)

    def unmount(self, mountpoint: Path | None = None) -> None:
        self.wgctl("unmount", mountpoint or self.mnt, cwd=self.scratch)
        if daemon := self._daemons.pop(mountpoint or self.mnt, None):
            daemon.wait(self.command_timeout)

    def detach(self, mountpoint: Path | None = None) -> None:
        """Takes a mount away without wgctl, as a reboot does after a crash."""
        detach(mountpoint or self.mnt)

    def processes(self) -> list[int]:
        """All that this test started and that still runs, daemons included."""
        return list(processes_of(self.scratch))

    # Files and waiting

    def write(self, path: Path, content: str | bytes, mode: int | None = None) -> Path:
        """Writes a file, making the folders on the way."""
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(os.fsencode(content))
        if mode is not None:
            path.chmod(mode)
        return path

    def policy(self, text: str | bytes) -> Path:
        """Writes the user's policy file."""
        return self.write(self.config_home / "writeguard/policy.ini", text)

    def wait_for(self, condition: Callable[[], T], what: str = "the condition", timeout: float = 20) -> T:
        """Returns the first true value of `condition`."""
        deadline = time.monotonic() + timeout
        while not (value := condition()):
            if time.monotonic() > deadline:
                self.fail(f"waited {timeout} s in vain for {what}")
            time.sleep(0.005)
        return value


class BoundByModes(Fixture):
    """Even in root's turn, a file's mode keeps the test's commands out, and so the daemon too."""

    def call(self, argv: Sequence[Word], **how: Any) -> Result:
        bound = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []
        return super().call([*bound, *argv], **how)
