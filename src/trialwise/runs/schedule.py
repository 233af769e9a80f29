"""Cut the missing trials into jobs, keep a pool busy with them, and store what comes back."""

import heapq
import math
import time
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

import polars as pl

from trialwise.runs.ledger import Ledger
from trialwise.runs.pools import Pending, Pool
from trialwise.runs.trials import Job, Outcome, Simulator
from trialwise.tables.run_folder import TrialFile

MOST_CALLS = 2000
MOST_ROWS = 500_000
MOST_DEATHS = 3
DIED = f"WorkerDied: its worker crashed or was killed {MOST_DEATHS} times"


class Stretch(NamedTuple):
    """Consecutive calls for one candidate. Earlier ones sort first, so candidates keep abreast."""

    start: int
    stop: int
    candidate: int
    deaths: int = 0


@dataclass(frozen=True)
class Tick:
    """News for the progress bar."""

    slots: int
    trials: int = 0
    errors: Sequence[str] = ()


class Schedule:
    """The work that is left. It counts in calls of the simulator: trials, or else batches."""

    def __init__(self, ledger: Ledger, simulate: Simulator, settings: Mapping[str, Any]) -> None:
        self._ledger = ledger
        self._simulate = simulate
        self._settings = [settings.get(name) for name in ledger.manifest.candidates]
        self._batch = ledger.manifest.batch
        count = ledger.manifest.scenarios
        self._edges = [*ledger.manifest.batch_starts, count] if self._batch else range(count + 1)
        self._columns = {c.name: c.to_numpy() for c in ledger.scenarios} if self._batch else {}
        missing = ledger.missing(list(settings))
        self.trials = sum(part.stop - part.start for part in missing)
        self._waiting = sorted(
            Stretch(bisect_left(self._edges, start), bisect_left(self._edges, stop), candidate)
            for candidate, start, stop in missing
        )

    def work(self, pool: Pool) -> Iterator[Tick]:
        """Do all of it, with news at least once a second while workers are busy."""
        began = time.monotonic()
        running: dict[Pending, Stretch] = {}
        ended: SimpleQueue[Pending] = SimpleQueue()
        while self._waiting or running:
            slots = pool.slots()
            while self._waiting and len(running) < slots:
                stretch = self._take(slots)
                # A kill loses about a twentieth of the work so far, and long runs make few files.
                seconds = min(max((time.monotonic() - began) / 20, 0.5), 60)
                job = Job(
                    self._calls(stretch), self._ledger.manifest.rng, bool(self._batch), seconds
                )
                future = pool.submit(job, self._simulate, self._settings[stretch.candidate])
                running[future] = stretch
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=1)
            except Empty:
                yield Tick(slots)
            else:
                yield self._settle(running.pop(future), pool.collect(future), slots)

    def _take(self, slots: int) -> Stretch:
        """The next job. Jobs shrink towards the end, so that the workers finish together."""
        share = math.ceil(sum(stop - start for start, stop, *_ in self._waiting) / slots)
        size = min(share, MOST_CALLS, math.ceil(MOST_ROWS / (self._batch or 1)))
        stretch = heapq.heappop(self._waiting)
        cut = min(stretch.start + size, stretch.stop)
        self._put_back(stretch._replace(start=cut))
        return stretch._replace(stop=cut)

    def _put_back(self, stretch: Stretch) -> None:
        if stretch.start < stretch.stop:
            heapq.heappush(self._waiting, stretch)

    def _calls(self, stretch: Stretch) -> list[tuple[str, Any]]:
        """Each call's label and scenario, which is its bare label if it has no other column."""
        table = self._ledger.scenarios
        if self._batch:
            bounds = pairwise(self._edges[stretch.start : stretch.stop + 1])
            rows = [{name: c[a:b] for name, c in self._columns.items()} for a, b in bounds]
            labels = [row["scenario"][0] for row in rows]
        else:
            rows = table[stretch.start : stretch.stop].to_dicts()
            labels = [row["scenario"] for row in rows]
        scenarios = rows if table.width > 1 else [row["scenario"] for row in rows]
        return list(zip(map(str, labels), scenarios, strict=True))

    def _settle(self, stretch: Stretch, outcomes: list[Outcome] | None, slots: int) -> Tick:
        """Store a job's outcomes, and queue the calls that it did not get to."""
        start, stop, candidate, deaths = stretch
        if outcomes is None and stop - start > 1:
            # Halving finds the call that kills its worker, if there is one.
            middle = (start + stop) // 2
            self._put_back(Stretch(start, middle, candidate))
            self._put_back(Stretch(middle, stop, candidate))
            return Tick(slots)
        if outcomes is None and deaths + 1 < MOST_DEATHS:
            self._put_back(stretch._replace(deaths=deaths + 1))
            return Tick(slots)
        outcomes = outcomes or [{"error": DIED}]
        edges = self._edges[start : start + len(outcomes) + 1]
        metrics = _stack(outcomes, edges) if self._batch else _tabulate(outcomes)
        self._ledger.store(TrialFile(candidate, edges[0], edges[-1]), metrics)
        self._put_back(Stretch(start + len(outcomes), stop, candidate))
        return Tick(slots, len(metrics), metrics["error"].drop_nulls().to_list())


def _tabulate(outcomes: list[Outcome]) -> pl.DataFrame:
    names = dict.fromkeys(name for outcome in outcomes for name in outcome if name != "error")
    columns = [
        pl.Series(name, [outcome.get(name) for outcome in outcomes], strict=False) for name in names
    ]
    errors = pl.Series("error", [outcome.get("error") for outcome in outcomes], pl.String)
    return pl.DataFrame([*columns, errors])


def _stack(outcomes: list[Outcome], edges: Sequence[int]) -> pl.DataFrame:
    batches = []
    for outcome, (start, stop) in zip(outcomes, pairwise(edges), strict=True):
        errors = pl.Series([outcome.get("error")], dtype=pl.String).new_from_index(0, stop - start)
        batches.append(pl.DataFrame(outcome | {"error": errors}, strict=False))
    return pl.concat(batches, how="diagonal_relaxed")
