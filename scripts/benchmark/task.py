"""Times one whole task in each sandbox: start, search, edit, build and commit."""

from __future__ import annotations

import json
import subprocess
from pathlib import Path

from .cold import IDLE_S
from .systems import BARE, OURS, open_scratch, progress, shell
from .workloads import SEED, UNIT

ROUNDS = 7
PEERS = {"srt": "@anthropic-ai/sandbox-runtime", "codex": "@openai/codex"}

TASK = """
git status -s
rg -l 'pthread_mutex_lock' tree >/dev/null
echo '/* one more line */' >>tree/stdio.h
mkdir -p out; g++ -std=c++17 -O1 -Itree -c unit.cc -o out/unit.o
git commit -qam edit
"""

# Each lets the task write the workspace, its gitdir and temporary files, and gives it no network.
SANDBOXES = {
    BARE: "",
    OURS: '"$WGCTL" run -q --',
    "sandbox-runtime": '"$PEERS/srt" --settings "$S/srt.json" --',
    "Codex's sandbox": '"$PEERS/codex" sandbox --permission-profile task --',
}
SRT_SETTINGS = {
    "network": {"allowedDomains": [], "deniedDomains": []},
    "filesystem": {"denyRead": [], "allowWrite": [".", "/tmp"], "denyWrite": []},
}
CODEX_SETTINGS = """
check_for_update_on_startup = false
default_permissions = "task"
analytics.enabled = false
[permissions.task.filesystem]
":root" = "read"
"/tmp" = "write"
"{workspace}" = "write"
"{workspace}/.git" = "write"
"""


def install_peers(prefix: Path) -> None:
    if missing := [
        package for name, package in PEERS.items() if not (prefix / "node_modules/.bin" / name).exists()
    ]:
        progress(f"installing {' and '.join(missing)} in {prefix}")
        subprocess.run(["npm", "install", "--silent", "--prefix", prefix, *missing], check=True)


def measure(prefix: Path, rounds: int | None) -> dict[str, dict[str, list[float]]]:
    pauses = {"a whole task": 0, f"the same after {IDLE_S} s, which do not count": IDLE_S}
    seconds: dict[str, dict[str, list[float]]] = {title: {name: [] for name in SANDBOXES} for title in pauses}
    with open_scratch() as scratch:
        progress("making the tree")
        workspace = scratch.path / "seed"
        scratch.env.update(PEERS=str(prefix / "node_modules/.bin"), TMPDIR="/tmp")
        (scratch.path / "srt.json").write_text(json.dumps(SRT_SETTINGS))
        (scratch.path / "home/.codex").mkdir()
        (scratch.path / "home/.codex/config.toml").write_text(CODEX_SETTINGS.format(workspace=workspace))
        shell(scratch, SEED)
        (workspace / "task.sh").write_text(f'sleep "$1"{TASK}')
        shell(scratch, f"{UNIT}; git add -A; git commit -qm task; sleep 1.1; git status -s; sync", workspace)
        for title, pause in pauses.items():
            progress(title)
            for _ in range(rounds or ROUNDS):
                for name, sandbox in SANDBOXES.items():
                    seconds[title][name].append(
                        shell(scratch, f"{sandbox} bash -e task.sh {pause}", workspace) - pause
                    )
    return seconds
