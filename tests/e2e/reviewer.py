"""A person at a terminal: runs wgctl in a real pty, reads the screen, and types."""

from __future__ import annotations

import contextlib
import os
import re
import select
import subprocess
import termios
import time
from collections.abc import Mapping, Sequence

from scratch import Word

TIMEOUT = 30
COLOUR = re.compile(r"\x1b\[[0-9;]*m")
# Each question ends in a key in brackets, and leaves the cursor on its line.
PROMPT = r"\[[^\n]*\][^\n]* $"


class Reviewer:
    def __init__(
        self, argv: Sequence[Word], cwd: Word, env: Mapping[str, str], size: tuple[int, int] = (24, 80)
    ) -> None:
        """`size` is rows and columns."""
        self._pty, terminal = os.openpty()
        termios.tcsetwinsize(terminal, size)
        self._bytes = b""
        self._seen = 0
        self.child = subprocess.Popen(
            ["setsid", "--ctty", *argv], cwd=cwd, env=env, stdin=terminal, stdout=terminal, stderr=terminal
        )
        os.close(terminal)

    @property
    def raw(self) -> str:
        """All that the terminal was sent."""
        return self._bytes.decode(errors="replace").replace("\r\n", "\n")

    @property
    def text(self) -> str:
        return COLOUR.sub("", self.raw)

    def _read(self, deadline: float) -> bool:
        """Returns False once the program has left."""
        if not select.select([self._pty], [], [], max(0, deadline - time.monotonic()))[0]:
            raise TimeoutError(f"the screen stays at:\n{self.text}")
        with contextlib.suppress(OSError):
            self._bytes += os.read(self._pty, 1 << 16)
            return True
        return False

    def expect(self, pattern: str = PROMPT) -> str:
        """Waits for the pattern, and returns what has appeared since the last call, up to its end."""
        deadline = time.monotonic() + TIMEOUT
        while not (found := re.search(pattern, self.text[self._seen :])):
            if not self._read(deadline):
                raise AssertionError(f"it left without showing {pattern!r}:\n{self.text}")
        self._seen += found.end()
        return found.string[: found.end()]

    def type(self, keys: str) -> None:
        os.write(self._pty, keys.encode())

    def answer(self, line: str) -> str:
        """Answers the question on the screen, and returns all up to the next one."""
        self.type(line + "\n")
        return self.expect()

    def finish(self, keys: str = "", status: int = 0) -> str:
        """Types the last keys, and returns the rest of the output."""
        self.type(keys)
        deadline = time.monotonic() + TIMEOUT
        while self._read(deadline):
            pass
        if self.child.wait(TIMEOUT) != status:
            raise AssertionError(f"exit status {self.child.returncode}, not {status}:\n{self.text}")
        return self.text[self._seen :]

    def close(self) -> None:
        self.child.kill()
        self.child.wait(TIMEOUT)
        os.close(self._pty)
