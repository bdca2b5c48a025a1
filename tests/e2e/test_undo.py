"""wgctl undo, after real mounts."""

from __future__ import annotations

import os
import pty
import stat
from pathlib import Path

from fixture import WGCTL, Fixture


def describe(path: Path) -> tuple[object, ...]:
    st = path.lstat()
    if stat.S_ISLNK(st.st_mode):
        return (os.readlink(path),)
    return (oct(st.st_mode), st.st_mtime_ns, path.read_bytes()) if path.is_file() else (oct(st.st_mode),)


def snapshot(top: Path) -> dict[str, tuple[object, ...]]:
    return {str(path.relative_to(top)): describe(path) for path in top.rglob("*")}


class Undo(Fixture):
    maxDiff = None

    def furnish(self) -> dict[str, tuple[object, ...]]:
        self.host("""
            mkdir -p data/empty .vscode; chmod 750 data; echo notes >data/notes; chmod 400 data/notes
            ln -s notes data/link; truncate -s 5M data/sparse; echo x >$'odd\\n\\xff'; echo a >Cargo.lock
            echo 'export A=1' >.envrc; echo '{}' >.vscode/tasks.json; touch -d 2001-02-03 data
            git branch other; git pack-refs --all""")
        return snapshot(self.ws)

    def assert_whole(self, before: dict[str, tuple[object, ...]]) -> None:
        self.assertEqual(snapshot(self.ws), before)
        self.assertEqual(self.pending(), [])
        self.host("git fsck; test $(date -r data +%Y) = 2001; test $(du -k data/sparse | cut -f1) -lt 100")

    def test_a_removed_workspace_comes_back_while_mounted(self) -> None:
        before = self.furnish()
        self.mount()
        self.agent('rm -rf .[!.]* *; test -z "$(ls -A)"')
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual(snapshot(self.mnt), before)
        self.assert_whole(before)
        self.agent("git commit -q --allow-empty -m again")

    def test_large_files_come_back_however_they_were_lost(self) -> None:
        self.host(
            "for name in changed removed replaced; do head -c 2M /dev/urandom >$name; done; ln removed twin"
        )
        before = snapshot(self.ws)
        self.mount()
        self.agent("echo x >>changed; rm removed; echo x >>twin; echo x >draft; mv draft replaced")
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual(snapshot(self.ws), before)

    def test_a_removed_workspace_comes_back_unmounted(self) -> None:
        before = self.furnish()
        self.mount()
        self.agent("rm -rf .[!.]* *")
        self.unmount()
        self.wgctl("undo", "--all", "--yes")
        self.assert_whole(before)
        self.assertEqual(self.wgctl("undo").stdout, "Nothing to undo.\n")

    def test_a_removed_workspace_comes_back_after_a_kill(self) -> None:
        before = self.furnish()
        daemon = self.mount_foreground()
        self.agent("rm -rf .[!.]* *")
        daemon.kill()
        daemon.wait()
        self.detach()
        self.wgctl("undo", "--all", "--yes")
        self.assert_whole(before)

    def test_a_change_that_waited_for_the_mount_comes_back(self) -> None:
        """The daemon's main thread is held up after each thread that it starts, as on a busy machine."""
        strace = ["strace", "-o", "/dev/null", "-e", "inject=clone3:delay_exit=300000"]
        env = {**self.env, "ASAN_OPTIONS": self.env.get("ASAN_OPTIONS", "") + ":detect_leaks=0"}
        daemon = self.spawn([*strace, WGCTL, "mount", "--foreground", self.ws, self.mnt], env=env)
        self.wait_for((self.mnt / "README.md").exists, "the mount")
        (self.mnt / "README.md").unlink()
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual((self.ws / "README.md").read_text(), "hello\n")
        self.unmount()
        self.assertEqual(daemon.wait(self.command_timeout), 0)

    def test_git_work_is_undone(self) -> None:
        self.mount()
        self.agent("git mv src lib; echo more >>README.md; git commit -qam second; git branch new; git gc -q")
        self.unmount()
        self.wgctl("undo", "--all", "--yes", "--remove-new")
        self.host('git fsck; test -z "$(git status --porcelain)"; test $(git rev-list --all --count) = 1')

    def test_a_path_is_restored_alone(self) -> None:
        self.mount()
        self.agent("echo gone >README.md; rm -r src; echo new >new")
        listed = [(file["path"], file["change"]) for file in self.wgctl_json("undo")["files"]]
        self.assertEqual(listed, [("README.md", "changed"), ("src", "deleted"), ("src/main.c", "deleted")])
        self.wgctl("undo", "src/main.c", cwd=self.mnt)
        self.agent("test -s src/main.c; test $(cat README.md) = gone")
        self.assertIn("nothing to restore at 'new'", self.wgctl("undo", "new", status=1).stderr)
        self.assertEqual(self.wgctl_json("log", "--kind", "undo")["path"], "src/main.c")

    def test_a_mount_can_be_undone_again_and_again(self) -> None:
        self.mount()
        for _ in range(3):
            self.agent("echo agent >README.md")
            self.wgctl("undo", "README.md")
            self.agent("test $(cat README.md) = hello")

    def test_a_run_that_only_deleted_a_guarded_file_counts(self) -> None:
        self.write(self.ws / ".envrc", "export A=1\n")
        for script in ("rm README.md", "rm .envrc"):
            self.mount()
            self.agent(script)
            self.unmount()
        self.assertEqual([file["path"] for file in self.wgctl_json("undo")["files"]], [".envrc"])
        self.assertEqual(self.wgctl_json("undo", "--all", "--yes")["dropped"], 1)
        self.assertEqual(self.pending(), [])
        self.host("test ! -e README.md")

    def test_held_content_never_reaches_the_host(self) -> None:
        self.write(self.ws / ".envrc", "export A=1\n")
        self.mount()
        self.agent(
            "echo evil >.envrc; rm .envrc; echo evil >x; mv x .git/hooks/pre-push; rm .git/hooks/pre-push"
        )
        self.wgctl("undo", "--all", "--yes")
        self.host("! grep -r evil .")

    def test_the_hosts_edit_takes_force(self) -> None:
        self.mount()
        self.agent("echo agent >README.md; echo agent >src/main.c")
        self.host("echo during >README.md")
        self.unmount()
        self.host("echo after >src/main.c")
        self.assertIn("--force", self.wgctl("undo", "--all", "--yes", status=1).stdout)
        self.host("test $(cat README.md) = during; test $(cat src/main.c) = after")
        saved = self.wgctl_json("undo", "--all", "--yes", "--force")["saved"]
        self.host("git diff --quiet")
        self.wgctl("undo", "--run", saved, "README.md")
        self.host("test $(cat README.md) = during")

    def test_what_was_not_kept_is_told(self) -> None:
        self.policy("[policy]\nundo-size = 1M\n")
        self.host("head -c 2M /dev/zero >large; mkdir node_modules; touch node_modules/x")
        self.mount()
        self.agent("rm -r large node_modules README.md")
        output = self.wgctl("undo", "--all", "--yes", status=1).stdout
        self.assertRegex(output, r"large .*did not fit")
        self.assertIn("1 file in caches", output)
        self.host("test -f README.md")

    def test_all_asks_first(self) -> None:
        self.mount()
        self.agent("rm README.md")
        self.assertIn("--yes", self.wgctl("undo", "--all", status=1).stderr)
        for answer, status in ((b"n\n", 1), (b"y\n", 0)):
            self.assertFalse((self.ws / "README.md").exists())
            ours, theirs = pty.openpty()
            self.addCleanup(os.close, ours)
            child = self.spawn([WGCTL, "undo", "--all"], stdin=theirs, stdout=theirs, stderr=theirs)
            os.close(theirs)
            shown = b""
            while b"[n]o" not in shown:
                shown += os.read(ours, 4096)
            os.write(ours, answer)
            self.assertEqual(child.wait(self.command_timeout), status)
        self.host("test -f README.md")


class LargeFolder(Fixture):
    def test_its_rename_is_recorded_once_and_undone(self) -> None:
        self.host("mkdir old; cd old; touch {1..1100}; echo x >1")
        self.mount()
        self.agent("mv old new; echo y >new/1")
        self.assertEqual(len(self.wgctl("log", "--json", "--kind", "rename").stdout.splitlines()), 1)
        self.wgctl("undo", "--all", "--yes")
        self.host("grep -qx x old/1; test -e old/1100; test ! -e new")


class Beside(Fixture):
    """CI runs this under ThreadSanitizer."""

    def test_undo_goes_on_while_the_agent_writes_and_runs_come_and_go(self) -> None:
        self.host("mkdir old; touch old/{1..200}")
        self.mount()
        self.agent("rm -r old")
        mount = self.wgctl_json("show")["id"]
        loop = "until test -e $S/stop; do {}; done"
        writer = self.spawn(["bash", "-ec", loop.format("echo x >>a; mv a b")], cwd=self.mnt)
        runs = self.spawn(["bash", "-ec", loop.format('"$WGCTL" run -q -- touch c')])
        for _ in range(3):
            self.wgctl("undo", "--run", mount, "old")
            self.agent("test $(ls old | wc -l) = 200; rm -r old")
        self.write(self.scratch / "stop", "")
        self.assertEqual([child.wait(self.command_timeout) for child in (writer, runs)], [0, 0])
