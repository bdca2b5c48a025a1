"""wgctl undo takes git's state back ref by ref and entry by entry, whatever the host's git did since."""

from __future__ import annotations

import os
import random

from sandbox_fixture import SandboxFixture

# What a prompt or an editor does unasked.
LOOK = "git status -s >/dev/null; git update-index -q --really-refresh --force-write-index || true"
STATE = "git for-each-ref; cat .git/HEAD; git ls-files -s -v; git stash list"
COMMIT = "echo agent >README.md; git rm -q src/main.c; echo c >c; git add -A; git commit -qm bad"


class Git(SandboxFixture):
    maxDiff = None

    def state(self) -> str:
        return self.host(f"git fsck --no-dangling; {STATE}").stdout

    def undo(self, *flags: str, status: int = 0) -> str:
        return self.wgctl("undo", "--all", "--yes", *flags, status=status).stdout

    def test_a_pack_is_not_copied_for_its_time(self) -> None:
        self.host("head -c 2M /dev/urandom >large; git add large; git commit -qm large; git gc -q")
        (pack,) = (self.ws / ".git/objects/pack").glob("*.pack")
        os.utime(pack, (1, 1))
        self.inside("git hash-object -w large; echo agent >README.md")
        self.assertGreater(pack.stat().st_mtime, 1)
        kept = self.state_home.glob("writeguard/*/undo/*/*")
        self.assertIn(sum(file.stat().st_size for file in kept), range(1, 100_000))
        self.undo()

        mode = pack.stat().st_mode
        self.inside(f"touch {pack}; chmod 400 {pack}")  # any other change is still kept
        self.undo()
        self.assertEqual(pack.stat().st_mode, mode)

    def test_a_run_that_only_looked_is_passed_over(self) -> None:
        before = self.state()
        self.inside("echo agent >README.md")
        self.inside("git add README.md")
        self.inside(LOOK)
        self.undo()
        self.assertEqual((self.state(), (self.ws / "README.md").read_text()), (before, "agent\n"))

    def test_a_commit_is_undone_after_a_look(self) -> None:
        before = self.state()
        self.inside(COMMIT)
        self.host(LOOK)
        listed = self.wgctl("undo").stdout
        self.assertIn("moved    branch main", listed)
        self.assertNotIn(".git/", listed)
        self.assertIn("Restored 3 paths.\nPut 1 ref back", self.undo())
        self.assertEqual(self.state(), before)
        self.assertEqual(self.wgctl("undo").stdout, "Nothing to undo.\n")

    def test_a_commit_is_undone_after_a_look_during_the_run(self) -> None:
        self.mount()
        self.agent(COMMIT)
        self.host(f"{LOOK}; echo mine >mine; git add mine")
        self.undo("--remove-new")
        self.assertEqual(self.host("git status -s; git log --format=%s").stdout, "A  mine\nfirst\n")

    def test_what_the_user_staged_later_stays(self) -> None:
        self.host("echo 1 >planned; git add -N planned; git update-index --split-index --index-version 4")
        self.inside("echo agent >README.md; git rm -q src/main.c; git commit -qm bad README.md src")
        self.host("echo mine >src.c; git add src.c")
        self.undo()
        self.assertEqual(
            self.host("git fsck; git status -s").stdout.splitlines()[-2:], [" A planned", "A  src.c"]
        )

    def test_refs_come_back_whoever_packed_them(self) -> None:
        self.host("git commit -q --allow-empty -m second; git branch old; git tag -am v1 v1")
        work = "git reset -q --hard HEAD~; git branch -qD old; git tag -d v1; git tag -am v2 v2"
        for packs in range(8):
            with self.subTest(packs=packs):
                first, during, after = ("git pack-refs --all" if packs >> n & 1 else "true" for n in range(3))
                self.host(f"git commit -q --allow-empty -m more; {first}")
                before = self.state()
                self.inside(f"{work}; {during}")
                self.host(f"git branch mine; {after}")
                self.undo("--remove-new")
                self.host("git branch -qD mine")
                self.assertEqual(self.state(), before)

    def test_a_new_repository_goes_whole_or_stays_whole(self) -> None:
        self.inside(
            "git clone -q --no-local . copy; git init -q own; git -C own commit -q --allow-empty -m a"
        )
        self.host(f"cd copy; {LOOK}; git -C ../own commit -q --allow-empty -m mine")
        self.assertIn("all of it stays", self.undo("--remove-new", status=1))
        self.host("test ! -e copy; test $(git -C own log -1 --format=%s) = mine; git -C own fsck")

    def test_a_packed_ref_is_found_among_many(self) -> None:
        self.host("""git commit -q --allow-empty -m second
            seq -f 'create refs/heads/b%g HEAD' 2000 | git update-ref --stdin; git pack-refs --all""")
        before = self.state()
        self.inside("for n in 1 1000 1456 2000 999; do git branch -f b$n HEAD~; done")
        self.host("git pack-refs --all")
        self.undo()
        self.assertEqual(self.state(), before)

    def test_the_users_later_branch_and_commit_stay(self) -> None:
        self.inside("echo agent >README.md; git commit -qam bad")
        self.host(
            "git switch -qc mine; echo x >x; git add x; git commit -qm mine; git switch -q main; git gc -q"
        )
        self.undo()
        self.assertEqual(self.host("git log --format=%s main; git status -s").stdout, "first\n")
        self.assertEqual(self.host("git log --format=%s mine").stdout, "mine\nbad\nfirst\n")

    def test_a_branch_that_the_user_moved_takes_force(self) -> None:
        self.inside("git commit -q --allow-empty -m bad")
        self.host("git commit -q --allow-empty -m mine; git branch other; git gc -q")
        self.assertRegex(self.undo(status=1), r"(?s)branch main .*--run \w+ --force")
        self.host("test $(git log -1 --format=%s) = mine")
        self.undo("--force")
        self.host("test $(git log -1 --format=%s) = first; test $(git log -1 --format=%s other) = mine")

    def test_a_new_branch_stays_until_it_is_to_go(self) -> None:
        self.inside("git switch -qc topic; git commit -q --allow-empty -m work; git pack-refs --all")
        run = self.wgctl_json("show")["id"]
        self.undo()
        self.assertEqual(self.host("git branch").stdout, "* main\n  topic\n")
        self.undo("--run", run, "--remove-new")
        self.assertEqual(self.host("git branch").stdout, "* main\n")

    def test_an_unfinished_merge_goes(self) -> None:
        self.host("""git switch -qc other; echo a >README.md; git commit -qam a
            git switch -q main; echo b >README.md; git commit -qam b""")
        before = self.state()
        self.inside("fails git merge other")
        self.host(LOOK)
        self.undo()
        self.assertEqual(self.state(), before)
        self.host("test ! -e .git/MERGE_HEAD; git diff --quiet HEAD")

    def test_stashes_come_back(self) -> None:
        self.host("for n in 1 2; do echo $n >README.md; git stash -q; done")
        before = self.state()
        self.inside("git stash clear")
        self.host("git gc -q")
        self.undo()
        self.assertEqual(self.state(), before)

    def test_a_ref_does_not_go_back_to_a_pruned_commit(self) -> None:
        self.host(f"{COMMIT}; git gc -q")
        self.inside("git reset -q --hard HEAD~; git reflog expire --expire=now --all")
        self.host("git gc -q --prune=now")
        self.mount()  # so that the confined daemon asks for the commit
        self.assertRegex(self.undo(status=1), "branch main .*pruned")
        self.host("git fsck; test $(cat README.md) = agent")

    def test_a_mistaken_approval_goes_with_its_run(self) -> None:
        self.host("echo old >.envrc; cp -a . $S/before")
        self.inside("echo new >.envrc; rm -rf .git")
        self.wgctl("approve", "--all", "--yes")
        self.host("test ! -e .git")
        self.undo()
        self.host("diff -r . $S/before")
        self.assertEqual(self.wgctl("undo").stdout, "Nothing to undo.\n")


def random_work(dice: random.Random, steps: int) -> str:
    def path() -> str:
        return dice.choice(
            ["README.md", "src/main.c", "src/a b", "lib/x", "lib/y", "notes", "é\\", "src", "lib"]
        )

    def step() -> str:
        one, other, number = f"'{path()}'", f"'{path()}'", dice.randrange(1000)
        branch = dice.choice(["a", "b", "c/d"])
        return dice.choice(
            [
                f"echo {number} >>{one}",
                f"echo {number} >>{one}",
                f"printf '{number}\\r\\n\\0' >{one}",
                f"printf {number} >draft; mv draft {one}",
                f"mkdir -p $(dirname {one}); : >{one}",
                f"rm -r {one}",
                f"mv {one} {other}",
                f"test -L {one} || chmod +x {one}",
                f"rm {one}; ln -s nowhere/{number} {one}",
                f"git add {one}",
                f"git add -A; git commit -qm {number}",
                f"git commit -qam {number}",
                f"git switch -qC {branch}",
                f"git branch -f {branch}",
                f"git branch -D {branch}",
                "git reset -q --hard HEAD~",
                "git stash -q",
                f"git tag -f v{number % 2}",
                "git pack-refs --all",
            ]
        )

    return "".join(f"{{ {step()}; }} >/dev/null 2>&1 || true\n" for _ in range(steps))


class Waiting(SandboxFixture):
    """A run whose commits wait for the review of a file that they carry."""

    maxDiff = None
    WORK = """echo x >.envrc; echo agent >README.md; git add -A; git commit -qm one
        git commit -q --allow-empty -m two"""

    def undo(self, *flags: str, status: int = 0) -> str:
        return self.wgctl("undo", "--all", "--yes", *flags, status=status).stdout

    def subjects(self, *run: str) -> list[tuple[str, bool]]:
        return [(c["subject"], c.get("waiting", False)) for c in self.wgctl_json("show", *run)["commits"]]

    def decide_after_undo(self, decision: str) -> None:
        before = self.host(STATE).stdout
        self.inside(self.WORK)
        self.assertEqual(self.subjects(), [("two", True), ("one", True)])
        self.assertRegex(self.wgctl("undo").stdout, "waiting +branch main")
        self.host(LOOK)
        tip = self.undo().split("waited on branch main; the last was ")[1][:10]
        self.host(f"test $(git log -1 --format=%s {tip}) = two")
        self.assertEqual(self.inside("git log --format=%s; git status -s").stdout, "first\n?? .envrc\n")
        self.wgctl(decision, "--all", "--yes")
        self.assertEqual(self.host(STATE).stdout, before)

    def test_a_rejection_brings_no_undone_commits_back(self) -> None:
        self.decide_after_undo("reject")

    def test_an_approval_brings_no_undone_commits_back(self) -> None:
        self.decide_after_undo("approve")

    def undo_after_decision(self, decision: str) -> None:
        before = self.host(STATE).stdout
        self.inside(self.WORK)
        self.wgctl(decision, "--all", "--yes")
        self.assertEqual(self.subjects(), [("two", False), ("one", False)])
        self.undo("--remove-new")
        self.assertEqual(self.host(f"{STATE}; git status -s").stdout, before)

    def test_a_rejection_is_undone_with_the_run(self) -> None:
        self.undo_after_decision("reject")

    def test_an_approval_is_undone_with_the_run(self) -> None:
        self.undo_after_decision("approve")

    def test_a_new_branch_waits_on_until_it_is_to_go(self) -> None:
        self.inside(f"git switch -qc topic; {self.WORK}")
        run = self.wgctl_json("show")["id"]
        self.undo()
        self.assertEqual(self.pending()[0]["waiting"], [{"name": "topic", "commits": 2}])
        self.undo("--run", run, "--remove-new")
        self.assertEqual(self.inside("git branch").stdout, "* main\n")

    def test_another_runs_commits_take_force(self) -> None:
        self.inside(f"git commit -q --allow-empty -m clean; {self.WORK}")
        first = self.wgctl_json("show")["id"]
        self.inside("git commit -q --allow-empty -m three")
        self.assertEqual(self.subjects(), [("three", True)])
        self.assertEqual(self.subjects(first), [("two", True), ("one", True), ("clean", False)])
        self.assertIn("another run", self.undo(status=1))
        self.assertIn("later run", self.undo("--run", first, status=1))
        self.inside("test $(git log -1 --format=%s) = three")
        self.undo("--run", first, "--force")
        self.assertEqual(self.inside("git log --format=%s").stdout, "first\n")

    def test_commits_that_a_run_makes_again_are_its_own(self) -> None:
        work = f"export GIT_{{AUTHOR,COMMITTER}}_DATE=2020-01-01T00:00:00Z; {self.WORK}"
        self.inside(work)
        self.undo()
        self.wgctl("reject", "--all")
        self.inside(work)
        self.assertEqual(self.subjects(), [("two", True), ("one", True)])
        self.wgctl("approve", "--all", "--yes")
        self.assertEqual(self.subjects(), [("two", False), ("one", False)])
        self.undo("--remove-new")
        self.inside(work)
        self.assertEqual([subject for subject, _ in self.subjects()], ["two", "one"])

    def test_so_are_those_that_never_waited(self) -> None:
        work = f"export GIT_{{AUTHOR,COMMITTER}}_DATE=2020-01-01T00:00:00Z; {COMMIT}"
        self.inside(work)
        self.undo()
        self.inside(work)
        self.host("git gc -q")
        self.assertEqual(self.subjects(), [("bad", False)])

    def approve_two_runs(self, start: str = "true", between: str = "true") -> str:
        """Returns the first one's ID."""
        self.inside(f"{start}; {self.WORK}")
        first = self.wgctl_json("show")["id"]
        self.host(between)
        self.inside("echo later >src/main.c; git commit -qm three src/main.c")
        self.wgctl("approve", "--all", "--yes")
        return str(first)

    def test_the_later_of_two_approved_runs_is_undone_alone(self) -> None:
        before = self.host(STATE).stdout
        first = self.approve_two_runs(between=LOOK)
        self.host("echo mine >mine; git add mine")
        self.undo()
        for look in self.host, self.inside:
            self.assertEqual(look("git log --format=%s; git status -s").stdout, "two\none\nfirst\nA  mine\n")
        self.assertEqual(self.pending(), [])
        self.host("git rm -qf mine")
        self.undo("--run", first, "--remove-new")
        self.assertEqual(self.host(f"{STATE}; git status -s").stdout, before)

    def test_a_branch_that_the_earlier_run_made_goes_back_to_its_commits(self) -> None:
        self.approve_two_runs("git switch -qc topic")
        self.undo()
        self.assertEqual(
            self.host("git log --format=%s; git status -sb").stdout, "two\none\nfirst\n## topic\n"
        )

    def test_the_earlier_of_two_approved_runs_names_the_later(self) -> None:
        first = self.approve_two_runs()
        later = self.wgctl_json("show")["id"]
        self.assertRegex(self.undo("--run", first, status=1), f"branch main .*--run {later}")
        self.undo("--run", later)
        self.undo("--run", first)
        self.assertEqual(self.host("git log --format=%s").stdout, "first\n")

    def approve_turns(self, *turns: int) -> list[str]:
        """Two live runs commit in that order, on top of a held file. Returns their IDs, oldest first."""
        script = """echo; while read -r subject && test "$subject"; do
            echo x >.envrc; git add -A; git commit -q --allow-empty -m "$subject"; echo; done"""
        runs, ids = [], []
        for _ in range(2):
            runs.append(self.start(script))
            ids.append(self.wgctl_json("show")["id"])
        for number, turn in enumerate(turns):
            run = runs[turn]
            assert run.stdin and run.stdout
            print(f"turn {number}", file=run.stdin, flush=True)
            self.assertEqual(run.stdout.readline(), "\n")
        for run in runs:
            self.finish(run)
        self.wgctl("approve", "--all", "--yes")
        self.host(f"test $(git rev-list --count HEAD) = {len(turns) + 1}")
        return ids

    def test_a_run_names_an_older_one_that_built_on_it(self) -> None:
        older, younger = self.approve_turns(1, 0)
        self.assertRegex(self.undo("--run", younger, status=1), f"branch main .*--run {older}")
        self.undo("--run", older)
        self.assertEqual(self.host("git log --format=%s").stdout, "turn 0\nfirst\n")
        self.undo("--run", younger)
        self.assertEqual(self.host("git log --format=%s").stdout, "first\n")

    def test_runs_that_took_turns_go_together(self) -> None:
        last, other = self.approve_turns(0, 1, 0)
        self.assertIn("commits of another run", self.undo("--run", last, status=1))
        self.assertRegex(self.undo("--run", other, status=1), f"branch main .*--run {last}")
        self.undo("--run", last, "--force")
        self.undo("--run", other)
        for look in self.host, self.inside:
            self.assertEqual(look("git log --format=%s").stdout, "first\n")

    def test_what_the_later_run_replaced_unreviewed_waits_again(self) -> None:
        self.inside(self.WORK)
        self.inside("git reset -q --hard HEAD~2; echo y >.envrc; git add -A; git commit -qm other")
        self.host("test $(git log --format=%s) = first")
        self.wgctl("approve", "--all", "--yes")
        self.undo()
        self.assertEqual(self.host("git log --format=%s; git ls-files .envrc").stdout, "first\n")
        self.assertIn({"name": "main", "commits": 2}, self.pending()[0]["waiting"])


class Property(SandboxFixture):
    """Set WG_UNDO_ROUNDS for more seeds."""

    maxDiff = None
    test_timeout = 3600

    def tree(self, folder: str) -> str:
        return self.host(
            f"""export GIT_INDEX_FILE=$S/index GIT_DIR=$S/scratch GIT_WORK_TREE={folder}
            rm -f $S/index; cd {folder}; git add -A; git ls-files -s"""
        ).stdout

    def check(self, seed: int) -> None:
        dice = random.Random(seed)
        self.host(f"mkdir -p lib src || true\n{random_work(dice, 10)}rm -rf $S/before; cp -a . $S/before")
        before, old = self.host(STATE).stdout, self.tree("$S/before")
        self.inside(random_work(dice, 25))
        self.host(f"{LOOK}; rm -rf $S/after; cp -a . $S/after; {'git gc -q' if seed % 3 == 0 else 'true'}")
        new = self.tree("$S/after")

        self.host(
            """cd $S/after; "$WGCTL" -C $WS diff --run last >$S/patch; git apply -R --allow-empty $S/patch"""
        )
        self.assertEqual(self.tree("$S/after"), old)
        self.host("cd $S/before; git apply --allow-empty $S/patch")
        self.assertEqual(self.tree("$S/before"), new)

        self.wgctl("undo", "--all", "--yes", "--remove-new", "--run", "last")
        self.assertEqual(self.host(f"git fsck --no-dangling; {STATE}").stdout, before)
        self.assertEqual(self.tree("$WS"), old)

    def test_a_random_run_is_told_and_undone_exactly(self) -> None:
        self.host("git init -q --bare $S/scratch; cp -a . $S/fresh")
        for seed in range(int(os.environ.get("WG_UNDO_ROUNDS", "6"))):
            with self.subTest(seed=seed):
                self.host("rm -rf -- .git *; cp -a $S/fresh/. .")
                self.check(seed)
