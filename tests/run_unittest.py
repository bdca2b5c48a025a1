"""Runs a folder's unittest files side by side, and prints a line for each test, as tests/run reads them."""

from __future__ import annotations

import argparse
import multiprocessing
import os
import re
import sys
import textwrap
import unittest
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

# The workers inherit this and get only an index, since a test need not be fit for pickling.
tests: list[unittest.TestCase] = []


def flatten(suite: unittest.TestSuite) -> Iterator[unittest.TestCase]:
    for member in suite:
        yield from flatten(member) if isinstance(member, unittest.TestSuite) else [member]


def run_test(index: int) -> str:
    test, result = tests[index], unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    if not result.wasSuccessful():
        details = "".join(f"{part}\n{trace}" for part, trace in result.errors + result.failures)
        return f"FAIL  {test.id()}\n{textwrap.indent(details, '    ')}"
    if result.skipped:
        return f"SKIP  {test.id()}: {result.skipped[0][1]}"
    return f"ok    {test.id()}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder")
    parser.add_argument("-k", default="", metavar="REGEX", help="only tests whose name matches")
    parser.add_argument("-j", type=int, default=os.cpu_count(), metavar="N", help="tests at once")
    options = parser.parse_args()
    sys.path.insert(0, str(Path(__file__).resolve().parent / "e2e"))
    found = flatten(unittest.TestLoader().discover(options.folder))
    tests.extend(test for test in found if re.search(options.k, test.id()))
    passed = failed = 0
    with ProcessPoolExecutor(options.j, multiprocessing.get_context("fork")) as pool:
        for report in pool.map(run_test, range(len(tests))):
            passed, failed = passed + report.startswith("ok"), failed + report.startswith("FAIL")
            print(report.encode(errors="backslashreplace").decode(), flush=True)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed or not passed else 0


if __name__ == "__main__":
    sys.exit(main())
