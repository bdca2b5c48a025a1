"""Runs a build's Check programs side by side, and prints a line for each test, as tests/run reads them."""

from __future__ import annotations

import argparse
import json
import os
import re
import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

RESULT = re.compile(r"^\S+:\d+:([PFE]):\w+:(\w+):\d+: .*$", re.M)


def run_program(program: dict[str, Any]) -> dict[str, str]:
    """For each test, what went wrong or nothing. The rows of a table make one test."""
    result = subprocess.run(
        program["cmd"],
        env={"UBSAN_OPTIONS": "halt_on_error=1:print_stacktrace=1", **os.environ, "CK_VERBOSITY": "verbose"},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        check=False,
    )
    troubles: dict[str, str] = {}
    for line in RESULT.finditer(result.stdout):
        name = f"{program['name']}/{line[2]}"
        troubles[name] = troubles.get(name, "") + ("" if line[1] == "P" else f"{line[0]}\n")
    if result.returncode or not troubles:
        culprit = next((name for name, trouble in troubles.items() if trouble), program["name"])
        troubles[culprit] = f"{troubles.get(culprit, '')}exit status {result.returncode}\n{result.stderr}"
    return troubles


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path)
    parser.add_argument("-k", default="", metavar="REGEX", help="only programs whose name matches")
    parser.add_argument("-j", type=int, default=os.cpu_count(), metavar="N", help="programs at once")
    options = parser.parse_args()
    programs = json.loads((options.build / "meson-info/intro-tests.json").read_text())
    passed = failed = 0
    with ThreadPoolExecutor(options.j) as pool:
        for troubles in pool.map(run_program, (p for p in programs if re.search(options.k, p["name"]))):
            for name, trouble in troubles.items():
                passed, failed = passed + (not trouble), failed + bool(trouble)
                print(f"FAIL  {name}\n{textwrap.indent(trouble, '    ')}" if trouble else f"ok    {name}")
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
