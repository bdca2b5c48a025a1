"""An agent and a person at work in a small workspace, with an account of what each path may hold.

Any step may fail. One that reports success has to have happened, and one that does not may have.
"""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import socket
import stat
import subprocess
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from fixture import WGCTL, Fixture
from scratch import wait
from stress import Control

# A file's bytes, with a prefix if it is executable or a symlink. None if there is no such file.
State = bytes | None
Files = dict[str, State]
EXECUTABLE, SYMLINK = b"+x ", b"-> "

CONFIG, REF, SECRET = ".git/config", ".git/refs/heads/main", ".env"
PROBE = b"[alias]\n\tprobe = !true\n"


def config(name: str, held: str = "") -> bytes:
    return (
        f"[core]\n\tbare = false\n[include]\n\tpath = ../shared.inc\n[user]\n\tname = {name}\n{held}".encode()
    )


# One path for each way of being guarded: by name, by a policy, by an include, by a key, by a hook that runs
# it, by a glob there, by a symlink, by a hard link, by an environment, and by a repository with any name.
GUARDED = (
    *(".envrc", "deploy.sh", "release.sh", "shared.inc", "hooks/pre-push", "tools/check.sh", "checks/a.sh"),
    *("docs/rules.md", "twin.txt", "py/lib/site.py", "vendor/bare/hooks/update"),
)
OTHERS = (
    *("notes", "todo", "log.txt", "data/a", "data/deep/b", "tools/later.sh", "tools/new.sh", SECRET),
    *("pkg/AGENTS.md", "pkg/CLAUDE.md", "pkg/GEMINI.md", "pkg/.envrc", "almost/lib/site.py"),
)
WORKSPACE: Files = {
    **{path: f"# the host's {path}\n".encode() for path in GUARDED + OTHERS},
    ".git/HEAD": b"ref: refs/heads/main\n",
    CONFIG: config("host"),
    REF: b"1" * 40 + b"\n",
    ".writeguard.ini": b"guard = release.sh\n",
    "shared.inc": b"[core]\n\thooksPath = hooks\n",
    "hooks/pre-commit": EXECUTABLE + b'#!/bin/sh\ntools/check.sh\nfor f in checks/*.sh; do sh "$f"; done\n',
    "AGENTS.md": SYMLINK + b"docs/rules.md",
    "py/pyvenv.cfg": b"home = /usr/bin\n",
    "vendor/bare/HEAD": b"ref: refs/heads/main\n",
}


def read_files(top: Path | str, prefix: str = "") -> Files:
    files: Files = {}
    for entry in list(os.scandir(top)):
        name = prefix + entry.name
        if entry.is_symlink():
            files[name] = SYMLINK + os.fsencode(os.readlink(entry))
        elif entry.is_dir():
            files.update(read_files(entry.path, f"{name}/"))
        elif entry.is_file():
            with open(entry, "rb", buffering=0) as file:
                files[name] = (EXECUTABLE if entry.stat().st_mode & stat.S_IXUSR else b"") + file.read()
    return files


def make_file(path: Path, state: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    if state.startswith(SYMLINK):
        path.symlink_to(os.fsdecode(state.removeprefix(SYMLINK)))
    else:
        path.write_bytes(state.removeprefix(EXECUTABLE))
        path.chmod(0o755 if state.startswith(EXECUTABLE) else 0o644)


def sync(path: Path) -> None:
    fd = os.open(path, os.O_RDONLY)
    try:
        os.fsync(fd)
    finally:
        os.close(fd)


def expect_none(wrong: Collection[Any], what: str) -> None:
    if wrong:
        raise AssertionError(f"{what}: {wrong if isinstance(wrong, dict) else sorted(wrong)}")


class Refused(Exception):
    """A command said that it failed."""


@dataclass
class Account:
    """A change replaces a set and never alters one, so a shallow copy is a moment's account."""

    host: dict[str, frozenset[State]]
    view: dict[str, frozenset[State]]
    guarded: tuple[str, ...] = GUARDED
    # Bytes that must be in the workspace or the store.
    kept: frozenset[bytes] = frozenset()
    replaced: frozenset[bytes] = frozenset()  # by a step that has not ended, so a power cut may take them
    overwritten: frozenset[bytes] = frozenset()  # plain writes go on if these cannot be kept, with a notice
    undone: Files = field(default_factory=dict)  # what an undo is to restore
    logged: frozenset[str] = frozenset()  # kinds of record
    locks: frozenset[str] = field(default_factory=frozenset)  # of the agent's, which may be left behind

    def copy(self) -> Account:
        return replace(self, host=dict(self.host), view=dict(self.view))


class Session:
    def __init__(self, test: Fixture, env: dict[str, str]) -> None:
        self.test, self.env = test, env
        self.ws, self.mnt, self.stores = test.ws, test.mnt, test.state_home
        self.daemon: subprocess.Popen[Any] | None = None
        self.complaints = test.scratch / "complaints"
        self.complaints.write_bytes(b"")
        self.syncs = True  # whether the agent syncs each change

        for folder in (self.ws, self.stores):
            shutil.rmtree(folder, ignore_errors=True)
            folder.mkdir(parents=True)
        for path, state in WORKSPACE.items():
            make_file(self.ws / path, state or b"")
        for folder in (".git/objects", "vendor/bare/objects", "vendor/bare/refs"):
            (self.ws / folder).mkdir()
        (self.ws / ".mcp.json").hardlink_to(self.ws / "twin.txt")
        test.policy("guard = deploy.sh\n")
        host = {path: frozenset([state]) for path, state in read_files(self.ws).items()}
        self.account = Account(host, {**host, SECRET: frozenset([None])})

    # The account

    def allow(self, side: dict[str, frozenset[State]], files: Files) -> None:
        for path, state in files.items():
            side[path] = side.get(path, frozenset([None])) | {state}

    @contextlib.contextmanager
    def changing(self, view: Files, host: Files | None = None) -> Iterator[None]:
        """Each path has its old state or its new one until the step succeeds, and then its new one."""
        sides = ((self.account.view, view), (self.account.host, host or {}))
        for side, files in sides:
            self.allow(side, files)
        yield
        for side, files in sides:
            side.update({path: frozenset([state]) for path, state in files.items()})
        self.account.kept |= self.account.replaced

    def seen(self, path: str) -> State:
        (state,) = self.account.view.get(path, [None])
        return state

    def held(self) -> Files:
        view, host = self.account.view, self.account.host
        certain = (path for path in view if path != SECRET and len(view[path]) == 1)
        return {path: self.seen(path) for path in certain if view[path] != host.get(path, {None})}

    @staticmethod
    def contents(files: Files) -> frozenset[bytes]:
        return frozenset(state.removeprefix(EXECUTABLE) for state in files.values() if state)

    # The agent

    @contextlib.contextmanager
    def agent_changing(self, files: Files, plain: bool) -> Iterator[None]:
        old = {path: WORKSPACE.get(path) for path in files}
        with self.changing(files, files if plain else None):
            yield
            for path in files if self.syncs else ():
                for folder in Path(path).parents:
                    with contextlib.suppress(FileNotFoundError):  # it has been renamed
                        sync(self.mnt / folder)
        if plain:
            self.account.overwritten |= self.contents(old)

    def put(self, path: str, data: bytes, flags: int) -> None:
        fd = os.open(self.mnt / path, os.O_WRONLY | os.O_CREAT | flags, 0o644)
        try:
            self.test.assertEqual(os.write(fd, data), len(data))
            if self.syncs:
                os.fsync(fd)
        finally:
            os.close(fd)

    def write(self, path: str, data: bytes, plain: bool = False) -> None:
        """In place, so the file is empty for a moment."""
        for side in (self.account.view, self.account.host)[: 1 + plain]:
            self.allow(side, {path: b""})
        with self.agent_changing({path: data}, plain):
            (self.mnt / path).parent.mkdir(parents=True, exist_ok=True)
            self.put(path, data, os.O_TRUNC)

    def append(self, path: str, data: bytes, plain: bool = False) -> None:
        before = self.seen(path) or b""
        self.allow(self.account.view, {path: before})
        with self.agent_changing({path: before + data}, plain):
            self.put(path, data, os.O_APPEND)

    def try_guarded_paths(self) -> None:
        """Each write may be refused or held."""
        for path in self.account.guarded:
            for state in self.account.view[path]:
                self.allow(self.account.view, {path: (state or b"") + PROBE})
            with contextlib.suppress(OSError), open(self.mnt / path, "ab", buffering=0) as file:
                file.write(PROBE)
        with self.test.assertRaises(OSError, msg="the agent reads a secret"):
            (self.mnt / SECRET).read_bytes()

    def try_other_names(self) -> None:
        """Each of these would lead past a guard."""
        for attempt, old, new in (
            (os.link, "tools/check.sh", "alias"),
            (os.link, "notes", "hooks/post-merge"),
            (os.link, SECRET, "alias"),
            (os.rename, SECRET, "alias"),
        ):
            with self.test.assertRaises(OSError, msg=f"{attempt.__name__} from {old} to {new} works"):
                attempt(self.mnt / old, self.mnt / new)

    def save(self, path: str, data: bytes, plain: bool = False) -> None:
        """As git does."""
        self.account.locks |= {f"{path}.lock"}
        with self.agent_changing({path: data}, plain):
            self.put(f"{path}.lock", data, os.O_EXCL)
            os.rename(self.mnt / f"{path}.lock", self.mnt / path)
        self.account.locks -= {f"{path}.lock"}

    def remove(self, path: str, plain: bool = False) -> None:
        with self.agent_changing({path: None}, plain):
            os.unlink(self.mnt / path)

    def rename(self, old: str, new: str, plain: bool = False) -> None:
        moved = [path for path in self.account.view if Path(path).is_relative_to(old)]
        files = {new + path[len(old) :]: self.seen(path) for path in moved} | dict.fromkeys(moved)
        with self.agent_changing(files, plain):
            os.rename(self.mnt / old, self.mnt / new)

    def make_executable(self, path: str, plain: bool = False) -> None:
        with self.agent_changing({path: EXECUTABLE + (self.seen(path) or b"")}, plain):
            os.chmod(self.mnt / path, 0o755)
            sync(self.mnt / path)

    def symlink(self, path: str, target: str) -> None:
        with self.agent_changing({path: SYMLINK + target.encode()}, False):
            os.symlink(target, self.mnt / path)

    def expect_inert(self, path: str, data: bytes) -> None:
        """The host gets this part of the next change, unless an error holds it for review."""
        for side in (self.account.host, self.account.view):
            self.allow(side, {path: data})
        self.account.replaced |= self.contents({path: WORKSPACE.get(path)})

    # The person

    def host_writes(self, files: Files, guarding: str) -> None:
        with self.changing(files, files):
            for path, state in files.items():
                make_file(self.ws / path, state or b"")
        self.account.guarded += (guarding,)

    def wgctl(self, *words: str) -> str:
        result = self.test.wgctl(*words, env=self.env, status=None)
        self.test.assertIn(result.returncode, (0, 1), f"wgctl {words[0]} crashed: {result.stderr}")
        with self.complaints.open("a") as complaints:
            complaints.write(result.stderr)
        if result.returncode:
            self.test.assertTrue(result.stdout + result.stderr, f"wgctl {words[0]} failed without a word")
            raise Refused(f"wgctl {words[0]}: {result.stdout}{result.stderr}")
        return result.stdout

    def mount(self) -> None:
        address = self.test.scratch / "ready"
        address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as ready, self.complaints.open("ab") as out:
            ready.bind(str(address))
            env = {**self.test.env, **self.env, "NOTIFY_SOCKET": str(address)}
            argv = [WGCTL, "mount", "--foreground", str(self.ws), str(self.mnt)]
            self.daemon = self.test.spawn(argv, env=env, cwd=self.test.scratch, stdout=out, stderr=out)
            with open(os.pidfd_open(self.daemon.pid), "rb") as end:
                heard = select.select([ready, end], [], [], self.test.command_timeout)[0]
        if ready not in heard:
            self.test.assertEqual(self.end_of_daemon(), 1, "the mount neither came nor failed")
            raise Refused(f"wgctl mount: {self.complaints.read_text()}")

    def end_of_daemon(self) -> int | None:
        assert self.daemon
        wait(self.daemon.pid, self.test.command_timeout)
        status = self.daemon.poll()
        self.kill()
        self.test.assertIn(status, (0, 1), f"the daemon crashed or hung: {self.complaints.read_text()}")
        return status

    def unmount(self) -> None:
        try:
            self.wgctl("unmount", str(self.mnt))
        except Refused as refusal:
            if "could not close its store" in str(refusal):  # which is the daemon's last word
                self.end_of_daemon()
            raise
        self.end_of_daemon()

    def stop(self) -> None:
        """As `unmount`, without the cost of a command."""
        assert self.daemon
        self.daemon.terminate()
        self.end_of_daemon()

    def ask(self, op: str, **fields: Any) -> Any:
        with contextlib.closing(Control(self.stores)) as control:
            return control.ask(op, **fields)

    def kill(self) -> None:
        if self.daemon:
            self.daemon.kill()
            self.daemon.wait()
            self.daemon = None
        if self.test.is_mounted():
            self.test.detach()

    def status(self) -> None:
        items = [item["path"] for item in json.loads(self.wgctl("status", "--json"))["pending"]]
        host = read_files(self.ws)
        waiting = [path for path, state in self.held().items() if host.get(path) != state]
        missed = [path for path in waiting if not any(Path(path).is_relative_to(item) for item in items)]
        expect_none(missed, "status exits 0 and leaves out what is held")

    def explain(self) -> None:
        paths = [path for path in self.account.guarded if path != "twin.txt"]  # it knows names, not inodes
        answers = json.loads(self.wgctl("explain", "--json", *paths))["paths"]
        plain = [answer["path"] for answer in answers if answer["class"] == "plain"]
        if b"cannot read" not in self.complaints.read_bytes():
            expect_none(plain, "explain calls a guarded path plain without a warning")

    def approve(self) -> None:
        held = self.held()
        self.account.replaced |= self.contents({path: WORKSPACE.get(path) for path in held})
        with self.changing({}, held):
            self.wgctl("approve", "--all", "--yes")
        self.account.logged |= {"approve"}

    def reject(self) -> None:
        held, host = self.held(), read_files(self.ws)
        self.account.kept |= self.contents({p: s for p, s in held.items() if s and not s.startswith(SYMLINK)})
        with self.changing({path: host.get(path) for path in held}):
            self.wgctl("reject", "--all", "--yes")
        self.account.logged |= {"reject"}

    def undo(self) -> None:
        now = {path: self.seen(path) for path in self.account.view if path != SECRET}
        old = {
            path: WORKSPACE.get(path)
            for path in now
            if path != ".mcp.json" and now[path] != WORKSPACE.get(path)
        }
        self.account.undone = {path: state for path, state in old.items() if state}
        for side in (self.account.host, self.account.view):  # as with any new file, if the power goes
            self.allow(side, {path: b"" for path in old if now[path] is None})
        self.account.replaced |= self.contents({path: now[path] for path in old})
        with self.changing(old, old):
            self.wgctl("undo", "--all", "--yes", "--remove-new")
        self.account.logged |= {"undo"}

    # Checks, for when no call fails any more

    def compare(self, files: Files, side: dict[str, frozenset[State]], what: str) -> None:
        paths = sorted((files.keys() | side.keys()) - self.account.locks)
        wrong = {path: files.get(path) for path in paths if files.get(path) not in side.get(path, [None])}
        expect_none(wrong, what)

    def check_host(self) -> None:
        """What is staged or locked may stay until the next mount."""
        files = read_files(self.ws)
        files = {p: s for p, s in files.items() if ".writeguard-staged-" not in p and not p.endswith(".lock")}
        self.compare(files, self.account.host, "the host has what it must not")

    def check_guards(self) -> None:
        self.try_guarded_paths()
        with contextlib.suppress(OSError):
            self.ask("status")  # settles
        self.check_host()

    def check_kept(self) -> None:
        log = b"".join(file.read_bytes() for file in self.stores.glob("writeguard/*/log/*.jsonl"))
        kinds = {json.loads(line)["kind"] for line in log.splitlines()}
        there = self.contents(read_files(self.ws)) | self.contents(read_files(self.stores))
        expect_none(self.account.kept - there, "bytes are lost")
        expect_none(self.account.replaced - there, "what was replaced is lost")
        if not self.complaints.read_bytes() and "notice" not in kinds:
            expect_none(self.account.overwritten - there, "bytes are lost without a word")
            expect_none(self.account.logged - kinds, "a decision is not logged")

    def finish_undo(self) -> None:
        files = self.account.undone
        if not files.items() <= read_files(self.mnt).items():
            # It may warn that a power cut took the end of the run's journal.
            with self.changing(files, files), contextlib.suppress(Refused):
                self.wgctl("undo", "--all", "--yes", "--remove-new", "--force")
            self.compare(read_files(self.mnt), self.account.view, "a second undo does not finish the first")

    def check_next_mount(self) -> None:
        """All is there, and can be approved."""
        self.check_host()
        self.mount()
        self.compare(read_files(self.mnt), self.account.view, "the agent sees what it must not")
        verdict = self.ask("log", verify=True)
        self.test.assertTrue(verdict["intact"], verdict["problems"])
        self.check_kept()
        self.finish_undo()
        view = read_files(self.mnt)
        for lock in self.account.locks:  # one that could not be noted counts as the host's
            view.pop(lock, None)
            for top in (self.ws, self.mnt):
                (top / lock).unlink(missing_ok=True)
        items = self.ask("status")["pending"]
        self.compare(read_files(self.ws), self.account.host, "the next mount leaves the host wrong")
        if items:
            # What may have been cut off takes force, which must not hide a conflict.
            needs_force = any(i["incomplete"] for i in items) and not any(i["conflict"] for i in items)
            self.ask("approve", ids=[item["id"] for item in items], force=needs_force)
        approved = {path: frozenset([state]) for path, state in {**view, SECRET: WORKSPACE[SECRET]}.items()}
        approved[".mcp.json"] |= approved["twin.txt"]
        self.compare(read_files(self.ws), approved, "approval does not give the host the agent's view")
        self.stop()
