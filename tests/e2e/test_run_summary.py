"""What `wgctl run` says of hidden files, of writers and of other runs."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from sandbox_fixture import SandboxFixture


class Summary(SandboxFixture):
    def test_a_secret_that_was_asked_for_is_named_with_the_option_that_shows_it(self) -> None:
        self.write(self.ws / "a [b]/.env", "s3cret")
        self.write(self.ws / "id_rsa", "other")
        first = self.start("test ! -e 'a [b]/.env'; echo ready; read -r")
        said = self.inside("test ! -e .env", cwd=self.ws / "a [b]").stderr
        self.finish(first)
        self.assertNotIn("id_rsa", said)
        [line] = [line for line in said.splitlines() if "a [b]/.env" in line]
        flags = shlex.split(line.split("wgctl run ")[1])
        script = "cat .env; test ! -e ../id_rsa"
        self.assertEqual(self.inside(script, *flags, cwd=self.ws / "a [b]").stdout, "s3cret")
        self.inside("test ! -e 'a [b]/.env'")

    def test_a_lock_keeps_a_secret_hidden(self) -> None:
        self.write(self.ws / ".env", "s3cret")
        self.policy("[policy]\nlock = reveal\n")
        self.assertIn("locked", self.inside("cat .env", "--reveal", ".env", status=1).stderr)

    def test_what_is_written_in_a_secrets_place_is_named_and_never_offered(self) -> None:
        secret = self.write(self.ws / ".env", "s3cret")
        self.assertIn("wrote its own .env", self.inside("echo blind >>.env").stderr)
        self.assertEqual(self.pending_paths(), [])
        explained = self.wgctl("explain", ".env").stdout
        self.assertIn("stays in its own view", explained)
        self.assertNotIn("held", explained)
        self.policy("[policy]\nreveal = .env\n")
        self.assertEqual(self.pending_paths(), [])
        self.assertEqual((self.inside("cat .env").stdout, secret.read_text()), ("s3cret", "s3cret"))
        self.assertIn("without seeing", self.wgctl("log", "--kind", "notice").stdout)
        self.inside("echo seen >>.env")
        self.assertEqual(self.pending_paths(), [".env"])

    def test_held_files_that_no_longer_wait_are_named(self) -> None:
        self.inside("mkdir app; echo held >app/.envrc")
        self.host("git clean -fd")
        said = self.inside("mkdir app", "--quiet").stderr
        [kept] = re.findall(r"You removed app, .* kept in (\S+)", said)
        self.assertEqual(Path(kept, "1").read_text(), "held\n")

    def test_the_writer_is_the_command_without_the_agents_prelude(self) -> None:
        prelude = "true " + "x" * 400
        wrapped = f"{prelude} && eval 'echo 1 >.envrc' < /dev/null && pwd -P >| /tmp/cwd"
        self.inside(f"bash -c {shlex.quote(wrapped)}")
        self.assertEqual(self.pending()[0]["writer"]["command"], "bash -c ... echo 1 >.envrc")

    def test_a_clash_between_runs_names_the_setting(self) -> None:
        first = self.start("echo ready; read -r")
        said = self.inside("true", "--coherence", "exact", status=1).stderr
        self.assertIn("with 'coherence = cached' and not 'coherence = exact'", said)
        self.policy("[policy]\nallow = tools/run.sh\n")
        self.assertIn("without 'allow = tools/run.sh'", self.inside("true", status=1).stderr)
        self.finish(first)
