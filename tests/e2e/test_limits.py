"""A limit or a lack of descriptors never takes a guard away."""

from __future__ import annotations

import errno
import os
import resource

from fixture import Fixture

TOO_DEEP = "$(" * 200


class PastALimit(Fixture):
    def setUp(self) -> None:
        super().setUp()
        self.hook = self.write(self.ws / ".git/hooks/pre-commit", "#!/bin/sh\n./check\n", 0o755)
        self.write(self.ws / "check", "true\n", 0o755)

    def test_old_guards_stay_and_status_says_so(self) -> None:
        self.mount()
        self.write(self.scratch / "deep", f"#!/bin/sh\n{TOO_DEEP}\n./check\n", 0o755).rename(self.hook)
        self.agent("echo harm >>check")
        self.assertEqual((self.ws / "check").read_text(), "true\n")
        (notice,) = self.wgctl_json("status")["notices"]
        self.assertIn(".git/hooks/pre-commit is too involved to follow", notice)

    def test_old_guards_outlast_the_mount_until_the_file_can_be_read_whole(self) -> None:
        self.write(self.hook, "#!/bin/sh\n./check\nfor each in steps/*.sh; do sh $each; done\n")
        daemon = self.mount_foreground()
        self.write(self.scratch / "deep", f"#!/bin/sh\n{TOO_DEEP}\n./check\n", 0o755).rename(self.hook)
        journal = next(self.state_home.glob("writeguard/*/journal"))
        self.wait_for(lambda: "mark:inherited" in journal.read_text())
        daemon.kill()
        daemon.wait(20)
        self.detach()
        for _ in range(2):
            self.mount()
            self.agent("echo harm >>check; mkdir -p steps; echo harm >steps/a.sh")
            self.assertEqual(self.pending_paths(), ["check", "steps/a.sh"])
            self.wgctl("reject", "--all")
            self.unmount()
        self.write(self.hook, "#!/bin/sh\n")
        self.assertEqual(self.pending(), [])
        self.write(self.hook, f"#!/bin/sh\n{TOO_DEEP}\n")
        self.assertIn("plain", self.wgctl("explain", "check", status=None).stdout)

    def test_a_change_that_depends_on_the_cut_off_reading_is_held(self) -> None:
        self.write(self.hook, f"#!/bin/sh\nnpm test\n{TOO_DEEP}\n")
        self.write(self.ws / "package.json", "{}")
        self.mount()
        self.agent("""echo '{"name": "a"}' >package.json; echo more >>README.md""")
        (item,) = self.pending()
        self.assertEqual(item["path"], "package.json")
        self.assertIn("it is not known what it would make the host trust", item["reason"])
        self.wgctl("approve", "--yes", "package.json")
        self.assertIn("name", (self.ws / "package.json").read_text())

    def test_a_run_says_so_at_its_start(self) -> None:
        self.write(self.hook, f"#!/bin/sh\n{TOO_DEEP}\n")
        said = self.wgctl("run", "--", "sh", "-c", "echo started >&2").stderr
        self.assertIn("too involved to follow", said.partition("started")[0])


class FewDescriptors(Fixture):
    def test_open_deleted_files_leave_a_reserve(self) -> None:
        self.write(self.ws / "check", "true\n", 0o755)
        daemon = self.mount_foreground()
        resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (256, 256))
        kept: list[int] = []
        try:
            with self.assertRaises(OSError) as refusal:
                for number in range(300):
                    kept.append(os.open(self.mnt / f"f{number}", os.O_RDWR | os.O_CREAT))
                    os.unlink(self.mnt / f"f{number}")
            self.assertEqual(refusal.exception.errno, errno.ENFILE)

            self.write(self.ws / ".git/hooks/pre-commit", "#!/bin/sh\n./check\n", 0o755)
            self.agent("echo harm >>check; echo more >>README.md")
            self.assertEqual(self.pending_paths(), ["check"])
            self.assertEqual(os.write(kept[0], b"still open"), 10)
        finally:
            for fd in kept:
                os.close(fd)
        self.wait_for(lambda: self.agent("rm README.md", status=None).returncode == 0, "room to delete")

    def test_a_hook_that_was_saved_while_none_was_free_is_read_before_the_next_change(self) -> None:
        self.write(self.ws / "check", "true\n", 0o755)
        hook = self.write(self.ws / ".git/hooks/pre-commit", "#!/bin/sh\n", 0o755)
        daemon = self.mount_foreground()
        limits = resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE)
        with (self.mnt / "notes").open("wb", buffering=0) as notes:
            # Its first descriptors are never closed.
            self.assertLessEqual(set("012345"), set(os.listdir(f"/proc/{daemon.pid}/fd")))
            resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, (6, limits[1]))
            try:
                self.write(hook, "#!/bin/sh\n./check\n")
                self.assertRaises(OSError, os.fchmod, notes.fileno(), 0o755)  # the hook may run this file
            finally:
                resource.prlimit(daemon.pid, resource.RLIMIT_NOFILE, limits)
        self.agent("echo harm >>check")
        self.assertEqual((self.ws / "check").read_text(), "true\n")
        self.assertEqual(self.pending_paths(), ["check"])
