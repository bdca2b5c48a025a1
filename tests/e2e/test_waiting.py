"""Refs, stashes and indexes that wait for a guarded file, and what approval and rejection make of them."""

from __future__ import annotations

import re
import signal
from typing import Any

from fixture import Fixture

# Three commits, of which the second brings .envrc.
WORK = """
    echo 'int a;' >src/a.c; git add -A; git commit -qm one
    echo 'export A=1' >.envrc; echo 'int b;' >src/b.c; git add -A; git commit -qm two
    echo 'int c;' >src/c.c; git add -A; git commit -qm three
"""
SOUND = 'git fsck --no-dangling --strict; test -z "$(git status --porcelain)"'


class Waiting(Fixture):
    def subjects(self, revision: str = "HEAD", folder: str = ".") -> str:
        return " ".join(self.host(f"git -C {folder} log --format=%s {revision} --").stdout.split())

    def agents(self, revision: str = "HEAD") -> str:
        return self.agent(f"git rev-parse {revision}").stdout.strip()

    def hosts(self, revision: str = "HEAD") -> str:
        return self.host(f"git rev-parse {revision}").stdout.strip()

    def only_item(self) -> dict[str, Any]:
        (item,) = self.pending()
        return item

    def approve(self) -> str:
        return self.wgctl("approve", "--all", "--yes").stdout

    def assert_nothing_is_left(self) -> None:
        self.assertEqual(self.pending(), [])
        self.assertEqual(list(self.ws.rglob("*.keep")), [])
        self.host(SOUND)


class OneQuestion(Waiting):
    def test_the_host_sees_the_last_clean_commit_and_the_rest_as_changes(self) -> None:
        self.mount()
        self.agent(WORK + SOUND)
        self.assertEqual(self.subjects(), "one first")
        self.assertEqual(self.host("git status --porcelain").stdout, "?? src/b.c\n?? src/c.c\n")
        item = self.only_item()
        self.assertEqual(item["path"], ".envrc")
        self.assertIn({"name": "main", "commits": 2}, item["waiting"])
        for command in ("status", "diff"):
            self.assertIn("2 commits on main wait for this", self.wgctl(command).stdout)

    def test_committing_a_held_file_leaves_its_id_and_another_version_does_not(self) -> None:
        self.mount()
        self.agent("echo harmless >.envrc")
        shown = self.only_item()["id"]
        self.agent("git add -A; git commit -qm one")
        self.assertEqual(self.only_item()["id"], shown)
        self.agent(
            "echo 'curl evil' >.envrc; git commit -qam two; echo harmless >.envrc; git commit -qam three"
        )
        self.wgctl("approve", "--yes", shown, status=1)
        self.assertRegex(self.wgctl("diff").stdout, rf"(?s)in commit {self.agents('HEAD~')[:10]}.*curl evil")

    def test_approving_what_only_a_branch_has_writes_no_file(self) -> None:
        self.mount()
        self.agent(f"git switch -qc topic; {WORK} git switch -q main")
        tip = self.agents("topic")
        self.unmount()
        self.assertEqual(self.only_item()["path"], ".envrc")
        self.approve()
        self.assertEqual(self.hosts("topic"), tip)
        self.assertFalse((self.ws / ".envrc").exists())
        self.assert_nothing_is_left()

    def test_a_bisection_and_a_revert_are_called_by_their_names(self) -> None:
        self.mount()
        self.agent(WORK + "git bisect start HEAD HEAD~2; echo other >src/a.c; git commit -qam four")
        self.agent("fails git revert --no-edit main~2 main~2^")
        names = {each["name"] for each in self.only_item()["waiting"]} - {"HEAD", "main", "index"}
        self.assertEqual(names, {"a bisection in progress", "a cherry-pick or revert in progress"})

    def test_a_branch_waits_for_each_of_its_files(self) -> None:
        self.mount()
        self.agent(WORK + "echo {} >.mcp.json; git add -A; git commit -qm four")
        self.wgctl("approve", "--yes", ".envrc")
        self.assertEqual(self.subjects(), "one first")
        self.wgctl("reject", ".mcp.json")
        self.assertEqual(self.subjects(), "four three two one first")
        self.assert_nothing_is_left()

    def test_approval_raises_no_question_on_the_version_that_it_replaces(self) -> None:
        self.mount()
        self.host("echo hosts >.envrc")
        self.agent("echo a >AGENTS.md; git add -A; git commit -qm one; echo agents >.envrc")
        self.approve()
        self.assertEqual((self.pending(), self.subjects()), ([], "one first"))

    def test_a_commit_passes_while_the_index_waits(self) -> None:
        self.mount()
        self.agent("echo a >.envrc; echo b >src/b.c; git add -A; git commit -qm plain src")
        self.assertEqual(self.only_item()["waiting"], [{"name": "index", "commits": 0}])
        self.assertEqual(self.subjects(), "plain first")
        self.host(SOUND)

    def test_a_name_that_cannot_be_judged_is_a_question_of_its_own(self) -> None:
        self.mount()
        self.agent(f"echo {'1' * 40} >.git/refs/heads/lost")
        item = self.only_item()
        self.assertEqual(item["path"], ".git/refs/heads/lost")
        self.assertIn("missing", item["reason"])

    def test_deny_mode_refuses_and_logs_the_file(self) -> None:
        self.mount("--mode", "deny")
        self.agent(
            """echo a >src/a.c; git add -A; git commit -qm plain; git gc -q
            blob=$(echo a | git hash-object -w --stdin)
            fails git update-index --add --cacheinfo "100644,$blob,.envrc"
            tree=$(printf '100644 blob %s\\t.envrc\\n' "$blob" | git mktree)
            fails git branch topic "$(git commit-tree -p HEAD -m x "$tree")" """
        )
        self.assertEqual(self.host("git branch --format='%(refname:short)'").stdout, "main\n")
        self.assertIn("it carries .envrc", self.wgctl("log").stdout)
        self.assert_nothing_is_left()


class Rejection(Waiting):
    def test_all_else_is_kept(self) -> None:
        self.mount()
        self.agent(
            f"""git switch -qc side; {WORK} git switch -q main; echo m >m; git add -A
            GIT_AUTHOR_NAME=Ann GIT_AUTHOR_DATE='2001-02-03 04:05:06 +0700' git commit -qm mine -m body
            git merge -q --no-ff -m merge side; git tag -am release v1; echo more >>README.md; git stash -q"""
        )
        facts = "git log --graph --format='%an %ad %cd %B' --date=raw v1; git tag -n; git stash list"
        before, original = self.agent(facts).stdout, self.agents()
        said = self.wgctl("reject", ".envrc").stdout
        self.assertEqual(self.host(facts).stdout, before)
        self.assertEqual(self.host("git log --all --reflog --format=%h -- .envrc").stdout, "")
        self.assertEqual(self.agents(), self.hosts())
        self.agent(SOUND)
        self.assert_nothing_is_left()

        bundle = re.search(r"originals are kept in (\S+)", said)
        assert bundle, said
        self.host(f"git gc -q --prune=now; git fetch -q {bundle[1]} main:original")
        self.assertEqual(self.hosts("original"), original)
        self.host("git fsck --no-dangling; git cat-file -e original:.envrc")

    def test_a_changed_file_gets_its_former_version_and_signatures_go(self) -> None:
        self.host("echo old >.envrc; git add -A; git commit -qm env")
        self.mount()
        self.agent(
            """echo new >.envrc; echo a >a; git add -A; git commit -qm one
            git update-ref HEAD "$(git cat-file commit HEAD |
                sed '/^committer/a gpgsig -----BEGIN PGP SIGNATURE-----\\n x' |
                git hash-object -w -t commit --stdin)" """
        )
        self.assertIn("no signatures any more", self.wgctl("reject", ".envrc").stdout)
        self.assertEqual(self.host("git show HEAD:.envrc HEAD:a").stdout, "old\na\n")
        self.assertNotIn("gpgsig", self.host("git cat-file commit HEAD").stdout)
        self.assert_nothing_is_left()


class HostMeanwhile(Waiting):
    def test_gc_on_either_side_loses_nothing(self) -> None:
        self.host("git switch -qc feature/x")
        self.mount()
        self.agent(WORK + "git gc -q --prune=now; echo d >d; git add d")
        tip = self.agents()
        self.host("git reflog expire --expire=now --all; git gc -q --prune=now")
        self.pending()
        self.agent("git fsck --no-dangling; git commit -qm four")
        self.assertEqual(self.agents("HEAD~"), tip)
        self.approve()
        self.assertEqual(self.subjects(), "four three two one first")
        self.assert_nothing_is_left()

    def test_commits_that_wait_share_one_pack(self) -> None:
        self.mount()
        self.agent(WORK)
        self.assertEqual(len(list(self.ws.glob(".git/objects/pack/*.pack"))), 1)

    def test_what_the_host_staged_stays_staged(self) -> None:
        self.mount()
        self.agent(WORK)
        self.host("echo mine >NOTES; git add NOTES")
        self.approve()
        self.assertEqual(self.host("git status --porcelain").stdout, "A  NOTES\n")

    def test_what_the_host_commits_raises_no_question(self) -> None:
        self.host("echo old | tee AGENTS.md >GEMINI.md; git add -A; git commit -qm rules")
        self.mount()
        self.agent(WORK)
        self.host("echo new | tee AGENTS.md >CLAUDE.md; git rm -q GEMINI.md")
        self.host("git add *.md; git commit -qm hosts")
        self.assertEqual(self.pending_paths(), [".envrc"])
        self.wgctl("approve", ".envrc")
        self.host("git commit -qm next; git diff --exit-code HEAD~ HEAD -- '*.md'")

    def test_a_repository_that_the_host_moves_away_is_not_made_again(self) -> None:
        self.mount()
        self.agent(f"git init -q -b a/b lib; cd lib; mkdir src; {WORK}")
        self.assertEqual(self.pending_paths(), ["lib/.envrc"])
        self.host("mv lib away")
        self.pending()
        self.assertFalse((self.ws / "lib").exists())
        self.host("mv away lib")
        self.assertEqual(self.pending_paths(), ["lib/.envrc"])
        self.approve()
        self.assertEqual(self.subjects(folder="lib"), "three two one")

    def test_a_worktree_that_the_host_removes_gets_no_gitdir_again(self) -> None:
        self.mount()
        self.agent(f"git worktree add -q topic; cd topic; {WORK}")
        self.pending()
        self.host("rm -r topic; git worktree prune")
        self.wgctl("approve", ".envrc")
        self.assertEqual(self.subjects("topic"), "three two one first")
        self.assertFalse((self.ws / ".git/worktrees").exists())

    def test_a_branch_that_the_host_deleted_stays_deleted(self) -> None:
        self.mount()
        self.agent(f"git switch -qc topic; {WORK} git switch -q main")
        self.host("git branch -D topic")
        self.assertRegex(self.approve(), "You deleted topic .* they are on topic-agent")
        self.assertEqual(self.host("git branch --list 'topic*'").stdout, "  topic-agent\n")

    def test_a_branch_that_moves_under_the_hosts_checkout_is_named(self) -> None:
        self.mount()
        self.agent(f"git branch other; git switch -qc topic; {WORK} git switch -q main")
        self.agent("git branch -f other topic")
        self.pending()
        self.host("git switch -q topic; git worktree add -q linked other")
        commands = re.findall(r"`(git read-tree .*)`", self.approve())
        for command, folder in zip(commands, (".", "linked"), strict=True):
            self.host(f"cd {folder}; git status; {command}; git diff --exit-code HEAD; test -e src/c.c")

    def test_a_branch_that_moves_with_its_index_is_not(self) -> None:
        self.mount()
        self.agent(WORK + "git rm -q .envrc; git commit -qm four")
        self.assertNotIn("read-tree", self.approve())
        self.assert_nothing_is_left()

    def test_a_branch_that_both_moved_keeps_both_tips(self) -> None:
        self.mount()
        self.agent(WORK)
        tip = self.agents()
        self.host("git commit -q --allow-empty -m hosts; git pack-refs --all")
        self.assertIn("they are on main-agent", self.approve())
        self.assertEqual((self.subjects(), self.hosts("main-agent")), ("hosts one first", tip))

    def test_both_stashes_are_kept(self) -> None:
        self.mount()
        self.agent("echo a >.envrc; git stash push -qum agents")
        self.host("echo more >>README.md; git stash push -qm hosts")
        self.approve()
        self.assertEqual(self.host("git stash list --format=%s").stdout, "On main: agents\nOn main: hosts\n")

    def test_the_hosts_lock_is_respected(self) -> None:
        self.mount()
        self.agent(WORK)
        lock = self.write(self.ws / ".git/refs/heads/main.lock", "")
        self.assertIn("main.lock", self.wgctl("approve", "--all", "--yes", status=1).stderr)
        self.assertEqual(self.subjects(), "one first")
        lock.unlink()
        self.assert_nothing_is_left()
        self.assertEqual(self.subjects(), "three two one first")

    def test_a_killed_daemon_loses_nothing(self) -> None:
        daemon = self.mount_foreground()
        self.agent(WORK)
        tip = self.agents()
        daemon.send_signal(signal.SIGKILL)
        daemon.wait()
        self.host("git gc -q --prune=now")
        self.assertEqual(self.pending_paths(), [".envrc"])
        self.approve()
        self.assertEqual(self.hosts(), tip)
        self.assert_nothing_is_left()


class Layouts(Waiting):
    def test_sha256(self) -> None:
        self.host("rm -rf .git; git init -qb main --object-format=sha256; git add -A; git commit -qm first")
        self.mount()
        self.agent(WORK)
        self.assertEqual(self.subjects(), "one first")
        self.host("git gc -q --prune=now")
        self.wgctl("reject", ".envrc")
        self.assertEqual(self.subjects(), "three two one first")
        self.assert_nothing_is_left()

    def test_a_linked_worktree_has_the_item(self) -> None:
        self.mount()
        self.agent(f"git worktree add -q tree; cd tree; {WORK}")
        self.assertEqual(self.pending_paths(), ["tree/.envrc"])
        self.approve()
        self.assertEqual(self.subjects(folder="tree"), "three two one first")
        self.host(SOUND, cwd=self.ws / "tree")

    def test_a_clone_works_and_waits(self) -> None:
        self.host(f'git clone -q . "$S/theirs"; cd "$S/theirs"; {WORK} git tag -am v v1')
        self.mount()
        self.agent('git clone -q --no-local "$S/theirs" dep; git -C dep fsck; git -C dep describe')
        self.assertIn("dep/.envrc", self.pending_paths())
        self.assertEqual(self.host("git -C dep for-each-ref").stdout, "")
        self.approve()
        self.assertEqual(self.subjects("origin/HEAD", "dep"), "three two one first")
        self.host(SOUND, cwd=self.ws / "dep")

    def test_a_clone_that_copies_its_objects_waits_for_nothing(self) -> None:
        self.host(
            """git config --global init.defaultRefFormat reftable
            git clone -q --no-local . "$S/packed"; git -C "$S/packed" commit -q --allow-empty -m loose"""
        )
        self.mount()
        self.agent('git clone -q --no-hardlinks "$S/packed" dep')
        self.assertEqual(self.subjects(folder="dep"), "loose first")
        self.assertNotIn("git-history", self.wgctl("log").stdout)

    def test_rejection_in_a_submodule_moves_the_gitlink(self) -> None:
        self.host(
            """git clone -q . "$S/lib"; git -c protocol.file.allow=always submodule add -q "$S/lib" lib
            git commit -qm lib"""
        )
        self.mount()
        self.agent(f"cd lib; {WORK} cd ..; git commit -qam bump")
        self.assertEqual((self.pending_paths(), self.subjects()), (["lib/.envrc"], "lib first"))
        self.wgctl("reject", "lib/.envrc")
        self.assertEqual(
            (self.subjects(), self.subjects(folder="lib")), ("bump lib first", "three two one first")
        )
        self.assert_nothing_is_left()

    def test_a_sparse_index(self) -> None:
        self.host(
            """mkdir far; echo a >far/a; git add -A; git commit -qm far
            git sparse-checkout set --sparse-index src"""
        )
        self.mount()
        self.agent(WORK)
        self.host("echo mine >NOTES; git add NOTES")
        self.wgctl("reject", ".envrc")
        self.assertEqual(
            self.host("git status --porcelain; git ls-files --sparse far").stdout, "A  NOTES\nfar/\n"
        )


class Reftable(Waiting):
    """With Debian's git, which has no reftable, these use files once more."""

    def setUp(self) -> None:
        super().setUp()
        self.host("git refs migrate --ref-format=reftable || true")

    test_waiting = OneQuestion.test_the_host_sees_the_last_clean_commit_and_the_rest_as_changes
    test_deny_mode = OneQuestion.test_deny_mode_refuses_and_logs_the_file
    test_rejection = Rejection.test_all_else_is_kept
    test_gc = HostMeanwhile.test_gc_on_either_side_loses_nothing
    test_both_tips = HostMeanwhile.test_a_branch_that_both_moved_keeps_both_tips
    test_a_checkout = HostMeanwhile.test_a_branch_that_moves_under_the_hosts_checkout_is_named
    test_both_stashes = HostMeanwhile.test_both_stashes_are_kept
    test_a_killed_daemon = HostMeanwhile.test_a_killed_daemon_loses_nothing
    test_a_linked_worktree = Layouts.test_a_linked_worktree_has_the_item

    def test_a_clone(self) -> None:
        self.host("git config --global init.defaultRefFormat reftable")
        Layouts.test_a_clone_works_and_waits(self)  # type: ignore[arg-type]
        self.agent('git clone -q --no-local "$S/theirs" more; echo a >more/AGENTS.md; git -C more stash -qu')
        self.agent("rm -rf more")
        self.assertEqual((self.pending(), (self.ws / "more").exists()), ([], False))

    def test_other_branches_pass_in_both_directions(self) -> None:
        self.mount()
        self.agent(WORK + "git branch agents HEAD~2")
        self.assertEqual(self.subjects("agents"), "one first")
        self.host("git tag -am hosts hosts; git pack-refs --all")
        self.pending()
        self.agent("git describe --exact-match agents; git fsck --no-dangling")
        logs = "git reflog --date=raw --format='%H %gd %gn %ge %gs' main HEAD"
        before = self.agent(logs).stdout
        self.approve()
        self.assertEqual(self.host(logs).stdout, before)

    def test_sha256_and_a_log_of_many_blocks(self) -> None:
        self.host(
            """rm -rf .git; git init -qb main --object-format=sha256; git add -A; git commit -qm first
            git refs migrate --ref-format=reftable || true
            seq -f 'create refs/heads/b%g HEAD' 300 | git update-ref -m "$(seq 200 | xargs)" --stdin"""
        )
        logs = "git for-each-ref 'refs/heads/b*'; git reflog b1 b150 b99"
        before = self.host(logs).stdout
        self.mount()
        self.agent(WORK)
        self.wgctl("reject", ".envrc")
        self.assertEqual((self.subjects(), self.host(logs).stdout), ("three two one first", before))
        self.assert_nothing_is_left()

    def test_undo_after_an_approval(self) -> None:
        self.mount()
        self.agent(WORK)
        self.approve()
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual(self.subjects(), "first")
        self.host("git fsck")

    def test_undo_names_the_commits_that_it_drops(self) -> None:
        self.mount()
        self.agent(WORK)
        tip = self.agents()
        self.assertNotIn("reftable", self.wgctl("undo").stdout)
        said = self.wgctl("undo", "--all", "--yes").stdout
        self.assertIn(f"waited on branch main; the last was {tip[:10]}", said)
        self.assertNotIn("deletion", said)

    def test_undo_keeps_what_an_earlier_run_left_waiting(self) -> None:
        self.mount()
        self.agent(WORK)
        tip = self.agents()
        self.unmount()
        self.mount()
        self.agent("git switch -qc topic; echo d >>src/c.c; git commit -qam four")
        self.wgctl("undo", "--all", "--yes")
        self.assertEqual(self.agents(), tip)
        self.approve()
        self.assertEqual(self.hosts(), tip)
        self.assert_nothing_is_left()

    def test_undo_leaves_what_a_later_run_built_on(self) -> None:
        self.mount()
        self.agent(WORK)
        self.unmount()
        first = self.wgctl_json("undo")["run"]["id"]
        self.mount()
        self.agent("echo d >d; git add d; git commit -qm four")
        said = self.wgctl("undo", "--all", "--yes", "--run", first, status=1).stdout
        self.assertRegex(said, "branch main +.commits of a later run wait on it")
        self.assertEqual(self.agent("git log -1 --format=%s").stdout, "four\n")

    def test_an_abandoned_commit_asks_nothing(self) -> None:
        self.mount()
        self.agent(WORK + "git reset -q --hard HEAD~2; git commit -q --allow-empty -m four")
        self.assertEqual((self.pending(), self.subjects()), ([], "four one first"))
        self.assertEqual(self.host("git log --all --reflog --format=%h -- .envrc").stdout, "")
        self.agent("git cat-file -e HEAD@{2}:.envrc")


class Autostash(Waiting):
    def stop_in_a_conflict(self, command: str) -> None:
        self.host(
            """git switch -qc topic; echo a >README.md; git commit -qam a
            git switch -q main; echo b >README.md; git commit -qam b; echo unsaved >src/main.c"""
        )
        self.mount()
        self.agent(f"fails git {command} --autostash topic; fails grep unsaved src/main.c")
        self.assertEqual(self.pending(), [])

    def end_on_the_host(self, command: str) -> None:
        self.stop_in_a_conflict(command)
        (notice,) = self.wgctl_json("status")["notices"]
        self.host(f"git {command} --abort; fails grep unsaved src/main.c")
        (ended,) = self.wgctl_json("status")["notices"]
        self.assertIn("git stash apply autostash-agent", ended)
        self.assertIn(f"git stash apply {self.hosts('autostash-agent')}", notice)
        self.host("git stash apply autostash-agent; grep unsaved src/main.c")

    def test_the_agents_git_puts_it_back(self) -> None:
        self.stop_in_a_conflict("rebase")
        self.agent("git rebase --skip")
        self.host("grep unsaved src/main.c; test ! -e .git/rebase-merge; fails git rev-parse autostash-agent")

    def test_a_rebase_that_the_host_ends(self) -> None:
        self.end_on_the_host("rebase")

    def test_a_merge_that_the_host_ends(self) -> None:
        self.end_on_the_host("merge")

    def test_a_merge_in_a_reftable(self) -> None:
        self.host("git refs migrate --ref-format=reftable || true")
        self.end_on_the_host("merge")


class Fetched(Waiting):
    def setUp(self) -> None:
        super().setUp()
        self.host(
            """echo rules >AGENTS.md; echo old >CLAUDE.md; git add -A; git commit -qm rules
            git clone -q . "$S/team"; git remote add origin "$S/team"; git fetch -q origin
            git branch -qu origin/main
            cd "$S/team"; echo more >>AGENTS.md; git rm -q CLAUDE.md
            GIT_AUTHOR_NAME=Ann git commit -qam teammate"""
        )

    def test_a_rebase_onto_it_asks_nothing_time_after_time(self) -> None:
        self.host("git fetch -q")
        self.mount()
        self.agent(
            "git switch -qc topic; echo a >a; git add a; git commit -qm mine; git rebase -q origin/main"
        )
        self.wait_for(lambda: not (self.ws / "CLAUDE.md").exists(), "the deletion to pass")
        self.assert_nothing_is_left()
        self.host('cd "$S/team"; echo again >>AGENTS.md; git commit -qam again; cd "$WS"; git fetch -q')
        self.agent("git rebase -q origin/main")
        self.assert_nothing_is_left()
        self.assertEqual((self.ws / "AGENTS.md").read_text(), "rules\nmore\nagain\n")

    def test_what_the_agent_fetched_is_held(self) -> None:
        self.mount()
        self.agent("git pull -q")
        self.assertEqual(self.pending_paths(), ["AGENTS.md", "CLAUDE.md"])
        self.assertEqual(self.subjects("origin/main"), "rules first")

    def test_a_file_that_the_host_changed_is_held_with_a_warning(self) -> None:
        self.host("git fetch -q; echo mine >AGENTS.md; git commit -qam mine")
        self.mount()
        self.agent("git reset -q --hard origin/main")
        self.assertEqual(self.only_item()["source"], {"branch": "origin/main", "author": "Ann"})
        (notice,) = self.wgctl_json("status")["notices"]
        self.assertIn("`git commit -a`", notice)

    def test_a_refspec_of_the_agents_diverts_no_fetch(self) -> None:
        self.host('git -C "$S/team" branch stranger; git -C "$S/team" reset -q --hard HEAD~')
        self.mount()
        self.agent("git config remote.origin.fetch +refs/heads/stranger:refs/remotes/origin/main")
        self.host("git fetch -q origin")
        self.assertEqual(self.subjects("origin/main"), "rules first")

    def test_an_upstream_at_the_agents_remote_is_the_agents_alone(self) -> None:
        upstream = "git rev-parse --abbrev-ref '@{u}'"
        self.mount()
        self.agent("git init -q --bare fork.git; git remote add fork fork.git; git push -qu fork main")
        self.host("git config user.name host")
        self.assertEqual(self.pending(), [])
        self.agent("test $(git config user.name) = host; git config pull.rebase true")
        self.assertEqual(self.agent(upstream).stdout, "fork/main\n")
        self.assertEqual(self.host(f"{upstream}; git config pull.rebase").stdout, "origin/main\ntrue\n")
        self.host("git branch other; git branch -qu other")
        self.assertEqual((self.pending(), self.agent(upstream).stdout), ([], "other\n"))
