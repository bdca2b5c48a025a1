"""Agents beside one another and beside a review: nobody waits for nothing, and nobody slips through."""

from __future__ import annotations

import os
import re
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from fixture import WGCTL, Fixture


class Saving(Fixture):
    def test_readers_see_each_saved_version_whole(self) -> None:
        self.write(self.ws / "page", "0" * 5000)
        self.mount()

        def save() -> None:
            for number in range(400):
                self.write(self.mnt / "draft", str(number % 10) * 5000).rename(self.mnt / "page")

        def read(name: str) -> int:
            whole = 0
            while not saving.done():
                try:
                    file = open(self.mnt / name, "rb", buffering=0)  # noqa: SIM115
                except FileNotFoundError:
                    self.assertEqual(name, "draft")
                    continue
                with file:
                    size, text = os.fstat(file.fileno()).st_size, file.read()
                self.assertLessEqual(len(set(text)), 1)
                self.assertTrue(name == "draft" or size == len(text) == 5000, (size, len(text)))
                whole += len(text) == 5000
            return whole

        with ThreadPoolExecutor() as pool:
            saving = pool.submit(save)
            self.assertGreater(sum(pool.map(read, ["page", "page", "draft"])), 0)
            saving.result()
        self.assertEqual((self.ws / "page").read_text(), "9" * 5000)

    def test_removals_do_not_each_wake_the_main_thread(self) -> None:
        self.host("mkdir many; cd many; touch {1..2000}")
        status = Path(f"/proc/{self.mount_foreground().pid}/status")

        def wakings() -> int:
            return int(re.findall(r"^voluntary_ctxt_switches:\s*(\d+)", status.read_text(), re.M)[0])

        before, start = wakings(), time.monotonic()
        self.agent("rm -r many")
        ticks = (time.monotonic() - start) * 100
        self.assertLess(wakings() - before, 200 + 10 * ticks)


class Approving(Fixture):
    """Requests are not in the agent's view, so nothing but the approval guards what they promote."""

    def write_during_approval(self, name: str) -> None:
        self.write(self.ws / "setup.sh", "true\n")
        os.link(self.ws / "setup.sh", self.ws / "alias")
        self.mount()
        self.wgctl("request", ".envrc", "-", stdin=". ./setup.sh\n")
        self.wgctl("request", ".vscode/ballast", "-", stdin=b"x" * (16 << 20))
        with open(self.mnt / name, "ab", buffering=0) as script:
            approval = self.spawn([WGCTL, "approve", "--all", "--yes"], stdout=subprocess.DEVNULL)
            while approval.poll() is None and not any(self.ws.glob(".writeguard-staged-*")):
                pass
            script.write(b"evil\n")
        self.assertEqual(approval.wait(self.command_timeout), 0)
        self.assertEqual((self.ws / ".envrc").read_text(), ". ./setup.sh\n")
        self.assertEqual((self.ws / "setup.sh").read_text(), "true\n")
        self.assertEqual(self.pending_paths(), [name])

    def test_what_it_promotes_stays_as_shown(self) -> None:
        self.write_during_approval("setup.sh")

    def test_and_so_under_another_name(self) -> None:
        self.write_during_approval("alias")
