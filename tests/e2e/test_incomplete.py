"""What a crash, a failed write or damage leaves in the store is held, and never replaces the host's file."""

from __future__ import annotations

import json
import os
from pathlib import Path

from fixture import Fixture, needs_root


class Incomplete(Fixture):
    def store(self) -> Path:
        (store,) = (self.state_home / "writeguard").iterdir()
        return store

    def blob_of(self, path: str) -> Path:
        lines = (json.loads(line) for line in (self.store() / "journal").read_text().splitlines())
        entry = [line[f"entry:{path}"] for line in lines if f"entry:{path}" in line][-1]
        return self.store() / "blobs" / f"{entry['blob']:x}"

    def crash_after(self, script: str) -> None:
        daemon = self.mount_foreground()
        self.agent(f"{script}; kill -9 {daemon.pid}")
        daemon.wait(20)
        self.detach()

    def test_a_kill_during_a_save_in_place(self) -> None:
        self.host("git tag v1; git pack-refs --all; git branch side")
        paths = [".git/config", ".git/index", ".git/packed-refs", ".git/refs/heads/side"]
        before = [(self.ws / path).read_bytes() for path in paths]
        self.crash_after("; ".join(f": >{path}" for path in paths))
        for _ in "daemonless", "after a mount":
            self.assertEqual(self.pending_paths(), paths)
            self.assertEqual([(self.ws / path).read_bytes() for path in paths], before)
            self.mount()
            self.unmount()
        self.assertIn("may be incomplete", self.wgctl("diff", ".git/config").stdout)
        self.assertIn("may be incomplete", self.wgctl("status").stdout)
        self.assertIn("--force", self.wgctl("approve", "--all", "--yes", status=1).stderr)
        self.assertEqual([(self.ws / path).read_bytes() for path in paths], before)
        self.wgctl("reject", "--all")
        self.mount()
        self.assertEqual([(self.mnt / path).read_bytes() for path in paths], before)

    def test_a_signal_during_a_save_in_place(self) -> None:
        before = (self.ws / ".git/config").read_bytes()
        daemon = self.mount_foreground()
        self.agent(f"exec 7>.git/config; kill -TERM {daemon.pid}")
        self.assertEqual(daemon.wait(20), 0)
        self.assertEqual(self.pending_paths(), [".git/config"])
        self.assertEqual((self.ws / ".git/config").read_bytes(), before)

    def test_a_save_in_place_that_stalls_is_waited_for(self) -> None:
        config = self.ws / ".git/config"
        before = config.read_text()
        daemon = self.mount_foreground()
        with (self.mnt / ".git/config").open("w") as saving:
            self.assertEqual((self.pending(), config.read_text()), ([], before))
            saving.write(f"{before}[user]\n\tname = other\n")
        self.assertEqual(self.pending(), [])
        self.assertIn("other", config.read_text())

        with (self.mnt / ".git/config").open("w"):
            self.assertEqual(self.pending(), [])
            daemon.terminate()
            self.assertEqual(daemon.wait(20), 0)
        self.assertEqual(self.pending_paths(), [".git/config"])
        self.assertIn("other", config.read_text())

    def test_a_file_that_is_meant_to_be_empty_arrives(self) -> None:
        config = self.ws / ".git/config"
        before = config.read_text()
        self.mount()
        self.agent(": >.git/config")
        self.assertEqual((self.pending(), config.read_text()), ([], ""))
        config.write_text(before)
        self.wait_for(lambda: (self.mnt / ".git/config").read_text() == before)
        (self.mnt / ".git/config").write_text("")  # by a process that outlives the mount
        self.unmount()
        self.assertEqual(config.read_text(), "")

    def test_what_is_made_from_a_cut_off_config_stays_held(self) -> None:
        before = (self.ws / ".git/config").read_bytes()
        self.crash_after(": >.git/config")
        self.mount()
        self.agent("git config user.name other")
        self.assertEqual(self.pending_paths(), [".git/config"])
        self.assertEqual((self.ws / ".git/config").read_bytes(), before)

    def test_a_held_key_blocks_no_other_after_a_kill(self) -> None:
        self.crash_after("git config core.fsmonitor ./watch")
        self.mount()
        self.agent("git config user.name other")
        self.host('test "$(git config user.name)" = other; test -z "$(git config core.fsmonitor)"')
        self.assertEqual(self.pending_paths(), [".git/config"])

    def test_an_orderly_end_casts_no_doubt(self) -> None:
        self.mount()
        self.agent("echo true >.envrc; mkdir .vscode; echo {} >.vscode/tasks.json")
        self.unmount()
        self.wgctl("approve", "--yes", ".envrc")
        self.crash_after("echo plain >file")
        self.assertNotIn("incomplete", self.wgctl("diff").stdout)

    @needs_root
    def test_a_store_that_fills_during_a_save_in_place(self) -> None:
        self.state_home.mkdir(parents=True)
        self.host('mount -t tmpfs -o size=2m store "$XDG_STATE_HOME"')
        before = (self.ws / ".git/config").read_bytes()
        self.mount()
        self.agent(
            """exec 7>.git/config
            cat /dev/zero >"$XDG_STATE_HOME/fill" || true
            if cat "$WS/.git/config" >&7; then exit 1; fi
            rm "$XDG_STATE_HOME/fill" """
        )
        self.assertIn("a write to it failed", self.wgctl("diff").stdout)
        self.unmount()
        self.assertEqual(self.pending_paths(), [".git/config"])
        self.assertEqual((self.ws / ".git/config").read_bytes(), before)
        self.host('umount "$XDG_STATE_HOME"')

    def test_a_damaged_blob(self) -> None:
        before = (self.ws / ".git/config").read_bytes()
        self.mount()
        self.agent("git config core.fsmonitor ./watch; echo 'export A=1' >.envrc")
        self.unmount()
        os.truncate(self.blob_of(".git/config"), 0)
        self.blob_of(".envrc").write_text("export A=2\n")
        for path in ".envrc", ".git/config":
            self.assertIn("damaged", self.wgctl("diff", path).stdout)
            self.assertIn("--force", self.wgctl("approve", "--yes", path, status=1).stderr)
        self.assertEqual((self.ws / ".git/config").read_bytes(), before)
        self.wgctl("approve", "--yes", "--force", ".envrc")
        self.assertEqual((self.ws / ".envrc").read_text(), "export A=2\n")

    def test_a_missing_blob(self) -> None:
        self.mount()
        self.agent("echo true >.envrc")
        self.unmount()
        self.blob_of(".envrc").unlink()
        self.assertIn("the held change to .envrc is lost", self.wgctl("status", status=None).stderr)

    def test_a_blob_of_another_type(self) -> None:
        self.mount()
        self.agent("echo true >.envrc")
        self.unmount()
        self.blob_of(".envrc").unlink()
        self.blob_of(".envrc").mkdir()
        self.assertEqual(self.pending_paths(), [".envrc"])
        self.assertFalse((self.ws / ".envrc").exists())
        self.wgctl("reject", "--all", "--discard")

    def test_what_a_damaged_journal_no_longer_names_is_kept(self) -> None:
        for damage in "rm journal", ": >journal", "truncate -s 40 journal", "head -c 300 /dev/zero >journal":
            with self.subTest(damage):
                self.mount()
                self.agent(f"echo '{damage}' >.envrc")
                self.unmount()
                self.host(damage, cwd=self.store())
                said = self.wgctl("status").stderr
                self.assertIn("no record of 1 held file,", said)
                self.assertEqual(Path(said.split()[-1], "1").read_text(), f"{damage}\n")
                self.assertEqual(self.wgctl("status").stderr, "")

    def test_what_cannot_be_set_aside_stays_and_stops_no_write(self) -> None:
        self.mount()
        self.agent("echo first >.envrc")
        self.unmount()
        blob = self.blob_of(".envrc")
        self.host("rm journal; touch rejected", cwd=self.store())
        self.mount()
        self.agent("echo second >.envrc")
        self.assertEqual(self.pending_paths(), [".envrc"])
        self.assertEqual(blob.read_text(), "first\n")

    def test_a_damaged_format_file(self) -> None:
        self.mount()
        self.agent("echo true >.envrc")
        self.unmount()
        (self.store() / "format").write_text("")
        self.assertIn("delete that file", self.wgctl("status", status=1).stderr)
        (self.store() / "format").unlink()
        self.assertEqual(self.pending_paths(), [".envrc"])


class Notices(Fixture):
    def test_a_run_does_not_repeat_a_harmless_problem(self) -> None:
        self.write(self.ws / "sub/.git", "gitdir: ../nowhere\n")
        self.assertEqual(self.wgctl("run", "-q", "--", "true").stderr, "")
        self.assertIn("nowhere", "".join(self.wgctl_json("status")["notices"]))


class Publishing(Fixture):
    def test_settling_without_a_run_keeps_the_old_file(self) -> None:
        self.host("printf '#!/bin/sh\\n./check\\n' >.git/hooks/pre-commit; echo old >check; chmod +x check")
        self.mount()
        self.agent("echo new >check")
        self.unmount()
        self.host("rm .git/hooks/pre-commit")
        self.assertEqual(self.pending_paths(), [])
        self.assertEqual((self.ws / "check").read_text(), "new\n")
        self.assertRegex(self.wgctl("log").stdout, r"change +check")
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual((self.ws / "check").read_text(), "old\n")

    def test_approval_keeps_the_old_file(self) -> None:
        self.write(self.ws / ".envrc", "old\n")
        self.mount()
        self.agent("echo new >.envrc")
        self.unmount()
        self.wgctl("approve", "--all", "--yes")
        self.assertEqual((self.ws / ".envrc").read_text(), "new\n")
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual((self.ws / ".envrc").read_text(), "old\n")

    def test_approval_respects_the_hosts_lock(self) -> None:
        self.mount()
        self.agent("git config core.fsmonitor ./watch")
        before = (self.ws / ".git/config").read_bytes()
        lock = self.write(self.ws / ".git/config.lock", "the host's")
        self.assertIn(".git/config.lock", self.wgctl("approve", "--all", "--yes", status=1).stderr)
        self.assertEqual((self.ws / ".git/config").read_bytes(), before)
        self.assertEqual(lock.read_text(), "the host's")
        lock.unlink()
        self.wgctl("approve", "--all", "--yes")
        self.host('test "$(git config core.fsmonitor)" = ./watch; test ! -L .git/config.lock')

    def test_settling_waits_for_the_hosts_lock(self) -> None:
        self.mount()
        lock = self.write(self.ws / ".git/config.lock", "")
        self.agent("printf '[user]\\n\\tname = agent\\n' >>.git/config; sync .git/config")
        self.host('test -z "$(git config user.name)"')
        self.host("cp .git/config .git/config.lock; printf '[user]\\n\\temail = host\\n' >>.git/config.lock")
        lock.rename(self.ws / ".git/config")
        self.assertEqual(self.pending_paths(), [])
        self.host('test "$(git config user.name) $(git config user.email)" = "agent host"')

    def test_the_loser_of_a_race_is_kept(self) -> None:
        self.host("git update-ref ORIG_HEAD HEAD; for m in 2 3; do git commit -q --allow-empty -m $m; done")
        self.mount()
        lock = self.write(self.ws / ".git/ORIG_HEAD.lock", self.host("git rev-parse HEAD~").stdout)
        self.agent("git rev-parse HEAD >.git/ORIG_HEAD")
        lock.rename(self.ws / ".git/ORIG_HEAD")
        self.assertEqual(self.pending_paths(), [])
        (kept,) = self.state_home.glob("writeguard/*/rejected/*/1")
        self.assertEqual(kept.read_text(), self.host("git rev-parse HEAD").stdout)
        self.assertIn(str(kept.parent), self.wgctl("log").stdout)
