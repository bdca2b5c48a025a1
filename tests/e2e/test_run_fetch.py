"""Fetching through the host, with no credential inside."""

from __future__ import annotations

from remote_fixture import PASSWORD, RemoteFixture

PUSH = "git switch -qc agent/a; git commit -q --allow-empty -m second; git push -q origin agent/a"


class Fetch(RemoteFixture):
    def round_trip(self) -> str:
        """Returns all that the sandbox could read of its home, its variables and git's config."""
        self.colleague("echo 1 >new")
        look = """git config -l; cat /proc/*/environ /proc/*/cmdline 2>&1 || true
            grep -rsI '' ~ /run/writeguard/gitconfig*"""
        seen = self.inside(f"git pull -q --ff-only; test -e new; {PUSH}; {look}", "--push", "agent/*")
        self.assertEqual(self.remote_refs(), {"main": "theirs", "agent/a": "second"})
        return seen.stdout + seen.stderr

    def test_over_a_path(self) -> None:
        self.round_trip()
        self.assertEqual(self.logged("fetch"), [("fetched", "origin")])
        self.assertIn(("pushed", "origin refs/heads/agent/a"), self.logged("push"))
        self.assertEqual(list(self.state_home.glob("writeguard/*/broker/*")), [])

    def test_over_http_with_a_password(self) -> None:
        self.over_http()
        self.assertNotIn(PASSWORD, self.round_trip())

    def test_over_ssh_with_a_key(self) -> None:
        self.over_ssh()
        self.assertNotIn((self.home / ".ssh/user").read_text().splitlines()[2], self.round_trip())

    def test_a_header_in_the_repositorys_config_is_sent(self) -> None:
        server = self.over_http()
        self.host(
            f"rm ~/.git-credentials; git config http.extraheader 'Authorization: {server.authorization}'"
        )
        self.round_trip()

    def test_a_failure_says_why_and_nothing_prompts(self) -> None:
        self.over_http()
        self.write(self.scratch / "askpass", f"#!/bin/sh\ntouch {self.scratch}/asked\n", 0o755)
        self.host("rm ~/.git-credentials; git config --global core.askPass $S/askpass")
        self.assertIn("could not read Username", self.inside("fails git fetch").stderr)
        self.assertFalse((self.scratch / "asked").exists())
        self.assertEqual(self.logged("fetch"), [("failed", "origin")])

    def test_in_a_linked_worktree(self) -> None:
        self.colleague("echo 1 >new")
        self.inside("git pull -q origin main; git push -q origin HEAD", "--worktree", "a", "--push", "a")
        self.assertEqual(self.remote_refs(), {"main": "theirs", "a": "theirs"})

    def test_prune_tags_head_and_depth_work(self) -> None:
        self.colleague("echo 1 >new; git push -q origin HEAD:refs/heads/gone; git tag v1; git push -q --tags")
        self.inside(
            "git fetch -q; git rev-parse origin/gone v1; git fetch -q origin HEAD; git ls-remote | grep HEAD"
        )
        self.host('git -C "$S/origin.git" branch -qD gone')
        self.inside("""git fetch -qp; fails git rev-parse -q --verify origin/gone
            git fetch -q --depth 1; test "$(git rev-list --count origin/main)" = 1""")
        self.inside('git fetch -q --unshallow; test "$(git rev-list --count origin/main)" = 2')

    def test_a_large_pack_arrives_as_the_hosts_git_indexed_it(self) -> None:
        self.colleague("for n in $(seq 120); do echo $n >f$n; done; echo 'export A=1' >.envrc")
        self.assertNotIn("index-pack", self.inside("GIT_TRACE=1 git pull -q --ff-only").stderr)
        self.host("git fsck; test -e f120; test -e .envrc; test $(ls .git/objects/pack | wc -l) = 2")
        self.colleague("for n in $(seq 120); do echo $n >>f$n; done")
        self.host("git config remote.origin.fetch refs/heads/main:refs/remotes/origin/main")
        self.assertIn("index-pack", self.inside("GIT_TRACE=1 git fetch -q").stderr)

    def test_the_remotes_default_branch_is_known(self) -> None:
        self.inside("git ls-remote --symref origin | grep 'ref: refs/heads/main'")
        self.host(
            'cd "$S/origin.git"; git branch a; git branch trunk; git symbolic-ref HEAD refs/heads/trunk'
        )
        self.inside("""git remote set-head origin -d; git fetch -q; git remote set-head origin -a
            git remote show origin | grep 'HEAD branch: trunk'; git symbolic-ref refs/remotes/origin/HEAD""")

    def test_a_shallow_clone_does_not_download_what_lies_behind_it(self) -> None:
        self.colleague("echo old >file")
        self.colleague("echo middle >file")
        self.host('git clone -q --depth 1 "file://$S/origin.git" "$S/shallow"')
        self.colleague("echo new >file")
        self.host("""rm -f "$S/origin.git/objects/$(echo old | git hash-object --stdin | sed 's|..|&/|')" """)
        self.inside("git pull -q; grep new file; git fsck", cwd=self.scratch / "shallow")

    def test_the_workspaces_own_refs_do_not_pass_for_the_remotes(self) -> None:
        before = self.inside("git ls-remote -q").stdout
        after = self.inside("""git commit -q --allow-empty -m own; git tag own
            for name in main own; do git update-ref refs/remotes/origin/$name HEAD; done; git ls-remote -q""")
        self.assertEqual(after.stdout, before)

    def test_what_it_fetched_counts_as_the_hosts(self) -> None:
        self.colleague("echo 'export A=1' >.envrc")
        self.inside("git pull -q --ff-only")
        self.assertEqual(self.pending(), [])
        self.host('test -e .envrc; test "$(git log -1 --format=%s origin/main)" = theirs')

    def test_the_workspaces_config_and_hooks_do_not_run_outside(self) -> None:
        ran = self.scratch / "ran"
        for hook in ("reference-transaction", "pre-push"):
            self.write(self.ws / ".git/hooks" / hook, f"#!/bin/sh\ntouch {ran} 2>/dev/null || true\n", 0o755)
        self.host(f"git config core.alternateRefsCommand 'touch {ran}'")
        self.round_trip()
        self.assertFalse(ran.exists())

    def test_a_remote_of_the_agents_is_not_served(self) -> None:
        server = self.over_http()
        self.inside(f"git remote add mine http://{server.host}/theirs/.git")
        self.inside(
            "git init -q sub; git -C sub remote add origin $(git remote get-url origin); git fetch -q"
        )
        self.host("git config remote.mine.url")
        for flags in ((), ("--worktree", "other")):
            self.assertIn("an agent gave the remote", self.inside("fails git fetch mine", *flags).stderr)

    def test_nor_is_one_in_a_repository_that_the_agent_moved_into_place(self) -> None:
        url = f"http://{self.over_http().host}/origin.git"
        (empty := self.scratch / "empty").mkdir()
        self.inside(f"git init -q sub; git -C sub remote add mine {url}; mv sub/.git .git", cwd=empty)
        self.host("git config remote.mine.url", cwd=empty)
        self.assertIn("an agent gave the remote", self.inside("fails git fetch mine", cwd=empty).stderr)
        self.host("git remote rename mine ours", cwd=empty)
        self.inside(f"git fetch -q ours; git remote add again {url}", cwd=empty)
        self.inside("git fetch -q ours", cwd=empty)

    def test_nor_is_a_path_that_the_agent_spelled_oddly(self) -> None:
        self.host("git clone -q --bare . ~/private.git")
        self.inside("""git init -q --bare '$HOME/private.git'; git remote add home '$HOME/private.git'
            git init -q --bare own.git; git remote add own "$PWD/./own.git" """)
        self.assertEqual(self.inside("git ls-remote home").stdout, "")
        pushed = self.inside("fails git push own HEAD:refs/heads/x", "--worktree", "w", "--push", "*")
        self.assertIn("an agent gave the remote", pushed.stderr)

    def test_the_repositorys_instead_of_counts_once_it_is_the_hosts(self) -> None:
        server = self.over_http()
        self.host(f"""git remote set-url origin work:origin.git; git config --global core.sshCommand false
            git config url.http://{server.host}/.insteadOf work:""")
        self.assertEqual(self.plan("--allow-host", server.host, "true")["remotes"], [])
        self.inside(f"git fetch -q; git config url.http://{server.host}/none/o.insteadOf work:o")
        self.inside("git fetch -q")
        self.host("""git clone -q --bare . "$S/pushed-origin.git"
            git config "url.$S/pushed-.pushInsteadOf" work:""")
        self.inside("git push -q origin HEAD:x", "--push", "x")
        self.host('git -C "$S/pushed-origin.git" rev-parse x')

    def test_large_files_over_a_path(self) -> None:
        self.host("git lfs install >/dev/null")
        self.colleague("git lfs install >/dev/null; git lfs track '*.bin' >/dev/null; echo theirs >a.bin")
        script = """git pull -q --ff-only; test "$(cat a.bin)" = theirs
            echo mine >b.bin; git add -A; git commit -qm mine; git push -q"""
        self.inside(script, "--push", "main")
        self.host('git pull -q; test "$(cat b.bin)" = mine', cwd=self.scratch / "theirs")

    def test_with_sha256(self) -> None:
        self.host("""git init -q --object-format=sha256 -b main "$S/long"; cd "$S/long"
            git commit -q --allow-empty -m first; git clone -q --bare . "$S/long.git"
            git remote add origin "$S/long.git" """)
        self.inside(f"git fetch -q; {PUSH}", "--push", "agent/*", cwd=self.scratch / "long")
        self.host('git -C "$S/long.git" rev-parse agent/a')

    def test_an_empty_remote_takes_a_first_push(self) -> None:
        self.host('rm -r "$S/origin.git"; git init -q --bare "$S/origin.git"')
        self.inside("git fetch -q; git push -q", "--push", "main")
        self.assertEqual(self.remote_refs(), {"main": "first"})

    def test_a_remote_that_the_sandbox_can_reach_stays_direct(self) -> None:
        server = self.over_http()
        self.host("git clone -q --bare . near.git; git remote add near near.git")
        self.assertEqual(self.plan("true")["remotes"], ["origin"])
        self.assertEqual(self.plan("--allow-host", server.host, "true")["remotes"], [])
        helper = "-c credential.helper='!f() { echo username=bot; echo password=$TOKEN; }; f'"
        script = f"git {helper} push -q origin HEAD:direct; git push -q near HEAD:direct"
        self.inside(script, "--allow-host", server.host, "--env", f"TOKEN={PASSWORD}")
        self.assertIn("direct", self.remote_refs())

    def test_the_policy_turns_it_off(self) -> None:
        self.policy("[policy]\nfetch = off\n")
        self.assertIn("does not let the host fetch", self.inside("fails git fetch").stderr)

    def test_large_files_travel_both_ways(self) -> None:
        server = self.over_http()
        self.host("""git lfs install >/dev/null; git lfs track '*.bin' >/dev/null
            git add -A; git commit -qm track; git push -q 2>/dev/null""")
        self.inside("echo large >a.bin; git add -A; git commit -qm large; fails git push -q")
        self.assertEqual(server.large, {})
        self.wgctl("approve", self.questions()[0]["id"])
        self.assertEqual(list(server.large.values()), [b"large\n"])
        self.host("git reset -q --hard HEAD~; rm -r .git/lfs/objects")
        self.inside('git pull -q --ff-only; test "$(cat a.bin)" = large')
