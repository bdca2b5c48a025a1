"""What the tests of `wgctl run` share: runs in the foreground and the background, and mocks on loopback."""

from __future__ import annotations

import contextlib
import shutil
import socket
import subprocess
import threading
from fnmatch import fnmatch
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from fixture import WGCTL, Fixture, Result
from scratch import Word
from strict import strict


class Mock(ThreadingHTTPServer):
    """Serves a folder, echoes what is posted, and notes each request."""

    def __init__(self, folder: Path) -> None:
        self.seen: list[SimpleHTTPRequestHandler] = []
        seen = self.seen

        class Handler(SimpleHTTPRequestHandler):
            protocol_version = "HTTP/1.1"

            def __init__(self, *arguments: Any) -> None:
                super().__init__(*arguments, directory=str(folder))

            def do_POST(self) -> None:
                body = self.rfile.read(int(self.headers["Content-Length"]))
                self.send_response(200)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            def log_request(self, *_: Any) -> None:
                seen.append(self)

            def log_message(self, *_: Any) -> None:
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.port = self.server_address[1]
        self.host = f"127.0.0.1:{self.port}"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def processes_naming(path: Path) -> list[int]:
    """Those that have it on their command line, as bubblewrap has the workspace."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if bytes(path) in (process / "cmdline").read_bytes():
                found.append(int(process.name))
    return found


class SandboxFixture(Fixture):
    def setUp(self) -> None:
        super().setUp()
        bubblewrap = Path(shutil.which("bwrap") or "/usr/bin/bwrap")
        self.env["PATH"] = f"{bubblewrap.parent}:/usr/local/bin:/usr/bin:/bin"
        self.unset("*_proxy")

    def unset(self, *patterns: str) -> None:
        for name in list(self.env):
            if any(fnmatch(name.lower(), pattern) for pattern in patterns):
                del self.env[name]

    def argv(self, script: str, *flags: Word) -> list[Word]:
        return [WGCTL, "run", "--env", "S", "--env", "WS", *flags, "--", "bash", "-c", strict(script)]

    def inside(self, script: str, *flags: Word, **how: Any) -> Result:
        """Runs bash in a sandbox. It stops at the first command that fails; `fails CMD` expects a failure."""
        return self.call(self.argv(script, *flags), **how)

    def start(self, script: str, *flags: Word, **popen: Any) -> subprocess.Popen[str]:
        """Returns once the script has printed its first line. It may `read` to wait for `finish`."""
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        run = self.spawn(self.argv(script, *flags), text=True, **pipes, **popen)
        assert run.stdout
        if not run.stdout.readline():
            self.fail(f"the run ended early: {run.communicate()[1]}")
        return run

    def finish(self, run: subprocess.Popen[str], status: int = 0) -> str:
        out, err = run.communicate("\n", timeout=self.command_timeout)
        self.assertEqual(run.returncode, status, out + err)
        return out

    def plan(self, *words: Word, **how: Any) -> Any:
        return self.wgctl_json("run", "--dry-run", *words, **how)

    def mock(self) -> Mock:
        """A web server for $S/site, which holds the file `hello`."""
        server = Mock(self.write(self.scratch / "site/hello", "from the mock\n").parent)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return server
