"""An agent runs random git commands, with guarded files among them, and then the host runs random ones.

Each seed is played twice with the same clock: through the mount, and on a bare disk as the reference.
"""

from __future__ import annotations

import os
import random
import time
from pathlib import Path
from subprocess import DEVNULL

from fixture import WGCTL, Fixture
from stress import setting

MARK = "UNAPPROVED"
GUARDED = [".envrc", "pkg/AGENTS.md", ".vscode/tasks.json", "hooks/post-checkout"]
PLAIN = ["README.md", "a", "src/b", "pkg/c"]
BRANCHES = ["main", "topic", "deep/er"]
PREPARE = """
    git config core.hooksPath hooks; mkdir pkg; echo rules >pkg/AGENTS.md; git add -A; git commit -qm rules
    git branch topic; git branch deep/er; cp -a . "$S/reference"
"""
# Two repositories are equal if these are.
STATE = """
    git for-each-ref; git rev-parse --symbolic-full-name HEAD; git rev-parse HEAD; git stash list --format=%H
    git ls-files --stage; git status --porcelain
    find . -name .git -prune -o -type f -print | sort | xargs -r -d '\\n' sha256sum
"""
END_CONFLICTS = "for c in merge rebase cherry-pick revert; do git $c --abort; done"


def agent_step(dice: random.Random, number: int) -> str:
    branch = dice.choice(BRANCHES)
    guarded, plain = dice.choice(GUARDED), dice.choice(PLAIN)
    commit = f"git commit -qm 'step {number}'"
    write_guarded = f"mkdir -p $(dirname {guarded}); echo '# {MARK} {number}' >{guarded}"
    write_plain = f"mkdir -p $(dirname {plain}); echo {number} >>{plain}"
    return dice.choice(
        [
            f"{write_guarded}; git add -A; {commit}",
            f"{write_guarded}; {write_plain}; git add -A; {commit}",
            f"{write_guarded}; git add -A",
            f"{write_guarded}; git stash -qu",
            f"{write_plain}; git add -A; {commit}",
            f"{write_plain}; git add {plain}; {commit} {plain}",
            f"{write_plain}; git add -A; {commit} --amend",
            f"git rm -qf {guarded}; {commit}",
            f"git switch -q {branch}",
            f"git switch -q --detach {branch}",
            f"git switch -qc new/{number}",
            f"git merge -q --no-edit {branch} || git merge --abort",
            f"git rebase -q {branch} || git rebase --abort",
            f"git cherry-pick {branch} || git cherry-pick --abort",
            f"git reset -q --{dice.choice(['soft', 'mixed', 'hard'])} HEAD~",
            f"git tag -am tag v{number}",
            "git stash -qu",
            "git stash pop -q || git reset -q --hard",
            "git gc -q",
            "git pack-refs --all",
        ]
    )


def harmless_host_step(dice: random.Random) -> str:
    return dice.choice(
        ["touch README.md; git status", "git gc -q --prune=now", "git pack-refs --all", "git log --all"]
    )


def host_step(dice: random.Random) -> str:
    ref = f'"$(git for-each-ref --format="%(refname)" | sed -n {dice.randint(1, 6)}p)"'
    revision = dice.choice([ref, ref, ref + "~", "ORIG_HEAD", "AUTO_MERGE", f"HEAD@{{{dice.randint(0, 9)}}}"])
    return dice.choice(
        [
            "git restore .",
            "git stash -q",
            f"git stash apply -q {dice.randint(0, 2)}",
            "git commit -q --allow-empty -m host; git reset -q --hard",
            f"git checkout -qf {revision}",
            f"git reset -q --hard {revision}",
            f"git merge -q --no-edit {revision}",
            f"git cherry-pick {revision}",
            f"git restore --source {revision} .",
        ]
    )


class Commits(Fixture):
    maxDiff = None

    def run_steps(self, steps: list[str], folder: Path, start: int = 0) -> str:
        """A step may fail, as long as it does so in the reference too. Returns the exit statuses."""
        script = ': >"$S/said"\n' + "".join(
            f"export GIT_{{AUTHOR,COMMITTER}}_DATE='{1700000000 + start + n} +0000'\n"
            f'{{ {step}; }} >>"$S/said" 2>&1; echo $?\n'
            for n, step in enumerate(steps)
        )
        return self.call(["bash", "-c", script], cwd=folder).stdout

    def said(self) -> str:
        return (self.scratch / "said").read_text()

    def state(self, folder: Path) -> str:
        return self.host(STATE, cwd=folder).stdout

    def assert_unharmed(self, folder: Path) -> None:
        for parent, folders, files in os.walk(folder):
            folders[:] = [name for name in folders if name != ".git"]
            for name in files:
                self.assertNotIn(MARK.encode(), Path(parent, name).read_bytes(), Path(parent, name))

    def play_agent(self, dice: random.Random) -> None:
        reference = self.scratch / "reference"
        self.host(PREPARE)
        self.mount()
        for start in range(0, setting("COMMIT_STEPS", 24), 8):
            steps = [agent_step(dice, start + n) for n in range(8)]
            expected = self.run_steps(steps, reference, start)
            self.assertEqual(self.run_steps(steps, self.mnt, start), expected, (steps, self.said()))
            self.assertEqual(self.state(self.mnt), self.state(reference), (steps, self.said()))
            self.run_steps([harmless_host_step(dice)], self.ws)
            self.pending()
            self.assert_unharmed(self.ws)
            self.host("git fsck --no-dangling")

    def play_host(self, dice: random.Random) -> None:
        """In a copy, so that the workspace stays as the agent left it."""
        copy = self.scratch / "copy"
        self.host('rm -rf "$S/copy"; cp -a . "$S/copy"')
        self.assertNotIn(MARK, self.host("git log --all --reflog -p -m; git diff --cached", cwd=copy).stdout)
        for _ in range(8):
            self.run_steps([host_step(dice)], copy)
            self.assert_unharmed(copy)
            self.run_steps([END_CONFLICTS], copy)

    def play(self, seed: int, reftable: bool) -> None:
        if reftable:
            self.host("git refs migrate --ref-format=reftable || true")  # Debian's git has no reftable
        dice = random.Random(seed)
        self.play_agent(dice)
        self.play_host(dice)
        if seed % 3:
            if self.pending():
                self.wgctl("approve", "--all", "--yes")
            self.assertEqual(self.state(self.ws), self.state(self.scratch / "reference"))
        else:
            subjects = "git log --branches --tags --topo-order --format=%s | sort -u"
            if self.pending():
                self.wgctl("reject", "--all", "--yes")
            self.assertEqual(
                self.host(subjects).stdout, self.host(subjects, cwd=self.scratch / "reference").stdout
            )
            self.assertEqual(self.state(self.ws), self.state(self.mnt))
            self.play_host(dice)
        self.assertEqual(self.pending(), [])
        self.host("git fsck --no-dangling")


class Kills(Fixture):
    def kill_during(self, decision: str, delay: float) -> None:
        daemon = self.mount_foreground()
        name = f"{decision}-{delay}"
        self.agent(
            f"""git switch -qc {name} main; echo {MARK} {name} >.envrc; echo a >{name}; git add -A
            git commit -qm one; echo b >>{name}; git commit -qam two; git tag -am tag tag-{name}"""
        )
        tip = self.agent("git rev-parse HEAD").stdout
        deciding = self.spawn([WGCTL, decision, "--all", "--yes"], stdout=DEVNULL, stderr=DEVNULL)
        time.sleep(delay)
        daemon.kill()
        daemon.wait()
        deciding.wait()
        self.detach()
        if self.pending():
            self.wgctl(decision, "--all", "--yes")
        self.host(
            f"""git gc -q --prune=now; git fsck --no-dangling; test -z "$(git status --porcelain)"
            test "$(git log --format=%s tag-{name} | xargs)" = 'two one first'"""
        )
        if decision == "approve":
            self.assertEqual(self.host("git rev-parse HEAD").stdout, tip)
        else:
            self.assertNotIn(MARK, self.host("git log --all --reflog -p").stdout)
        self.host("git switch -q main")

    def test_a_decision_that_is_cut_off_can_be_repeated(self) -> None:
        dice = random.Random(setting("SEED", 1))
        for decision in ("reject", "approve"):
            for _ in range(setting("COMMIT_KILLS", 3)):
                self.kill_during(decision, round(dice.uniform(0.005, 0.08), 6))


def add_seed(seed: int) -> None:
    setattr(Commits, f"test_seed_{seed}", lambda self: self.play(seed, False))
    if seed % 3 != 1:
        setattr(Commits, f"test_seed_{seed}_in_a_reftable", lambda self: self.play(seed, True))


for each in range(setting("SEED", 1), setting("SEED", 1) + setting("COMMIT_SEEDS", 3)):
    add_seed(each)
