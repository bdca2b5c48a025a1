"""Tokens in .git/config are hidden from a run, and survive its edits."""

from __future__ import annotations

from remote_fixture import PASSWORD, RemoteFixture

URL = "https://bot:s3cret@git.invalid/app.git"
LOOK = "git config -l; git remote -v; wgctl status --json; grep -rah '' . || true"


class Tokens(RemoteFixture):
    def setUp(self) -> None:
        super().setUp()
        self.host(f"""git remote set-url origin {URL}
            git config http.https://git.invalid/.extraheader 'Authorization: Bearer s3cret-1'
            git config --add http.https://git.invalid/.extraheader 'X-Key: s3cret-2'
            git config url.https://s3cret-s3cret-s3cret-3@other.invalid/.insteadOf other:""")
        self.config = self.ws / ".git/config"

    def tokens(self) -> list[str]:
        return [line for line in self.config.read_text().splitlines() if "s3cret" in line]

    def assert_hidden(self, script: str, *flags: str) -> None:
        seen = self.inside(f"{script}\n{LOOK}", *flags)
        self.assertNotIn("s3cret", seen.stdout + seen.stderr)

    def test_inert_edits_reach_the_host_beside_the_tokens(self) -> None:
        before = self.tokens()
        for flags in ((), ("--mode", "deny"), ("--coherence", "exact"), ("--worktree", "w")):
            with self.subTest(flags):
                self.assert_hidden(
                    f"git config user.name n{''.join(flags)}; git remote -v | grep hidden-by", *flags
                )
                self.host(f'test "$(git config user.name)" = n{"".join(flags)}')
                self.assertEqual((self.tokens(), self.pending()), (before, []))

    def test_no_other_name_or_edit_shows_them(self) -> None:
        before = self.tokens()
        self.assert_hidden("""fails ln .git/config linked; touch .git/config; chmod 600 .git/config
            echo '# note' >>.git/config; git config user.name "$(git remote get-url origin)"
            mv .git/config moved; cp moved .git/config
            mv .git elsewhere; export GIT_DIR=elsewhere""")
        self.assertEqual(self.tokens(), before)

    def test_the_gitdir_moves_away_and_back(self) -> None:
        before = self.config.read_text()
        # `wgctl status` judges the index while its objects are still away, as a slow `mv` would have it.
        self.assert_hidden("""mv .git x; wgctl status; mkdir .git; mv x/{index,HEAD,config} .git; wgctl status
            test ! -e .git/objects; mv x/* .git; rmdir x; git fsck""")
        self.assertEqual((self.config.read_text(), self.pending()), (before, []))

    def test_the_hosts_lock_and_copies_do_not_show_them(self) -> None:
        before = self.config.read_text()
        self.host("""cd .git; cp config config.bak; cp config sedAb12Cd; mkdir -p modules/a/b
            sed 's/^/# /' config >config.off; { printf 'b0VIM\\0'; tr '\\n' '\\0' <config; } >.config.swp
            cp config modules/a/b/config.lock; git remote get-url origin >credentials
            printf '[remote "a"]\\nurl = https://bot:s3cret' >config.lock""")
        self.assert_hidden("""test -f .git/config.lock; fails git config user.name x
            fails ln .git/config.lock linked
            grep -q git.invalid .git/config.bak; mv .git/config.off off; echo '# note' >>.git/config.bak""")
        self.wgctl("approve", "--yes", ".git/config.bak")
        self.assertEqual((self.ws / ".git/config.bak").read_text(), before + "# note\n")

    def test_a_file_can_replace_a_folder_beside_the_config(self) -> None:
        self.host("mkdir .git/tool; touch .git/tool/a")
        self.inside("rm -r .git/tool; echo new >.git/tool")
        self.wgctl("approve", "--all", "--yes")
        self.host("grep new .git/tool")

    def test_a_lock_that_was_opened_early_does_not_show_them_later(self) -> None:
        self.host(": >.git/config.lock")
        run = self.start("exec 3<.git/config.lock; cat <&3; echo open; read; cat <&3 || true")
        self.host("cat .git/config >>.git/config.lock; mv .git/config.lock .git/config")
        self.assertNotIn("s3cret", self.finish(run))

    def test_held_keys_are_approved_and_rejected_around_them(self) -> None:
        self.assert_hidden("""git config alias.a '!a'; git config alias.b '!b'
            git config --unset-all http.https://git.invalid/.extraheader
            git remote set-url origin "$(git remote get-url origin | sed s/app/new/)" """)
        self.host("git config --add http.https://more.invalid/.extraheader 'X-Key: s3cret-4'")
        self.assert_hidden("true")
        self.wgctl("reject", "--key", "http.https://git.invalid/.extraheader", ".git/config")
        self.assert_hidden("true")
        self.wgctl("approve", "--all", "--yes")
        self.assert_hidden("git config alias.b")
        self.assertEqual(len(self.tokens()), 5)
        self.assertIn(URL.replace("app", "new"), self.config.read_text())

    def test_a_token_does_not_follow_a_url_to_another_server(self) -> None:
        self.assert_hidden(
            """git remote add mine "$(git remote get-url origin | sed s/git.invalid/evil.invalid/)" """
        )
        self.assertIn("https://hidden-by-writeguard@evil.invalid", self.config.read_text())

    def test_a_copy_of_the_url_shows_it_neither_inside_nor_in_the_summary(self) -> None:
        self.assert_hidden('git remote add copy "$(git remote get-url origin)"')
        self.assertEqual(self.config.read_text().count(URL), 2)
        self.assert_hidden("true")

    def test_the_agent_goes_on_using_a_login_that_it_wrote(self) -> None:
        server = self.over_http()
        self.config.write_text("[core]\n\tbare = false\n")
        script = f"git remote add own http://bot:$TOKEN@{server.host}/origin.git; git push -q own HEAD:direct"
        self.inside(script, "--allow-host", server.host, "--env", f"TOKEN={PASSWORD}")
        self.inside("git push -q own HEAD:later", "--allow-host", server.host)
        self.inside("git push -q own HEAD:last", "--allow-host", server.host, "--push", "other")
        self.assertEqual(set(self.remote_refs()), {"main", "direct", "later", "last"})

    def test_to_an_allowed_host_a_plain_push_goes_at_once_with_the_token_alone(self) -> None:
        server = self.over_http()
        allow = ("--allow-host", server.host)
        self.write(self.home / ".netrc", f"default login bot password {PASSWORD}\n", 0o600)
        self.host("git config http.extraHeader 'X-Trace: 1'")
        self.assertIn("waits for", self.inside("fails git push -q origin HEAD:lent", *allow).stderr)
        self.host(f"git config http.extraHeader 'Authorization: {server.authorization}'")
        self.inside("git push -q origin HEAD:plain; git tag v1; fails git push -q origin v1", *allow)
        self.inside("fails git push -q origin HEAD:unlisted", *allow, "--push", "other")
        self.inside("fails git push -q origin HEAD:closed")
        self.assertEqual((set(self.remote_refs()), len(self.questions())), ({"main", "plain"}, 4))

    def test_taking_the_host_back_ends_the_unasked_pushes_of_a_live_run(self) -> None:
        server = self.over_http()
        self.host(f"git config http.extraHeader 'Authorization: {server.authorization}'")
        self.wgctl("allow", "--host", server.host)
        run = self.start("git push -q origin HEAD:before; echo; read; git push -q origin HEAD:after || true")
        self.wgctl("allow", "--revoke", "--host", server.host)
        self.finish(run)
        self.assertEqual(set(self.remote_refs()), {"main", "before"})
        self.assertEqual([question["branch"] for question in self.questions()], ["after"])

    def test_a_lock_on_push_makes_a_question_of_it(self) -> None:
        server = self.over_http()
        self.host(f"git config http.extraHeader 'Authorization: {server.authorization}'")
        self.policy("[policy]\nlock = push\n")
        self.inside("fails git push -q origin HEAD:locked", "--allow-host", server.host)
        self.assertEqual((set(self.remote_refs()), len(self.questions())), ({"main"}, 1))

    def test_the_host_does_not_serve_a_copy_of_the_url_that_the_agent_changed(self) -> None:
        url = f"http://bot:{PASSWORD}@{self.over_http().host}"
        self.host(f'git clone -q --bare . "$S/second.git"; git remote set-url origin {url}/origin.git')
        self.inside("""git remote add copy "$(git remote get-url origin)"
            git remote set-url copy "$(git remote get-url origin | sed s/origin.git/second.git/)" """)
        self.assertIn(f"{url}/second.git", self.config.read_text())
        self.assertIn("an agent gave", self.inside("fails git fetch copy").stderr)

    def test_reveal_shows_them_in_a_linked_worktree(self) -> None:
        self.inside("git config -l | grep s3cret", "--worktree", "w", "--reveal", ".git/config")
        self.host('git worktree add -q "$S/linked"')
        self.inside("git config -l | grep s3cret", "--reveal", ".git/config", cwd=self.scratch / "linked")

    def test_reveal_shows_those_of_a_shared_folder(self) -> None:
        self.host(f'git init -q "$S/lib"; git -C "$S/lib" remote add origin {URL}')
        script, share = 'git -C "$S/lib" remote -v', ("--share", self.scratch / "lib")
        self.assert_hidden(script, *map(str, share))
        self.assertIn(URL, self.inside(script, *share, "--reveal", ".git/config").stdout)

    def test_a_push_reaches_each_url_that_has_one(self) -> None:
        url = f"http://bot:{PASSWORD}@{self.over_http().host}"
        self.host(f"""git clone -q --bare . "$S/second.git"
            for name in origin second; do git remote set-url --add --push origin {url}/$name.git; done""")
        self.inside("git push -q origin HEAD:x", "--push", "x")
        self.host('for name in origin second; do git -C "$S/$name.git" rev-parse x; done')

    def test_a_grant_keeps_them(self) -> None:
        before = self.tokens()
        self.wgctl("allow", ".git/config")
        self.assert_hidden("git config alias.a '!a'; cp .git/config copy; mv copy .git/config")
        self.assert_hidden("printf '[alias]\\nb = !b\\n' >>.git/config")
        self.host("git config alias.a; git config alias.b")
        self.assertEqual(self.tokens(), before)
        self.assert_hidden("mv .git/config moved; cp moved .git/config")

    def test_one_that_the_host_adds_during_the_run_is_hidden(self) -> None:
        self.config.write_text("[core]\n\tbare = false\n")
        run = self.start(
            "grep bare .git/config; read; until grep late .git/config; do sleep 0.1; done; cat .git/config"
        )
        with self.config.open("a") as config:
            config.write(f'[remote "late"]\n\turl = {URL}\n')
        self.assertNotIn("s3cret", self.finish(run))

    def test_the_host_fetches_with_it_unless_it_is_revealed(self) -> None:
        server = self.over_http()
        self.host(
            f"rm ~/.git-credentials; git remote set-url origin http://bot:{PASSWORD}@{server.host}/origin.git"
        )
        self.assert_hidden("git fetch -q", "--allow-host", server.host)
        self.inside("git push -q origin HEAD:direct", "--allow-host", server.host, "--reveal", ".git/config")
        self.assertIn("direct", self.remote_refs())

    def test_a_mount_has_no_broker_and_shows_them(self) -> None:
        self.mount()
        self.agent("grep s3cret .git/config")
