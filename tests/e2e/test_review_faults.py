"""Review beside an agent that works against it, and on a disk that fails."""

from __future__ import annotations

import json
import os
import select
import socket
from pathlib import Path
from typing import Any

from fixture import WGCTL, Result, needs_root
from sandbox_fixture import SandboxFixture


class Connection:
    """The daemon's socket, as docs/internals/control.md describes it."""

    def __init__(self, store: Path, decides: bool) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(60)
        folder = os.open(store, os.O_PATH)
        self.socket.connect(f"/proc/self/fd/{folder}/control")
        os.close(folder)
        with (store / "lock").open("r+") as lock:
            socket.send_fds(self.socket, [b"\n"], [lock.fileno()] if decides else [])

    def send(self, op: str, **fields: Any) -> None:
        self.socket.sendall(json.dumps({"op": op, **fields}).encode() + b"\n")

    def receive(self) -> Any:
        with self.socket.makefile("rb") as stream:
            return json.loads(stream.readline())

    def call(self, op: str, **fields: Any) -> Any:
        self.send(op, **fields)
        return self.receive()


class Case(SandboxFixture):
    @property
    def store(self) -> Path:
        (journal,) = self.state_home.glob("writeguard/*/journal")
        return journal.parent

    def connect(self, decides: bool) -> Connection:
        connection = Connection(self.store, decides)
        self.addCleanup(connection.socket.close)
        return connection

    def plant(self, script: str) -> None:
        """Leaves changes held, and no daemon."""
        self.mount()
        self.agent(script)
        self.unmount()

    def traced(self, options: str, *words: str, **how: Any) -> Result:
        """Runs wgctl under strace, which can make a call fail. LeakSanitizer cannot work there."""
        env = {**self.env, "ASAN_OPTIONS": self.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
        strace = ["strace", "-f", "-y", "-o", str(self.scratch / "trace"), *options.split()]
        return self.call([*strace, WGCTL, *words], env=env, **how)

    def trace(self) -> list[str]:
        return (self.scratch / "trace").read_text(errors="replace").splitlines()


class Ids(Case):
    def test_the_agent_never_sees_the_digits_that_a_person_types(self) -> None:
        told = json.loads(self.inside("echo a >.envrc; wgctl status --json").stdout)["pending"][0]["id"]
        self.mount()
        self.assertEqual(self.connect(decides=False).call("status")["pending"][0]["id"], told)
        (item,) = self.pending()
        self.assertNotIn(item["id"][:8], told)
        self.assertIn("only its writer sees", self.wgctl("approve", "--yes", told[:16], status=1).stderr)
        self.wgctl("diff", told)
        self.wgctl("approve", "--yes", item["id"][:4])
        self.host("test -e .envrc")

    def test_a_flood_of_items_needs_more_digits(self) -> None:
        self.plant("for i in {1..70}; do mkdir p$i; echo $i >p$i/.envrc; done")
        ids = [item["id"] for item in self.pending()]
        unique = next(one for one in ids if sum(other[:4] == one[:4] for other in ids) == 1)
        self.assertIn("at least 5 digits", self.wgctl("approve", "--yes", unique[:4], status=1).stderr)
        self.wgctl("approve", "--yes", unique[:5])

    def test_there_is_no_id_without_a_salt(self) -> None:
        self.plant("echo a >.envrc")
        result = self.traced("-e inject=getrandom:error=EIO", "status", status=1)
        self.assertIn("salt", result.stderr)
        self.assertNotIn(".envrc", result.stdout)

    def test_what_cannot_be_hashed_can_only_be_rejected(self) -> None:
        self.plant("echo secret >.envrc; echo b >AGENTS.md")
        (blob,) = (path for path in (self.store / "blobs").iterdir() if path.read_text() == "secret\n")
        failing = f"-P {blob} -e inject=read,pread64:error=EIO"
        self.assertIn("cannot read .envrc", self.traced(failing, "status").stdout)
        self.assertIn("only be rejected", self.traced(failing, "approve", "-ay", status=1).stderr)
        self.host("test ! -e .envrc; test -e AGENTS.md")
        self.traced(failing, "reject", ".envrc")
        self.assertEqual(self.pending(), [])


class Busy(Case):
    FILL = "for i in {1..60}; do echo x >>p$i/.envrc; done"

    def test_all_takes_one_request_however_many_items_have_changed(self) -> None:
        self.mount()
        self.agent(f"mkdir p{{1..60}}; {self.FILL}")
        agent = self.spawn(["bash", "-c", f"while :; do {self.FILL}; done 2>/dev/null"], cwd=self.mnt)
        self.addCleanup(agent.wait)
        self.addCleanup(agent.kill)
        for verb, done in ("reject", "rejected"), ("approve", "approved"):
            self.wait_for(lambda: len(self.pending()) == 60)
            result = self.traced("-e trace=sendto", verb, "--all", "--yes", "--json")
            self.assertEqual(len(json.loads(result.stdout)[done]), 60)
            self.assertEqual(sum(f'"{verb}' in line for line in self.trace()), 1)

    def test_an_id_that_has_changed_fails_alone(self) -> None:
        self.mount()
        self.agent("echo a >.envrc; echo b >AGENTS.md; echo c >CLAUDE.md")
        ids = {item["path"]: item["id"] for item in self.pending()}
        self.agent("echo more >>.envrc; echo more >>CLAUDE.md")
        follow = {ids["CLAUDE.md"]: "CLAUDE.md"}
        reply = self.connect(decides=True).call("approve", ids=list(ids.values()), follow=follow, each=True)
        self.assertEqual(sorted(item["path"] for item in reply["approved"]), ["AGENTS.md", "CLAUDE.md"])
        self.assertEqual([ids[".envrc"][:8] in failed["error"] for failed in reply["failed"]], [True])
        self.assertEqual(self.pending_paths(), [".envrc"])

    def test_the_user_does_not_queue_behind_the_agent(self) -> None:
        self.mount()
        self.agent("mkdir p{1..300}; for i in p*; do echo x >$i/.envrc; done")
        user, agents = self.connect(decides=True), [self.connect(decides=False) for _ in range(24)]
        user.call("status")
        for agent in agents:
            agent.send("status")
        select.select([agent.socket for agent in agents], [], [], 60)
        user.send("status")
        select.select([user.socket], [], [], 60)
        self.assertLess(len(select.select([agent.socket for agent in agents], [], [], 0)[0]), 12)
        self.assertEqual(len(user.receive()["pending"]), 300)


class Failing(Case):
    def fail_each_sync(self, verb: str) -> None:
        """No sync of the host's files, the journal or the rejected bytes may fail unnoticed."""
        failures = 0
        for call in "fsync", "fdatasync":
            for number in range(1, 50):
                text = f"{call} {number}\n"
                self.plant(f"printf '{text}' >.envrc")
                self.pending()
                result = self.traced(
                    f"-e trace={call} -e inject={call}:error=EIO:when={number}+", verb, ".envrc", status=None
                )
                failed = [line for line in self.trace() if "INJECTED" in line]
                if not failed:
                    break
                if any(part in failed[0] for part in (f"{self.ws}", f"{self.store}/journal", "/rejected")):
                    was_decided = "cannot close the store" in result.stderr.splitlines()[0]
                    self.assertEqual(result.returncode, 1, failed)
                    self.assertIn("Input/output error", result.stderr)
                    failures += not was_decided
                copies = [self.ws / ".envrc", *self.store.glob("blobs/*"), *self.store.glob("rejected/*/1")]
                self.assertIn(text, [path.read_text() for path in copies if path.is_file()], failed)
        self.assertGreaterEqual(failures, 3)

    def test_a_gitdir_that_cannot_be_looked_for_is_not_taken_for_none(self) -> None:
        self.host("git worktree add -q ../linked")
        linked, gitdir = self.scratch / "linked", self.ws / ".git"
        for path in linked / ".git", gitdir / "worktrees/linked/commondir", gitdir / "refs":
            failing = f"-P {path} -e inject=openat,newfstatat:error=EIO:when=1"
            said = self.traced(failing, "scan", cwd=linked, status=1).stderr
            self.assertRegex(said, "cannot find the gitdir of .*Input/output error")

    def test_an_approval_reports_a_failed_sync(self) -> None:
        self.fail_each_sync("approve")

    def test_a_rejection_reports_a_failed_sync(self) -> None:
        self.fail_each_sync("reject")

    def test_an_approval_that_was_reported_as_failed_is_not_finished_later(self) -> None:
        self.plant("echo a >.envrc")
        self.pending()
        failing = f"-P {self.store}/journal -e inject=fdatasync:error=EIO"
        self.assertIn("nothing was approved", self.traced(failing, "approve", ".envrc", status=1).stderr)
        self.assertEqual(self.pending_paths(), [".envrc"])
        self.host("test ! -e .envrc")

    def test_a_remote_that_cannot_be_noted_as_the_agents_does_not_reach_the_host(self) -> None:
        self.host("touch .git/config.lock")
        server = self.mock()
        self.plant(f"printf '[remote \"mine\"]\\nurl = http://{server.host}/\\n' >>.git/config")
        self.host("rm .git/config.lock")
        self.traced(f"-P {self.store}/journal -e inject=fdatasync:error=EIO", "status", status=None)
        self.host("fails git config remote.mine.url")
        self.assertEqual(self.pending(), [])
        self.inside("git config remote.mine.url; fails git fetch mine")
        self.assertEqual(server.seen, [])  # the host's git would have asked it

    def test_a_rejection_deletes_nothing_that_it_cannot_keep(self) -> None:
        self.plant("echo a >.envrc; git config core.pager evil")
        self.write(self.store / "rejected", "in the way")
        for words in ["--all"], ["--key", "core.pager"]:
            self.assertIn("--discard", self.wgctl("reject", *words, status=1).stderr)
        (self.store / "rejected").unlink()
        self.assertEqual(self.pending_paths(), [".envrc", ".git/config"])
        self.assertIsNone(self.wgctl_json("reject", "--all", "--discard")["kept"])
        self.assertEqual(self.pending(), [])

    def test_an_item_that_cannot_be_written_stops_no_other(self) -> None:
        self.plant("echo a >.envrc; echo b >src/.envrc; echo c >AGENTS.md")
        failing = f"-P {self.ws}/src -e inject=renameat:error=EIO"
        self.assertIn("cannot write src/.envrc", self.traced(failing, "approve", "-ay", status=1).stderr)
        self.assertEqual(self.pending_paths(), ["src/.envrc"])


class Moved(Case):
    def test_no_command_joins_the_daemon_of_a_folder_that_was_replaced(self) -> None:
        self.mount()
        self.agent("echo a >.envrc")
        self.host("mv ws ws.old; git clone -q ws.old ws; mkdir other", cwd=self.scratch)
        for command in (
            "run -- rm README.md",
            "status",
            "approve --all --yes",
            "undo --all --yes",
            "log",
            "allow .envrc",
            "mount . ../other",
        ):
            said = self.wgctl(*command.split(), status=1).stderr
            self.assertIn(f"moved to {self.ws}.old", said)
            self.assertIn(f"wgctl unmount {self.mnt}", said)
        self.host("test -e ../ws.old/README.md; test ! -e ../ws.old/.envrc")
        self.unmount()
        self.inside("echo w >work.txt")
        self.host("test -e work.txt; test ! -e ../ws.old/work.txt")

    def test_a_run_keeps_its_folder_and_a_new_one_is_refused(self) -> None:
        first = self.start("echo ready; read; echo w >work.txt; wgctl status")
        self.host("mkdir ws.new; mv ws ws.old; mv ws.new ws", cwd=self.scratch)
        self.assertIn("end the runs in it", self.inside("true", status=1).stderr)
        self.finish(first)
        self.host("test -e ../ws.old/work.txt")

    def test_a_hook_may_name_a_file_by_the_folders_new_name(self) -> None:
        self.write(self.ws / "check", "true\n", 0o755)
        self.mount()
        moved = self.ws.rename(self.scratch / "moved")
        try:
            self.write(moved / ".git/hooks/pre-commit", f"#!/bin/sh\n{moved}/check\n", 0o755)
            self.agent("echo harm >>check; sync check")
            self.assertEqual((moved / "check").read_text(), "true\n")
        finally:
            moved.rename(self.ws)

    def test_a_removed_folder_is_named_as_such(self) -> None:
        self.mount()
        self.host("rm -rf ws; git init -q ws", cwd=self.scratch)
        self.assertIn("removed or replaced", self.inside("true", status=1).stderr)


class Errors(Case):
    def test_status_and_run_show_what_a_background_daemon_reported(self) -> None:
        self.plant("true")
        (self.store / "errors").unlink()
        (self.store / "errors").symlink_to("elsewhere")
        result = self.inside("wgctl status")
        self.assertIn("cannot keep errors", result.stderr)
        self.assertNotIn("cannot keep errors", result.stdout)
        self.mount()
        self.assertRegex(
            self.wgctl_json("status")["notices"][0], "the daemon reported at .*cannot keep errors"
        )
        self.assertEqual(self.connect(decides=False).call("status")["notices"], [])

    def test_errors_outlast_the_daemon_and_are_shown_once_more(self) -> None:
        self.plant("echo a >.envrc")
        with (self.store / "journal").open("r+") as journal:  # as if a crash had cut its approval off
            *_, entry = (line["entry:.envrc"] for line in map(json.loads, journal) if "entry:.envrc" in line)
            print(json.dumps({"entry:.envrc": {**entry, "approved": True}}), file=journal)
        self.host("echo mine >.envrc")
        error = "could not be finished"
        self.assertEqual(self.inside("true").stderr.count(error), 1)
        self.assertIn(error, (self.store / "errors").read_text())
        self.assertIn(error, self.wgctl("status").stdout)
        self.assertIn(error, self.inside("true").stderr)
        self.assertNotIn(error, self.inside("true").stderr + self.wgctl("status").stdout)


class Confinement(Case):
    """tests/unit/daemon/test_confine.c shows what the limits refuse."""

    def test_the_daemon_is_confined_and_its_notify_command_is_not(self) -> None:
        self.policy('[policy]\nnotify = grep -E "^(Seccomp|NoNewPrivs):" /proc/self/status >"$S/notified"\n')
        daemon = self.mount_foreground()
        for thread in Path(f"/proc/{daemon.pid}/task").iterdir():
            self.assertRegex((thread / "status").read_text(), r"NoNewPrivs:\t1\nSeccomp:\t2\n")
        self.agent("echo a >.envrc")
        own = self.host("grep -E '^(Seccomp|NoNewPrivs):' /proc/self/status").stdout
        notified = self.scratch / "notified"
        self.wait_for(lambda: notified.exists() and notified.read_text() == own)
        daemon.terminate()
        self.assertEqual(daemon.wait(60), 0)
        self.assertFalse(self.is_mounted())

    def test_a_run_cannot_decide(self) -> None:
        self.mount()
        self.agent("echo a >.envrc")
        self.traced("-s 1000 -e trace=sendto", "run", "--", "true", status=None)
        (sent,) = (line for line in self.trace() if "fingerprint" in line)
        run = self.connect(decides=True)
        ids = [item["id"] for item in run.call("status")["pending"]]
        fingerprint = sent.partition("fingerprint")[2].split('\\"')[2]
        self.assertIn("run", run.call("attach", fingerprint=fingerprint, command="test"))
        for op in "approve", "reject", "grant", "undo", "stop":
            self.assertEqual(run.call(op, ids=ids)["errno"], 1, op)
        self.assertEqual(run.call("detach")["pending"], 1)

    @needs_root  # a traced process cannot use fusermount3
    def test_it_takes_landlock_where_there_is_one_and_runs_without(self) -> None:
        self.traced("-e trace=landlock_restrict_self", "run", "--", "true")
        self.assertTrue(any(line.endswith("= 0") for line in self.trace() if "restrict_self" in line))
        without = "-e trace=landlock_create_ruleset -e inject=landlock_create_ruleset:error=ENOSYS"
        self.traced(without, "run", "--", "touch", "made")
        self.assertRegex(self.traced(without, "doctor").stdout, "warn +confinement +without Landlock")
        self.assertRegex(self.wgctl("doctor").stdout, "ok +confinement")
