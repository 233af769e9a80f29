"""The second check on resuming: do stored trials come out the same when they are run again?"""

import time
from collections.abc import Collection, Iterable
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.runs.changes import ELSEWHERE, FORCE
from trialwise.runs.ledger import Ledger
from trialwise.runs.schedule import Done, Schedule
from trialwise.tables.run_folder import TrialFile

SAMPLED_TRIALS = 3
"""Stored trials of each candidate that are run again."""
SECONDS = 1.0
"""Once the check has taken this long, each candidate gets only one rerun."""
LEAST_REPEATS, MOST_REPEATS, REPEAT_SECONDS = 4, 300, 3.0
"""A coin can fall the same way several times, so a yes or no that differs is tried more often."""


class Difference(NamedTuple):
    """The first row at which a column differs."""

    row: int
    old: Any
    new: Any


class Reruns:
    """Tells a changed simulator from one with randomness of its own."""

    def __init__(self, ledger: Ledger, schedule: Schedule, *, probe: bool) -> None:
        self._ledger, self._schedule = ledger, schedule
        self._unrepeatable = ledger.manifest.unrepeatable
        self._spent = 0.0
        self._allowance = 1.0 if probe else -np.inf
        self._probed: set[int] = set()

    def verify(self, candidates: Iterable[int]) -> None:
        """Refuse to go on if a few stored trials of these candidates do not come out the same."""
        samples = {
            candidate: self._ledger.sample(candidate, SAMPLED_TRIALS) for candidate in candidates
        }
        self._probed |= {candidate for candidate, parts in samples.items() if parts}
        for turn in range(SAMPLED_TRIALS):
            began = time.monotonic()
            parts = [parts[turn] for parts in samples.values() if turn < len(parts)]
            for done in self._run(parts):
                if self._differences(done):
                    self._confirm(done)
            took = time.monotonic() - began
            self._spent += took
            if self._spent + took > SECONDS:
                break

    def expect(self, calls: int) -> None:
        """Probes may add a fiftieth to the calls."""
        self._allowance += calls / 50

    def probe(self, done: Done, seconds: float) -> None:
        """Queue some of a new candidate's first trials again. They took this long to come."""
        candidate, start, _ = done.part
        if candidate in self._probed or self._allowance < 1 or self._unrepeatable:
            return
        calls = self._ledger.calls
        rows = done.metrics["error"].is_null().arg_true()
        count = min(SAMPLED_TRIALS, int(self._allowance))
        if not (self._probed or calls.batched or _has_fractions(done.metrics)):
            count = max(count, min(16, int(0.2 * len(done.metrics) / seconds)))
        for span in {calls.whole(start + row, start + row + 1) for row in rows.head(count)}:
            self._schedule.add(calls, TrialFile(candidate, *span), is_rerun=True)
            self._allowance -= 1
            self._probed.add(candidate)

    def compare(self, done: Done) -> None:
        """Take in a probe: whatever differs within one run is the simulator's own doing."""
        self._learn(name for name in self._differences(done) if name != "error")

    def _confirm(self, first: Done) -> None:
        """A trial differs from the stored one. If it also differs from itself, that is chance."""
        began = time.monotonic()
        for turn in range(MOST_REPEATS):
            [again] = self._run([first.part])
            if first.metrics["error"].count():  # A timeout or a crash need not come twice.
                first = again
            elif not again.metrics["error"].count():
                self._learn(differences(first.metrics, again.metrics))
            if not (found := self._differences(first)):
                return
            is_late = turn >= LEAST_REPEATS and time.monotonic() > began + REPEAT_SECONDS
            if is_late or (turn and "error" in found):
                break
            if turn and any(isinstance(new, float) and new % 1 for _, _, new in found.values()):
                break
        name, (row, old, new) = next(iter(found.items()))
        ledger = self._ledger
        now = (
            f"fails with {new:.200}" if name == "error" else f"gives {name} = {new!r}, not {old!r}"
        )
        raise InputError(
            f"{ledger.folder} holds trials of a different simulator: candidate"
            f" {ledger.names[first.part.candidate]!r} on scenario"
            f" {ledger.scenarios['scenario'][first.part.start + row]} now {now}. Something that it"
            f" uses has changed. {ELSEWHERE}. {FORCE}."
        )

    def _run(self, parts: list[TrialFile]) -> list[Done]:
        work = self._schedule.work(self._ledger.calls, parts, is_rerun=True)
        return sorted(work, key=lambda done: done.part)

    def _differences(self, done: Done) -> dict[str, Difference]:
        if error := done.metrics["error"][0]:
            return {"error": Difference(0, None, error)}
        stored = self._ledger.metrics([done.part])
        return differences(stored, done.metrics, ignoring=self._unrepeatable)

    def _learn(self, names: Iterable[str]) -> None:
        self._unrepeatable += [name for name in names if name not in self._unrepeatable]


def differences(
    old: pl.DataFrame, new: pl.DataFrame, ignoring: Collection[str] = ()
) -> dict[str, Difference]:
    """The columns that differ.

    The last digits of a float vary between processors and versions of a library.
    """
    found: dict[str, Difference] = {}
    if old.equals(new):
        return found
    for column in pl.concat([old, new], how="diagonal_relaxed"):
        before, after = column[: len(old)], column[len(old) :]
        unequal = before.ne_missing(after)
        if column.dtype.is_float() and unequal.any():
            tolerance = 1e-5 if column.dtype == pl.Float32 else 1e-9
            unequal &= ~pl.Series(np.isclose(before.to_numpy(), after.to_numpy(), tolerance, 0))
        if unequal.any() and column.name not in ignoring:
            row = unequal.arg_true()[0]
            found[column.name] = Difference(row, before[row], after[row])
    return found


def _has_fractions(metrics: pl.DataFrame) -> bool:
    return any(column.dtype.is_float() and (column % 1 > 0).any() for column in metrics)
