"""The sampling design behind every estimator: design weights, strata and independent units.

A scenario counts once however often it was repeated, and tasks are strata. Their weights come from
`standardisation`. With c the design weight of a cell,

    estimate = sum(c * w * y),  where  sum(c * w * x) = 1.

That is Hajek's estimator. For likelihood ratios it is Horvitz and Thompson's, with sum(c * x) = 1.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import special

from trialwise.broadcast import (
    Segments,
    add_by,
    constant,
    inner,
    is_constant,
    pick,
    product,
    reciprocal,
    same,
    squeeze,
    total,
)
from trialwise.cells import Block, CentralMoments, Sums, Tally
from trialwise.inference.variance import (
    Clustering,
    Components,
    Dimension,
    Role,
    combined_component,
    component_of_moments,
    leverage_correction,
)
from trialwise.metrics import Measure
from trialwise.stats.arrays import Codes, Floats, Mask, constant_within

_BY_CHANCE = 0.001
"""Rows of counts that differ more than chance does this often are clusters."""
_ROUNDING = 1e-13
"""Of a sum of squares. A spread within that is none."""


@dataclass(frozen=True)
class Design:
    """Some of one candidate's cells, for one metric.

    A *case* is what candidates are matched on: a scenario within a task, or else a task.
    """

    candidate: str
    measure: Measure
    block: Block
    """All the candidate's cells; `kept` says which of them are in the design."""
    sums: Sums
    scenarios: int
    task_weights: Floats
    """The same for all candidates."""
    absolute: bool
    """Whether the weights are likelihood ratios, which are not normalised."""
    kept: Codes | None = None
    condition_shares: Floats | None = None
    """By the block's cell, how often its scenario meets the metric's own `where`."""
    by_runs: bool = False
    """Whether the mix is one of runs: for a ratio whose denominator is an outcome, and can be 0."""
    pooled: bool = False
    """Whether rows of counts stand for independent trials or events, however much they differ."""

    def __len__(self) -> int:
        return len(self.task)

    @cached_property
    def task(self) -> Codes:
        return pick(self.block.task, self.kept)

    @cached_property
    def scenario(self) -> Codes | None:
        return None if self.block.scenario is None else pick(self.block.scenario, self.kept)

    @cached_property
    def cluster(self) -> Codes | None:
        return None if self.block.cluster is None else pick(self.block.cluster, self.kept)

    @cached_property
    def tasks(self) -> Segments:
        return Segments.of(self.task)

    @cached_property
    def cases(self) -> Segments:
        if self.scenario is None:
            return self.tasks
        if len(self.task_weights) == 1:
            return Segments.of(self.scenario)
        return Segments.of(self.task.astype(np.int64) * self.scenarios + self.scenario)

    # Weights

    @property
    def size(self) -> Floats:
        """By cell, what the estimate's denominator sums."""
        return self.sums.x if self.absolute else self.sums.wx

    @property
    def extent(self) -> Floats:
        """By cell, what the mix of cases is measured in."""
        return self.sums.w if self.by_runs else self.size

    @cached_property
    def repeat_weights(self) -> Floats:
        """By cell, the factor under which its scenario counts once."""
        if self.scenario is None:
            return constant(1.0, len(self))
        once = self.cases.repeat(reciprocal(squeeze(self._repeats())))
        shares = self.condition_shares
        return once if shares is None else product(once, pick(shares, self.kept))

    def _repeats(self) -> Floats:
        """By scenario: its trials, or for a rate its runs."""
        if not self.measure.per_exposure:
            return self.cases.sum(self.sums.x)
        if self.measure.conditional:  # Its other runs are in `condition_shares`.
            return self.cases.sum(self.sums.rows)
        # A run with no exposure is a repeat too, and a cell of such runs is not in the design.
        whole = self.whole()
        runs = whole.cases.sum(whole.sums.runs) - whole.cases.sum(whole.sums.empty)
        if self.has_cases_of(whole):
            return runs
        return runs[whole.cases.keys.searchsorted(self.cases.keys)]

    @cached_property
    def task_shares(self) -> Floats:
        """Of the tasks that are in the design; they sum to 1."""
        shares = self.task_weights[self.tasks.keys]
        return np.asarray(shares / shares.sum())

    @cached_property
    def weights(self) -> Floats:
        """The design weight of each cell."""
        sizes = self.tasks.sum(product(self.repeat_weights, self.extent))
        by_task = self.tasks.repeat(self.task_shares * reciprocal(sizes))
        weights = product(self.repeat_weights, by_task)
        return weights / (inner(weights, self.size) or 1) if self.by_runs else weights

    @property
    def y(self) -> Floats:
        """Each cell's part of the estimate."""
        return product(self.weights, self.sums.wy)

    @property
    def x(self) -> Floats:
        """Each cell's part of the denominator, which is 1."""
        return product(self.weights, self.size)

    @cached_property
    def value(self) -> float:
        # Dividing by what is 1 but for rounding keeps "every trial succeeded" exactly 1.
        return inner(self.weights, self.sums.wy) / inner(self.weights, self.size)

    @cached_property
    def kish_size(self) -> float:
        """The effective size from the weights alone, whatever the outcomes."""
        return 1 / inner(product(self.weights, self.weights), self.sums.wwx)

    @cached_property
    def case_values(self) -> Floats:
        return product(self.cases.sum(self.sums.wy), reciprocal(self.cases.sum(self.size)))

    @cached_property
    def tally(self) -> Tally | None:
        """The rows of the design's tasks, whatever their scenario."""
        tally = self.block.tallies.get(self.measure.text)
        if tally is None or self.kept is None or len(self.task_weights) == 1:
            return tally
        return tally.take(np.flatnonzero(np.isin(tally.group, self.tasks.keys)))

    @cached_property
    def equal_weights(self) -> bool:
        """Whether the user's weights, if any, are all alike."""
        return self.tally is None or is_constant(self.tally.weight) or not np.ptp(self.tally.weight)

    def row_weights(self, tally: Tally) -> Floats:
        """The design weight of each entry of the tally, with repeats counted in full."""
        size = tally.x if self.absolute else product(tally.weight, tally.x)
        extent = product(tally.weight if self.by_runs else size, tally.count)
        sizes = add_by(tally.group, extent, len(self.task_weights))
        shares = self.task_weights * (sizes > 0)
        weights = np.asarray(shares / shares.sum() * reciprocal(sizes))[tally.group]
        return weights / inner(weights * size, tally.count) if self.by_runs else weights

    # Independent units

    @cached_property
    def dimensions(self) -> dict[Dimension, Codes]:
        """Each cell's unit. Of two nested dimensions only the outer counts; crossed ones add."""
        named = [(Role.SCENARIO, self.scenario), (Role.CLUSTER, self.cluster)]
        given = [(Dimension(role), codes) for role, codes in named if codes is not None]
        if len(given) == 2:
            for (outer, codes), (_, inside) in (given, given[::-1]):
                if len(codes) and np.ptp(codes) and constant_within(codes, inside):
                    return {outer: codes}
        if given or self.block.moments:
            return dict(given)
        rows = np.arange(len(self)) if self.kept is None else self.kept
        return {Dimension(Role.ROW, self.candidate): rows}

    @property
    def independent_rows(self) -> bool:
        return self.scenario is None and self.cluster is None

    @property
    def totals_only(self) -> bool:
        """Whether each task has a single row, which can show no spread."""
        return self.independent_rows and round(total(self.sums.rows)) == len(self.tasks)

    @cached_property
    def trials_are_units(self) -> bool:
        """Whether a probability's trials are independent, so that counts and rows agree."""
        if not self.measure.counts_trials:
            return False
        trials = total(self.sums.x)
        if not self.independent_rows:
            return all(len(each.units) == trials for each in self.clusterings.values())
        return trials == total(self.sums.rows) or not self.overdispersed

    @property
    def counts_differ(self) -> bool:
        """Whether rows of counts that no role names differ so much that each is one unit."""
        unnamed = self.measure.counts_events and self.independent_rows
        return unnamed and not self.trials_are_units and self.overdispersed

    @cached_property
    def units(self) -> int:
        """The number of independent units of the scarcest kind."""
        if self.independent_rows:
            return round(total(self.sums.x if self.trials_are_units else self.sums.rows))
        counts = [len(each.units) for each in self.clusterings.values()]
        return min((count for count in counts if count > 1), default=1)

    @cached_property
    def clusterings(self) -> dict[Dimension, Clustering]:
        strata, ordered = self.task, self._ordered
        if self.by_runs:  # A task may have no ratio of its own to measure residuals from.
            strata, ordered = constant(0, len(self)), ordered and len(self.tasks) == 1
        return {
            dimension: Clustering(strata, codes, self.x, ordered=ordered)
            for dimension, codes in self.dimensions.items()
        }

    @property
    def _ordered(self) -> bool:
        return self.independent_rows or (self.cluster is None and len(self.cases) == len(self))

    @property
    def moments(self) -> tuple[CentralMoments, int] | None:
        """For rows too many to keep: their moments, and this metric's place in them."""
        if (moments := self.block.moments) is None:
            return None
        metric = list(self.block.sums).index(self.measure.text)
        return moments if self.kept is None else moments.take(self.kept), metric

    def components(self, y: Floats | None = None) -> Components:
        """The error of the estimate, or of the sum of other parts `y`, by dimension."""
        y = self.y if y is None else y
        if self.moments is None:
            found = {key: each.component(y) for key, each in self.clusterings.items()}
            return self._combined(found) if self.by_runs and len(self.tasks) > 1 else found
        given = *self.moments, self.task, self.weights, y, self.x
        if self.by_runs:
            return {Dimension(Role.ROW, self.candidate): combined_component(*given, self.sums.rows)}
        return {Dimension(Role.MOMENT, self.candidate): component_of_moments(*given)}

    def _combined(self, pooled: Components) -> Components:
        """Of the combined ratio estimator (Cochran, 1977): residuals less their task's mean."""
        runs = product(self.weights, self.extent)
        runs = runs / total(runs)
        y, found = self.y + self.value * (runs - self.x), {}
        for key, whole in pooled.items():
            own = Clustering(self.task, self.dimensions[key], runs, ordered=self._ordered)
            part, scale = own.component(y), leverage_correction(self.clusterings[key].shares)
            found[key] = replace(whole, residuals=part.residuals * scale, df=min(whole.df, part.df))
        return found

    @cached_property
    def repeat_variance(self) -> float:
        """Between the repeats of a scenario, or else of a cluster, for one trial or exposure."""
        sums, t = self.sums, self.value
        by_unit = np.asarray if self.scenario is None else self.cases.sum
        totals, inverse = by_unit(sums.wy - t * sums.wx), reciprocal(by_unit(sums.rows))
        squares = total(sums.wwyy) * (1 - _ROUNDING) - 2 * t * total(sums.wwxy)
        squares += t * t * total(sums.wwxx) - inner(totals**2, inverse)
        df = inner(by_unit(sums.wwx), 1 - inverse)
        return max(squares, 0) / df if df > 0 else 0.0

    @cached_property
    def overdispersed(self) -> bool:
        """Whether rows of counts differ within their tasks, by both Pearson's and the G test."""
        if self.pooled:
            return False
        if (tally := self.tally) is None:
            return True
        hits, trials = (add_by(tally.group, a * tally.count) for a in (tally.y, tally.x))
        expected = (hits * reciprocal(trials))[tally.group] * tally.x
        pearson = g = 0.0
        outcomes = [(tally.y, expected), (tally.x - tally.y, tally.x - expected)]
        for seen, mean in outcomes[: 1 + self.measure.counts_trials]:
            pearson += inner(tally.count, (seen - mean) ** 2 * reciprocal(mean))
            g += 2 * inner(tally.count, special.rel_entr(seen, np.maximum(mean, 1e-300)))
        df = total(tally.count) - np.count_nonzero(trials)
        return bool(df > 0 and special.chdtrc(df, max(min(pearson, g), 0)) < _BY_CHANCE)

    # Other designs from this one

    def only(self, keep: Mask) -> "Design":
        """The design of the cells that are marked."""
        if keep.all():
            return self
        index = np.flatnonzero(keep)
        kept = index if self.kept is None else self.kept[index]
        return replace(self, sums=self.sums.take(index), kept=kept)

    def has_cases_of(self, other: "Design") -> bool:
        return same(self.cases.keys, other.cases.keys)

    def shared_with(self, other: "Design") -> "Design":
        """The design of the cases that the other has too."""
        if self.has_cases_of(other):
            return self
        return self.only(self.cases.repeat(np.isin(self.cases.keys, other.cases.keys)))

    def whole(self) -> "Design":
        """With the cells that have no value, too."""
        if self.kept is None:
            return self
        return replace(self, sums=self.block.sums[self.measure.text], kept=None)
