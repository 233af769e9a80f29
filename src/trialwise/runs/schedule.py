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
"""In one job."""
MOST_ROWS = 500_000
"""In one job of batches, whose arguments and results are held in memory."""
MOST_DEATHS = 3
"""Workers that one call may kill before it is recorded as an error."""


class CallRange(NamedTuple):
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
class Execution:
    """A pool, and what all the jobs that it gets have in common."""

    pool: Pool
    run_id: str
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
        self,
        execution: Execution,
        seed: int,
        payloads: Mapping[int, Payload],
        on_idle: Callable[[int], None],
    ) -> None:
        self._execution = execution
        self._seed = seed
        self._payloads = payloads
        self._on_idle = on_idle
        self._waiting: list[CallRange] = []
        self._dead_in_a_row = 0
        self._survivor: CallRange | None = None
        self._death = ""
        self.has_lost_a_worker = False

    def add(self, calls: Calls, part: TrialFile, *, is_rerun: bool = False) -> None:
        """Queue the calls that hold these trials. `work` may be under way."""
        self._put_back(CallRange(*calls.covering(part.start, part.stop), part.candidate, is_rerun))

    def work(
        self, calls: Calls, parts: Iterable[TrialFile], *, is_rerun: bool = False
    ) -> Iterator[Done]:
        """Run these trials. In each second without a result, `on_idle` gets the pool's slots."""
        for part in parts:
            self.add(calls, part, is_rerun=is_rerun)
        execution = self._execution
        running: dict[Pending, CallRange] = {}
        ended: SimpleQueue[Pending] = SimpleQueue()
        while self._waiting or running:
            slots = execution.pool.slots()
            # An adaptive cluster starts workers only for the jobs that it holds.
            while self._waiting and len(running) < (slots or 2):
                span = self._take(slots or 2, calls.largest)
                arguments = calls.between(span.start, span.stop)
                job = Job(
                    arguments,
                    self._seed,
                    calls.batched,
                    execution.seconds(),
                    execution.timeout,
                    execution.run_id,
                )
                future = execution.pool.submit(job, self._payloads[span.candidate])
                running[future] = span
                future.add_done_callback(ended.put)
            try:
                future = ended.get(timeout=1)
            except Empty:
                self._on_idle(slots)
            else:
                yield from self._collect(calls, running.pop(future), execution.pool.collect(future))
                self._stop_if_all_calls_die(slots)

    def _take(self, slots: int, batch: int) -> CallRange:
        """The next job. Jobs shrink towards the end, so that the workers finish together."""
        share = math.ceil(sum(stop - start for start, stop, *_ in self._waiting) / slots)
        size = min(share, MOST_CALLS, math.ceil(MOST_ROWS / batch))
        if self._dead_in_a_row:  # Try elsewhere: deadly scenarios may lie together.
            self._waiting.sort(key=lambda it: (it.is_rerun, it.deaths, it.stop - it.start))
            span = self._waiting.pop()
            heapq.heapify(self._waiting)
            middle = (span.start + span.stop) // 2
            self._put_back(span._replace(stop=middle))
            span = span._replace(start=middle)
        else:
            span = heapq.heappop(self._waiting)
        cut = min(span.start + size, span.stop)
        self._put_back(span._replace(start=cut))
        return span._replace(stop=cut)

    def _put_back(self, span: CallRange) -> None:
        if span.start < span.stop:
            heapq.heappush(self._waiting, span)

    def _collect(self, calls: Calls, span: CallRange, result: Result) -> Iterator[Done]:
        """Hand on a job's outcomes, and queue the calls that it did not get to."""
        outcomes, death, is_killed = result
        self.has_lost_a_worker |= is_killed or death is not None
        if len(outcomes) > is_killed:
            self._survivor = CallRange(span.start, span.start + 1, span.candidate, True)
            self._dead_in_a_row = 0
        rest = span._replace(start=span.start + len(outcomes))
        if death and rest.start < rest.stop:
            if span.deaths + 1 < MOST_DEATHS:
                self._put_back(rest._replace(stop=rest.start + 1, deaths=span.deaths + 1))
            else:
                outcomes.append({"error": f"WorkerDied: its worker {death}, {MOST_DEATHS} times"})
                self._dead_in_a_row += 1
                self._death = death
            rest = rest._replace(start=rest.start + 1)
        self._put_back(rest)
        if outcomes:
            edges = calls.edges[span.start : span.start + len(outcomes) + 1]
            metrics = _stack(outcomes, edges) if calls.batched else _tabulate(outcomes)
            yield Done(TrialFile(span.candidate, edges[0], edges[-1]), metrics, span.is_rerun)

    def _stop_if_all_calls_die(self, slots: int) -> None:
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
