"""Host and agent commit to one branch at the same time."""

from __future__ import annotations

from concurrent.futures import ThreadPoolExecutor

from fixture import Fixture

COMMITS = 200

# Both sides race for the index, the branch and the reflogs. Any failure but a lost race ends the loop.
# Git takes no lock on COMMIT_EDITMSG, so commits are told apart by their author.
LOOP = """
for n in $(seq {commits}); do
    echo $n >{side}.txt
    export GIT_AUTHOR_NAME="{side} $n"
    SECONDS=0
    until said=$({{ git add {side}.txt && git commit -q --allow-empty{{,-message}} -m a; }} 2>&1); do
        [[ $said == *lock* ]] && ((SECONDS < 120)) || {{ echo "$said" >&2; exit 1; }}
    done
done
"""


class Race(Fixture):
    command_timeout = 400
    test_timeout = 450

    def test_no_commit_is_lost(self) -> None:
        self.host("git config gc.auto 0; git config maintenance.auto false")
        self.mount()
        with ThreadPoolExecutor() as pool:
            sides = {"host": self.host, "agent": self.agent}
            for done in [
                pool.submit(run, LOOP.format(commits=COMMITS, side=side)) for side, run in sides.items()
            ]:
                done.result()

        subjects = self.host("git log --reverse --format=%an").stdout.splitlines()
        for side in sides:
            made = [subject for subject in subjects if subject.startswith(side)]
            self.assertEqual(made, [f"{side} {n}" for n in range(1, COMMITS + 1)])
        self.assertEqual(self.agent("git rev-parse HEAD").stdout, self.host("git rev-parse HEAD").stdout)
        self.host("git fsck --strict; test -z \"$(find .git -name '*.lock')\"")
        self.assertEqual(self.pending(), [])

    def test_the_hosts_lock_keeps_the_agent_out(self) -> None:
        self.mount()
        self.agent("git status")
        self.host("touch .git/index.lock")
        self.assertIn("index.lock", self.agent("echo a >a; git add a", status=128).stderr)
        self.agent("rm -f .git/index.lock", status=1)
        self.host("rm .git/index.lock")
        self.agent("git add a")
