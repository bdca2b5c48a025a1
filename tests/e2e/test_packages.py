"""Installed packages that a hook runs, hook managers' own files, and hooks that run the source."""

from __future__ import annotations

import json

from fixture import Fixture

INSTALL = "npm install --silent --offline --no-audit --no-fund --ignore-scripts"
STUB = """mkdir -p .husky/_; printf '*' >.husky/_/.gitignore
printf '#!/usr/bin/env sh\\n. "$(dirname "$0")/h"' >.husky/_/pre-commit; chmod +x .husky/_/pre-commit
"""


class Packages(Fixture):
    def hook(self, command: str) -> None:
        self.write(self.ws / ".git/hooks/pre-commit", f"#!/bin/sh\n{command}\n", 0o755)

    def pack(self, name: str, version: str, **more: object) -> str:
        folder = self.scratch / f"{name}-{version}"
        self.write(folder / "package/package.json", json.dumps({"name": name, "version": version, **more}))
        self.write(folder / "package/index.js", f"exports.version = '{version}';\n")
        self.call(["tar", "-czf", f"{folder}.tgz", "package"], cwd=folder)
        return f"{folder}.tgz"

    def test_an_install_is_one_item_that_speaks_of_packages(self) -> None:
        self.write(self.ws / "package.json", "{}")
        self.host(f"{INSTALL} {self.pack('kept', '1.0.0')} {self.pack('raised', '1.0.0')}")
        self.hook("npx --no kept")
        self.mount()
        added = self.pack("added", "1.0.0", scripts={"postinstall": "node setup.js"})
        self.agent(
            f"{INSTALL} {added} {self.pack('raised', '2.0.0')}; echo edit >>node_modules/kept/index.js"
        )

        self.assertEqual([(i["path"], i["kind"]) for i in self.pending()], [("node_modules", "environment")])
        shown = self.wgctl("diff").stdout
        for line in (
            "Changed, with no new version: kept (1 file)",
            "Install scripts: added (node setup.js)",
            "Added: added 1.0.0",
            "New version: raised 1.0.0 → 2.0.0",
            "+ edit",
        ):
            self.assertIn(line, shown)
        self.assertNotIn("exports.version = '2.0.0'", shown)
        self.assertFalse((self.ws / "node_modules/added").exists())
        self.wgctl("approve", "--all", "--yes")
        self.assertEqual(self.host("node -p 'require(\"raised\").version'").stdout, "2.0.0\n")

        self.agent(f"rm -r node_modules/added; {INSTALL}")
        self.assertEqual(self.pending(), [])

    def test_a_rejected_install_leaves_no_folder_behind(self) -> None:
        self.hook("npx --no tool")
        self.mount()
        self.agent("mkdir -p node_modules/a")
        self.assertEqual(self.pending(), [])
        self.agent("echo 1 >node_modules/a/index.js")
        self.wgctl("reject", "--all", "--yes")
        self.assertFalse((self.ws / "node_modules").exists())

    def test_a_link_to_a_shared_store_falls_back_to_a_copy(self) -> None:
        self.hook("npx --no tool")
        self.mount()
        self.agent("mkdir store node_modules; echo 1 >store/a")
        self.assertIn("cross-device", self.agent("ln store/a node_modules/a", status=1).stderr)

    def test_a_link_between_packages_ends_in_the_same_bytes_as_on_the_host(self) -> None:
        self.host("mkdir node_modules; cd node_modules; echo binary >a; ln a b")
        self.hook("npx --no tool")
        self.mount()
        self.agent("cd node_modules; echo script >b; ln a c; mv c b")
        self.assertEqual(self.pending(), [])
        self.agent("cd node_modules; ln a c; echo more >>c")
        self.assertEqual((self.ws / "node_modules/a").read_text(), "binary\n")
        self.assertEqual(self.pending_paths(), ["node_modules"])

    def test_a_new_hook_promotes_the_packages_as_one_folder(self) -> None:
        self.write(self.ws / "node_modules/a/index.js", "1")
        self.write(self.ws / "node_modules/b/index.js", "1")
        self.mount()
        self.agent("echo 'npx --no a' >.git/hooks/pre-commit")
        (item,) = self.pending()
        self.assertEqual([p["path"] for p in item["promotes"]], ["node_modules"])
        self.assertIn("node_modules", self.wgctl("diff").stdout)
        self.write(self.ws / "node_modules/b/index.js", "2")
        self.assertNotEqual(self.pending()[0]["id"], item["id"])
        self.wgctl("approve", "--all", "--yes")
        self.assertEqual(self.pending(), [])

    def test_a_worktree_may_have_the_packages_of_the_main_one(self) -> None:
        self.write(self.ws / "node_modules/a/index.js", "1")
        self.hook("npx --no a")
        self.mount()
        self.agent("git worktree add -q other; cp -r node_modules other")
        self.assertEqual(self.pending(), [])
        self.assertEqual((self.ws / "other/node_modules/a/index.js").read_text(), "1")
        self.agent("echo 2 >other/node_modules/a/index.js")
        self.assertEqual(self.pending_paths(), ["other/node_modules"])

    def test_scan_and_the_first_run_say_that_a_hook_runs_the_source(self) -> None:
        self.hook("npm test")
        self.write(self.ws / "package.json", '{"scripts": {"test": "vitest run"}}')
        chain = [".git/hooks/pre-commit", "package.json", "scripts.test", "vitest"]
        self.assertEqual([run["chain"] for run in self.wgctl_json("scan")["runs_source"]], [chain])
        self.assertIn(" → ".join(chain), self.wgctl("scan").stdout)
        self.assertIn(" → ".join(chain), self.wgctl("run", "--", "true").stderr)
        self.assertNotIn("vitest", self.wgctl("run", "--", "true").stderr)


class HookManagers(Fixture):
    def test_huskys_own_files_ask_nothing_and_others_beside_them_do(self) -> None:
        self.mount()
        self.agent(STUB)
        self.assertEqual(self.pending(), [])
        self.assertTrue((self.ws / ".husky/_/pre-commit").exists())
        self.agent("echo '; true' >>.husky/_/pre-commit; echo true >.husky/_/h")
        self.assertEqual(self.pending_paths(), [".husky/_/h", ".husky/_/pre-commit"])

    def test_huskys_own_hook_does_not_replace_the_users_and_is_not_turned_off(self) -> None:
        self.host(
            f"{STUB} cd .husky/_; cp -p pre-commit pre-push; cp -p pre-push commit-msg; echo a >pre-commit"
        )
        self.mount()
        self.agent(f"{STUB} rm .husky/_/pre-push; chmod -x .husky/_/commit-msg")
        self.assertEqual(
            self.pending_paths(), [f".husky/_/{n}" for n in ("commit-msg", "pre-commit", "pre-push")]
        )

    def install_pre_commit(self, entry: str) -> None:
        hook = {"id": "a", "name": "a", "entry": entry, "language": "system"}
        self.write(
            self.ws / ".pre-commit-config.yaml", json.dumps({"repos": [{"repo": "local", "hooks": [hook]}]})
        )
        self.mount()
        self.agent("/usr/bin/pre-commit install")

    def test_the_first_install_waits_if_it_would_switch_on_unknown_hooks(self) -> None:
        self.mount()
        for repository, held in ("astral-sh/ruff-pre-commit", False), ("pre-commit/mirrors-mypy", True):
            entry = {"repo": f"https://github.com/{repository}", "rev": "v1", "hooks": [{"id": "a"}]}
            self.write(self.ws / ".pre-commit-config.yaml", json.dumps({"repos": [entry]}))
            self.agent("/usr/bin/pre-commit install")  # which fetches nothing
            self.assertEqual(self.pending_paths(), [".git/hooks/pre-commit"] * held)
            self.host("rm -f .git/hooks/pre-commit")
            self.wait_for(
                lambda h=held: h or not (self.mnt / ".git/hooks/pre-commit").exists(), "its removal"
            )

    def test_pre_commits_own_hook_passes_only_as_it_is_and_with_the_hosts_python(self) -> None:
        self.write(self.ws / ".git/hooks/pre-rebase", "#!/bin/sh\ntrue\n", 0o755)
        self.write(self.scratch / "own/python3", "#!/bin/sh\n", 0o755)
        self.write(self.ws / "own/python3", "#!/bin/sh\n", 0o755)
        for program in (".venv/bin/python3", ".venv/bin/pre-commit", "bare/.venv/bin/python3"):
            self.write(self.ws / program, "#!/bin/sh\n", 0o755)
        self.install_pre_commit("true")
        self.assertEqual(self.pending(), [])
        self.assertIn("hook-impl", (self.ws / ".git/hooks/pre-commit").read_text())

        python = "s|^INSTALL_PYTHON=.*|INSTALL_PYTHON={}|".format
        held = {
            "commit-msg": python(self.scratch / "own/python3"),
            "post-checkout": python(self.ws / "own/python3"),
            "post-commit": python("/usr/bin/make"),
            "post-merge": python(f"/usr/..{self.scratch}/own/python3"),
            "post-rewrite": "s/config=.pre-commit-config/config=other/",
            "pre-auto-gc": "$a true",
            "pre-rebase": "",
            "pre-merge-commit": python(self.ws / "bare/.venv/bin/python3"),
            "pre-commit.`id`": "",
        }
        for name, edit in (held | {"pre-push": python(self.ws / ".venv/bin/python3")}).items():
            self.agent(
                f"cd .git/hooks; sed -e 's/type=pre-commit/type={name}/' -e '{edit}' pre-commit >'{name}'"
            )
        self.agent("chmod -x .git/hooks/pre-commit")
        self.assertEqual(self.pending_paths(), [f".git/hooks/{n}" for n in sorted([*held, "pre-commit"])])

    def test_pre_commits_own_hook_is_held_where_it_would_run_the_tests(self) -> None:
        self.install_pre_commit("pytest")
        self.assertEqual(self.pending_paths(), [".git/hooks/pre-commit"])

    def test_pre_commits_own_hook_is_held_where_another_tool_would_run_the_tests(self) -> None:
        self.write(self.ws / ".lintstagedrc", '{"*.js": "vitest related"}')
        self.install_pre_commit("lint-staged")
        self.assertEqual(self.pending_paths(), [".git/hooks/pre-commit"])

    def test_pre_commits_own_hook_is_held_where_its_settings_are_plain(self) -> None:
        self.policy("allow = .pre-commit-config.yaml\n")
        self.install_pre_commit("true")
        self.assertEqual(self.pending_paths(), [".git/hooks/pre-commit"])

    def test_what_pre_commit_imports_is_held_before_its_hook_and_after(self) -> None:
        modules = ["cfgv.py", "identify/__init__.py", "msvcrt.py", "org/python/core.py", "pre_commit.pyc"]
        self.install_pre_commit("true")
        self.agent(f"mkdir -p identify org/python; for m in {' '.join(modules)}; do echo 1 >$m; done")
        self.assertEqual(self.pending_paths(), modules)
        for repository, module in (("a", "yaml.py"), ("b", "org/python/core.py")):
            self.agent(
                f"git init -q {repository}; cd {repository}; mkdir -p org/python; echo 1 >{module};"
                "cp ../.git/hooks/pre-commit .git/hooks"
            )
            self.assertFalse((self.ws / repository / ".git/hooks/pre-commit").exists())

    def test_what_was_approved_in_one_worktree_passes_in_the_others(self) -> None:
        self.mount()
        self.agent("git worktree add -q a; git worktree add -q b; echo true >a/.envrc")
        self.wgctl("approve", "--all", "--yes")
        self.agent("cp a/.envrc b; cp a/.envrc .; cp a/.envrc src")
        self.assertEqual(self.pending_paths(), ["src/.envrc"])

    def test_a_linked_workspace_may_have_the_guarded_files_of_the_main_one(self) -> None:
        linked = self.scratch / "linked"
        self.host(f"git worktree add -q {linked}; echo true >.envrc")
        self.mount(workspace=linked)
        self.agent("echo true >.envrc; echo true >src/.envrc")
        self.assertEqual(self.pending_paths(cwd=linked), ["src/.envrc"])
