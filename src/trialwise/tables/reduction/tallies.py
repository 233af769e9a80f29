"""The rows' own weights and values, which worst-case bounds need and sums hide."""

from dataclasses import astuple, replace

import numpy as np

from trialwise.broadcast import constant
from trialwise.cells import Tally
from trialwise.stats.arrays import Codes
from trialwise.tables.labels import Levels
from trialwise.tables.reduction.sums import number_cells
from trialwise.tables.trials import Trials

_TASK_BITS = 32
"""A group is a candidate's code, followed by so many bits for the task's."""
_MOST_AT_ONCE = 1 << 20
"""Rows to bin at once, and groups that `Tally.binned` can tell apart."""


def tally_of(trials: Trials, metric: int) -> Tally:
    """One entry for each row that has a value."""
    outcomes, ones = trials.outcomes[metric], constant(1.0, len(trials))
    group = trials.codes("candidate").astype(np.int64) << _TASK_BITS | trials.codes("task")
    weight = ones if trials.weight is None else trials.weight
    tally = Tally(group, weight, outcomes.y, ones if outcomes.x is None else outcomes.x, ones)
    return tally if outcomes.empty is None else tally.take(np.flatnonzero(~np.isnan(outcomes.y)))


class Binner:
    """One metric's tally of a table that streams in."""

    def __init__(self) -> None:
        self._parts: list[Tally] = []
        self._merged = 0

    def add(self, tally: Tally) -> None:
        starts = range(0, max(len(tally.y), 1), _MOST_AT_ONCE)
        self._parts += [_binned(tally.take(slice(i, i + _MOST_AT_ONCE))) for i in starts]
        if sum(len(part.y) for part in self._parts) > 2 * self._merged + _MOST_AT_ONCE:
            self._parts = [_binned(self._whole())]
            self._merged = len(self._parts[0].y)

    def finish(self, levels: dict[str, Levels]) -> Tally:
        """In the order of the labels."""
        tally = self._whole()
        candidate, task = (
            levels[role].rank[codes].astype(np.int64) if role in levels else codes
            for role, codes in zip(("candidate", "task"), _roles(tally.group), strict=True)
        )
        group = candidate << _TASK_BITS | task
        return replace(tally, group=group).take(np.argsort(group, kind="stable"))

    def _whole(self) -> Tally:
        return Tally(*map(np.concatenate, zip(*map(astuple, self._parts), strict=True)))


def by_candidate(tally: Tally, candidates: int) -> list[Tally]:
    """Each with its tasks as groups."""
    candidate, task = _roles(tally.group)
    edges = np.searchsorted(candidate, np.arange(candidates + 1))
    tally = replace(tally, group=task)
    return [tally.take(slice(*edges[i : i + 2])) for i in range(candidates)]


def _roles(group: Codes) -> tuple[Codes, Codes]:
    return group >> _TASK_BITS, group & ((1 << _TASK_BITS) - 1)


def _binned(tally: Tally) -> Tally:
    if not len(tally.y):
        return tally
    roles = dict(zip(("candidate", "task"), _roles(tally.group), strict=True))
    index, count = number_cells(roles, len(tally.y))
    groups = np.empty(count, np.int64)
    groups[index] = tally.group
    if count > _MOST_AT_ONCE:
        return tally
    binned = replace(tally, group=index).binned()
    return replace(binned, group=groups[binned.group])
