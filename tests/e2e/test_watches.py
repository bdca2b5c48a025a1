"""No folder goes unwatched while the mount believes that it hears of all the host's changes."""

from __future__ import annotations

import os
import resource

from fixture import BoundByModes

REPOSITORY = "git init -q {0}; git -C {0} config core.hooksPath checks; mkdir {0}/checks"


class Inside(BoundByModes):
    def test_a_folder_that_the_host_opens_later(self) -> None:
        self.host(REPOSITORY.format("data/r") + "; chmod 0 data")
        self.mount()
        self.assertEqual(self.wgctl_json("status")["notices"], [])
        self.host("chmod 755 data")
        self.agent("echo x >data/r/checks/pre-commit; test ! -e data/r/new")
        self.assertEqual(self.pending_paths(), ["data/r/checks/pre-commit"])
        self.write(self.ws / "data/r/new", "x")
        self.wait_for((self.mnt / "data/r/new").exists)

    def test_a_folder_that_the_agent_opens(self) -> None:
        self.host(REPOSITORY.format("data/r") + "; chmod 444 data")
        self.mount()
        self.agent("chmod 755 data; echo x >data/r/checks/pre-commit")
        self.assertEqual(self.pending_paths(), ["data/r/checks/pre-commit"])

    def test_a_folder_that_can_be_entered_but_not_listed(self) -> None:
        self.host(REPOSITORY.format("drop/r") + "; chmod 311 drop")
        self.addCleanup(os.chmod, self.ws / "drop", 0o755)
        self.mount()
        self.assertIn("denied", self.agent("echo x >drop/r/checks/pre-commit", status=1).stderr)
        self.agent("echo x >elsewhere")
        self.assertRegex(self.wgctl_json("status")["notices"][0], "drop.*Permission denied")

        self.host("chmod 755 drop")
        self.agent("echo x >drop/r/checks/pre-commit")
        self.assertEqual(self.pending_paths(), ["drop/r/checks/pre-commit"])
        self.wait_for(lambda: self.agent("touch x") and "slower" not in self.wgctl("status", "--json").stdout)

    def test_a_folder_that_came_while_descriptors_were_used_up(self) -> None:
        daemon = self.mount_foreground()
        # Until the kernel has the root's mode, a change that is announced can make it refuse to enter.
        self.wait_for(lambda: self.host("stat --cached=always -c %a $MNT").stdout != "0\n", "the root's mode")
        self.host(REPOSITORY.format("$S/outer/r"))
        limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
        (self.scratch / "outer").rename(self.ws / "outer")
        self.host("mkdir $MNT/x", status=1)  # by its end the daemon has heard of the folder
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
        self.agent("echo x >outer/r/checks/pre-commit")
        self.assertEqual(self.pending_paths(), ["outer/r/checks/pre-commit"])

    def test_a_folder_that_an_unmount_uncovers(self) -> None:
        self.host(REPOSITORY.format("disk/r"))
        script = """
            mount -t tmpfs disk disk
            "$WGCTL" mount "$WS" "$MNT"; trap '"$WGCTL" unmount "$MNT"' EXIT
            umount disk
            echo x >"$MNT/disk/r/checks/pre-commit"
            test ! -e disk/r/checks/pre-commit"""
        self.call(["unshare", "-rm", "bash", "-ec", script])

    def test_a_folder_that_a_mount_covers(self) -> None:
        self.host("mkdir 'a disk'; " + REPOSITORY.format("$S/disk/r"))
        script = """
            "$WGCTL" mount "$WS" "$MNT"; trap '"$WGCTL" unmount "$MNT"' EXIT
            mount --bind "$S/disk" 'a disk'
            echo x >"$MNT/a disk/r/checks/pre-commit"
            test ! -e 'a disk/r/checks/pre-commit'"""
        self.call(["unshare", "-rm", "bash", "-ec", script])


class Outside(BoundByModes):
    """Git's config in the home folder decides what is guarded too."""

    def setUp(self) -> None:
        super().setUp()
        self.env.pop("GIT_CONFIG_GLOBAL", None)
        self.host("mkdir -p ~/.config/git checks; touch ~/.config/git/config")

    def assert_guarded_after(self, change: str, config: str = "~/.config/git/config") -> None:
        self.host(f"{change}; printf '[core]\\nhooksPath = checks\\n' >{config}")
        self.agent("echo x >checks/pre-commit")
        self.assertEqual(self.pending_paths(), ["checks/pre-commit"])

    def test_a_folder_that_was_removed_and_made_again(self) -> None:
        self.mount()
        self.host("rm ~/.config/git/config; touch $MNT/a; rmdir ~/.config/git; touch $MNT/b")
        self.assert_guarded_after("mkdir ~/.config/git")

    def test_a_folder_above_that_was_replaced(self) -> None:
        self.host("mkdir -p $S/a/b/c; git config --global include.path $S/a/b/c/more")
        self.mount()
        self.host("mv $S/a/b $S/a/former; touch $MNT/a; mkdir -p $S/a/b/c")
        self.assert_guarded_after("true", "$S/a/b/c/more")

    def test_a_symlink_on_the_way_that_leads_elsewhere_now(self) -> None:
        self.host("mv ~/.config/git ~/first; ln -s ~/first ~/.config/git; mkdir ~/second")
        self.mount()
        self.assert_guarded_after("ln -sfn ~/second ~/.config/git; touch $MNT/a")

    def test_a_folder_that_cannot_be_listed(self) -> None:
        self.host("chmod 311 ~/.config/git")
        self.addCleanup(os.chmod, self.config_home / "git", 0o755)
        self.mount()
        self.host("printf '[core]\\nhooksPath = checks\\n' >~/.config/git/config")
        # With no watch, the tree is read again before a write only as often as that is affordable.
        self.wait_for(lambda: self.agent("date +%N >checks/pre-commit") and self.pending_paths())
        self.assertEqual(self.pending_paths(), ["checks/pre-commit"])
