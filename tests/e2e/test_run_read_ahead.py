"""A run fills the kernel's caches ahead of the agent, within bounds, and with nothing that it may not see."""

from __future__ import annotations

import os
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "stress"))

from faults import Faults
from sandbox_fixture import SandboxFixture

# cached.py WAIT FILE...: once WAIT is in the page cache, prints which of the files are.
CACHED = """
import ctypes, mmap, os, sys, time

def is_cached(name):
    with open(name, "rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY) as pages:
        start = ctypes.c_void_p(ctypes.addressof(ctypes.c_char.from_buffer(pages)))
        found = ctypes.create_string_buffer(len(pages) // mmap.PAGESIZE + 1)
        assert ctypes.CDLL(None).mincore(start, ctypes.c_size_t(len(pages)), found) == 0
    return all(page & 1 for page in found.raw[: -(-os.path.getsize(name) // mmap.PAGESIZE)])

while sys.argv[1] and not is_cached(sys.argv[1]):
    time.sleep(0.01)
print(*filter(is_cached, sys.argv[2:]))
"""


class ReadAhead(SandboxFixture):
    def setUp(self) -> None:
        super().setUp()
        self.write(self.ws / "cached.py", CACHED)
        for name in "a/first", "b/deep/second":
            self.write(self.ws / name, "x" * 300_000)
        self.write(self.ws / "z/last", "old\n")
        self.host("git add -A; git commit -qm files")
        self.faults = Faults(self.scratch / "faults", (self.ws, self.home))
        self.faults.pretend_load(1)  # other tests keep the machine busy
        self.env.update(self.faults.env, ASAN_OPTIONS=self.env["ASAN_OPTIONS"] + ":verify_asan_link_order=0")

    def test_tracked_and_untracked_files_are_read_unasked(self) -> None:
        self.write(self.ws / "new/untracked", "text")
        script = "for f in a/first b/deep/second new/untracked; do python3 -I cached.py $f $f; done"
        self.assertEqual(self.inside(script).stdout.split(), ["a/first", "b/deep/second", "new/untracked"])

    def test_the_hosts_change_replaces_what_was_read_ahead(self) -> None:
        run = self.start(
            "python3 -I cached.py z/last z/last; read; until test $(cat z/last) = new; do sleep 0.01; done"
        )
        self.write(self.ws / "z/last", "new\n")
        self.finish(run)

    def test_the_hosts_access_times_stay(self) -> None:
        os.utime(self.ws / "z/last", (1000, 2000))
        self.inside("python3 -I cached.py z/last")
        self.assertEqual((self.ws / "z/last").stat().st_atime, 1000)

    def test_a_file_with_a_link_outside_is_left_alone(self) -> None:
        os.link(self.ws / "a/first", self.scratch / "alias")
        script = "python3 -I cached.py b/deep/second; python3 -I cached.py z/last a/first z/last"
        self.assertEqual(self.inside(script).stdout.split(), ["z/last"])

    def test_no_more_than_the_policy_allows(self) -> None:
        self.policy("[policy]\nread-ahead = 500K\n")
        cached = self.inside("python3 -I cached.py z/last a/first b/deep/second").stdout.split()
        self.assertLessEqual(len(cached), 1, cached)

    def test_off(self) -> None:
        self.policy("[policy]\nread-ahead = off\n")
        self.assertEqual(self.inside("sleep 0.3; python3 -I cached.py '' a/first z/last").stdout, "\n")

    def test_not_while_the_machine_is_busy(self) -> None:
        self.faults.pretend_load(100_000)
        run = self.start("""
            sleep 0.3; test -z "$(python3 -I cached.py '' a/first z/last)"
            echo; read; python3 -I cached.py z/last""")
        self.faults.pretend_load(1)
        self.finish(run)

    def test_a_secret_is_neither_read_nor_blamed_on_the_agent(self) -> None:
        self.policy("[policy]\nhide = /b /z/last\n")
        self.host("echo private >z/last; rm -r b; echo private >b")  # the index still leads into b
        result = self.inside("python3 -I cached.py z/last; cat z/last; ls")
        self.assertEqual(result.stdout.split(), ["old", "README.md", "a", "cached.py", "src", "z"])
        self.assertNotIn("secret", result.stderr + self.wgctl("log").stdout)

    def test_a_lasting_mount_is_free_when_the_run_has_ended(self) -> None:
        self.faults.pretend_load(100_000)  # so the walk is still under way
        self.mount()
        self.inside("true")
        self.call(["fusermount3", "-u", self.mnt])
