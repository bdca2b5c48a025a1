"""wgctl scan and wgctl explain."""

from __future__ import annotations

from typing import Any

from fixture import Fixture

HELPERS = """
put() { mkdir -p "$(dirname "$1")"; printf '%s\\n' "$2" >"$1"; }
save() { git add -A; git commit -qm "$1"; }
"""


class Inspecting(Fixture):
    def prepare(self, script: str) -> None:
        self.host(HELPERS + script)

    def findings(self, *words: str, **how: Any) -> dict[str, dict[str, Any]]:
        """By path, or by "path key" for an entry of git's config."""
        report = self.wgctl_json("scan", *words, **how)
        return {" ".join(filter(None, (f["path"], f.get("key")))): f for f in report["findings"]}


class Checkout(Inspecting):
    def test_an_ordinary_repository_lists_nothing(self) -> None:
        self.prepare(
            """git remote add origin https://example.invalid/a; git worktree add -q tree; git gc -q
            put package.json '{"name":"a"}'; put .vscode/settings.json '{"editor.tabSize":2}'"""
        )
        self.assertIn("Nothing in", self.wgctl("scan", "--exit-code").stdout)

    def test_shows_the_chain_from_the_global_config(self) -> None:
        self.prepare(
            """git config --global include.path "$WS/conf/a.inc"; put tools/watch true
            put conf/a.inc '[core]fsmonitor = tools/watch'"""
        )
        text = self.wgctl("scan", "--exit-code", status=1).stdout
        self.assertIn("~/.gitconfig → include.path → conf/a.inc → core.fsmonitor → tools/watch", text)
        found = self.findings()
        self.assertEqual(set(found), {"conf/a.inc core.fsmonitor", "tools/watch"})
        self.assertIn("git status", found["conf/a.inc core.fsmonitor"]["why"])

    def test_lists_hooks_keys_references_and_each_environment_once(self) -> None:
        self.prepare(
            """put .git/hooks/pre-commit ./tools/lint; put tools/lint true; put tools/other true
            git config core.pager less; put .envrc true
            put env/pyvenv.cfg 'home = /usr/bin'; put env/bin/python true; put env/lib/a.pth ''"""
        )
        found = self.findings()
        self.assertEqual(
            set(found), {".git/hooks/pre-commit", "tools/lint", ".git/config core.pager", ".envrc", "env"}
        )
        self.assertEqual((found["env"]["kind"], found["env"]["files"]), ("environment", 3))
        dangers = [finding["danger"] for finding in found.values()]
        self.assertEqual(dangers, sorted(dangers, reverse=True))

    def test_reports_what_it_cannot_follow(self) -> None:
        self.prepare("put sub/.git 'gitdir: nowhere'; put a.inc '[include]path = a.inc'")
        self.host("git config include.path ../a.inc")
        problems = "\n".join(self.wgctl_json("scan")["problems"])
        self.assertIn("cycle", problems)
        self.assertIn("nowhere", problems)

    def test_the_agents_text_stays_text(self) -> None:
        self.host("git config alias.a $'!\\e[2Jx\\ny'")
        self.assertIn("alias.a = !\\x1b[2Jx\\ny", self.wgctl("scan").stdout)

    def test_wrong_usage(self) -> None:
        self.assertIn("--rev", self.wgctl("scan", "main", status=2).stderr)
        self.wgctl("scan", "--rev", "a", "--rev", "b", status=2)
        self.wgctl("explain", status=2)


class Commits(Inspecting):
    def test_reads_a_commit_that_is_not_checked_out(self) -> None:
        self.prepare(
            """git config core.hooksPath checks; git switch -qc side
            put checks/pre-commit ./tools/a; put tools/a true; put tools/b true
            save side; git switch -q main"""
        )
        self.assertEqual(set(self.findings("--rev", "side")), {"checks/pre-commit", "tools/a"})

    def test_what_is_checked_out_does_not_count_for_another_commit(self) -> None:
        self.prepare("put tools/a true; save tool; put .envrc ./tools/a; save envrc")
        self.assertEqual(self.findings("--rev", "HEAD~"), {})

    def test_a_range_lists_what_its_commits_add_or_change(self) -> None:
        self.prepare(
            """put .envrc ./tools/a; put tools/a true; put .mcp.json '{}'; put package.json '{}'; save base
            git switch -qc side; put tools/a false; put package.json '{"version":"2"}'; save change
            put .vscode/tasks.json '{}'; save passing; git rm -qr .vscode; save gone
            git switch -q main; put .mcp.json '{"a":1}'; save upstream
            git switch -q side; git merge -q --no-edit main; git switch -q main"""
        )
        found = self.findings("--rev", "main..side")
        self.assertEqual(set(found), {"tools/a", ".vscode/tasks.json"})
        self.assertEqual(found["tools/a"]["commit"], self.host("git rev-parse side~3").stdout.strip())
        self.wgctl("scan", "--rev", "main..side", "--exit-code", status=1)
        self.wgctl("scan", "side..main", "--exit-code")

    def test_finds_a_repository_inside_a_commit(self) -> None:
        self.prepare(
            """put b/objects/a ''; put b/refs/a ''; put b/config '[core]fsmonitor = a'; save parts
            put b/HEAD 'ref: refs/heads/a'; save head"""
        )
        for revision in ("HEAD", "HEAD~2..HEAD", "HEAD~..HEAD"):
            with self.subTest(revision):
                self.assertEqual(set(self.findings("--rev", revision)), {"b/config core.fsmonitor"})

    def test_works_in_a_shallow_clone_and_a_linked_worktree(self) -> None:
        self.prepare(
            """put a a; save a; put .envrc true; save envrc
            git clone -q --depth 2 "file://$WS" "$S/shallow"; git worktree add -q "$S/linked"
            git -C "$S/linked" sparse-checkout set src"""
        )
        for folder in ("shallow", "linked"):
            with self.subTest(folder):
                self.assertEqual(
                    set(self.findings("--rev", "HEAD~..", cwd=self.scratch / folder)), {".envrc"}
                )

    def test_cannot_read_is_a_failure(self) -> None:
        self.assertIn("cannot read 'nope'", self.wgctl("scan", "--rev", "nope", status=1).stderr)

    def test_revisions_are_named_as_in_git(self) -> None:
        self.host(
            """git switch -qc side; echo true >.envrc; git add -A; git commit -qm envrc; git tag -am a a
            git switch -q main; git branch -qu side; git gc -q"""
        )
        short = self.host("git rev-parse --short side").stdout.strip()
        for revision in ("a", short, "@{upstream}", "@{-1}", ":/envrc", "side^{tree}", "..side", "@...side"):
            with self.subTest(revision):
                self.assertEqual(set(self.findings("--rev", revision)), {".envrc"})

    def test_a_sha256_repository(self) -> None:
        self.host(
            """git init -qb main --object-format=sha256 "$S/long"; cd "$S/long"
            git commit -q --allow-empty -m a; echo true >.envrc; git add -A; git commit -qm b"""
        )
        self.assertEqual(set(self.findings("--rev", "main~..", cwd=self.scratch / "long")), {".envrc"})
        self.assertEqual(self.findings("--rev", "HEAD~", cwd=self.scratch / "long"), {})

    def test_a_malformed_tree_is_refused(self) -> None:
        commit = self.host(
            """tree=$(printf '040000 tree %s\\t..\\n' "$(git rev-parse HEAD:src)" | git mktree)
            git commit-tree -m a "$tree" """
        ).stdout.strip()
        self.assertIn("malformed", self.wgctl("scan", "--rev", commit, status=1).stderr)


class Explain(Inspecting):
    def explain(self, path: str, **how: Any) -> dict[str, Any]:
        return dict(self.wgctl_json("explain", path, **how)["paths"][0])

    def test_gives_the_class_of_paths_that_need_not_exist(self) -> None:
        for path, expected in {
            "src/main.c": ("plain", None, True),
            "new/.envrc": ("guarded", None, False),
            ".git/config": ("judged", "git-config", True),
            ".git/hooks/pre-push": ("guarded", None, False),
            ".git/objects/ab/tmp_obj_a": ("plain", None, False),
            "package.json": ("judged", "package-json", False),
        }.items():
            with self.subTest(path):
                answer = self.explain(path)
                self.assertEqual((answer["class"], answer["judge"], answer["exists"]), expected)

    def test_gives_the_rule_its_origin_and_the_chain(self) -> None:
        self.policy("[rule mine]\nguard = deploy.sh\nwhy = Cron runs this.\n")
        text = self.wgctl("explain", "deploy.sh").stdout
        self.assertIn("Cron runs this.", text)
        self.assertRegex(text, r"rule mine, from .*policy\.ini:\d")
        self.host("git config core.fsmonitor tools/watch")
        answer = self.explain("../tools/watch", cwd=self.ws / "src")
        self.assertEqual(answer["chain"], [".git/config", "core.fsmonitor", "tools/watch"])

    def test_knows_a_hard_link_to_a_guarded_file(self) -> None:
        self.host("echo a >.envrc; ln .envrc src/other; ln src/main.c twin.c")
        answer = self.explain("src/other")
        self.assertEqual((answer["class"], answer["link"]), ("guarded", ".envrc"))
        self.assertIn("hard link to .envrc", self.wgctl("explain", "src/other").stdout)
        self.assertEqual(self.explain("twin.c")["class"], "plain")

    def test_follows_a_symlinked_folder(self) -> None:
        self.host("ln -s .git/hooks link")
        self.assertEqual(self.explain("link/pre-commit")["rule"], "git-hook")

    def test_knows_secrets_and_promotions(self) -> None:
        self.assertEqual([self.explain(path)["secret"] for path in (".env", "README.md")], [True, False])
        self.assertEqual([self.explain(path)["promotes"] for path in ("src/HEAD", "src/a")], [True, False])

    def test_a_path_outside_fails_and_the_others_are_still_explained(self) -> None:
        result = self.wgctl("explain", "/etc/passwd", ".envrc", status=1)
        self.assertIn("outside the workspace", result.stderr)
        self.assertIn(".envrc: guarded", result.stdout)

    def test_names_the_pending_item(self) -> None:
        self.mount()
        self.agent("echo true >.envrc")
        self.assertEqual(self.explain(".envrc")["pending"], [self.pending()[0]["id"]])
        self.assertEqual(self.explain("README.md")["pending"], [])

    def test_it_goes_by_the_flags_of_the_mount(self) -> None:
        self.policy("[policy]\nhistory = report\n")
        self.mount("--profile", "strict")
        self.assertEqual(self.explain("Makefile")["class"], "guarded")
        self.agent("echo a >Makefile; git add Makefile")
        status = self.wgctl_json("status")
        self.assertEqual([finding["paths"] for finding in status["history"]], [["Makefile"]])
        self.assertNotIn("flags", status)

    def test_an_exception_is_named_as_one(self) -> None:
        text = self.wgctl("explain", ".claude/plans/a.md").stdout
        self.assertIn("exception to rule claude", text)
        self.assertNotIn("runs these hooks", text)
