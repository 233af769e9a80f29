"""Cut trials into jobs, keep a pool busy with them, and hand back what they give."""

import heapq
import math
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from queue import Empty, SimpleQueue
from typing import NamedTuple

import polars as pl

from trialwise.errors import InputError
from trialwise.runs.packing import Payload
from trialwise.runs.pools import Pending, Pool
from trialwise.runs.scenarios import Calls
from trialwise.runs.trials import Job, Outcome, Result
from trialwise.tables.run_folder import TrialFile

MOST_CALLS = 2000
MOST_ROWS = 500_000
MOST_DEATHS = 3


class Stretch(NamedTuple):
    """Consecutive calls for one candidate. Earlier ones sort first, so candidates keep abreast."""

    start: int
    stop: int
    candidate: int
    is_rerun: bool = False
    deaths: int = 0


class Done(NamedTuple):
    """Finished trials."""

    part: TrialFile
    metrics: pl.DataFrame
    is_rerun: bool


@dataclass(frozen=True)
class Crew:
    """A pool, and what all the jobs that it gets have in common."""

    pool: Pool
    token: str
    timeout: float | None
    began: float

    def seconds(self) -> float:
        """How long work may go unsaved.

        A kill loses about a twentieth of the work so far, and long runs make few files.
        """
        return min(max((time.monotonic() - self.began) / 20, 0.5), 60)


class Schedule:
    """The work that is left. It counts in calls of the simulator: trials, or else batches."""

    def __init__(
        self, crew: Crew, seed: int, payloads: Mapping[int, Payload], on_idle: Callable[[int], None]
    ) -> None:
        self._crew = crew
        self._seed = seed
        self._payloads = payloads
        self._on_idle = on_idle
        self._waiting: list[Stretch] = []
        self._dead_in_a_row = 0
        self._survivor: Stretch | None = None
        self._death = ""
        self.has_lost_a_worker = False

    def add(self, calls: Calls, part: TrialFile, *, is_rerun: bool = False) -> None:
        """Queue the calls that hold these trials. `work` may be under way."""
        self._put_back(Stretch(*calls.covering(part.start, part.stop), part.candidate, is_rerun))

    def work(
        self, calls: Calls, parts: Iterable[TrialFile], *, is_rerun: bool = False
    ) -> Iterator[Done]:
        """Run these trials. In each second without a result, `on_idle` gets the pool's slots."""
        for part in parts:
            self.add(calls, part, is_rerun=is_rerun)
        crew = self._crew
        running: dict[Pending, Stretch] = {}
        ended: SimpleQueue[Pending] = SimpleQueue()
        while self._waiting or running:
            slots = crew.pool.slots()
            # An adaptive cluster starts workers only for the jobs that it holds.
            while self._waiting and len(running) < (slots or 2):
                stretch = self._take(slots or 2, calls.largest)
                arguments = calls.between(stretch.start, stretch.stop)
                job = Job(
                    arguments, self._seed, calls.batched, crew.seconds(), crew.timeout, crew.token
                )
                future = crew.pool.submit(job, self._payloads[stretch.candidate])
                running[future] = stretch
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=1)
            except Empty:
                self._on_idle(slots)
            else:
                yield from self._settle(calls, running.pop(future), crew.pool.collect(future))
                self._stop_if_hopeless(slots)

    def _take(self, slots: int, batch: int) -> Stretch:
        """The next job. Jobs shrink towards the end, so that the workers finish together."""
        share = math.ceil(sum(stop - start for start, stop, *_ in self._waiting) / slots)
        size = min(share, MOST_CALLS, math.ceil(MOST_ROWS / batch))
        if self._dead_in_a_row:  # Try elsewhere: deadly scenarios may lie together.
            self._waiting.sort(key=lambda it: (it.is_rerun, it.deaths, it.stop - it.start))
            stretch = self._waiting.pop()
            heapq.heapify(self._waiting)
            middle = (stretch.start + stretch.stop) // 2
            self._put_back(stretch._replace(stop=middle))
            stretch = stretch._replace(start=middle)
        else:
            stretch = heapq.heappop(self._waiting)
        cut = min(stretch.start + size, stretch.stop)
        self._put_back(stretch._replace(start=cut))
        return stretch._replace(stop=cut)

    def _put_back(self, stretch: Stretch) -> None:
        if stretch.start < stretch.stop:
            heapq.heappush(self._waiting, stretch)

    def _settle(self, calls: Calls, stretch: Stretch, result: Result) -> Iterator[Done]:
        """Hand on a job's outcomes, and queue the calls that it did not get to."""
        outcomes, death, is_killed = result
        self.has_lost_a_worker |= is_killed or death is not None
        if len(outcomes) > is_killed:
            self._survivor = Stretch(stretch.start, stretch.start + 1, stretch.candidate, True)
            self._dead_in_a_row = 0
        rest = stretch._replace(start=stretch.start + len(outcomes))
        if death and rest.start < rest.stop:
            if stretch.deaths + 1 < MOST_DEATHS:
                self._put_back(rest._replace(stop=rest.start + 1, deaths=stretch.deaths + 1))
            else:
                outcomes.append({"error": f"WorkerDied: its worker {death}, {MOST_DEATHS} times"})
                self._dead_in_a_row += 1
                self._death = death
            rest = rest._replace(start=rest.start + 1)
        self._put_back(rest)
        if outcomes:
            edges = calls.edges[stretch.start : stretch.start + len(outcomes) + 1]
            metrics = _stack(outcomes, edges) if calls.batched else _tabulate(outcomes)
            yield Done(TrialFile(stretch.candidate, edges[0], edges[-1]), metrics, stretch.is_rerun)

    def _stop_if_hopeless(self, slots: int) -> None:
        """After a streak of deaths, a call that once survived shows whether any still can.

        Crashes come back sooner than results, so more workers need a longer streak.
        """
        streak = 3 + slots
        if self._dead_in_a_row >= streak and self._survivor:
            self._put_back(self._survivor)
            self._survivor, self._dead_in_a_row = None, 1
        elif self._dead_in_a_row >= streak:
            raise InputError(
                "Trial after trial has killed its worker, which"
                f" {self._death}. Mend the simulator and run again: finished trials are saved."
                " To debug it in this process, use `workers=1`."
            )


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
