"""Mounting and unmounting: what a user is told, and what is left afterwards."""

from __future__ import annotations

import os
import signal

from fixture import Fixture


class Starting(Fixture):
    def refused(self, *words: object) -> str:
        return self.wgctl("mount", *map(str, words), status=1).stderr

    def test_a_mountpoint_inside_the_workspace(self) -> None:
        self.assertIn("inside the workspace", self.refused(self.ws, self.ws / "src"))

    def test_the_workspace_as_its_own_mountpoint(self) -> None:
        self.assertIn("workspace itself", self.refused(self.ws, self.ws))

    def test_arguments_the_wrong_way_round(self) -> None:
        self.assertIn("not empty", self.refused(self.mnt, self.ws))

    def test_a_missing_workspace_leaves_no_mountpoint_behind(self) -> None:
        self.assertIn("nowhere", self.refused(self.scratch / "nowhere", self.scratch / "fresh"))
        self.assertFalse((self.scratch / "fresh").exists())

    def test_a_second_mount_names_the_first(self) -> None:
        self.mount()
        self.assertIn(str(self.mnt), self.refused(self.ws, self.scratch / "second"))

    def test_a_broken_policy_stops_the_mount(self) -> None:
        self.policy("mode = deny\ngaurd = x\n")
        self.assertRegex(self.refused(self.ws, self.mnt), r"policy.ini:2: .*'guard'")
        self.assertFalse(self.is_mounted())

    def test_a_store_inside_the_workspace(self) -> None:
        self.env["XDG_STATE_HOME"] = str(self.ws / "state")
        self.assertIn("XDG_STATE_HOME", self.refused(self.ws, self.mnt))

    def test_a_missing_fuse_device(self) -> None:
        hidden = ["bwrap", "--dev-bind", "/", "/", "--dev", "/dev"]
        result = self.call([*hidden, os.environ["WGCTL"], "mount", self.ws, self.mnt], status=1)
        self.assertIn("/dev/fuse is missing", result.stderr)

    def test_odd_characters_in_both_paths(self) -> None:
        workspace, mountpoint = self.scratch / "a, b\\c", self.scratch / "m n,o"
        workspace.mkdir()
        mountpoint.mkdir()
        self.mount(workspace=workspace, mountpoint=mountpoint)
        self.write(mountpoint / ".envrc", "x\n")
        self.assertEqual(self.pending_paths(cwd=mountpoint), [".envrc"])
        self.unmount(mountpoint)

    def test_status_leaves_no_store(self) -> None:
        self.assertEqual(self.pending(), [])
        self.assertEqual(list(self.scratch.glob("**/writeguard/*/journal")), [])


class Ending(Fixture):
    def test_a_dead_mount_takes_no_writes_and_is_replaced(self) -> None:
        daemon = self.mount_foreground()
        self.agent("echo x >.envrc")
        daemon.send_signal(signal.SIGKILL)
        daemon.wait(10)
        self.wait_for(lambda: not self.processes())
        with self.assertRaises(OSError):
            (self.mnt / "new").write_text("x")
        self.mount()
        self.assertEqual(self.agent("cat .envrc").stdout, "x\n")

    def test_unmount_returns_only_when_all_is_settled(self) -> None:
        for version in range(10):
            self.mount()
            (self.mnt / ".nvmrc").write_text(f"{version}\n")
            self.unmount()
            self.assertEqual((self.ws / ".nvmrc").read_text(), f"{version}\n")

    def test_a_mount_in_use_stays(self) -> None:
        self.mount()
        self.spawn(["sleep", "60"], cwd=self.mnt)
        self.assertIn("in use", self.wgctl("unmount", self.mnt, status=1).stderr)
        self.wgctl("unmount", "--lazy", self.mnt)
        self.assertFalse(self.is_mounted())

    def test_a_signal_unmounts(self) -> None:
        daemon = self.mount_foreground()
        daemon.terminate()
        self.assertEqual(daemon.wait(20), 0)
        self.assertFalse(self.is_mounted())

    def test_who_only_sees_the_socket_cannot_approve(self) -> None:
        self.mount()
        self.agent("echo x >.envrc")
        read_only = ["bwrap", "--ro-bind", "/", "/", "--proc", "/proc", os.environ["WGCTL"]]
        self.assertIn(".envrc", self.call([*read_only, "status"], status=None).stdout)
        self.assertIn(
            "ask the user", self.call([*read_only, "approve", "--all", "--yes"], status=None).stderr
        )
        self.assertFalse((self.ws / ".envrc").exists())
