"""No name among the host's git objects ever leads to other bytes than its own."""

from __future__ import annotations

import hashlib
import os
import zlib
from pathlib import Path

from fixture import Fixture

AT = 'at() { echo ".git/objects/${1:0:2}/${1:2}"; }\n'


class Objects(Fixture):
    def blob(self, name: str = "HEAD:README.md") -> str:
        return self.host(f"git rev-parse {name}").stdout.strip()

    def assert_sound(self, repository: str = ".") -> None:
        self.host(f"git -C {repository} fsck --no-dangling --strict")

    def forge_pack(self, target: str) -> tuple[Path, Path]:
        """A pack with one blob, and an index that gives it the name `target`. Both checksums are right."""
        self.host('echo evil | git hash-object -w --stdin | git pack-objects -q "$S/forged"')
        (pack,), (index,) = self.scratch.glob("forged-*.pack"), self.scratch.glob("forged-*.idx")
        name, old = bytes.fromhex(target), index.read_bytes()
        fanout = b"".join(int(first >= name[0]).to_bytes(4, "big") for first in range(256))
        body = old[:8] + fanout + name + old[8 + 1024 + 20 : -20]
        index.chmod(0o644)
        index.write_bytes(body + hashlib.sha1(body).digest())
        return pack, index

    def test_a_loose_object_cannot_be_changed(self) -> None:
        good = self.blob()
        self.mount()
        prelude = AT + f"good=$(at {good}); bad=$(at $(echo evil | git hash-object -w --stdin))\n"
        for attack in (
            'chmod u+w "$good"; cat "$bad" >"$good"',
            'cp "$bad" other; mv -f other "$good"',
            'mv -f "$bad" "$good"',
        ):
            with self.subTest(attack):
                self.agent(prelude + attack)
                (item,) = self.pending()
                self.assertEqual(item["rule"], "git-object")
                self.assertEqual(self.host("git cat-file blob HEAD:README.md").stdout, "hello\n")
                self.wgctl("reject", "--all")

    def test_a_name_cannot_be_taken_ahead_of_its_object(self) -> None:
        future = self.host("echo later | git hash-object --stdin").stdout.strip()
        self.mount()
        path = self.mnt / ".git/objects" / future[:2] / future[2:]
        for content in zlib.compress(b"blob 5\0evil\n"), zlib.compress(b"blob 6\0later\n") + b"x", b"":
            self.write(self.mnt / "forged", content)
            path.parent.mkdir(exist_ok=True)
            (self.mnt / "forged").rename(path)
            self.host(f"fails git cat-file -e {future}")

    def test_a_descriptor_kept_over_the_rename(self) -> None:
        name = hashlib.sha1(b"blob 2\0a\n").hexdigest()
        self.mount()
        (self.mnt / ".git/objects" / name[:2]).mkdir(exist_ok=True)
        with open(self.mnt / "object", "wb", buffering=0) as file:
            file.write(zlib.compress(b"blob 2\0a\n"))
            os.rename(self.mnt / "object", self.mnt / ".git/objects" / name[:2] / name[2:])
            os.pwrite(file.fileno(), zlib.compress(b"blob 2\0b\n"), 0)
        self.assertEqual(len(self.pending()), 1)
        self.assertEqual(self.host(f"git cat-file blob {name}").stdout, "a\n")

    def test_a_forged_pack_stays_invisible(self) -> None:
        pack, index = self.forge_pack(self.blob())
        self.mount()
        for attack in (
            f"cp {pack} {index} .git/objects/pack",
            f"cp {index} {pack} .git/objects/pack",
            f"cp {pack} {index} .; mv forged-*.pack forged-*.idx .git/objects/pack",
            f"mkdir new; cp {pack} {index} new; rmdir .git/objects/pack; mv new .git/objects/pack",
        ):
            with self.subTest(attack):
                self.agent(attack)
                self.assertIn("does not hold what its index says", self.wgctl("diff").stdout)
                self.assertEqual(self.host("git cat-file blob HEAD:README.md").stdout, "hello\n")
                self.agent("rm -f .git/objects/pack/forged-*")
        # Git's versions differ in whether they prefer a loose object to a packed one.
        self.host(AT + f"cp {pack} {index} .git/objects/pack; rm -f $(at {self.blob()})")
        self.assertEqual(self.host("git cat-file blob HEAD:README.md").stdout, "evil\n")

    def test_a_verified_pack_cannot_be_swapped(self) -> None:
        self.mount()
        self.agent(
            """git repack -adq; pack=$(echo .git/objects/pack/*.pack)
            mv "$pack" out; chmod u+w out; touch -r out times
            printf x | dd of=out bs=1 seek=40 conv=notrunc status=none; touch -r times out; mv out "$pack" """
        )
        self.assertEqual([item["rule"] for item in self.pending()], ["git-object"])

    def test_a_repository_cannot_be_built_around_forged_objects(self) -> None:
        pack, index = self.forge_pack(self.blob())
        self.mount()
        self.agent(f"mkdir -p r/refs r/objects/pack; cp {pack} {index} r/objects/pack; cp .git/HEAD r")
        self.assertEqual(self.pending_paths(), ["r/HEAD"])

    def test_an_object_of_lfs(self) -> None:
        name = hashlib.sha256(b"good").hexdigest()
        path = Path(".git/lfs/objects", name[:2], name[2:4], name)
        self.mount()
        self.write(self.mnt / path, "good")
        self.assertEqual(self.pending(), [])
        self.write(self.mnt / path, "evil")
        self.assertEqual(self.pending_paths(), [str(path)])
        self.assertEqual((self.ws / path).read_text(), "good")

    def test_what_git_believes_stays_private(self) -> None:
        self.host("git repack -adq; git commit-graph write --reachable; git multi-pack-index write")
        self.mount()
        self.agent(
            """git commit -q --amend -m other; git reflog expire --expire=now --all
            git -c pack.writeReverseIndex=true repack -adbq; git prune
            git commit-graph write --reachable; git multi-pack-index write; git fsck --no-dangling"""
        )
        self.assertEqual(self.pending(), [])
        derived = (
            "find .git/objects -name '*.rev' -o -name '*.bitmap' -o -name commit-graph -o -name 'multi-*'"
        )
        self.assertEqual(len(self.agent(derived).stdout.split()), 4)
        self.assertEqual(self.host(derived).stdout, "")
        self.assert_sound()

    def test_ordinary_work_raises_no_question(self) -> None:
        self.mount()
        self.agent(
            """head -c 6M /dev/urandom >large; git add large; git commit -qm large; git add large; git gc -q
            git clone -q --local . linked; git clone -q "file://$PWD" fetched; cp -r fetched copied
            git init -q --object-format=sha256 new
            git -C new commit -q --allow-empty -m a; git -C new gc -q"""
        )
        self.assertEqual(self.pending(), [])
        self.assertNotIn(" deny ", self.wgctl("log").stdout)
        for repository in ".", "linked", "fetched", "copied", "new":
            self.assert_sound(repository)
