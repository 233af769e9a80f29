"""Gather one experiment's batches into `Trials`, or into sums if they are too many to hold."""

from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import polars as pl

from trialwise.cells import Cells
from trialwise.metrics import Measure
from trialwise.stats.arrays import Floats
from trialwise.tables.batches import Batch
from trialwise.tables.curves import remarks
from trialwise.tables.curves.reducing import Curves
from trialwise.tables.curves.suspects import suspect
from trialwise.tables.details import LINK, Details
from trialwise.tables.labels import Levels
from trialwise.tables.measuring.absent import absent_trials, may_add_rows, with_planned
from trialwise.tables.measuring.measuring import Measuring
from trialwise.tables.reduction.reducing import Reducer, ranked
from trialwise.tables.shortlist import Shortlist
from trialwise.tables.trials import Trials, concatenate
from trialwise.threads import begin

MOST_HELD = 5_000_000
"""Labels and values, in all, beyond which rows are reduced as they come unless they are needed."""
MOST_SORTED = 200_000
"""Up to so many rows are put in a fixed order, so that their order in the file changes nothing."""


@dataclass(frozen=True)
class Reduced:
    """What is kept of rows that were too many to hold."""

    cells: Cells
    height: int
    shortlist: Trials
    """The rows that may be among the worst, with the labels of all."""


class Collector:
    """Holds one experiment's rows, and switches to sums once they are too many."""

    def __init__(self, measuring: Measuring, details: Details) -> None:
        self.measuring, self._details, self._plan = measuring, details, measuring.plan
        self._held: list[tuple[Trials, Batch]] = []
        """All rows so far; once there is a reducer, only those on a shortlist."""
        self._reducer: Reducer | None = None
        self._reducing: Future[None] | None = None
        """The sums of one batch are taken while the next is checked."""
        self._shortlists = [
            Shortlist(index, maximize)
            for index, maximize in enumerate(map(self._plan.direction, self._plan.metrics))
            if maximize is not None
        ]
        self.rows = 0
        self.curves: Curves | None = None
        self.trending: set[str] = set()
        """The metrics that follow a column which looks like a step."""

    @property
    def held(self) -> int:
        """How many labels and values streaming would let go of."""
        statistics = any(metric.function not in (None, "mean") for metric in self._plan.metrics)
        options = self._plan.options
        needs_rows = statistics or options.conditions or options.step or may_add_rows(options)
        if self._reducer or needs_rows:
            return 0
        return self.rows * (len(self._plan.roles) + len(self._plan.metrics) + 1)

    @property
    def has_one_seed(self) -> bool:
        """Then the seed is a setting, not a cluster."""
        codebook = self.measuring.codebooks.get("cluster")
        return self._plan.seed_is_tentative and codebook is not None and codebook.size == 1

    @property
    def is_streaming(self) -> bool:
        return self._reducer is not None

    def add(self, batch: Batch) -> None:
        trials = self.measuring.measure(batch)
        self.rows += len(trials)
        if self._reducer is None:
            self._held.append((trials, batch.select(self._details.columns)))
        else:
            self._reduce(self._reducer, trials, batch)

    def stream(self) -> None:
        """From now on keep only sums and shortlists."""
        self._settle_roles(is_final=False)
        held, self._held = self._held, []
        independent = not {"scenario", "cluster"} & set(self.measuring.codebooks)
        bounded = bool(self._plan.requirements or self._plan.options.margin)
        self._reducer = Reducer(independent, bounded)
        for trials, batch in held:
            self._reduce(self._reducer, trials, batch)

    def finish(self, measures: Sequence[Measure]) -> Trials | Reduced:
        if self._reducer is None:
            self._settle_roles(is_final=True)
            levels = with_planned(self.measuring.levels(), self._plan.options)
            return self._complete(levels, measures)
        levels = self.measuring.levels()
        self._wait()
        cells = self._reducer.cells([measure.text for measure in measures], levels)
        return Reduced(cells, self.rows, self._joined(levels))

    def _reduce(self, reducer: Reducer, trials: Trials, batch: Batch) -> None:
        self._wait()
        self._reducing = begin(partial(reducer.add, trials, self.measuring.cells_at_most()))
        links = [(batch.text(name) != "").to_numpy() for name in self._details.links]
        linked = np.any(links, axis=0) if links else None
        entered = [shortlist.add(trials, linked) for shortlist in self._shortlists]
        rows = np.unique(np.concatenate([np.zeros(int(not self._held), int), *entered]))
        if len(rows):
            self._held.append((trials.take(rows), batch.take(rows, self._details.columns)))

    def _wait(self) -> None:
        if self._reducing is not None:
            self._reducing.result()

    def _settle_roles(self, is_final: bool) -> None:
        """Keep a seed as the cluster if it repeats, and an id as the name if it does not."""
        if self._plan.seed_is_tentative:
            keys = pl.concat(pl.DataFrame(trials.keys) for trials, _ in self._held)
            are_counts = any(reader.metric.link == "of" for reader in self.measuring.readers)
            repeats = are_counts or keys.n_unique() < keys.height
            if not repeats or (is_final and self.has_one_seed):
                del self.measuring.codebooks["cluster"]
                for trials, _ in self._held:
                    del trials.keys["cluster"]
        for column in self._details.like_steps:
            if not self.trending:
                found = suspect(self._plan, column, self._held)
                self.measuring.account.notes += found.caveats
                self.trending |= found.trending
        if (name := self._details.id) is not None:
            ids = pl.concat(
                pl.DataFrame({"of": trials.codes("candidate"), "id": batch.text(name)})
                for trials, batch in self._held
            )
            if ids.n_unique() < ids.height or (ids["id"] == "").any():
                self._details = replace(self._details, id=None)

    def _joined(self, levels: dict[str, Levels]) -> Trials:
        parts, batches = zip(*self._held, strict=True)
        return replace(
            ranked(concatenate(parts), levels),
            labels={role: of_role.labels for role, of_role in levels.items()},
            details=self._details.frame(batches),
        )

    def _complete(self, levels: dict[str, Levels], measures: Sequence[Measure]) -> Trials:
        """All trials in canonical order, followed by those that are absent."""
        trials = self._joined(levels)
        if self._plan.options.step:
            self.curves = Curves.of(trials, self._plan, measures)
            remarks.check_caps(self.curves)
            self.measuring.account.notes += remarks.caveats(self.curves)
            trials = self.curves.trials
        assert trials.details is not None
        if len(trials) <= MOST_SORTED:
            said = trials.details.drop("source", "line")
            trials = trials.take(trials.canonical_order(*[said.hash_rows()] if said.width else []))
        if not may_add_rows(self._plan.options):
            return trials
        if not (absent := absent_trials(trials, levels, self.measuring)):
            return trials
        assert trials.details is not None
        details = pl.concat([trials.details, trials.details.clear(len(absent))])
        return replace(concatenate([trials, absent]), details=details)


def shortlisted(trials: Trials, index: int, maximize: bool, rates: Floats | None = None) -> Trials:
    """The rows that may be among each candidate's worst on one metric."""
    links = [] if trials.details is None else trials.details.select(f"^{LINK}.*$").get_columns()
    linked = np.any([cells.is_not_null().to_numpy() for cells in links], axis=0) if links else None
    return trials.take(Shortlist(index, maximize, rates).add(trials, linked))
