"""Times `git fetch` in a run, directly and through the broker, and on the host for comparison."""

from __future__ import annotations

import random
import subprocess
import threading
from pathlib import Path

from remote_fixture import PASSWORD, GitServer
from scratch import Scratch

from .systems import COMMAND_TIMEOUT_S, BenchError, open_scratch, progress, shell

ROUNDS = 7
FILES, LINES = 1000, 200
# How many commits the remote is ahead by. Each changes five files.
SIZES = {"nothing new": 0, "20 commits": 20, "300 commits": 300}
ALL = "refs/hidden/all"
TIMED = "start=$EPOCHREALTIME; git fetch -q; echo $start $EPOCHREALTIME"


def make_remote(folder: Path) -> None:
    dice = random.Random(1)
    words = [dice.randbytes(dice.randint(1, 5)).hex() for _ in range(5000)]

    def lines(count: int) -> list[str]:
        return [" ".join(dice.choices(words, k=6)) + "\n" for _ in range(count)]

    files = [lines(LINES) for _ in range(FILES)]
    stream = []
    for number in range(max(SIZES.values()) + 1):
        stream.append(f"commit {ALL}\ncommitter t <t@example.invalid> {number + 1} +0000\ndata 1\nc\n")
        for index in dice.sample(range(FILES), 5) if number else range(FILES):
            start = dice.randrange(LINES)
            files[index][start : start + 10] = lines(20)
            text = "".join(files[index])
            stream.append(f"M 644 inline src/{index % 30}/{index}.c\ndata {len(text)}\n{text}\n")
    subprocess.run(
        ["git", "-C", folder, "fast-import", "--quiet"], input="".join(stream), text=True, check=True
    )


def fetch_seconds(scratch: Scratch, prefix: list[str], url: str) -> float:
    """Each fetch is the first of its run, in a new clone, and the sandbox's start does not count."""
    shell(scratch, 'rm -rf ws; cp -a base ws; git -C ws remote set-url origin "$URL"', URL=url)
    result = scratch.run(
        [*prefix, "bash", "-ec", TIMED], scratch.path / "ws", COMMAND_TIMEOUT_S, {"LC_ALL": "C"}
    )
    if result.returncode:
        raise BenchError(f"the fetch under {prefix} failed:\n{result.stderr[-2000:]}")
    shell(scratch, 'test "$(git -C ws rev-parse origin/main)" = "$(git -C origin.git rev-parse main)"')
    start, end = map(float, result.stdout.split())
    return end - start


def measure(rounds: int | None) -> dict[str, dict[str, list[float]]]:
    seconds: dict[str, dict[str, list[float]]] = {}
    with open_scratch() as scratch:
        for name in [name for name in scratch.env if name.lower().endswith("_proxy")]:
            del scratch.env[name]
        remote, last = scratch.path / "origin.git", max(SIZES.values())
        shell(scratch, "git init -q --bare origin.git")
        make_remote(remote)
        shell(scratch, f"git config transfer.hideRefs {ALL}; git branch main {ALL}~{last}", remote)
        shell(scratch, "git -C origin.git repack -adq; git clone -q --no-local --no-checkout origin.git base")
        server = GitServer(scratch.path)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        run = [scratch.env["WGCTL"], "run", "-q"]
        http = f"http://bot:{PASSWORD}@{server.host}/origin.git"
        # Where the broker is turned off, or not needed, the sandbox's git goes to the remote itself.
        remotes = {
            "over HTTP": (http, ["--allow-host", server.host, "--reveal", ".git/config"]),
            "by path": (str(remote), ["--ro", str(remote), "env", "-u", "GIT_CONFIG_PARAMETERS"]),
        }
        for size, count in SIZES.items():
            shell(scratch, f"git branch -f main {ALL}~{last - count}", remote)
            for way, (url, direct) in remotes.items():
                progress(f"{size} {way}")
                prefixes: dict[str, list[str]] = {"host": [], "direct": [*run, *direct], "brokered": run}
                times = seconds[f"{size} {way}"] = {name: [] for name in prefixes}
                for _ in range(rounds or ROUNDS):
                    for name, prefix in prefixes.items():
                        times[name].append(fetch_seconds(scratch, prefix, url))
        server.shutdown()
    return seconds
