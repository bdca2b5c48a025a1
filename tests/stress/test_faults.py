"""Each call on a file fails in turn, and the power goes at each sync.

$WG_STRESS_FAULTS and $WG_STRESS_CUTS say how many of each to try in each piece of work; -1 is all.
"""

from __future__ import annotations

import contextlib
import itertools
import os
import random
import sys
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import work
from disk import Disk, Image, Survives, restore
from faults import Call, Faults, Mode
from fixture import Fixture
from session import Account, Refused, Session
from stress import setting

T = TypeVar("T")

SEED, FAULTS, CUTS = setting("SEED", 1), setting("FAULTS", 6), setting("CUTS", 4)
BOOT = Path("/proc/sys/kernel/random/boot_id").read_bytes().strip()


@dataclass
class Cut:
    account: Account
    images: tuple[Image, Image]  # of the workspace and of the store
    words: str


def first(count: int, items: list[T]) -> list[T]:
    return items if count < 0 else items[:count]


class Trials(Fixture):
    test_timeout = 86400 if min(FAULTS, CUTS) < 0 else 240 + 5 * (FAULTS + CUTS)
    command_timeout = 30

    def setUp(self) -> None:
        super().setUp()
        self.addCleanup(os.umask, os.umask(0o022))
        self.faults = Faults(self.scratch / "faults", (self.ws, self.home))
        self.env["ASAN_OPTIONS"] += ":verify_asan_link_order=0"
        self.dice = random.Random(f"{SEED} {self.id()}")
        self.tally = Counter[str]()
        self.breaches = defaultdict[str, list[str]](list)

    @contextlib.contextmanager
    def session(self) -> Iterator[Session]:
        session = Session(self, self.faults.env)
        try:
            yield session
        finally:
            session.kill()

    @contextlib.contextmanager
    def noting_cuts(self, cuts: list[list[Cut]], session: Session) -> Iterator[None]:
        """Adds the ways in which the power may go to the list, before each sync and at the end."""
        tops = (self.ws, self.state_home)
        disk = Disk(*tops)

        def note_cuts() -> None:
            account = session.account.copy()
            disk.look()
            host, store = ({each: disk.image(top, each) for each in Survives} for top in tops)
            cuts.append(
                [
                    Cut(account, (host[a], store[b]), f"the workspace has {a.value}, the store {b.value}")
                    for a, b in itertools.product(Survives, Survives)
                ]
            )

        def synced(inode: int) -> None:
            note_cuts()
            disk.sync(inode)

        with contextlib.closing(disk), self.faults.hearing_syncs(synced):
            yield
            note_cuts()

    def check_after_cut(self, session: Session, cut: Cut) -> None:
        session.kill()
        session.account = replace(cut.account.copy(), replaced=frozenset())
        for image, top in zip(cut.images, (self.ws, self.state_home), strict=True):
            restore(image, top)
        for heads in self.state_home.glob("writeguard/*/log/heads"):
            heads.write_bytes(heads.read_bytes().replace(BOOT, b"0" * len(BOOT)))
        session.check_next_mount()

    def note_breach(self, breach: Exception, cause: str) -> None:
        self.tally["breaches"] += 1
        self.breaches[str(breach).replace(str(self.scratch), "$S").strip()].append(cause)

    def conclude(self, is_asked_for: bool) -> None:
        if is_asked_for:
            print(f"{self.id()}: {dict(self.tally)}", file=sys.stderr)
        lines = [
            f"{what}\n" + "".join(f"  {each}\n" for each in where[:3])
            for what, where in self.breaches.items()
        ]
        if lines:
            self.fail(f"seed {SEED}\n" + "".join(lines))


class FailingCalls(Trials):
    def attempt(self, piece: work.Work, mode: Mode, call: Call | None = None) -> str:
        """After a failed sync, only a power cut shows whether the step was right to report success."""
        cuts: list[list[Cut]] = []
        is_sync = call and "sync" in call.name and piece in work.DURABLE
        with self.session() as session:
            with self.noting_cuts(cuts, session) if is_sync else contextlib.nullcontext():
                steps = piece(session)
                next(steps)
                try:
                    with self.faults.armed(mode, call):
                        next(steps, None)
                    outcome = "went on"
                except (OSError, Refused) as error:
                    if not call or isinstance(error, TimeoutError):
                        raise
                    outcome = "stopped with an error"
            session.check_host()
            if session.daemon:
                session.check_guards()
                session.stop()
            session.check_next_mount()
            if is_sync:
                self.check_after_cut(session, cuts[-1][0])
        return outcome

    def in_turn(self, calls: list[Call]) -> list[tuple[Call, Mode]]:
        """A short run tries many places in the code before it tries one again."""
        trials = list(itertools.product(calls, (Mode.ONCE, Mode.SAME_KIND, Mode.EVERY_KIND)))
        self.dice.shuffle(trials)
        turns = defaultdict[object, Iterator[int]](itertools.count)

        def repetitions(trial: tuple[Call, Mode]) -> int:
            """The fewer frames it takes to tell a call from all before it, the sooner it comes."""
            call, mode = trial
            frames = call.stack.split()
            seen = [next(turns[mode, *frames[:depth], depth]) for depth in range(1, 49)]
            return sum(map(bool, seen)) + seen[-1]

        return sorted(trials, key=repetitions)

    def run_work(self, piece: work.Work) -> None:
        self.attempt(piece, Mode.LIST)
        calls = self.faults.calls()
        self.tally.update(calls=len(calls), stacks=len({call.site for call in calls}))
        for tried, (call, mode) in enumerate(self.in_turn(calls)):
            # The scheduler may keep a call from coming again, so a few more are tried if none has.
            if 0 <= FAULTS <= tried and (tried > self.tally["not reached"] or tried >= FAULTS + 6):
                break
            try:
                outcome = self.attempt(piece, mode, call)
            except (AssertionError, OSError, Refused) as breach:
                self.note_breach(breach, f"{mode.name} {(self.faults.calls() or [call])[0]}")
            else:
                self.tally[outcome if self.faults.calls() else "not reached"] += 1
        self.conclude("WG_STRESS_FAULTS" in os.environ)
        self.assertGreater(self.tally["went on"] + self.tally["stopped with an error"], 0, "no call failed")

    def test_a_truncation_whose_reply_fails_is_not_published(self) -> None:
        self.attempt(work.saving_in_place, Mode.LIST)
        calls = [call for call in self.faults.calls() if "stat" in call.name and "/blobs/" in call.path]
        outcomes = [self.attempt(work.saving_in_place, Mode.ONCE, call) for call in calls[:8]]
        self.assertIn("stopped with an error", outcomes)


class PowerCuts(Trials):
    def run_work(self, piece: work.Work) -> None:
        cuts: list[list[Cut]] = []
        with self.session() as session:
            with self.noting_cuts(cuts, session):
                steps = piece(session)
                next(steps)
                cuts.clear()
                next(steps, None)
            self.tally.update(syncs=len(cuts) - 1)
            self.assertGreater(self.tally["syncs"], 0)
            # Of equal images, the latest has the most to answer for.
            distinct = {cut.images: (syncs, cut) for syncs, ways in enumerate(cuts) for cut in ways}
            last = distinct.pop(cuts[-1][0].images)
            for syncs, cut in first(CUTS, [last, *self.dice.sample(list(distinct.values()), len(distinct))]):
                self.tally["cuts"] += 1
                cut.account.kept |= cut.account.overwritten  # as no call has failed
                try:
                    self.check_after_cut(session, cut)
                except (AssertionError, OSError, Refused) as breach:
                    self.note_breach(breach, f"after {syncs} syncs, {cut.words}")
        self.conclude("WG_STRESS_CUTS" in os.environ)


for kind, pieces in ((FailingCalls, work.ALL), (PowerCuts, work.DURABLE)):
    for piece in pieces:
        setattr(kind, f"test_{piece.__name__}", lambda self, piece=piece: self.run_work(piece))
del kind
