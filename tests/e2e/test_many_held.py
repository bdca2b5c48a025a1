"""With many files held, an approval links their blobs and `status` keeps its last answer."""

from __future__ import annotations

import json
import os
import struct
from pathlib import Path
from typing import Any

from fixture import Fixture, needs_root


class ManyHeld(Fixture):
    def store(self) -> Path:
        (store,) = (self.state_home / "writeguard").iterdir()
        return store

    def entries(self) -> dict[str, Any]:
        lines = map(json.loads, (self.store() / "journal").read_text().splitlines())
        return {key: value for line in lines for key, value in line.items() if key.startswith("entry:")}

    def blob_of(self, path: str) -> Path:
        return self.store() / "blobs" / f"{self.entries()[f'entry:{path}']['blob']:x}"

    def hold(self, count: int, folder: str = ".venv") -> None:
        self.mount()
        self.write(self.mnt / folder / "pyvenv.cfg", "home = /usr/bin\n")
        for number in range(count):
            self.write(self.mnt / folder / f"lib/{number}.py", f"{number}\n")


class Links(ManyHeld):
    def test_no_descriptor_writes_what_was_linked(self) -> None:
        self.hold(40)
        inode = self.blob_of(".venv/lib/1.py").stat().st_ino
        with (
            open(self.mnt / ".venv/lib/1.py", "r+b", buffering=0) as named,
            open(self.mnt / ".venv/lib/2.py", "r+b", buffering=0) as nameless,
        ):
            named.write(b"a")
            nameless.write(b"b")
            self.wgctl("approve", "--all", "--yes")
            published = (self.ws / ".venv/lib/1.py").stat()
            self.assertEqual((published.st_ino, published.st_nlink), (inode, 1))
            self.assertEqual((self.mnt / ".venv/lib/1.py").stat().st_nlink, 1)
            (self.mnt / ".venv/lib/2.py").unlink()
            named.write(b"later")
            nameless.write(b"later")
        self.assertEqual((self.mnt / ".venv/lib/1.py").read_text(), "alater")
        self.assertEqual([(self.ws / f".venv/lib/{n}.py").read_text() for n in (1, 2)], ["a\n", "b\n"])
        self.assertEqual(self.pending_paths(), [".venv"])

    def test_a_blob_that_kept_its_name_on_the_host_is_copied_before_a_write(self) -> None:
        """As after an approval whose sync has failed."""
        self.hold(3)
        with open(self.mnt / ".venv/lib/0.py", "r+b", buffering=0) as kept:
            kept.write(b"a")
            for number in range(3):
                os.link(self.blob_of(f".venv/lib/{number}.py"), self.scratch / str(number))
            kept.write(b"later")
        self.agent("echo more >>.venv/lib/1.py; chmod +x .venv/lib/2.py; test -x .venv/lib/2.py")
        self.assertEqual(self.agent("cat .venv/lib/[01].py").stdout, "alater1\nmore\n")
        self.assertEqual(self.host("cat 0 1; test ! -x 2", cwd=self.scratch).stdout, "a\n1\n")

    def test_an_approval_that_was_cut_off_among_its_links_is_finished(self) -> None:
        self.hold(40)
        self.unmount()
        approved = {key: {**value, "approved": True} for key, value in self.entries().items()}
        with (self.store() / "journal").open("a") as file:
            print(json.dumps(approved), file=file)
        (self.ws / ".venv/lib").mkdir(parents=True)
        for number in range(20):
            os.link(self.blob_of(f".venv/lib/{number}.py"), self.ws / f".venv/lib/{number}.py")
        self.assertEqual(self.pending(), [])
        files = [self.ws / f".venv/lib/{number}.py" for number in range(40)]
        self.assertEqual(
            [(int(f.read_text()), f.stat().st_nlink) for f in files], [(n, 1) for n in range(40)]
        )
        self.assertEqual(list((self.store() / "blobs").iterdir()), [])

    def test_undo_takes_back_what_was_linked(self) -> None:
        self.mount()
        self.agent("mkdir -p .claude/skills/x; for n in {1..400}; do echo $n >.claude/skills/x/$n; done")
        self.unmount()
        self.wgctl("approve", "--all", "--yes")
        self.wgctl("undo", "--all", "--yes", "--remove-new")
        self.assertEqual(list(self.ws.glob(".claude/skills/x/*")), [])

    def test_a_file_gets_the_default_acl_of_its_folder_all_the_same(self) -> None:
        self.hold(40)
        self.unmount()
        entries = ((1, 7, -1), (2, 4, 12345), (4, 5, -1), (0x10, 5, -1), (0x20, 5, -1))
        acl = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
        os.setxattr(self.ws, "system.posix_acl_default", acl)
        self.wgctl("approve", "--all", "--yes")
        self.assertIn("system.posix_acl_access", os.listxattr(self.ws / ".venv/lib/7.py"))

    @needs_root
    def test_a_store_on_another_disk_is_copied_from(self) -> None:
        self.state_home.mkdir(parents=True)
        self.host('mount -t tmpfs store "$XDG_STATE_HOME"')
        self.hold(40)
        self.unmount()
        self.wgctl("approve", "--all", "--yes")
        self.assertEqual([int((self.ws / f".venv/lib/{n}.py").read_text()) for n in range(40)], [*range(40)])
        self.host('umount "$XDG_STATE_HOME"')


class LastStatus(ManyHeld):
    def status(self) -> Any:
        """Asks twice. Only an answer that is worked out rewrites the file."""
        first = self.wgctl_json("status")
        kept = (self.store() / "last-status").stat().st_ctime_ns
        self.assertEqual(self.wgctl_json("status"), first)
        self.assertEqual((self.store() / "last-status").stat().st_ctime_ns, kept, "it was worked out again")
        return {item["path"]: item for item in first["pending"]}

    def check_changes(self) -> None:
        before = self.status()["py"]
        self.assertEqual((before["files"], before["promotes"]), (1001, []))

        self.write(self.ws / "py/lib/hosts.pth", "one\n")
        promoting = self.status()["py"]
        self.assertEqual([file["path"] for file in promoting["promotes"]], ["py/lib/hosts.pth"])
        (self.ws / "py/lib/hosts.pth").write_text("two\n")
        self.assertNotEqual(self.status()["py"]["id"], promoting["id"])
        self.host("rm -r py/lib/hosts.pth")

        # A file outside decides what the held hook promotes.
        self.assertEqual(self.status()[".envrc"]["promotes"], [])
        self.write(self.home / "helper.sh", f". {self.ws}/tool.sh\n")
        self.assertEqual([file["path"] for file in self.status()[".envrc"]["promotes"]], ["tool.sh"])

        whole = self.status()["py"]
        blob = self.blob_of("py/lib/7.py")
        times = blob.stat()
        blob.write_text("8\n")
        os.utime(blob, ns=(times.st_atime_ns, times.st_mtime_ns))
        damaged = self.status()["py"]
        self.assertEqual((whole["incomplete"], damaged["incomplete"]), (False, True))

        kept = self.store() / "last-status"
        for text in kept.read_text().replace(damaged["id"], whole["id"]), kept.read_text()[:100], "[]":
            kept.write_text(text)
            self.assertEqual(self.status()["py"], damaged)

    def prepare(self) -> None:
        self.write(self.ws / "tool.sh", "true\n")
        self.write(self.home / "helper.sh", "true\n")
        self.hold(1000, "py")
        self.write(self.mnt / ".envrc", f". {self.home}/helper.sh\n")
        self.unmount()

    def test_without_a_daemon(self) -> None:
        self.prepare()
        self.check_changes()
        self.policy("allow = .envrc\n")
        self.assertNotIn(".envrc", self.pending_paths())

    def test_the_end_of_a_mount_still_settles_what_was_just_written(self) -> None:
        self.hold(1000, "py")
        self.pending()
        self.agent("git config user.name late; echo true >.envrc; mv py/lib moved")
        self.unmount()
        self.host('test "$(git config user.name)" = late; test "$(cat moved/999.py)" = 999; test ! -e .envrc')

    def test_with_a_daemon(self) -> None:
        self.prepare()
        self.mount()
        self.check_changes()
        before = self.status()["py"]
        self.agent("echo 9 >py/lib/8.py")
        self.assertNotEqual(self.status()["py"]["id"], before["id"])
        self.wgctl("approve", "--yes", "--force", before["id"], status=1)
