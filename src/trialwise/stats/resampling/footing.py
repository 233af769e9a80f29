"""From rows to samples in which tasks count equally and each scenario counts once."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from trialwise.stats.arrays import Codes, Floats, renumber
from trialwise.stats.estimator.arithmetic import same
from trialwise.stats.resampling.samples import ScoreSample, Way


@dataclass(frozen=True)
class ScoreRows:
    """One candidate's scores in ascending order, with labels numbered alike for all candidates."""

    values: Floats
    weight: Floats
    case: Codes
    """What candidates have in common: a scenario of a task, else a task."""
    row: Way
    task: Way
    scenario: Way | None = None
    cluster: Way | None = None

    @cached_property
    def cases(self) -> Codes:
        return np.flatnonzero(np.bincount(self.case))

    @cached_property
    def sample(self) -> ScoreSample:
        task = renumber(self.task.unit)
        mass = _mass(self.weight, self.case, task)
        return ScoreSample(self.values, mass, task, self._ways())

    @property
    def plain(self) -> ScoreSample:
        """The rows as they are, counting by weight alone."""
        return ScoreSample(
            self.values, self.weight / self.weight.sum(), renumber(self.task.unit), ()
        )

    def take(self, keep: Any) -> ScoreRows:
        def taken(way: Way) -> Way:
            return replace(way, unit=way.unit[keep])

        return ScoreRows(
            self.values[keep],
            self.weight[keep],
            self.case[keep],
            taken(self.row),
            taken(self.task),
            self.scenario and taken(self.scenario),
            self.cluster and taken(self.cluster),
        )

    def on(self, cases: Codes) -> ScoreRows:
        """The rows of some of its own cases."""
        return self if len(cases) == len(self.cases) else self.take(np.isin(self.case, cases))

    def shared(self, other: ScoreRows) -> Codes:
        return np.intersect1d(self.cases, other.cases, assume_unique=True)

    def case_means(self, cases: Codes) -> Floats:
        totals = np.bincount(self.case, self.weight * self.values)
        return totals[cases] / np.bincount(self.case, self.weight)[cases]

    def completed(self, others: Iterable[ScoreRows]) -> ScoreSample:
        """The sample with the cases that it lacks borrowed from other candidates.

        Borrowed scores move by the median gap between the two candidates on shared cases, but
        stay within the range that was seen. The result serves for an estimate, not for its error.
        """
        pieces, have = [self], self.cases
        unlike = [other for other in others if not same(other.cases, self.cases)]
        for other in sorted(unlike, key=lambda rows: -len(rows.cases)):
            lacking, shared = np.setdiff1d(other.cases, have, True), self.shared(other)
            if len(lacking) and len(shared):
                gap = np.median(self.case_means(shared) - other.case_means(shared))
                ends = min(self.values[0], other.values[0]), max(self.values[-1], other.values[-1])
                lent = other.on(lacking)
                pieces.append(replace(lent, values=np.clip(lent.values + gap, *ends)))
                have = np.concatenate([have, lacking])
        if len(pieces) == 1:
            return self.sample
        columns = [(rows.values, rows.weight, rows.case, rows.task.unit) for rows in pieces]
        values, weight, case, task = map(np.concatenate, zip(*columns, strict=True))
        order, task = np.argsort(values), renumber(task)
        return ScoreSample(values[order], _mass(weight, case, task)[order], task[order], ())

    def _ways(self) -> tuple[Way, ...]:
        given = [way for way in (self.scenario, self.cluster) if way]
        ways = [way for way in given if np.ptp(way.unit) > 0]
        if len(ways) == 2:
            for outer, inner in (ways, ways[::-1]):
                if inner.lies_within(outer.unit):
                    return (outer,)
        if ways:
            return tuple(ways)
        if np.ptp(self.task.unit) > 0 and (given or len(self.cases) == len(self.values)):
            return (self.task,)  # With one unit in each, tasks act as scenarios.
        return tuple(given[:1]) or (self.row,)


def _mass(weight: Floats, case: Codes, task: Codes) -> Floats:
    once = weight / np.bincount(case)[case]
    return np.asarray(once / (np.bincount(task, once)[task] * (task.max() + 1)))
