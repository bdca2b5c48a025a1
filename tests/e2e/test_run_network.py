"""The proxy and published ports, against mocks on loopback. The only name ever allowed is localhost."""

from __future__ import annotations

import json
import os
import socket
import urllib.request

from sandbox_fixture import SandboxFixture, free_port

CURL = "curl -sS --max-time 20"
SERVE = "python3 -um http.server --bind {} {} 2>/dev/null"


class Network(SandboxFixture):
    def setUp(self) -> None:
        super().setUp()
        self.server = self.mock()
        self.url = f"http://{self.server.host}"
        self.allow = ("--allow-host", self.server.host)

    def test_nothing_is_reached_by_default(self) -> None:
        result = self.inside(f"fails {CURL} {self.url}/hello; {CURL} --noproxy '' {self.url}/hello")
        self.assertIn(f"wgctl allow --host {self.server.host}", result.stdout)
        self.assertIn(f"refused {self.server.host}", result.stderr)
        self.assertEqual(self.server.seen, [])

    def test_an_allowed_host_is_reached_by_http_and_by_connect(self) -> None:
        self.write(self.ws / "big", os.urandom(8 << 20))
        script = f"{CURL} {self.url}/hello {self.url}/hello\n"
        for how in ("", "--proxytunnel"):
            script += f"{CURL} {how} --data-binary @big {self.url}/ | cmp - big\n"
        self.assertEqual(self.inside(script, *self.allow).stdout, "from the mock\n" * 2)

    def test_another_port_of_an_allowed_host_is_refused(self) -> None:
        other = self.mock()
        out = self.inside(f"{CURL} {self.url}/hello http://{other.host}/hello", *self.allow).stdout
        self.assertRegex(out, f"^from the mock\nwriteguard: {other.host} is not an allowed host")
        said = self.inside(f"fails {CURL} --proxytunnel http://{other.host}/", *self.allow).stderr
        self.assertIn("403", said)
        self.assertEqual(other.seen, [])

    def test_a_name_that_resolves_to_loopback_needs_the_address_allowed_too(self) -> None:
        name = f"localhost:{self.server.port}"
        script = f"{CURL} http://{name}/hello"
        out = self.inside(script, "--allow-host", name).stdout
        self.assertRegex(out, f"loopback address 127.0.0.1.*wgctl allow --host {self.server.host}")
        self.assertEqual(self.server.seen, [])
        self.assertEqual(self.inside(script, "--allow-host", name, *self.allow).stdout, "from the mock\n")

    def test_the_server_gets_the_urls_host_and_no_proxy_header(self) -> None:
        self.inside(f"{CURL} -H 'Host: other.test' --proxy-user a:b {self.url}/hello", *self.allow)
        [request] = self.server.seen
        self.assertEqual((request.path, request.headers.get_all("Host")), ("/hello", [self.server.host]))
        self.assertEqual([name for name in request.headers if name.lower().startswith("proxy")], [])

    def test_bad_requests_get_an_answer_and_the_proxy_goes_on(self) -> None:
        send = 'socat -t5 - "TCP:${http_proxy#http://}" | sed -n 1p'
        script = f"printf 'nonsense\\r\\n\\r\\n' | {send}; head -c 100000 /dev/zero | tr '\\0' a | {send}\n"
        out = self.inside(f"{script}{CURL} {self.url}/hello", *self.allow).stdout
        self.assertRegex(out, "^HTTP/1.1 400 .*\nHTTP/1.1 431 .*\nfrom the mock")

    def test_an_allowed_host_that_is_down_gives_502(self) -> None:
        host = f"127.0.0.1:{free_port()}"
        self.assertIn("502", self.inside(f"{CURL} -i http://{host}/", "--allow-host", host).stdout)

    def test_allow_acts_on_a_running_sandbox_is_remembered_and_is_logged(self) -> None:
        fetch = f"{CURL} --noproxy '' {self.url}/hello"
        run = self.start(f"{fetch}; read -r; {fetch}")
        self.wgctl("allow", "--host", self.server.host)
        self.assertEqual(self.finish(run), "from the mock\n")
        self.assertEqual(self.inside(f"{CURL} {self.url}/hello").stdout, "from the mock\n")
        decisions = [line for line in self.wgctl("log").stdout.splitlines() if self.server.host in line]
        for verdict in ("refused", "allowed"):
            self.assertTrue(any(verdict in line for line in decisions), decisions)

    def test_the_users_policy_allows_hosts_and_a_repositorys_cannot(self) -> None:
        rule = f"[policy]\nallow-host = {self.server.host}\n"
        self.policy(rule)
        self.assertEqual(self.inside(f"{CURL} {self.url}/hello").stdout, "from the mock\n")
        self.write(self.ws / ".writeguard.ini", rule)
        self.inside("true", status=1)

    def test_git_npm_and_pip_use_the_proxy_unchanged(self) -> None:
        site = self.scratch / "site"
        self.host(f"git clone -q --bare . {site}/repo.git; git -C {site}/repo.git update-server-info")
        version = {"name": "dep", "version": "1.2.3"}
        listing = {"name": "dep", "dist-tags": {"latest": "1.2.3"}, "versions": {"1.2.3": version}}
        self.write(site / "npm/dep", json.dumps(listing))
        self.write(site / "simple/dep/index.html", '<a href="dep-4.5.tar.gz">dep-4.5.tar.gz</a>')
        self.write(self.home / ".npmrc", f"registry={self.url}/npm/\n")
        self.write(self.config_home / "pip/pip.conf", f"[global]\nindex-url = {self.url}/simple\n")
        self.write(self.home / ".cargo/config.toml", "[source.crates-io]\nreplace-with = 'vendored'\n")
        self.unset("pip_*", "npm_*", "cargo_*")
        self.assertEqual(self.plan("--preset", "packages", "true")["hosts"], [self.server.host])
        script = f"""cd /tmp; git clone -q {self.url}/repo.git; cat repo/README.md
            npm --no-update-notifier view dep version
            python3 -m pip --disable-pip-version-check index versions dep"""
        self.assertRegex(self.inside(script, "--preset", "packages").stdout, r"^hello\n1.2.3\ndep \(4.5\)")

    def test_many_connections_at_once(self) -> None:
        script = f"{CURL} --parallel --parallel-max 4 '{self.url}/hello?[1-600]' | grep -c mock"
        self.assertEqual(self.inside(script, *self.allow).stdout, "600\n")

    def test_its_own_servers_work_whether_or_not_a_host_port_is_allowed(self) -> None:
        port = free_port()
        script = (
            f"{{ read -r; {CURL} http://localhost:{port}/README.md; }} < <({SERVE.format('127.0.0.1', port)})"
        )
        for flags in ((), self.allow):
            self.assertEqual(self.inside(script, *flags).stdout, "hello\n")

    def test_a_published_port_reaches_the_agents_server(self) -> None:
        browser = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        for address in ("127.0.0.1", "::1"):
            port = free_port()
            run = self.start(f"{SERVE.format(address, 3000)} & read -r", "--publish", f"{port}:3000")
            with browser.open(f"http://127.0.0.1:{port}/README.md", timeout=20) as page:
                self.assertEqual(page.read(), b"hello\n")
            self.finish(run)
            self.assertRaises(ConnectionRefusedError, socket.create_connection, ("127.0.0.1", port))

    def test_a_port_in_use_cannot_be_published(self) -> None:
        said = self.inside("touch ran", "--publish", str(self.server.port), status=1).stderr
        self.assertIn("already in use", said)
        self.assertFalse((self.ws / "ran").exists())

    def test_the_hosts_network_says_what_it_gives_up(self) -> None:
        result = self.inside(f"{CURL} {self.url}/hello", "--net", "host")
        self.assertEqual(result.stdout, "from the mock\n")
        self.assertRegex(result.stderr, "loopback.*abstract sockets")
