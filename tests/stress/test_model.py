"""Random operations on a mount and on a plain folder must give the same results."""

from __future__ import annotations

import contextlib
import errno
import mmap
import os
import random
import stat
import sys
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterator
from typing import Any

from fixture import Fixture
from stress import Control, exchange, setting

SEED = setting("SEED", 1)
STEPS = setting("STEPS", 5000)
STEPS_BETWEEN_SWEEPS = 100

# Few names, so that operations meet. A folder is renamed within its level, so no other path can arise.
LEVELS = (["a", "b", ".claude"], ["a/sub", "b/sub", ".claude/sub"])
FOLDERS = LEVELS[0] + LEVELS[1]
FILES = [os.path.join(folder, name) for folder in ["", *FOLDERS] for name in ("f", "g", ".envrc")]
PATHS = sorted(FOLDERS + FILES)
GUARDED = {path for path in PATHS if path.startswith(".claude") or path.endswith(".envrc")}

State = tuple[int, bytes] | None  # mode and content


def state_of(path: str) -> State:
    if not os.access(path, os.F_OK, follow_symlinks=False):
        return None
    mode = os.lstat(path).st_mode
    if not stat.S_ISREG(mode):
        return mode, os.fsencode(os.readlink(path)) if stat.S_ISLNK(mode) else b""
    fd = os.open(path, os.O_RDONLY)
    try:
        return mode, os.read(fd, 1 << 16)
    finally:
        os.close(fd)


def is_folder(state: State) -> bool:
    return state is not None and stat.S_ISDIR(state[0])


def within(folder: str) -> list[str]:
    return [path for path in PATHS if path == folder or path.startswith(f"{folder}/")]


def parents(path: str) -> Iterator[str]:
    while path := os.path.dirname(path):
        yield path


def remove_tree(folder: str) -> None:
    """Unlike shutil.rmtree(), it does not mind that a held folder gets a new inode number on the host."""
    for entry in list(os.scandir(folder)):
        (remove_tree if entry.is_dir(follow_symlinks=False) else os.unlink)(entry.path)
    os.rmdir(folder)


def put(path: str, state: State) -> None:
    """Replaces what is at `path` by something new, which has no other name."""
    if is_folder(state_of(path)):
        remove_tree(path)
    elif os.path.lexists(path):
        os.unlink(path)
    if state is None:
        return
    mode, content = state
    if stat.S_ISDIR(mode):
        os.mkdir(path)
    elif stat.S_ISLNK(mode):
        os.symlink(content, path)
    else:
        write(path, os.O_CREAT, content, 0)
        os.chmod(path, stat.S_IMODE(mode))


def write(path: str, flags: int, data: bytes, offset: int) -> None:
    fd = os.open(path, os.O_WRONLY | os.O_NOFOLLOW | flags, 0o644)
    try:
        os.pwrite(fd, data, offset)
    finally:
        os.close(fd)


def write_mapped(fd: int, data: bytes) -> None:
    if size := min(os.fstat(fd).st_size, len(data)):
        with mmap.mmap(fd, size) as memory:
            memory[:] = data[:size]


def outcome(action: Callable[[str], Any], root: str) -> str:
    try:
        action(root)
    except OSError as error:
        return errno.errorcode[error.errno or 0]
    return "ok"


class Model(Fixture):
    test_timeout = 240 + STEPS / 100

    def setUp(self) -> None:
        super().setUp()
        self.host("git rm -qr README.md src; git commit -qm empty; mkdir $S/plain")
        self.view, self.real, self.plain = f"{self.mnt}/", f"{self.ws}/", f"{self.scratch}/plain/"
        self.random = random.Random(SEED)
        self.step = 0
        self.trace: deque[tuple[Any, ...]] = deque(maxlen=setting("TRACE", 40))
        self.tally: Counter[str] = Counter()
        self.kept: list[dict[str, int]] = []  # open files, by root
        self.kept_may_be_linked = False
        self.addCleanup(self.close_kept)

        self.on_host: dict[str, State] = dict.fromkeys(GUARDED)
        self.allowed: dict[str, State] = {}  # what this step may put on the host
        self.approved: defaultdict[str, set[State]] = defaultdict(set)  # which may come back unasked

    # Checks

    def expect(self, found: Any, wanted: Any, what: str) -> None:
        if found != wanted:
            steps = "\n".join(" ".join(map(str, step)) for step in self.trace)
            self.fail(f"seed {SEED}, after\n{steps}\n{what}: {found!r:.300}, not {wanted!r:.300}")

    def compare(self, *paths: str) -> None:
        for path in paths:
            self.expect(state_of(self.view + path), state_of(self.plain + path), f"the view of {path}")

    def sweep(self) -> None:
        self.compare(*PATHS)
        for folder in ["", *FOLDERS]:
            if os.path.isdir(self.plain + folder):
                names = sorted(name for name in os.listdir(self.view + folder) if name != ".git")
                self.expect(names, sorted(os.listdir(self.plain + folder)), f"the listing of {folder}/")

    def guarded_state(self, path: str) -> State:
        """A folder runs nothing, so it counts as absent."""
        state = state_of(self.real + path)
        return None if is_folder(state) else state

    def check_promise(self) -> None:
        for path, before in self.on_host.items():
            try:
                now = self.guarded_state(path)
            except OSError:  # the daemon has just replaced it
                now = self.guarded_state(path)
            if now != before and now not in self.approved[path]:
                self.expect(now, self.allowed.get(path, before), f"the host's {path}")
            self.on_host[path] = now
        self.allowed.clear()

    # The agent's steps

    def both(self, name: str, action: Callable[[str], Any], *paths: str, refusal: str = "") -> bool:
        """Acts on the mount and, unless that gives the documented `refusal`, on the plain folder."""
        result = outcome(action, self.view)
        self.trace.append((self.step, name, *paths, result))
        self.tally[name if result == "ok" else result] += 1
        if result != refusal:
            self.expect(result, outcome(action, self.plain), name)
        return result == "ok"

    def change(self, name: str, action: Callable[[str], Any], path: str) -> None:
        self.both(name, lambda root: action(root + path), path)
        self.compare(path)

    def pick(self, present: bool = True) -> str:
        """Mostly a path where the operation can succeed. Now and then a file takes a folder's name."""
        for _ in range(4):
            path = self.random.choice(FILES if self.random.random() < 0.9 else FOLDERS)
            if os.access(self.plain + (path if present else os.path.dirname(path)), os.F_OK):
                break
        return path

    def data(self) -> bytes:
        return b"#%d\n" % self.step

    def is_held(self, path: str) -> bool:
        """A plain path waits too, while the host has a guarded file or its folder in the way."""
        return (
            path in GUARDED
            or is_folder(state_of(self.real + path))
            or not os.path.isdir(self.real + os.path.dirname(path))
        )

    def do_create(self) -> None:
        flags = os.O_CREAT | self.random.choice((os.O_EXCL, os.O_TRUNC))
        self.change("create", lambda path: write(path, flags, self.data(), 0), self.pick(present=False))

    def do_write(self) -> None:
        flags, offset = self.random.choice(((0, 0), (0, 3), (0, 4090), (os.O_APPEND, 0)))
        self.change("write", lambda path: write(path, flags, self.data(), offset), self.pick())

    def do_truncate(self) -> None:
        size = self.random.choice((0, 2, 50))
        self.change("truncate", lambda path: os.truncate(path, size), self.pick())

    def do_map(self) -> None:
        def act(path: str) -> None:
            with open(path, "r+b", buffering=0) as file:
                write_mapped(file.fileno(), self.data())

        self.change("map", act, self.pick())

    def do_chmod(self) -> None:
        path, mode = self.pick(), self.random.choice((0o600, 0o644, 0o755))
        if not os.path.isdir(self.plain + path):
            self.change("chmod", lambda path: os.chmod(path, mode), path)

    def do_symlink(self) -> None:
        """It dangles, since a target would come under guard along with it."""
        self.change("symlink", lambda path: os.symlink(f"to-{self.step}", path), self.pick(present=False))

    def do_delete(self) -> None:
        self.change("delete", os.unlink, self.pick())

    def do_mkdir(self) -> None:
        path = self.random.choice(FOLDERS)
        if os.path.lexists(self.plain + path) and not os.path.isdir(self.plain + path):
            self.change("delete", os.unlink, path)
        self.change("mkdir", os.mkdir, path)

    def do_rmdir(self) -> None:
        self.change("rmdir", os.rmdir, self.random.choice(FOLDERS))

    def do_rmtree(self) -> None:
        path = self.random.choice(FOLDERS)
        if os.path.isdir(self.plain + path):
            self.change("rmtree", remove_tree, path)

    def do_link(self) -> None:
        old, new = self.pick(), self.pick(present=False)
        refusal = "EPERM" if self.is_held(old) or self.is_held(new) else ""
        self.kept_may_be_linked |= self.both(
            "link",
            lambda root: os.link(root + old, root + new, follow_symlinks=False),
            old,
            new,
            refusal=refusal,
        )
        self.compare(old, new)

    def do_rename(self) -> None:
        self.move("rename", os.rename, self.pick(), self.pick(present=False))

    def do_exchange(self) -> None:
        self.move("exchange", exchange, self.pick(), self.pick())

    def do_move_folder(self) -> None:
        old, new = self.random.sample(self.random.choice(LEVELS), 2)
        name, action = self.random.choice((("rename", os.rename), ("exchange", exchange)))
        self.move(name, action, old, new)

    def move(self, name: str, action: Callable[[str, str], None], old: str, new: str) -> None:
        moves_folder = os.path.isdir(self.plain + old) or os.path.isdir(self.plain + new)
        if moves_folder and not any(old in level and new in level for level in LEVELS):
            return
        copies = not moves_folder and (self.is_held(old) or self.is_held(new))
        if moves_folder:
            name += " folder"
        refusal = "EXDEV" if moves_folder else ""
        if not self.both(name, lambda root: action(root + old, root + new), old, new, refusal=refusal):
            return
        if moves_folder:
            self.allow_move(old, new)
            if action is exchange:
                self.allow_move(new, old)
            for path in filter(self.is_held, within(new)):
                self.part_from_other_names(path)
        if copies:
            self.part_from_other_names(new)
            self.part_from_other_names(old)
        if os.path.lexists(self.plain + old) and action is os.rename:
            # Two names of one file, which both stay. The kernel takes a moment to learn that.
            self.control.ask("status")
        self.compare(*within(old), *within(new))

    def allow_move(self, old: str, new: str) -> None:
        """A guarded file moves with its folder, if it stays guarded."""
        for path in within(old):
            moved = new + path.removeprefix(old)
            if self.on_host.get(path) and moved in GUARDED:
                self.allowed.setdefault(path, None)
                self.allowed[moved] = self.on_host[path]

    def part_from_other_names(self, path: str) -> None:
        """A guarded file has one name, so a rename to it copies a file that has more."""
        if self.kept_may_be_linked:  # perhaps under a name that is gone
            self.close_kept()
        if os.path.isfile(self.plain + path) and os.lstat(self.plain + path).st_nlink > 1:
            put(self.plain + path, state_of(self.plain + path))

    def do_keep_open(self) -> None:
        """The descriptor outlives renames, deletions and approvals."""
        path = self.pick()
        if os.path.isfile(self.plain + path):
            self.close_kept(but=3)
            self.kept.append({root: os.open(root + path, os.O_RDWR) for root in (self.view, self.plain)})
            self.kept_may_be_linked |= os.lstat(self.plain + path).st_nlink > 1
            self.trace.append((self.step, "keep open", path, f"as {self.kept[-1][self.view]}"))

    def do_write_kept(self) -> None:
        if not self.kept:
            return
        fds = self.random.choice(self.kept)
        action = self.random.choice((write_mapped, lambda fd, data: os.pwrite(fd, data, 1)))
        self.both("write kept", lambda root: action(fds[root], self.data()), str(fds[self.view]))
        self.expect(*(os.pread(fd, 1 << 16, 0) for fd in fds.values()), "the open file")

    def close_kept(self, but: int = 0) -> None:
        while len(self.kept) > but:
            for fd in self.kept.pop(0).values():
                os.close(fd)
        self.kept_may_be_linked &= bool(self.kept)

    # The host's steps

    def do_host_edit(self) -> None:
        """The agent sees it, unless it has a version of its own that waits."""
        path = self.pick(present=False)
        self.control.ask("status")
        roots = [self.real, self.plain]
        if not all(os.path.isdir(root + os.path.dirname(path)) for root in roots):
            return
        real, plain = (state_of(root + path) for root in roots)
        if is_folder(real) or is_folder(plain):
            return
        self.close_kept()
        how = self.random.choice(("replaces", "deletes", "appends to"))
        self.trace.append((self.step, "host", how, path))
        self.tally["host edit"] += 1
        for root in roots if real == plain else [self.real]:
            if how == "appends to" and os.path.isfile(root + path):
                write(root + path, os.O_APPEND, self.data(), 0)
            elif how == "deletes":
                put(root + path, None)
            else:
                put(f"{self.scratch}/new", (stat.S_IFREG | 0o644, self.data()))
                os.rename(f"{self.scratch}/new", root + path)
        self.allowed[path] = self.guarded_state(path)
        self.control.ask("status")
        self.compare(path)

    def decide(self, op: str, item: dict[str, Any]) -> None:
        self.trace.append((self.step, op, item["path"], item["kind"], item["change"]))
        self.tally[op] += 1
        self.control.ask(op, ids=[item["id"]], force=item["conflict"])

    def approve(self, item: dict[str, Any]) -> None:
        shown = [file["path"] for file in self.control.ask("show", id=item["id"])["files"]]
        self.decide("approve", item)
        for path in shown:
            state = state_of(self.plain + path)
            self.approved[path].add(None if is_folder(state) else state)
            self.expect(state_of(self.real + path), state, f"the approved {path}")

    def do_approve(self) -> None:
        if pending := self.control.ask("status")["pending"]:
            self.approve(self.random.choice(pending))
            self.sweep()

    def do_reject(self) -> None:
        """The path is again as on the host, and a folder that was held only for its sake goes."""
        if not (pending := self.control.ask("status")["pending"]):
            return
        item = self.random.choice(pending)
        self.close_kept()
        before = {path: state_of(self.real + path) for path in within(item["path"])}
        self.decide("reject", item)
        for path, state in before.items():
            if state != state_of(self.plain + path):
                put(self.plain + path, state)
        for folder in parents(item["path"]):
            if state_of(self.real + folder) is None:
                with contextlib.suppress(OSError):
                    os.rmdir(self.plain + folder)
        self.sweep()

    def start(self) -> None:
        self.mount_foreground()
        self.control = Control(self.state_home)
        self.addCleanup(self.control.close)

    def do_remount(self) -> None:
        self.trace.append((self.step, "remount"))
        self.tally["remount"] += 1
        self.close_kept()
        self.control.close()
        self.unmount()
        self.start()
        self.sweep()

    def run_steps(self, count: int) -> None:
        weights = {
            self.do_create: 150,
            self.do_write: 120,
            self.do_truncate: 30,
            self.do_map: 50,
            self.do_chmod: 60,
            self.do_symlink: 15,
            self.do_delete: 110,
            self.do_mkdir: 60,
            self.do_rmdir: 30,
            self.do_rmtree: 10,
            self.do_link: 70,
            self.do_rename: 100,
            self.do_exchange: 50,
            self.do_move_folder: 50,
            self.do_keep_open: 20,
            self.do_write_kept: 40,
            self.do_host_edit: 15,
            self.do_approve: 8,
            self.do_reject: 5,
            self.do_remount: 0.2,
        }
        steps = self.random.choices(list(weights), list(weights.values()), k=STEPS_BETWEEN_SWEEPS)
        for step in steps[:count]:
            self.step += 1
            try:
                step()
            except OSError as error:
                self.expect(error, None, step.__name__)
            self.check_promise()
        self.sweep()

    def test_the_view_is_a_plain_folder_and_the_promise_holds(self) -> None:
        self.start()
        began = time.monotonic()
        while (left := STEPS - self.tally.total()) > 0:
            self.run_steps(left)
        self.do_remount()

        # With everything approved, nothing sets the host apart.
        while pending := self.control.ask("status")["pending"]:
            self.approve(pending[0])
        for path in PATHS:
            self.expect(
                state_of(self.real + path), state_of(self.plain + path), f"at last, the host's {path}"
            )
        self.sweep()

        if "WG_STRESS_STEPS" in os.environ:
            seconds = time.monotonic() - began
            print(f"\n{self.tally.total()} operations in {seconds:.0f} s: {self.tally}", file=sys.stderr)
