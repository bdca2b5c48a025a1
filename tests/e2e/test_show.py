"""wgctl show and wgctl diff --run."""

from __future__ import annotations

import os
import pty

from fixture import WGCTL
from sandbox_fixture import SandboxFixture


class Show(SandboxFixture):
    maxDiff = None

    def test_it_tells_each_stash(self) -> None:
        def stashes() -> list[tuple[str, str, bool]]:
            found = self.wgctl_json("show")["stashes"]
            return [(each["subject"], each["change"], each.get("waiting", False)) for each in found]

        self.host("for name in older newer; do echo $name >README.md; git stash -qm $name; done")
        self.inside("git stash drop -q 'stash@{1}'")
        self.assertEqual(stashes(), [("On main: older", "dropped", False)])
        self.assertRegex(self.wgctl("show").stdout, r"dropped +stash [0-9a-f]{7} +On main: older")
        self.inside("echo a >README.md; git stash -qm plain; echo x >.envrc; git stash -qum held")
        self.assertEqual(stashes(), [("On main: held", "new", True), ("On main: plain", "new", False)])
        self.inside("echo b >README.md")
        self.assertEqual(stashes(), [])

    def test_it_tells_what_happened(self) -> None:
        self.host(
            "echo KEY=1 >.env; printf '.env\\nbuild/\\n*.o\\n' >.git/info/exclude; git branch old; touch a b"
        )
        summary = self.inside(
            """git switch -qc topic; git branch -qD old; echo 'int a;' >src/a.c; echo more >>README.md
            git add src README.md; git commit -qm 'Add a'; mv a moved; chmod +x b; rm src/main.c
            touch passing; rm passing
            mkdir -p build/deep node_modules; touch build/{1,deep/2} src/a.o node_modules/x
            fails cat .env; echo x >.envrc; exit 3""",
            status=3,
        ).stderr
        self.assertIn("5 files changed. 1 commit.", summary)
        run = self.wgctl_json("show")
        self.assertEqual(
            [(file["path"], file["change"], file["added"], file["removed"]) for file in run["files"]],
            [
                ("README.md", "changed", 1, 0),
                ("b", "mode", 0, 0),
                ("moved", "moved", 0, 0),
                ("src/a.c", "new", 1, 0),
                ("src/main.c", "deleted", 0, 1),
            ],
        )
        tip = self.host("git rev-parse topic").stdout.strip()
        self.assertEqual(run["commits"], [{"id": tip, "subject": "Add a"}])
        self.assertEqual(
            [(ref["name"], ref["change"]) for ref in run["refs"]],
            [("HEAD", "moved"), ("refs/heads/old", "deleted"), ("refs/heads/topic", "new")],
        )
        self.assertEqual([folder["path"] for folder in run["ignored"]], ["build", "node_modules", "src"])
        self.assertEqual(([item["path"] for item in run["held"]], run["hidden"]), ([".envrc"], [".env"]))
        self.assertEqual((run["exit"], run["state"]), (3, "ended"))
        screen = self.wgctl("show", run["id"][:4]).stdout
        self.assertRegex(
            screen, r"(?s)exit 3.*Add a.*deleted +branch old.*README.md +\+1.*build/ +\(2 files\)"
        )
        self.assertNotIn(
            ".git/", self.wgctl("log", "--no-git", "--kind", "create,change,rename,delete").stdout
        )

    def test_later_work_is_not_the_runs(self) -> None:
        self.inside("git switch -qc topic; echo 1 >a; git add a; git commit -qm agent")
        self.host("git switch -q main; git merge -q topic; git rm -q a; git commit -qm mine; git gc -q")
        run = self.wgctl_json("show")
        self.assertEqual([commit["subject"] for commit in run["commits"]], ["agent"])
        self.assertEqual(run["files"], [{"path": "a", "change": "new", "added": 1, "removed": 0}])

    def test_a_commit_of_the_users_during_the_run_is_not_the_runs(self) -> None:
        self.mount()
        self.agent("git commit -q --allow-empty -m agents")
        self.host("git commit -q --allow-empty -m mine")
        self.unmount()
        run = self.wgctl_json("show")
        self.assertEqual(([one["subject"] for one in run["commits"]], run["commit_count"]), (["agents"], 1))

    def test_it_works_during_a_run(self) -> None:
        self.mount()
        self.agent("echo more >>README.md; git commit -qam second")
        run = self.wgctl_json("show")
        self.assertEqual((run["state"], run["commit_count"], run["file_count"]), ("running", 1, 1))
        self.assertIn("+more\n", self.wgctl("diff", "--run", "last").stdout)

    def test_a_large_run_fits_on_a_screen(self) -> None:
        self.inside("touch f{1..50}; for n in {1..9}; do git commit -q --allow-empty -m $n; done")
        screen = self.wgctl("show").stdout
        self.assertLessEqual(len(screen.splitlines()), 25)
        self.assertRegex(screen, r"(?s)9 commits.*50 files changed.*and 38 others")

    def test_the_agents_text_stays_text(self) -> None:
        self.inside(r"""printf '\e[2Jx\n' >$'a\e[2J\n"b'; git add -A; git commit -qm $'\e]0;title\a'""")
        self.assertNotIn(
            "\x1b", self.wgctl("show").stdout + self.wgctl("diff", "--run", "last", "--stat").stdout
        )
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        self.spawn(
            [WGCTL, "diff", "--run", "last", "--no-pager"], stdout=theirs, env={**self.env, "TERM": "xterm"}
        ).wait(60)
        os.close(theirs)
        shown = os.read(ours, 65536)
        self.assertIn(b"\\x1b[2Jx", shown)
        self.assertNotIn(b"\x1b[2J", shown)
        self.host('"$WGCTL" diff --run last | git apply -R; test "$(echo *)" = "README.md src"')

    def test_a_run_must_exist(self) -> None:
        self.assertIn("nothing has run", self.wgctl("show", status=1).stderr)
        self.inside("true")
        self.assertEqual(self.wgctl_json("show")["files"], [])
        self.assertIn("no run 'zz'", self.wgctl("diff", "--run", "zz", status=1).stderr)
        self.assertIn("--run last", self.wgctl("diff", "--stat", status=2).stderr)


class Diff(SandboxFixture):
    def test_the_users_own_edits_are_not_in_it(self) -> None:
        self.host("echo earlier >>README.md")
        self.inside("echo agent >>README.md; echo agent >new")
        self.host("echo later >>README.md; rm new; echo later >>src/main.c")
        result = self.wgctl("diff", "--run", "last")
        self.assertEqual(
            [line for line in result.stdout.splitlines() if line[:2] in ("+a", "+e", "+l")], ["+agent"] * 2
        )
        self.assertEqual(result.stderr, "")
        self.assertNotIn("README", self.wgctl("diff", "--run", "last", "new").stdout)
        self.assertIn("2 files changed, 2 lines added", self.wgctl("diff", "--run=last", "--stat").stdout)

    def test_it_says_what_cannot_be_told_apart(self) -> None:
        self.mount()
        self.agent("echo agent >>README.md")
        self.host("echo during >>README.md")
        self.unmount()
        self.assertIn(
            "README.md was also changed by someone else", self.wgctl("diff", "--run", "last").stderr
        )

    def test_it_fails_without_the_old_version(self) -> None:
        self.policy("undo-size = 1M\n")
        self.host("head -c 2M /dev/zero >large")
        self.inside("rm large")
        self.assertIn("large is left out", self.wgctl("diff", "--run", "last", status=1).stderr)

    def test_a_large_file_that_was_moved_aside_is_found(self) -> None:
        self.host("head -c 17M /dev/zero >data; cp data $HOME/before")
        self.inside("mv data data.bak; echo new >data")
        self.host("$WGCTL diff --run last data >$HOME/patch; git apply -R $HOME/patch; cmp data $HOME/before")

    def test_a_name_that_git_refuses_does_not_spoil_the_patch(self) -> None:
        self.inside("echo x >'git~1'; echo agent >>README.md")
        self.assertIn("git~1 changed too", self.wgctl("diff", "--run", "last").stderr)
        self.host("$WGCTL diff --run last | git apply -R; git diff --exit-code")
        self.assertIn("+x", self.wgctl("diff", "--run", "last", "git~1").stdout)

    def test_an_approved_change_is_in_it(self) -> None:
        self.inside("echo x >.envrc; git config user.name agent")
        self.assertEqual(self.wgctl("diff", "--run", "last").stdout, "")
        self.wgctl("approve", "--all", "--yes")
        self.assertIn("+++ b/.envrc\n", self.wgctl("diff", "--run", "last").stdout)
        self.assertIn("name = agent", self.wgctl("diff", "--run", "last", ".git/config").stdout)
