"""wgctl log, on the records of real mounts."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from fixture import WGCTL, Fixture


class Log(Fixture):
    def records(self, *words: str) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.wgctl("log", "--json", *words).stdout.splitlines()]

    def events(self, *words: str) -> list[tuple[str, str | None]]:
        return [(record["kind"], record.get("path")) for record in self.records(*words)]

    def segments(self, stream: str) -> list[Path]:
        return sorted(self.state_home.glob(f"writeguard/*/log/{stream}-*.jsonl"))

    def test_each_file_is_logged_once_with_its_process(self) -> None:
        self.mount()
        self.agent("for i in 1 2 3; do echo $i >>README.md; echo $i >>new; done; mv new old; rm src/main.c")
        expected = [("change", "README.md"), ("create", "new"), ("rename", "new"), ("delete", "src/main.c")]
        self.assertEqual(self.events("--kind", "create,change,rename,delete"), expected)
        (deletion,) = self.records("src")
        self.assertEqual((deletion["process"], deletion["uid"]), ("rm src/main.c", os.getuid()))
        self.assertEqual(deletion["run"], self.records("--kind", "run")[0]["run"])

    def test_holds_and_decisions_are_logged_with_their_rule(self) -> None:
        self.mount()
        self.agent("echo a >.envrc; echo b >.git/hooks/pre-push")
        self.wgctl("approve", "--yes", ".envrc")
        self.wgctl("reject", ".git/hooks/pre-push")
        self.unmount()
        for path, decision in ((".envrc", "approve"), (".git/hooks/pre-push", "reject")):
            records = self.records("--kind", "hold,approve,reject", path)
            self.assertEqual([record["kind"] for record in records], ["hold", decision])
            self.assertTrue(all(record["rule"] for record in records))

    def test_a_hold_names_its_command_once_and_briefly(self) -> None:
        self.mount()
        self.call(["sh", "-c", f"echo a >.envrc; : {'long ' * 20} end"], cwd=self.mnt)
        self.pending()
        line = self.wgctl("log", "--kind", "hold").stdout
        self.assertEqual((line.count("sh -c echo"), line.count(" end")), (1, 0))

    def test_run_and_time_filters(self) -> None:
        for name in "ab":
            self.mount()
            self.agent(f"touch {name}")
            self.unmount()
        self.assertEqual(self.events("--run", "last"), [("run", None), ("create", "b"), ("end", None)])
        self.assertEqual(self.events("--since", "1h"), self.events())
        self.assertEqual(self.wgctl("log", "--until", "1h").stdout, "No record matches.\n")

    def test_names_stay_text(self) -> None:
        self.mount()
        self.agent(r"touch $'a\e[2J\n\xff'")
        self.assertIn(r"a\x1b[2J\n\xff", self.wgctl("log").stdout)
        self.assertEqual(self.events("--kind", "create"), [("create", "a\x1b[2J\n\\xff")])

    def test_the_chain_is_as_documented_and_an_edit_is_found(self) -> None:
        self.mount()
        self.agent("touch a b c")
        self.unmount()
        (segment,) = self.segments("files")
        previous = "0" * 64
        for line in segment.read_bytes().splitlines():
            self.assertEqual(json.loads(line)["prev"], previous)
            previous = hashlib.sha256(line[: -64 - len('"}')]).hexdigest()
            self.assertEqual(json.loads(line)["hash"], previous)
        self.assertIn("intact", self.wgctl("log", "--verify").stdout)

        segment.write_bytes(segment.read_bytes().replace(b'"path":"b"', b'"path":"x"'))
        self.mount()
        self.assertIn(
            f"{segment.name}:2: the record was edited", self.wgctl("log", "--verify", status=1).stdout
        )
        self.assertIn("--verify", self.wgctl("log").stderr)

    def test_a_killed_daemon_leaves_an_intact_log(self) -> None:
        daemon = self.mount_foreground()
        self.spawn(["bash", "-ec", "for i in $(seq 100000); do : >f$i; done 2>/dev/null"], cwd=self.mnt)
        self.wait_for((self.ws / "f500").exists)
        daemon.kill()
        daemon.wait()
        self.detach()
        self.assertTrue(self.wgctl_json("log", "--verify")["intact"])

    def test_a_flood_keeps_to_the_budget_and_spares_decisions(self) -> None:
        self.policy("[policy]\nlog-size = 1M\n")
        self.mount()
        self.agent("echo a >.envrc")
        self.wgctl("approve", "--yes", ".envrc")
        self.agent("for i in $(seq 4000); do : >f$i; done")
        self.unmount()
        self.assertLessEqual(sum(path.stat().st_size for path in self.segments("*")), 1 << 20)
        self.assertEqual(self.events("--kind", "approve"), [("approve", ".envrc")])
        self.assertGreater(self.records("--kind", "dropped")[-1]["count"], 1000)
        self.wgctl("log", "--verify")

    def test_follow_lets_a_mount_start_and_sees_its_records(self) -> None:
        self.mount()
        self.unmount()
        output = self.scratch / "followed"
        with output.open("wb") as out:
            self.spawn([WGCTL, "log", "--follow"], stdout=out)
        self.wait_for(lambda: " end " in output.read_text())
        self.mount()
        self.agent("touch later")
        self.wait_for(lambda: "create   later" in output.read_text())
        self.assertEqual(output.read_text().count(" end "), 1)

    def test_follow_ends_when_its_output_is_lost(self) -> None:
        self.mount()
        self.assertIn(
            "cannot write", self.host('"$WGCTL" log --follow >/dev/full', status=1, timeout=10).stderr
        )

    def test_wrong_usage_names_the_fix(self) -> None:
        for words, message in (
            (["--kind", "aprove"], "did you mean 'approve'"),
            (["--since", "yesterday"], "write 10m"),
            (["--verify", "--follow"], "checks the whole log"),
        ):
            self.assertIn(message, self.wgctl("log", *words, status=2).stderr)
