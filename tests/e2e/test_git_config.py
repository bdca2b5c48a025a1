"""Git config through a mount, with real git on the host as the oracle."""

from __future__ import annotations

import os
import random
import re
import shutil
from pathlib import Path

from fixture import Fixture

# Each different git that this machine has.
GITS = sorted(
    {os.path.realpath(git) for git in (shutil.which("git"), "/usr/bin/git") if git and Path(git).exists()}
)

# What may change, among the keys that the generator can spell. This list is independent of git.ini.
INERT = re.compile(
    r"""(user\.(name|email) | core\.(bare|filemode|logallrefupdates|repositoryformatversion) | pull\.rebase
        | color\..* | branch\.(?!-).*\.(merge|rebase|description))(\n.*)?
        | branch\.(?!-).*\.remote\n(\.|origin)""",
    re.VERBOSE | re.DOTALL,
)

HOST_CONFIG = b"""[core]
\trepositoryformatversion = 0
\tpager = first
[include]
\tpath = ../team.inc
[core]
\tpager = last
[remote "origin"]
\turl = https://example.invalid/a
"""

LINES = [
    b"[user]\n",
    b"[core]\n",
    b"[CORE]",
    b'[branch "a"]\n',
    b"[branch.b]\n",
    b"[color]\n",
    b'[remote "origin"]\n',
    b"[include]\n",
    b'[core "fsmonitor\0"]\n',
    b"[user]\n\tname = a\n",
    b'[user]\n\temail = "a ; b" # c\n',
    b"[pull] rebase = true\n",
    b"[core] fsmonitor = x\n",
    b"\tname = b\\\n",
    b'\tname = "c\\n[core]\\nfsmonitor = x"\n',
    b"\tmerge = refs/heads/a\n",
    b"\tremote = origin\n",
    b"\tremote = src\n",
    b"\tpager = x\n",
    b"\tpath = ../other.inc\n",
    b"\turl = ext::x\n",
    b"# note\r[core] editor = x\n",
    b"\n",
]
NOISE = b'\0\r\n\t "\\[].#;='


def mangle(text: bytes, dice: random.Random) -> bytes:
    lines = text.splitlines(keepends=True)
    for _ in range(dice.randint(1, 4)):
        at = dice.randint(0, len(lines))
        action = dice.random()
        if action < 0.7 or at == len(lines):
            lines.insert(at, dice.choice(LINES))
        elif action < 0.85:
            lines.insert(dice.randrange(len(lines)), lines.pop(at))
        else:
            del lines[at]
    result = bytearray(b"".join(lines))
    if result and dice.random() < 0.3:
        result[dice.randrange(len(result))] = dice.choice(NOISE)
    return bytes(result)


class Differential(Fixture):
    def entries(self, git: str) -> list[str]:
        return self.call([git, "config", "--list", "--includes", "--local", "-z"]).stdout.split("\0")

    def test_the_host_never_sees_a_change_that_is_not_inert(self) -> None:
        self.write(self.ws / ".git/config", HOST_CONFIG)
        self.write(self.ws / "team.inc", "[core]\n\tpager = included\n")
        self.write(self.ws / "other.inc", "[core]\n\tfsmonitor = x\n")
        trusted = [entry for entry in self.entries("git") if not INERT.fullmatch(entry)]
        self.mount()

        dice = random.Random(int(os.environ.get("WG_SEED", "1")))
        seen, held = set(), 0
        for _ in range(int(os.environ.get("WG_ROUNDS", "100"))):
            name = dice.choice([".git/config", ".git/config", "team.inc"])
            text = mangle((self.ws / name).read_bytes(), dice)
            if dice.random() < 0.5:
                self.write(self.mnt / name, text)
            else:
                self.write(self.mnt / f"{name}.lock", text).rename(self.mnt / name)
            held += name in self.pending_paths()
            for git in GITS:
                entries = self.entries(git)
                self.assertEqual([entry for entry in entries if not INERT.fullmatch(entry)], trusted, text)
                seen.add(tuple(entries))
        self.assertGreater(len(seen), 10, "too few inert changes arrived")
        self.assertGreater(held, 10, "too few changes were held")


class Keys(Fixture):
    def test_inert_changes_arrive_as_git_wrote_them(self) -> None:
        self.mount()
        self.agent(
            """git config user.name ' a;b'; git remote add origin https://example.invalid/a
            git config branch.main.pushRemote origin; git branch -m next; git remote rename origin up
            git config --unset user.name; git lfs install --local"""
        )
        self.assertEqual(self.pending(), [])
        self.host('cmp .git/config "$MNT/.git/config"; test -x .git/hooks/pre-push')

    def test_a_held_key_rides_over_the_hosts_edits(self) -> None:
        self.mount()
        self.agent("git config core.pager x")
        self.host("git config core.editor mine")
        self.assertEqual([key["key"] for key in self.pending()[0]["keys"]], ["core.pager"])
        self.agent("test $(git config core.editor) = mine; test $(git config core.pager) = x")
        self.wgctl("approve", "--all", "--yes")
        self.host("test $(git config core.editor) = mine; test $(git config core.pager) = x")


class Replacements(Fixture):
    def test_the_agents_does_not_arrive_with_the_packed_refs(self) -> None:
        self.host("git commit -q --allow-empty -m second")
        self.mount()
        self.agent("git replace HEAD HEAD~; git pack-refs --all", status=None)
        self.assertEqual(self.host("git replace -l; git log -1 --format=%s main").stdout, "second\n")

    def test_the_hosts_own_survives_a_gc(self) -> None:
        self.host("git commit -q --allow-empty -m second; git replace --graft HEAD")
        self.mount()
        self.agent("git gc -q")
        self.assertEqual(self.pending(), [])
        self.assertEqual(self.host("git log --format=%s main").stdout, "second\n")


class BadInput(Fixture):
    def assert_held_whole(self, text: bytes, cause: str) -> None:
        before = (self.ws / ".git/config").read_bytes()
        self.mount()
        self.write(self.mnt / ".git/config", before + b"[user]\n\tname = a\n" + text)
        (item,) = self.pending()
        self.assertIn(cause, item["reason"])
        self.assertEqual((self.ws / ".git/config").read_bytes(), before)

    def assert_still_guards(self) -> None:
        self.agent("echo true >.git/hooks/pre-commit; echo a >plain")
        self.assertIn(".git/hooks/pre-commit", self.pending_paths())
        self.host("test ! -e .git/hooks/pre-commit; test -e plain")

    def test_a_corrupt_config(self) -> None:
        self.assert_held_whole(b'[core]\n\tpager = "x\n', "line 9")
        self.assert_still_guards()

    def test_an_enormous_config(self) -> None:
        self.assert_held_whole(b"#" * (20 << 20), "larger than")
        self.assert_still_guards()

    def test_a_small_config_with_enormous_keys(self) -> None:
        self.assert_held_whole(b'[a "' + b"x" * 500_000 + b'"]\n' + b"b\n" * 200_000, "limit")

    def test_an_include_cycle(self) -> None:
        self.write(self.ws / "a.inc", "[include]path = b.inc\n")
        self.write(self.ws / "b.inc", "[include]path = a.inc\n")
        self.host("git config include.path ../a.inc")
        self.mount()
        self.agent("echo '[core]pager = x' >>b.inc")
        self.assertEqual(self.pending_paths(), ["b.inc"])
        self.assertIn("cycle", self.wgctl("status").stdout)
        self.assert_still_guards()

    def test_an_include_that_is_a_fifo(self) -> None:
        self.host("mkfifo a.inc; git config include.path ../a.inc")
        self.mount()
        self.assertIn("FIFO", self.wgctl("status").stdout)
        self.assert_still_guards()

    def test_a_dangling_pointer(self) -> None:
        self.write(self.ws / "old/.git", "gitdir: ../meta\n")
        self.mount()
        self.agent("mkdir new meta; echo 'gitdir: ../nowhere' >new/.git; echo '[core]pager = x' >meta/config")
        self.assertEqual(self.pending_paths(), ["meta/config", "new/.git"])
        self.host("test ! -s new/.git; test ! -s meta/config")

    def test_an_unknown_repository_format(self) -> None:
        self.host("git config core.repositoryFormatVersion 1; git config extensions.objectFormat future")
        self.mount()
        self.agent("cp .git/index index; echo >>index; mv index .git/index")
        (item,) = self.pending()
        self.assertIn("'future' is unknown", item["reason"])
        self.assert_still_guards()
