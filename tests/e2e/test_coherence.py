"""The host's changes show through the mount, and change what is guarded."""

from __future__ import annotations

import os
import re
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from fixture import Fixture
from strict import strict


class HostEdits(Fixture):
    def sees(self, name: str, text: str) -> None:
        self.wait_for(lambda: (self.mnt / name).exists() and (self.mnt / name).read_text() == text, name)

    def test_saved_in_place_and_by_rename(self) -> None:
        self.write(self.ws / "page", "old")
        self.mount()
        self.sees("page", "old")
        self.write(self.ws / "page", "new")
        self.sees("page", "new")
        self.write(self.ws / "draft", "end").rename(self.ws / "page")
        self.sees("page", "end")

    def test_a_path_longer_than_the_kernel_takes(self) -> None:
        self.mount()
        descend = "for i in $(seq 40); do mkdir -p $name; cd $name; done"
        self.agent(f"name={'d' * 250}; {descend}; echo deep >file; echo x >.envrc")
        self.assertEqual(
            self.host("find . -name file -execdir cat {} +; find . -name .envrc").stdout, "deep\n"
        )

    def test_statx_is_answered(self) -> None:
        self.mount()
        self.assertRegex(self.agent("stat -c '%s %W' README.md", timeout=10).stdout, r"^6 \d+")

    def test_in_a_folder_that_only_the_agent_had(self) -> None:
        self.mount()
        self.agent("mkdir -p .claude/skills/x; echo mine >.claude/skills/x/a; ! cat .claude/skills/x/b")
        self.write(self.ws / ".claude/skills/x/b", "theirs")
        self.sees(".claude/skills/x/b", "theirs")
        self.agent("rm .claude/skills/x/b")
        self.assertEqual([(item["files"], item["conflict"]) for item in self.pending()], [(2, False)])

    def test_a_folder_that_the_host_removed_is_made_anew_empty(self) -> None:
        self.mount()
        for name, make in ("made", "mkdir -p made/sub"), ("moved", "mkdir -p new/sub; mv new moved"):
            self.agent(f"mkdir -p {name}/sub; echo {name} >{name}/sub/.envrc")
            self.host(f"rm -r {name}")
            self.agent(f"while test -e {name}; do sleep 0.01; done")
            self.assertEqual(self.pending_paths(), [f"{name}/sub/.envrc"])
            self.assertEqual(self.agent(f"{make}; ls -A {name}/sub").stdout, "")
            self.assertEqual(self.pending_paths(), [])
        kept = re.findall(r"kept in (\S+)", self.wgctl("log", "--kind", "notice").stdout)
        self.assertEqual([Path(folder, "1").read_text() for folder in kept], ["made\n", "moved\n"])

    def test_an_open_file_outlives_the_hosts_replacement(self) -> None:
        self.write(self.ws / "big", b"a" * (4 << 20))
        self.mount()
        with open(self.mnt / "big", "rb", buffering=0) as file:
            file.read(1)
            self.write(self.ws / "draft", "b").rename(self.ws / "big")
            self.sees("big", "b")
            self.assertEqual(os.pread(file.fileno(), 2, 3 << 20), b"aa")

    def test_appends_of_both_sides_are_kept(self) -> None:
        self.mount()
        with (
            open(self.mnt / "log", "ab", buffering=0) as agent,
            open(self.ws / "log", "ab", buffering=0) as host,
        ):
            for _ in range(50):
                agent.write(b"a")
                host.write(b"h")
        self.assertEqual((self.ws / "log").read_text(), "ah" * 50)
        self.sees("log", "ah" * 50)

    def test_more_changes_than_inotify_queues(self) -> None:
        daemon = self.mount_foreground()
        self.assertFalse((self.mnt / "last").exists())
        count = int(Path("/proc/sys/fs/inotify/max_queued_events").read_text())
        self.host(f"kill -STOP {daemon.pid}")
        try:
            for number in range(count // 2 + 1):
                (self.ws / f"f{number % 2}").touch()
                (self.ws / f"f{number % 2}").unlink()
            self.write(self.ws / "last", "x")
        finally:
            self.host(f"kill -CONT {daemon.pid}")
        self.sees("last", "x")

    def test_a_descriptor_does_not_follow_the_host_into_a_guarded_place(self) -> None:
        self.mount()
        with open(self.mnt / "notes", "wb", buffering=0) as file:
            file.write(b"true\n")
            (self.ws / "notes").rename(self.ws / ".git/hooks/pre-commit")
            file.write(b"evil\n")
        self.unmount()
        self.assertEqual((self.ws / ".git/hooks/pre-commit").read_text(), "true\n")

    def test_a_descriptor_that_has_written_is_judged_anew(self) -> None:
        self.mount()
        for name, trust in ("linked", os.link), ("named", os.symlink):
            with self.subTest(name), open(self.mnt / name, "wb", buffering=0) as file:
                file.write(b"true\n")
                trust(self.ws / name, self.ws / f".git/hooks/{name}")
                file.write(b"evil\n")
                self.assertEqual((self.ws / name).read_text(), "true\n")

    def test_a_folder_that_is_swapped_for_one_from_outside(self) -> None:
        self.write(self.scratch / "next/main.c", "new")
        self.write(self.scratch / "next/added", "added")
        daemon = self.mount_foreground()
        self.agent("cat src/main.c; test ! -e src/added")
        self.host(f"kill -STOP {daemon.pid}; mv src $S/former; mv $S/next src; kill -CONT {daemon.pid}")
        self.sees("src/main.c", "new")
        self.sees("src/added", "added")

    def test_new_files_do_not_follow_a_folder_out_of_the_workspace(self) -> None:
        self.mount()
        (self.mnt / "src/first").touch()
        (self.ws / "src").rename(self.scratch / "former")
        (self.ws / "src").mkdir()
        with suppress(FileNotFoundError):
            (self.mnt / "src/second").touch()
        self.assertEqual(sorted(os.listdir(self.scratch / "former")), ["first", "main.c"])

    def test_what_the_host_comes_to_trust_is_guarded_at_once(self) -> None:
        self.mount()
        self.host(f"git config core.hooksPath checks; git config --global include.path {self.ws}/team.inc")
        self.agent("mkdir checks; echo x >checks/pre-commit; printf '[core]\\npager = x\\n' >team.inc")
        self.assertEqual(sorted(self.pending_paths()), ["checks/pre-commit", "team.inc"])

    def test_without_watches_it_stays_correct_and_says_so(self) -> None:
        script = f"""
            echo 3 >/proc/sys/user/max_inotify_watches
            "$1" mount {self.ws} {self.mnt}; trap '"$1" unmount {self.mnt}' EXIT
            mkdir -p deep/a; echo old >deep/a/f; cat {self.mnt}/deep/a/f; echo new >deep/a/f
            git init -q deep/a/r; git -C deep/a/r config core.hooksPath checks; sleep 0.5
            cat {self.mnt}/deep/a/f; mkdir {self.mnt}/deep/a/r/checks
            echo x >{self.mnt}/deep/a/r/checks/pre-commit
            "$1" status"""
        result = self.call(["unshare", "-rm", "bash", "-c", strict(script), "-", os.environ["WGCTL"]])
        self.assertIn("slower", result.stderr)
        self.assertRegex(result.stdout, r"(?s)old\nnew\n.*deep/a/r/checks/pre-commit")


class Exact(Fixture):
    def setUp(self) -> None:
        super().setUp()
        self.policy("coherence = exact\n")
        self.mount()

    def test_the_hosts_sqlite_lock_keeps_the_agent_out(self) -> None:
        with (
            closing(sqlite3.connect(self.ws / "db", isolation_level=None)) as host,
            closing(sqlite3.connect(self.mnt / "db", isolation_level=None, timeout=0)) as agent,
        ):
            host.execute("create table t(x)")
            host.execute("begin exclusive")
            with self.assertRaisesRegex(sqlite3.OperationalError, "locked"):
                agent.execute("insert into t values(1)")
            host.execute("commit")
            agent.execute("insert into t values(2)")
            self.assertEqual(host.execute("select x from t").fetchall(), [(2,)])

    def test_flock_is_shared(self) -> None:
        self.host(
            f"flock README.md sh -c '! flock -n {self.mnt}/README.md true'; flock {self.mnt}/README.md true"
        )

    def test_only_a_users_own_attributes_pass(self) -> None:
        os.setxattr(self.mnt / "README.md", "user.note", b"x")
        self.assertEqual(os.getxattr(self.ws / "README.md", "user.note"), b"x")
        with self.assertRaises(PermissionError):
            os.setxattr(self.mnt / "README.md", "trusted.note", b"x")
