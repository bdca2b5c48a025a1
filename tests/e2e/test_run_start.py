"""The start of `wgctl run`: the sandbox is built while the daemon has mounted and is still reading."""

from __future__ import annotations

import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

from fixture import WGCTL
from sandbox_fixture import SandboxFixture, processes_naming
from scratch import mounts_under


class WhileTheDaemonReads(SandboxFixture):
    def setUp(self) -> None:
        super().setUp()
        self.inside("true")
        (self.journal,) = (self.state_home / "writeguard").glob("*/journal")
        self.wait_for(lambda: not self.processes(), "the daemon to leave")
        self.other_workspace = self.write(self.scratch / "other/file", "").parent  # with a home of its own
        self.bubblewrap_began = self.scratch / "began"
        real = shutil.which("bwrap", path=self.env["PATH"])
        wrapper = f'#!/bin/bash\n: >{self.bubblewrap_began}; exec {real} "$@"\n'
        self.write(self.scratch / "bin/bwrap", wrapper, 0o755)
        self.env["PATH"] = f"{self.scratch}/bin:{self.env['PATH']}"

    def start_held_up(self, script: str) -> subprocess.Popen[str]:
        """The daemon has read the home, and waits for a lease on its journal until `self.lease` is closed.

        With one processor it has no helper, so it has not watched the tree yet.
        """
        self.lease = self.journal.open("rb")
        self.addCleanup(self.lease.close)
        fcntl.fcntl(self.lease, fcntl.F_SETSIG, signal.SIGWINCH)  # which, unlike SIGIO, ends nobody
        fcntl.fcntl(self.lease, fcntl.F_SETLEASE, fcntl.F_RDLCK)
        pinned = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        run = self.spawn([*pinned, *self.argv(script, "--quiet")], text=True, stderr=subprocess.PIPE)
        self.wait_for(lambda: fcntl.fcntl(self.lease, fcntl.F_GETLEASE) == fcntl.F_UNLCK, "the daemon to ask")
        self.wait_for(self.bubblewrap_began.exists, "bubblewrap to begin")
        return run

    def assert_ends(self, run: subprocess.Popen[str], status: int) -> str:
        said = run.communicate(timeout=self.command_timeout)[1]
        self.assertEqual(run.returncode, status, said)
        self.wait_for(lambda: not self.processes() and not mounts_under(self.scratch), "all to end")
        self.assertEqual((self.ws / "ran").exists(), status == 0)
        return said

    def test_the_command_waits_and_all_that_it_does_is_guarded_and_undone(self) -> None:
        run = self.start_held_up("touch ran; echo x >.envrc; echo more >>README.md")
        self.lease.close()
        self.assert_ends(run, 0)
        self.assertEqual(self.pending_paths(), [".envrc"])
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual((self.ws / "README.md").read_text(), "hello\n")

    def test_what_the_host_comes_to_run_meanwhile_is_guarded(self) -> None:
        self.write(self.home / ".bashrc", f". {self.ws}/first.sh\n")
        run = self.start_held_up("touch ran; echo x >second.sh")
        self.write(self.ws / "first.sh", f". {self.ws}/second.sh\n")
        self.lease.close()
        self.assert_ends(run, 0)
        self.assertEqual(self.pending_paths(), ["second.sh"])

    def test_a_signal_does_not_wait_for_it(self) -> None:
        run = self.start_held_up("touch ran")
        self.wait_for(lambda: len(processes_naming(self.ws)) == 2, "bubblewrap's child")
        run.send_signal(signal.SIGINT)
        run.wait(20)  # the kernel ends a lease after 45 s
        self.wait_for(lambda: not processes_naming(self.ws), "bubblewrap to end")
        self.lease.close()
        self.assert_ends(run, 130)

    def test_another_run_that_comes_and_goes_leaves_the_mount(self) -> None:
        run = self.start_held_up("touch ran")
        run.send_signal(signal.SIGSTOP)
        self.lease.close()
        self.inside("true", "--share", self.ws, cwd=self.other_workspace)
        run.send_signal(signal.SIGCONT)
        self.assert_ends(run, 0)

    def test_a_daemon_that_fails_gives_its_own_reason(self) -> None:
        self.journal.write_text("damaged\n{}\n")
        run = self.start_held_up("touch ran")
        self.lease.close()
        self.assertRegex(self.assert_ends(run, 1), r"\Awgctl: cannot open the store .* is damaged.*\n\Z")

    def kill_the_daemon(self) -> None:
        lock = self.journal.with_name("lock")
        (daemon,) = (pid for pid in self.processes() if lock in open_files(pid))
        os.kill(daemon, signal.SIGKILL)
        self.wait_for(lambda: not mounts_under(self.scratch), "the mount to go")

    def test_a_daemon_that_is_killed_ends_the_run(self) -> None:
        run = self.start_held_up("touch ran")
        self.kill_the_daemon()
        self.assertIn("the daemon ended while it started", self.assert_ends(run, 1))

    def stop_and_lose_the_daemon(self) -> subprocess.Popen[str]:
        run = self.start_held_up("touch ran")
        run.send_signal(signal.SIGSTOP)
        self.lease.close()
        self.wgctl("ps")  # which waits until the daemon serves
        self.kill_the_daemon()
        return run

    def test_it_starts_no_other_daemon_beneath_the_sandbox(self) -> None:
        run = self.stop_and_lose_the_daemon()
        run.send_signal(signal.SIGCONT)
        self.assertIn("the daemon ended while it started", self.assert_ends(run, 1))

    def test_nor_does_it_join_another(self) -> None:
        run = self.stop_and_lose_the_daemon()
        other = self.start("echo ready; read -r", "--share", self.ws, cwd=self.other_workspace)
        run.send_signal(signal.SIGCONT)
        run.wait(self.command_timeout)
        self.finish(other)
        self.assertIn("the daemon ended while it started", self.assert_ends(run, 1))

    def test_its_mount_is_neither_listed_as_left_over_nor_unmounted(self) -> None:
        run = self.start_held_up("touch ran")
        run.send_signal(signal.SIGSTOP)
        listing = self.spawn([WGCTL, "ps"], text=True, stdout=subprocess.PIPE)
        self.wait_for(lambda: listing.poll() is not None or has_socket(listing.pid), "ps to ask")
        self.lease.close()
        self.assertEqual(listing.communicate(timeout=self.command_timeout)[0], f"{self.ws}\n")
        (mountpoint,) = mounts_under(self.scratch)
        self.assertIn("is using the mount", self.wgctl("unmount", mountpoint, status=1).stderr)
        run.send_signal(signal.SIGCONT)
        self.assert_ends(run, 0)


class OwnMount(SandboxFixture):
    """The daemon would wait for itself if it let the kernel follow a path into its mount."""

    def setUp(self) -> None:
        super().setUp()
        self.first = self.start("echo ready; read -r")
        (mountpoint,) = mounts_under(self.scratch)
        (self.home / "view").symlink_to(mountpoint)

    def assert_holds_script(self) -> None:
        run = self.start("echo x >src/x.sh; echo written; read -r")
        self.assertEqual(self.pending_paths(), ["src/x.sh"])
        self.finish(run)

    def test_a_link_that_is_there_at_the_start(self) -> None:
        self.finish(self.first)
        self.write(self.home / ".bashrc", ". ~/view/src/x.sh\n")
        self.env["PATH"] += f":{self.home}/view/bin"
        self.assert_holds_script()

    def test_a_link_that_is_named_during_a_run(self) -> None:
        self.write(self.home / ".bashrc", ". ~/view/src/x.sh\n")
        self.assert_holds_script()
        self.finish(self.first)


def has_socket(pid: int) -> bool:
    return any(file.name.startswith("socket:") for file in open_files(pid))


def open_files(pid: int) -> list[Path]:
    try:
        return [link.readlink() for link in Path(f"/proc/{pid}/fd").iterdir()]
    except OSError:
        return []
