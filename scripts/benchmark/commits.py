"""Times git's everyday commands in a long history, on two mounts side by side: with this wgctl, and with
either another one or `history = report`. Verifying its pack is compared with `git index-pack`."""

from __future__ import annotations

import statistics
from collections.abc import Iterator

from scratch import Scratch

from .systems import open_scratch, progress, shell

SIDES = ("baseline", "writeguard")
VERIFYING = "verify, to index-pack"
FILES_PER_FOLDER = 100

# What the host does first, in the real folder, and what is then timed in the mount.
WORK = {
    "commit": ("", "echo $ROUND >>group-0/module-1/file-1.c; git commit -qam $ROUND"),
    "rebase of 100 commits": (
        "git switch -q main; echo $ROUND >>README; git add README; git commit -qm up; git switch -q topic",
        "git rebase -q main",
    ),
    "fetch of 100 commits": (
        "git -C ../remote.git branch -f main all~$((2000 - 100 * ROUND))",
        "git fetch -q origin",
    ),
}


def path_of(number: int) -> str:
    folder, name = divmod(number, FILES_PER_FOLDER)
    return f"group-{folder // 25}/module-{folder % 25}/file-{name}.c"


def history(branch: str, numbers: range, files: int) -> Iterator[str]:
    """For `git fast-import`: the first commit adds all files, and each later one changes one."""
    for number in numbers:
        yield f"commit refs/heads/{branch}\ncommitter t <t> {1500000000 + 60 * number} +0000\ndata 1\nx\n"
        for file in range(files) if number == 0 else [number * 7919 % files]:
            text = f"{file} {number}\n"
            yield f"M 100644 inline {path_of(file)}\ndata {len(text)}\n{text}"
        if number % 100 == 0:
            yield f"reset refs/tags/v{number}\nfrom refs/heads/{branch}\n"


def topic() -> Iterator[str]:
    yield "reset refs/heads/topic\nfrom refs/heads/main\n"
    for number in range(100):
        yield "commit refs/heads/topic\ncommitter t <t> 1700000000 +0000\ndata 1\nx\n"
        yield f"M 100644 inline topic-{number}\ndata 2\n0\n"


def prepare(scratch: Scratch, commits: int, files: int) -> None:
    """The clone takes over the remote's first pack as it is, which saves making another."""
    (scratch.path / "old").write_text("".join(history("main", range(commits), files)))
    later = history("all", range(commits, commits + 2000), files)
    (scratch.path / "new").write_text("".join(["reset refs/heads/all\nfrom refs/heads/main\n", *later]))
    (scratch.path / "topic").write_text("".join(topic()))
    shell(
        scratch,
        """git init -q --bare remote.git; git -C remote.git fast-import --quiet <old
        git clone -q remote.git baseline; git -C remote.git fast-import --quiet <new; rm old new
        cd baseline; git config remote.origin.url ../remote.git; git config remote.origin.tagOpt --no-tags
        git config remote.origin.fetch +refs/heads/main:refs/remotes/origin/main
        git fast-import --quiet <../topic; git switch -q topic
        cd ..; cp -a baseline writeguard; mkdir -p report/writeguard""",
    )
    (scratch.path / "report/writeguard/policy.ini").write_text("[policy]\nhistory = report\n")


def measure_verifying(scratch: Scratch, rounds: int) -> dict[str, list[float]]:
    """A pack is verified when its index gets its name. Both sides use the git that writeguard chooses."""
    seconds: dict[str, list[float]] = {side: [] for side in SIDES}
    for number in range(rounds):
        into = f"verify-{number}.git/objects/pack"
        shell(
            scratch,
            f"""git init -q --bare writeguard/verify-{number}.git
            pack=$(ls -S baseline/.git/objects/pack/*.pack | head -1)
            cp $pack writeguard/{into}/pack-a.pack; cp ${{pack%pack}}idx writeguard/{into}/tmp_idx""",
        )
        timed = {
            "baseline": f"PATH=/usr/bin:$PATH git index-pack -o made.idx writeguard/{into}/pack-a.pack",
            "writeguard": f"cd writeguard.mnt/{into}; mv tmp_idx pack-a.idx",
        }
        for side in reversed(SIDES) if number % 2 else SIDES:
            seconds[side].append(shell(scratch, timed[side]))
        shell(scratch, f"cmp made.idx writeguard/{into}/pack-a.idx; rm -rf made.idx writeguard/verify-*")
    return seconds


def measure(commits: int, files: int, rounds: int, against: str | None) -> dict[str, dict[str, list[float]]]:
    programs = {
        "baseline": f"'{against}'" if against else 'XDG_CONFIG_HOME="$S/report" "$WGCTL"',
        "writeguard": '"$WGCTL"',
    }
    seconds: dict[str, dict[str, list[float]]] = {name: {side: [] for side in SIDES} for name in WORK}
    with open_scratch() as scratch:
        progress(f"making {commits} commits and {files} files")
        prepare(scratch, commits, files)
        for side in SIDES:
            shell(
                scratch, f"{programs[side]} mount {side} {side}.mnt; sleep 1.1; git -C {side}.mnt status -s"
            )
        for name, (first, timed) in WORK.items():
            progress(name)
            for number in range(1, min(rounds, 20) + 1):
                for side in SIDES if number % 2 else reversed(SIDES):
                    view = scratch.path / f"{side}.mnt"
                    shell(scratch, first, scratch.path / side, ROUND=str(number))
                    shell(scratch, "sleep 0.2; git status -s", view)
                    seconds[name][side].append(shell(scratch, timed, view, ROUND=str(number)))
        progress(VERIFYING)
        seconds[VERIFYING] = measure_verifying(scratch, min(rounds, 3))
        for side in SIDES:
            shell(
                scratch, f"{programs[side]} -C {side} status --exit-code; {programs[side]} unmount {side}.mnt"
            )
    return seconds


def render(seconds: dict[str, dict[str, list[float]]]) -> str:
    lines = [f"{'median':24}{'baseline':>12}{'writeguard':>12}{'ratio':>8}"]
    for name, sides in seconds.items():
        old, new = (statistics.median(sides[side]) for side in SIDES)
        lines.append(f"{name:24}{old * 1000:9.1f} ms{new * 1000:9.1f} ms{new / old:8.2f}")
    return "\n".join(lines)
