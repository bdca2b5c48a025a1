"""`wgctl run --key`: the host gets the secret, and the sandbox only a stand-in."""

from __future__ import annotations

import base64
import os
import re
import signal
from pathlib import Path

from fixture import WGCTL
from sandbox_fixture import SandboxFixture
from tls_mock import TlsMock

SECRET = "sk-ant-api03-Zq7vK2mXw9Lp4RtB-8cNy"
CURL = 'curl -sS -H "Authorization: Bearer $API_KEY"'

# Prints each readable file and each process's memory that holds the secret, which it is given backwards.
SEARCH = """
import os, sys
secret = sys.argv[1][::-1].encode()
mine = f"/proc/{os.getpid()}"
def look(path, start=0, size=1 << 22):
    try:
        fd = os.open(path, os.O_RDONLY | os.O_NONBLOCK)
        try:
            if secret in os.pread(fd, size, start):
                print(path)
        finally:
            os.close(fd)
    except (OSError, OverflowError):
        pass
for folder, folders, names in os.walk("/"):
    # The system's programs were there before the secret, and are too many to read.
    folders[:] = [f for f in folders if os.path.join(folder, f) not in ("/usr", "/opt", "/sys", "/nix", mine)]
    for path in (os.path.join(folder, name) for name in names):
        if os.path.isfile(path) and not path.endswith(("/kmsg", "/kcore", "/pagemap")) and "/fd/" not in path:
            look(path)
        if path.endswith("/mem") and os.access(path, os.R_OK):
            try:
                areas = [line.split()[0].split("-") for line in open(folder + "/maps") if " rw" in line]
            except OSError:
                areas = []
            for start, end in areas:
                look(path, int(start, 16), min(int(end, 16) - int(start, 16), 1 << 24))
"""


class KeyFixture(SandboxFixture):
    def setUp(self) -> None:
        super().setUp()
        self.unset(
            "*_ca_*",
            "ssl_cert_*",
            "*_cert",
            "*_cainfo",
            "*_api_key",
            "anthropic_*",
            "openai_*",
            "npm_config_*",
            "pip_*",
        )
        self.api = self.serve("api")
        self.url = f"https://{self.api.host}"
        self.env.update(API_KEY=SECRET, SSL_CERT_FILE=str(self.api.certificate))
        self.flags = ("--key", f"API_KEY@{self.api.host}", "--env", f"URL={self.url}")

    def serve(self, folder: str, name: str = "localhost") -> TlsMock:
        server = TlsMock(self.scratch / folder, name)
        self.addCleanup(server.stop)
        return server

    def keyed(self, script: str, *flags: str) -> str:
        result = self.inside(script, *self.flags, *flags)
        self.assertNotIn(SECRET, result.stdout + result.stderr)
        return result.stdout


class Swapping(KeyFixture):
    def test_the_host_gets_the_key_and_the_agent_a_stand_in_of_its_shape(self) -> None:
        out = self.keyed(f'echo "$API_KEY"; {CURL} -i "$URL/a/../b%2f?token=x" --path-as-is')
        stand_in = out.splitlines()[0]
        self.assertRegex(stand_in, r"^sk-ant-api03-\w{16}-\w{4}$")
        self.assertIn(f"GET /a/../b%2f?token=x HTTP/1.1\nHost: {self.api.host}\n", self.api.heard[0])
        self.assertIn(f"Authorization: Bearer {SECRET}\n", self.api.heard[0])
        self.assertIn(f"X-Echo: Bearer {stand_in}", out)
        self.assertIn(f"Authorization: Bearer {stand_in}", out)
        self.assertEqual(self.keyed('echo "$API_KEY"').strip(), stand_in)
        log = self.wgctl("log", "--kind", "network").stdout
        self.assertIn("GET /a/../b%2f with the key API_KEY", log)
        self.assertNotIn(SECRET, log)

    def test_basic_authentication_is_swapped_both_ways(self) -> None:
        out = self.keyed('echo "$API_KEY"; curl -sS -u "me:$API_KEY" "$URL"; curl -sS -u "$API_KEY:" "$URL"')
        for heard, form in zip(self.api.heard, ("me:{}", "{}:"), strict=True):
            self.assertIn(base64.b64encode(form.format(SECRET).encode()).decode(), heard)
            self.assertIn(base64.b64encode(form.format(out.split()[0]).encode()).decode(), out)

    def test_a_reply_cannot_carry_the_key_in_pieces_or_compressed(self) -> None:
        out = self.keyed(
            f'test "$({CURL} "$URL/stream/bytes")" = "Bearer $API_KEY"\n'
            f'{CURL} --compressed "$URL/gzip" | grep -c "$API_KEY"; {CURL} "$URL/gzip" | grep -c "$API_KEY"\n'
            f'{CURL} "$URL/unknown-encoding" >odd || true'
        )
        self.assertEqual(out, "1\n1\n")
        self.assertNotIn(SECRET[::-1], (self.ws / "odd").read_text())

    def test_only_headers_for_that_host_get_the_key(self) -> None:
        other, second = self.serve("other"), self.serve("second", "127.0.0.1")
        trusted = "".join(server.certificate.read_text() for server in (self.api, other, second))
        self.env.update(
            SSL_CERT_FILE=str(self.write(self.scratch / "all.pem", trusted)), SECOND="second-0123456789"
        )
        self.keyed(
            f'{CURL} https://{other.host}; {CURL} -H "X-Second: $SECOND" https://{second.host}\n'
            'curl -sS -H "Host: elsewhere.invalid" -d "$API_KEY" "$URL/$API_KEY"\n'
            f"curl -sSv https://{other.host} 2>&1 | grep 'issuer: CN=mock'",
            *("--allow-host", f"{other.host},127.0.0.1:{other.port}", "--key", f"SECOND@{second.host}"),
        )
        self.assertNotIn(SECRET, "".join(other.heard + second.heard + self.api.heard))
        self.assertIn("X-Second: second-0123456789", second.heard[0])
        self.assertIn(f"Host: {self.api.host}\n", self.api.heard[0])
        self.assertNotIn("elsewhere", self.api.heard[0])

    def test_a_host_that_is_not_trusted_gets_nothing(self) -> None:
        in_workspace = self.write(self.ws / "ca.pem", self.api.certificate.read_text())
        for trusted in self.serve("other").certificate, in_workspace:
            self.env["SSL_CERT_FILE"] = str(trusted)
            self.assertRegex(self.keyed(f'{CURL} -w "%{{http_code}}" "$URL"'), r"(?s)is not trusted.*502$")
        self.env["SSL_CERT_FILE"] = str(self.api.certificate)
        wrong_name = f"127.0.0.1:{self.api.port}"
        self.assertIn(
            "is not trusted", self.keyed(f"{CURL} https://{wrong_name}", "--key", f"API_KEY@{wrong_name}")
        )
        self.assertEqual(self.api.heard, [])

    def test_nothing_that_the_sandbox_can_read_holds_the_key(self) -> None:
        self.write(self.ws / "search.py", SEARCH)
        script = f'{CURL} -i "$URL" >reply; sleep 60 & python3 search.py {SECRET[::-1]}'
        self.assertEqual(self.keyed(script), "")
        self.assertRegex(
            self.inside(script, *self.flags[2:], "--env", "API_KEY", "--env", "URL=file:///dev/null").stdout,
            r"(?s)/mem\n",
        )
        self.assertNotIn(SECRET, self.wgctl("run", "--dry-run", *self.flags, "true").stdout)
        self.host(f'fails grep -rq -e {SECRET} -e "PRIVATE KEY" "$HOME" "$WS" "$XDG_RUNTIME_DIR"')

    def test_the_part_that_reads_the_agents_bytes_is_confined_and_has_no_secret(self) -> None:
        run = self.start(f'{CURL} "$URL" >/dev/null; echo; read', *self.flags)
        [holder] = [child for child in children(run.pid) if name_of(child) == "wg-keys"]
        [front] = children(holder)
        for process in holder, front:
            self.assertIn("Seccomp:\t2", Path(f"/proc/{process}/status").read_text())
        if os.geteuid() == 0:
            self.assertEqual([remembers(process, SECRET) for process in (holder, front)], [True, False])
        else:
            self.assertRaises(PermissionError, remembers, holder, SECRET)
        self.finish(run)
        self.wait_for(lambda: not any(is_running(process) for process in (holder, front)), "wg-keys to end")

    def test_the_agents_requests_are_parsed_by_a_process_that_has_nothing(self) -> None:
        run = self.start(f"wgctl status >/dev/null; echo asked; read; {CURL} {self.url}/", *self.flags)
        [parser] = [
            Path(f"/proc/{child}")
            for child in children(run.pid)
            if b"-parser" in Path(f"/proc/{child}/cmdline").read_bytes()
        ]
        self.assertIn("Seccomp:\t2", (parser / "status").read_text())
        self.assertEqual((os.listdir(parser / "fd"), (parser / "environ").read_text()), (["0"], ""))
        os.kill(int(parser.name), signal.SIGKILL)
        self.finish(run)
        self.assertEqual(len(self.api.heard), 1)


def children(process: int) -> list[int]:
    found = []
    for path in Path("/proc").glob("[0-9]*/status"):
        try:
            if f"\nPPid:\t{process}\n" in path.read_text(errors="replace"):
                found.append(int(path.parent.name))
        except OSError:
            pass
    return found


def name_of(process: int) -> str:
    return Path(f"/proc/{process}/comm").read_text().strip()


def is_running(process: int) -> bool:
    try:
        return "State:\tZ" not in Path(f"/proc/{process}/status").read_text()
    except OSError:
        return False


def remembers(process: int, text: str) -> bool:
    areas = re.findall(r"(?m)^(\w+)-(\w+) rw", Path(f"/proc/{process}/maps").read_text())
    with open(f"/proc/{process}/mem", "rb", buffering=0) as memory:
        spans = [(int(start, 16), int(end, 16) - int(start, 16)) for start, end in areas]
        # A sanitizer's shadow is far larger than anything else.
        return any(
            text.encode() in os.pread(memory.fileno(), size, at) for at, size in spans if size < 1 << 26
        )


class Carrying(KeyFixture):
    def test_bodies_of_every_framing_pass_whole(self) -> None:
        self.write(self.ws / "large", os.urandom(3_000_000))
        self.keyed(
            f'{CURL} --data-binary @large "$URL/body" | cmp - large\n'
            f'{CURL} -T - "$URL/body" <large | cmp - large\n'
            f'test -z "$({CURL} -d "" "$URL/body")"; {CURL} -I "$URL" | grep -i "^content-length: [1-9]"\n'
            f'fails {CURL} "$URL/stream/broken"'
        )

    def test_a_reply_that_comes_before_the_upload_has_ended_passes_whole(self) -> None:
        script = f'head -c 30M /dev/zero | {CURL} -H "Expect:" --data-binary @- "$URL/early"'
        self.assertEqual(self.keyed(script), "too large\n")

    def test_connections_are_kept_and_made_again(self) -> None:
        paths = " ".join(f'-o /dev/null "$URL/{path}"' for path in ("a", "empty", "stream/one", "close", "b"))
        out = self.keyed(f'{CURL} -w "%{{http_code}}:%{{num_connects}} " {paths}')
        self.assertEqual(out, "200:1 204:0 200:0 200:0 200:0 ")
        self.assertEqual(len(self.api.connections), 2)

    def test_a_stream_is_not_held_back(self) -> None:
        run = self.start(f'{CURL} -N "$URL/stream/waits"', *self.flags)  # returns with the first line
        self.api.go_on.set()
        self.assertIn("Authorization: Bearer sk-ant-", self.finish(run))

    def test_the_host_hears_when_the_agent_hangs_up(self) -> None:
        run = self.start(f'{CURL} -N "$URL/stream/endless" & read; kill $!; read', *self.flags)
        assert run.stdin
        print(file=run.stdin, flush=True)
        self.wait_for(self.api.hung_up.is_set, "the host to hear of it")
        self.finish(run)

    def test_what_cannot_be_checked_is_refused(self) -> None:
        code = f'{CURL} -o /dev/null -w "%{{http_code}} " "$URL"'
        out = self.keyed(
            f'{code} -H "Connection: Upgrade" -H "Upgrade: websocket"\n'
            f'{code} --request-target https://elsewhere.invalid/; {code} -H "Long: $(printf %070000d 0)"'
        )
        self.assertEqual((out, self.api.heard), ("426 502 431 ", []))

    def test_the_usual_tools_trust_the_run(self) -> None:
        self.keyed(
            "python3 -c 'import os, ssl, urllib.request as r; c = ssl.create_default_context()\n"
            "c.verify_flags |= ssl.VERIFY_X509_STRICT\n"
            'r.urlopen(os.environ["URL"] + "/python", context=c)\'\n'
            'git ls-remote "$URL/git" || true; npm view --registry "$URL/npm" --fetch-retries 0 a || true'
        )
        self.assertLessEqual(
            {"python", "git", "npm"}, {heard.split()[1].split("/")[1] for heard in self.api.heard}
        )


class Choosing(KeyFixture):
    def test_a_preset_swaps_its_key_and_follows_a_base_url(self) -> None:
        self.env["ANTHROPIC_API_KEY"] = SECRET + "\r"
        self.assertEqual(self.plan("claude")["keys"], ["ANTHROPIC_API_KEY@api.anthropic.com:443"])
        self.env["ANTHROPIC_BASE_URL"] = self.url + "/gateway"
        script = 'env; curl -sS -H "x-api-key: $ANTHROPIC_API_KEY" "$ANTHROPIC_BASE_URL"'
        self.assertNotIn(SECRET, self.inside(script, "--preset", "claude").stdout)
        self.assertIn(f"x-api-key: {SECRET}\n", self.api.heard[0])
        self.assertIn(SECRET, self.inside("env", "--preset", "claude", "--env", "ANTHROPIC_API_KEY").stdout)

    def test_a_preset_follows_the_users_settings_and_not_the_workspaces(self) -> None:
        self.env.update(OPENAI_API_KEY=SECRET, ANTHROPIC_API_KEY=SECRET)
        provider = '[model_providers.{0}]\nbase_url = "https://{0}.invalid/v1"\n{1}\n'
        uses = {
            "own": 'env_key = "OPENAI_API_KEY"',
            "other": 'env_key = "B"',
            "all": "requires_openai_auth = true",
        }
        self.write(self.home / ".codex/config.toml", "".join(provider.format(*use) for use in uses.items()))
        for folder in self.home, self.ws:
            setting = f'{{"env": {{"ANTHROPIC_BASE_URL": "https://{folder.name}.invalid"}}}}'
            self.write(folder / ".claude/settings.json", setting)
        for agent, hosts in (
            ("codex", {"api.openai.com:443", "own.invalid:443", "all.invalid:443"}),
            ("claude", {"api.anthropic.com:443", "home.invalid:443"}),
        ):
            self.assertEqual({key.split("@")[1] for key in self.plan(agent)["keys"]}, hosts)

    def test_presets_swap_each_api_key_that_they_pass(self) -> None:
        presets = Path(__file__).parents[2] / "policy/profiles/presets.ini"
        self.env.update(dict.fromkeys(re.findall(r"\w+_API_KEY", presets.read_text()), SECRET))
        for preset in "claude", "codex", "gemini", "opencode", "aider":
            seen = self.inside("env", "--preset", preset).stdout
            self.assertIn("_API_KEY=sk-ant-api03-", seen)
            self.assertNotIn(SECRET, seen)

    def test_tls_to_cursor_is_opened_only_on_request_since_it_uses_http2(self) -> None:
        self.env.update(CURSOR_API_KEY=SECRET)
        self.assertEqual(self.plan("cursor-agent")["keys"], [])
        self.assertIn(f"CURSOR_API_KEY={SECRET}", self.inside("env", "--preset", "cursor").stdout)
        asked = self.plan("--key", "CURSOR_API_KEY", "cursor-agent")
        self.assertEqual(asked["keys"], ["CURSOR_API_KEY@api2.cursor.sh:443"])

    def test_each_key_follows_its_own_providers_base_url(self) -> None:
        self.env.update(
            OPENAI_API_KEY=SECRET, ANTHROPIC_API_KEY=SECRET, OPENAI_API_BASE="https://env.invalid"
        )
        self.write(
            self.home / ".config/opencode/opencode.jsonc",
            """{"provider": {"anthropic": {"options": {"baseURL": "https://a.invalid/v1"}}, // two more
            "own": {"options": {"baseURL": "https://own.invalid", "apiKey": "{env:OPENAI_API_KEY}"}},
            "other": {"options": {"baseURL": "https://b.invalid", "apiKey": "{env:MY_OPENAI_API_KEY}"}}}}""",
        )

        def hosts(*words: str) -> set[str]:
            return {re.sub(r"_API_KEY|:443", "", key) for key in self.plan(*words)["keys"]}

        self.assertEqual(
            hosts("opencode"), {"ANTHROPIC@a.invalid", "OPENAI@api.openai.com", "OPENAI@own.invalid"}
        )
        self.assertEqual(hosts("--key", "OPENAI_API_KEY", "true"), {"OPENAI@api.openai.com"})
        self.assertEqual(hosts("aider"), {"ANTHROPIC@api.anthropic.com", "OPENAI@env.invalid"})
        self.write(self.home / ".aider.conf.yml", "openai-api-base: https://file.invalid/v1\n")
        self.assertIn("OPENAI@file.invalid", hosts("aider"))
        self.assertIn("OPENAI@flag.invalid", hosts("aider", "--openai-api-base", "https://flag.invalid"))

    def test_a_preset_moves_a_key_from_the_query_to_a_header(self) -> None:
        self.env.update(GEMINI_API_KEY=SECRET, GEMINI_API_BASE=self.url)
        script = 'K=$GEMINI_API_KEY; curl -sS "$GEMINI_API_BASE"/{"a?key=$K","b?key=$K&alt=sse","c?k=$K"}'
        self.assertNotIn(SECRET, self.inside(script, "--preset", "aider").stdout)
        first, second, third = self.api.heard
        self.assertRegex(first, f"(?s)^GET /a\\s.*x-goog-api-key: {SECRET}\n")
        self.assertRegex(second, f"(?s)^GET /b\\?alt=sse\\s.*x-goog-api-key: {SECRET}\n")
        self.assertNotIn(SECRET, third)

    def test_a_preset_says_when_it_cannot_swap(self) -> None:
        self.env.update(ANTHROPIC_API_KEY=SECRET, OPENAI_API_KEY=SECRET, GEMINI_API_KEY=SECRET)
        for words, reason in (
            (["--env", "ANTHROPIC_BASE_URL=http://a.invalid", "claude"], "is not an https:// URL"),
            (["codex", "-c", "openai_base_url=https://a.invalid"], "the command sets"),
            (["--preset", "gemini", "env", "GOOGLE_GEMINI_BASE_URL=https://a.invalid"], "the command sets"),
            (["--net", "host", "claude"], "goes round the proxy"),
        ):
            plan = self.plan(*words)
            self.assertEqual(plan["keys"], [])
            self.assertRegex(" ".join(plan["left_out"]), f"the agent can read it: .*{reason}")

    def test_a_known_name_needs_no_host(self) -> None:
        plan = self.plan("--key", "GH_TOKEN", "true", env={"GH_TOKEN": "ghp_" + "aB3" * 12})
        self.assertIn("GH_TOKEN@api.github.com:443", plan["keys"])
        self.assertRegex(plan["environment"]["GH_TOKEN"], r"^ghp_(?!(aB3){12})\w{36}$")

    def test_private_registries_get_their_tokens_and_public_ones_do_not(self) -> None:
        self.write(
            self.home / ".npmrc",
            f"registry={self.url}/all\nfetch-retries=0\n@a:registry={self.url}/npm\n//{self.api.host}/npm/:_authToken=${{API_KEY}}\n"
            "//registry.npmjs.org/:_authToken=npm_0123456789\n",
        )
        self.env["PIP_INDEX_URL"] = f"https://me:pass%2Fw0rd-123@{self.api.host}/simple"
        self.assertEqual(
            {key.split("@")[1] for key in self.plan("--preset", "packages", "true")["keys"]}, {self.api.host}
        )
        script = 'env; cat "$npm_config_globalconfig"; npm view @a/b --no-update-notifier || true\n'
        script += 'curl -sS "$PIP_INDEX_URL"'
        self.assertNotRegex(self.inside(script, "--preset", "packages").stdout, f"{SECRET}|w0rd|npm_0123")
        self.assertIn(f"Bearer {SECRET}", self.api.heard[0])
        self.assertIn(base64.b64encode(b"me:pass/w0rd-123").decode(), self.api.heard[-1])

    def test_the_policy_names_keys_which_may_be_unset(self) -> None:
        self.policy(f"[policy]\nkey = API_KEY@{self.api.host} UNSET@a.invalid\nenv = API_*\n")
        self.assertNotIn(SECRET, self.inside(f"env; {CURL} {self.url}").stdout)
        self.assertIn(SECRET, self.api.heard[0])
        self.assertNotIn("API_KEY", self.plan("--net", "host", "true")["environment"])

    def test_locks(self) -> None:
        self.policy("[policy]\nlock = key\n")
        self.assertIn("'key' is locked", self.inside("true", *self.flags, status=1).stderr)
        self.policy("[policy]\nlock = allow-host\n")
        self.inside(f'fails {CURL} "$URL"', *self.flags)
        self.assertEqual(self.api.heard, [])

    def test_what_cannot_work_runs_nothing(self) -> None:
        self.env["SHORT"] = "abc"
        for flags, status, message in (
            (["--key", f"API_KEY={SECRET}"], 2, "API_KEY@api.example.org"),
            (["--key", "API_KEY@*.a.invalid"], 2, "its one host"),
            (["--key", "API_KEY@a.invalid:0"], 1, "is not a host"),
            (["--key", "API_KEY"], 1, "write API_KEY@HOST"),
            (["--key", "UNSET@a.invalid"], 1, "no such variable"),
            (["--key", "SHORT@a.invalid"], 1, "too short"),
            (["--key", "API_KEY@a.invalid", "--net", "host"], 1, "goes round the proxy"),
        ):
            said = self.inside("touch ran", *flags, status=status).stderr
            self.assertIn(message, said)
            self.assertNotIn(SECRET, said)
        alone = self.write(self.scratch / "bin/wgctl", Path(WGCTL).read_bytes(), 0o755)
        self.assertIn("wg-keys", self.call([alone, "run", *self.flags, "touch", "ran"], status=1).stderr)
        self.assertFalse((self.ws / "ran").exists())

    def test_wgctl_itself_loads_no_library_for_keys(self) -> None:
        self.assertNotIn("microhttpd", self.call(["ldd", WGCTL]).stdout)
