"""kill -9 of the daemon, and a full disk, at random points of holds, approvals and undo.

$WG_STRESS_KILLS, $WG_STRESS_FILLS and $WG_STRESS_SEED set the size and the seed. The seed fixes the work and
each point as a share of it; what the daemon has done by then is up to the scheduler.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import json
import os
import random
import select
import shutil
import subprocess
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "e2e"))

from fixture import WGCTL, Fixture, needs_root
from stress import setting

SEED = setting("SEED", 1)
KILLS = setting("KILLS", 24)
FILLS = setting("FILLS", 14)

STAGED = ".writeguard-staged-"
# The kernel itself answers EIO to a request that it was copying to the daemon when the kill came.
KILL_FAULTS = (errno.ENOTCONN, errno.ECONNABORTED, errno.EIO)
CONFIG = ".git/config"
PAGE = 4096
INOTIFY_CHANGES = 0x3C6  # modify, attrib, moved from and to, create, delete

Files = dict[str, bytes]


def files_in(top: Path) -> Files:
    paths = (Path(folder, name) for folder, _, names in os.walk(top) for name in names)
    return {str(path.relative_to(top)): path.read_bytes() for path in paths}


def differing(one: Files, other: Files) -> list[str]:
    return sorted(path for path in one.keys() | other.keys() if one.get(path) != other.get(path))


def within(folder: str, files: Files) -> Files:
    return {path: content for path, content in files.items() if Path(path).is_relative_to(folder)}


def write_synced(path: Path, content: bytes, mode: str = "wb") -> None:
    with path.open(mode) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


def sync_folder(path: Path) -> None:
    folder = os.open(path, os.O_RDONLY)
    try:
        os.fsync(folder)
    finally:
        os.close(folder)


def fill(filler: Path, room: int) -> None:
    """Leaves so many pages free. The daemon may take some while this counts them."""
    with filler.open("wb") as file:
        while True:
            try:
                return os.posix_fallocate(file.fileno(), 0, (os.statvfs(filler).f_bavail - room) * PAGE)
            except OSError as error:
                if error.errno != errno.ENOSPC:
                    raise


def config_text(version: int, held: bool) -> bytes:
    text = f"[core]\n\tbare = false\n[user]\n\tname = v{version}\n"
    return (text + (f"[alias]\n\tx = !run {version}\n" if held else "")).encode()


class Killer(threading.Thread):
    """Calls `kill` some time after the first change beneath `top`."""

    def __init__(self, kill: Callable[[], None], top: Path, delay: float) -> None:
        super().__init__()
        self.kill, self.delay, self.began = kill, delay, time.monotonic()
        self.has_struck = False
        libc = ctypes.CDLL(None)
        self.changes = libc.inotify_init1(os.O_CLOEXEC)
        for folder, _, _ in os.walk(top):
            if libc.inotify_add_watch(self.changes, os.fsencode(folder), INOTIFY_CHANGES) < 0:
                raise OSError(f"cannot watch {folder}")
        self.start()

    def run(self) -> None:
        select.select([self.changes], [], [], 20)
        self.began = time.monotonic()
        time.sleep(self.delay)
        self.has_struck = True
        self.kill()
        os.close(self.changes)

    def explains(self, error: OSError) -> bool:
        return self.has_struck and error.errno in KILL_FAULTS


class Work:
    """Something to be cut off, in a workspace of its own, and what must be true afterwards."""

    GUARDED = (".envrc", ".git/hooks/pre-commit", ".git/hooks/pre-push", "pkg/AGENTS.md")
    PLAIN = ("notes", "data/a", "data/b", "data/deep/c", "data/deep/d", "pkg/e")

    def __init__(self, test: Crashes, dice: random.Random) -> None:
        self.test, self.dice = test, dice
        self.old: Files = {path: self.content() for path in self.GUARDED + self.PLAIN}
        self.old.update({".git/HEAD": b"ref: refs/heads/main\n", CONFIG: config_text(0, False)})
        self.new = dict(self.old)
        self.acknowledged = False
        for path, content in self.old.items():
            test.write(test.ws / path, content)
        for folder in ("objects", "refs"):
            (test.ws / ".git" / folder).mkdir()

    def content(self) -> bytes:
        line = f"run {self.dice.getrandbits(64):x}\n".encode()
        return line * self.dice.choice((1, 1, 10, 10, 300, 3000))

    def approve_all(self) -> None:
        """A file that may have been cut off takes --force, which must not hide a conflict."""
        items = self.test.pending()
        self.test.assertEqual([item["path"] for item in items if item["conflict"]], [])
        force = ["--force"] if any(item["incomplete"] for item in items) else []
        self.test.wgctl("approve", "--all", "--yes", *force)

    def put(self, path: str, content: bytes | None) -> None:
        if content is None:
            (self.test.mnt / path).unlink()
            del self.new[path]
        else:
            self.test.write(self.test.mnt / path, content)
            self.new[path] = content

    def prepare(self) -> None:
        """Runs on the mount, before any fault."""

    def act(self) -> None:
        raise NotImplementedError

    def check_host(self, host: Files) -> None:
        """Straight after the fault: each file is whole, old or new."""
        torn = [path for path in differing(host, self.old) if host.get(path) != self.new.get(path)]
        self.test.assertEqual(torn, [], "neither old nor new")

    def check_recovery(self) -> None:
        """On the next mount."""
        raise NotImplementedError

    def expect(self, top: Path, files: Files, what: str) -> None:
        self.test.assertEqual(differing(files_in(top), files), [], what)


class Hold(Work):
    """The agent saves, appends and deletes, with an fsync for each. `new` is what has been acknowledged."""

    def prepare(self) -> None:
        self.doubt: tuple[str, bytes | None] = ("", None)  # the change that is under way
        self.host_configs = {self.old[CONFIG]}

    def act(self) -> None:
        for version in range(1, 13):
            path = self.dice.choice((*self.GUARDED, CONFIG, CONFIG, ".git/hooks/post-merge", "notes"))
            self.change(path, version)
            sync_folder((self.test.mnt / path).parent)
            if self.doubt[1] is None:
                del self.new[path]
            else:
                self.new[path] = self.doubt[1]
        self.acknowledged = True

    def change(self, path: str, version: int) -> None:
        file, content = self.test.mnt / path, self.content()
        how = self.dice.choice(("save", "append", "delete") if path in self.new else ("save", "append"))
        if path == CONFIG:
            how, content = "save", config_text(version, self.dice.random() < 0.5)
            self.host_configs.add(config_text(version, False))
        if how == "save":
            self.doubt = (path, content)
            write_synced(Path(f"{file}.lock"), content)
            Path(f"{file}.lock").rename(file)
        elif how == "append":
            self.doubt = (path, self.new.get(path, b"") + content)
            write_synced(file, content, "ab")
        else:
            self.doubt = (path, None)
            file.unlink()

    def lost(self, files: Files) -> list[str]:
        """As on any disk, an append that was not acknowledged may be there in part."""
        path, goal = self.doubt
        now, before = files.get(path), self.new.get(path, b"")
        in_part = now is not None and goal is not None and goal.startswith(now) and now.startswith(before)
        excused = {f"{path}.lock", path if now == goal or in_part else ""}
        return [each for each in differing(files, self.new) if each not in excused]

    def check_host(self, host: Files) -> None:
        self.test.assertIn(host[CONFIG], self.host_configs)
        self.test.assertNotIn("notes", self.lost(host))
        changed = set(differing(host, self.old)) - {CONFIG, "notes", f"{self.doubt[0]}.lock"}
        self.test.assertEqual(changed, set(), "reached the host without approval")

    def check_recovery(self) -> None:
        self.check_host(files_in(self.test.ws))
        self.test.assertEqual(self.lost(files_in(self.test.mnt)), [], "acknowledged by fsync, and lost")
        for top in (self.test.ws, self.test.mnt):  # a lock that could not be noted counts as the host's
            (top / f"{self.doubt[0]}.lock").unlink(missing_ok=True)
        view = files_in(self.test.mnt)
        if self.test.pending():
            self.approve_all()
        self.expect(self.test.ws, view, "approval after recovery")


class Approve(Work):
    """One approval of changed, deleted and new files, a new skill and a new environment."""

    SKILL, PROMOTER = ".claude/skills/x", ".venv/pyvenv.cfg"

    def prepare(self) -> None:
        for path in self.GUARDED:
            self.put(path, self.dice.choice((self.content(), self.content(), None)))
        self.put(self.PROMOTER, b"home = /usr/bin\n")
        for number in range(3):
            self.put(f"{self.SKILL}/{number % 2}/{number}.md", self.content())
        for number in range(self.dice.choice((2, 2, 3, 5, 8, 36))):  # a large group is synced in another way
            self.put(f".venv/lib/{number % 3}/{number}.py", self.content())
        self.put(CONFIG, config_text(0, True))
        self.items = self.test.pending_paths()
        self.test.assertLessEqual({self.SKILL, ".venv"}, set(self.items))
        self.expect(self.test.ws, self.old, "reached the host without approval")

    def act(self) -> None:
        self.acknowledged = self.test.run_client("approve")

    def check_host(self, host: Files) -> None:
        super().check_host(host)
        missing = differing(host, self.new)
        if self.acknowledged:
            self.test.assertEqual(missing, [], "approved, and not on the host")
        if self.PROMOTER in host:
            self.test.assertEqual([p for p in missing if p.startswith(".venv/")], [], "promoted too early")

    def check_recovery(self) -> None:
        host = files_in(self.test.ws)
        self.check_host(host)
        for item in self.items:
            now, old, new = (within(item, files) for files in (host, self.old, self.new))
            self.test.assertTrue(now in (old, new), f"{item} is neither finished nor rolled back")
        self.expect(self.test.mnt, self.new, "the agent's view")
        self.test.assertEqual(bool(self.test.pending()), host != self.new)
        if host != self.new:
            self.approve_all()
        self.expect(self.test.ws, self.new, "approval after recovery")


class Damage(Work):
    """The agent deletes, overwrites and renames, and all of it can be undone."""

    def act(self) -> None:
        for path in self.PLAIN:
            self.put(path, self.dice.choice((self.content(), None)))
        (self.test.mnt / ".envrc").unlink()
        (self.test.mnt / "data/deep").rename(self.test.mnt / "moved")
        self.acknowledged = True

    def check_host(self, host: Files) -> None:
        self.test.assertEqual(set(differing(host, self.old)) & set(self.GUARDED), set())

    def check_recovery(self, *flags: str) -> None:
        if files_in(self.test.mnt) != self.old:
            self.test.wgctl("undo", "--all", "--yes", *(flags or ["--force"]))
        self.expect(self.test.ws, self.old, "undo after recovery")
        self.expect(self.test.mnt, self.old, "the agent's view")


class Undo(Damage):
    """Undo of the mount's own run, or of an earlier one."""

    def prepare(self) -> None:
        super().act()
        self.acknowledged, self.new = False, files_in(self.test.ws)
        self.run_has_ended = self.dice.random() < 0.5
        if self.run_has_ended:
            self.test.unmount()
            self.test.start()

    def act(self) -> None:
        self.acknowledged = self.test.run_client("undo")

    def check_host(self, host: Files) -> None:
        Work.check_host(self, host)
        if self.acknowledged:
            self.test.assertEqual(differing(host, self.old), [], "undone, and not on the host")

    def check_recovery(self, *flags: str) -> None:
        super().check_recovery("--yes" if self.run_has_ended else "--force")


class Crashes(Fixture):
    test_timeout = 240 + 5 * (KILLS + FILLS)
    daemon: subprocess.Popen[Any]
    client: subprocess.Popen[Any] | None = None

    def run_client(self, command: str) -> bool:
        argv = [WGCTL, command, "--all", "--yes"]
        self.client = self.spawn(argv, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        status = self.client.wait(self.command_timeout)
        self.assertIn(status, (0, 1, -9))
        return status == 0

    def kill_all(self) -> None:
        """A wgctl that outlived the daemon would open the store and finish the work unseen."""
        if self.client:
            self.client.kill()
        self.daemon.kill()

    def start(self) -> None:
        self.daemon = self.mount_foreground()

    def kill(self) -> None:
        self.assertIsNone(self.daemon.poll(), (self.scratch / "daemon.log").read_text())
        self.daemon.kill()
        self.daemon.wait()

    @contextlib.contextmanager
    def round_of(self, kind: type[Work], number: int) -> Iterator[Work]:
        """A fresh workspace and store, mounted, with the work prepared."""
        with self.subTest(kind.__name__, seed=SEED, round=number):
            self.detach()
            for folder in (self.ws, self.state_home / "writeguard"):
                shutil.rmtree(folder, ignore_errors=True)
            work = kind(self, random.Random(f"{SEED} {kind.__name__} {number}"))
            self.start()
            try:
                work.prepare()
                yield work
            finally:
                self.daemon.kill()
                self.daemon.wait()

    def act(self, work: Work, is_expected: Callable[[OSError], bool]) -> None:
        try:
            work.act()
        except OSError as error:
            if not is_expected(error):
                raise

    def check_host(self, work: Work) -> str:
        """Returns how far the work had come."""
        everything = files_in(self.ws)
        host = {path: content for path, content in everything.items() if STAGED not in path}
        work.check_host(host)
        if work.acknowledged:
            return "done"
        untouched = work.new if isinstance(work, Undo) else work.old
        return "host untouched" if everything == untouched else "host partly changed"

    def check_recovery(self, work: Work) -> None:
        self.assertEqual(list(self.ws.rglob(f"{STAGED}*")), [], "left behind")
        work.check_recovery()
        self.wgctl("log", "--verify")

    def kill_a_recovery(self, delay: float) -> None:
        argv = [WGCTL, "mount", "--foreground", str(self.ws), str(self.mnt)]
        with self.spawn(argv, stdout=subprocess.DEVNULL) as daemon:
            time.sleep(delay)
            daemon.kill()
        self.detach()

    def kill_during(self, kind: type[Work], kills: int) -> None:
        """Only a kill that cuts the work off counts."""
        tally, number, span = Counter[str](), 0, 0.02
        while tally.total() - tally["done"] < kills and number < 10 * kills + 30:
            number += 1
            with self.round_of(kind, number) as work:
                killer = Killer(self.kill_all, self.ws, work.dice.random() * span)
                self.act(work, killer.explains)
                # The span follows the machine's pace.
                span = time.monotonic() - killer.began if work.acknowledged else span * 1.1
                killer.join()
                self.assertEqual(self.daemon.wait(), -9)
                self.detach()
                tally[self.check_host(work)] += 1
                if work.dice.random() < 0.2:
                    self.kill_a_recovery(work.dice.random() * 0.03)
                    self.check_host(work)
                self.start()
                self.check_recovery(work)
        self.report(f"kills during {kind.__name__}", tally)
        self.assertEqual(tally.total() - tally["done"], kills, "too few kills came in time")

    def fill_during(self, disk: Path) -> None:
        disk.mkdir(parents=True)
        self.call(["mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", disk], cwd=self.scratch)
        filler, tally = disk / "filler", Counter[str]()
        for number in range(FILLS):
            filler.unlink(missing_ok=True)
            with self.round_of((Hold, Approve, Undo)[number % 3], number) as work:
                fill(filler, room=int(2 ** work.dice.uniform(0, 8)) - 1)
                self.act(work, lambda error: error.errno == errno.ENOSPC)
                tally[self.check_host(work)] += 1
                if work.dice.random() < 0.5:  # a mount must not need room
                    self.kill()
                    self.detach()
                    self.start()
                    self.check_host(work)
                self.pending()
                filler.unlink()
                self.check_recovery(work)
        self.report(f"full {disk.name}", tally)
        self.assertGreater(tally.total(), tally["done"], "the disk never stopped anything")

    def report(self, what: str, tally: Counter[str]) -> None:
        if "WG_STRESS_KILLS" in os.environ or "WG_STRESS_FILLS" in os.environ:
            print(f"{what}: {dict(sorted(tally.items()))}", file=sys.stderr)

    def test_kills_during_holds(self) -> None:
        self.kill_during(Hold, KILLS * 3 // 10)

    def test_kills_during_approvals(self) -> None:
        self.kill_during(Approve, KILLS - 2 * (KILLS * 3 // 10) - KILLS // 10)

    def test_kills_during_undo(self) -> None:
        self.kill_during(Undo, KILLS * 3 // 10)

    def test_kills_while_files_are_kept_for_undo(self) -> None:
        self.kill_during(Damage, KILLS // 10)

    def test_the_agent_may_remove_its_own_lock_after_a_kill(self) -> None:
        self.start()
        self.agent("touch .git/index.lock; for _ in {1..200}; do : >.git/a.lock; rm .git/a.lock; done")
        self.agent("touch .git/HEAD.lock .git/config.lock; rm .git/config.lock")
        self.host("touch .git/config.lock")
        for _ in range(2):
            self.kill()
            self.detach()
            self.start()
        self.agent("rm .git/index.lock .git/HEAD.lock")
        self.agent("rm -f .git/config.lock", status=1)

    def test_an_approval_is_finished_though_a_folder_has_yet_to_get_its_mode(self) -> None:
        self.start()
        self.agent("mkdir -p .claude/skills/x; echo one >.claude/skills/x/a")
        self.unmount()
        (journal,) = self.state_home.glob("writeguard/*/journal")
        lines = map(json.loads, journal.read_text().splitlines())
        entries = {key: value for line in lines for key, value in line.items() if key.startswith("entry:")}
        with journal.open("a") as file:
            print(json.dumps({key: {**value, "approved": True} for key, value in entries.items()}), file=file)
        (self.ws / ".claude").mkdir(0o700)
        self.start()
        self.assertEqual((self.ws / ".claude/skills/x/a").read_text(), "one\n")
        self.assertEqual((self.ws / ".claude").stat().st_mode, (self.ws / ".claude/skills").stat().st_mode)

    def test_a_rename_just_before_a_kill_is_undone_at_both_ends(self) -> None:
        before = files_in(self.ws)
        for _ in range(5):  # the kill must come before the daemon's next idle moment
            self.start()
            (self.mnt / "src").rename(self.mnt / "moved")
            self.kill()
            self.detach()
            self.wgctl("undo", "--all", "--yes", "--force")
            self.assertEqual(differing(files_in(self.ws), before), [])

    @needs_root
    def test_an_undo_that_could_not_begin_its_journal_is_not_taken_for_a_damaged_run(self) -> None:
        self.env["XDG_STATE_HOME"] = str(store := self.scratch / "store")
        self.host("mkdir $S/store; mount -t tmpfs -o size=4m tmpfs $S/store")
        self.start()
        self.agent("echo changed >README.md")
        self.unmount()
        self.host("fails cat /dev/zero >$S/store/filler")
        self.wgctl("undo", "--all", "--yes", status=1)
        (store / "filler").unlink()
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual((self.ws / "README.md").read_text(), "hello\n")

    @needs_root
    def test_a_full_disk_under_the_store(self) -> None:
        self.state_home = self.scratch / "store"
        self.env["XDG_STATE_HOME"] = str(self.state_home)
        self.fill_during(self.state_home)

    @needs_root
    def test_a_full_disk_under_the_workspace(self) -> None:
        self.ws = self.scratch / "workspace/ws"
        self.fill_during(self.ws.parent)
