"""Reduce trials to cells as they stream in, holding no more rows than the cells need."""

import math
from dataclasses import replace
from functools import reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from trialwise.cells import Scatter
from trialwise.tables.labels import Levels
from trialwise.tables.numbering import Codes
from trialwise.tables.reduction.moments import Moments, merge, moments_of
from trialwise.tables.reduction.sums import Totals, by_cell, row_totals, stack
from trialwise.tables.threads import each
from trialwise.tables.trials import Trials, concatenate

Keyed = TypeVar("Keyed", Trials, Totals)
MOST_ROW_CELLS = 200_000
"""Up to here, independent rows stay as they are, and all sums are the same in any row order."""


class Reducer:
    def __init__(self, independent: bool) -> None:
        self._independent = independent
        self._held: list[Trials] = []
        self._totals: list[Totals] = []
        self._moments: list[Moments] = []
        self.rows = 0

    def add(self, trials: Trials, cells_at_most: int) -> None:
        self._held.append(trials)
        self.rows += len(trials)
        if self.rows <= MOST_ROW_CELLS:
            return
        if self._independent:
            self._moments += map(moments_of, self._take_held())
            if sum(len(part.totals) for part in self._moments) > max(10_000, 4 * cells_at_most):
                self._moments = [merge(self._moments)]
        elif sum(map(len, self._held)) > max(MOST_ROW_CELLS, 4 * cells_at_most):
            totals = by_cell(row_totals(concatenate(self._take_held())))
            self._totals = [by_cell(stack([*self._totals, totals]))]

    def finish(self, levels: dict[str, Levels]) -> tuple[Totals, Scatter | None]:
        """Cells in the order of their labels."""
        if self._moments:
            merged = merge([replace(m, totals=ranked(m.totals, levels)) for m in self._moments])
            return merged.totals, merged.scatter()
        held = self._take_held()
        if not (self._independent or self._totals) and (grid := _as_grid(held, levels)):
            return row_totals(grid), None
        held = [ranked(trials, levels) for trials in held]
        if self._totals:
            return by_cell(stack([ranked(self._totals[0], levels), *map(row_totals, held)])), None
        trials = concatenate(held)
        if self.rows <= MOST_ROW_CELLS:
            trials = trials.take(trials.canonical_order())
        return row_totals(trials) if self._independent else by_cell(row_totals(trials)), None

    def _take_held(self) -> list[Trials]:
        held, self._held = self._held, []
        return held


def _as_grid(parts: list[Trials], levels: dict[str, Levels]) -> Trials | None:
    """The rows in order, with no sorting or summing, if each combination of labels has just one."""
    roles, rows = list(parts[0].keys), sum(map(len, parts))
    shape = [len(levels[role].labels) for role in roles]
    if math.prod(shape) != rows:
        return None
    offsets = [
        levels[role].rank.astype(np.intp) * math.prod(shape[i + 1 :])
        for i, role in enumerate(roles)
    ]
    taken = np.zeros(rows, bool)

    def place(part: Trials) -> Codes:
        places: Codes = reduce(iadd, map(np.take, offsets, part.keys.values()))
        taken[places] = True
        return places

    places = each(place, parts)
    if not taken.all():
        return None
    grid = np.indices(shape, np.int32).reshape(len(roles), rows)
    keys: dict[str, Codes] = dict(zip(roles, grid, strict=True))
    return replace(concatenate([replace(part, keys={}) for part in parts], places), keys=keys)


def ranked(part: Keyed, levels: dict[str, Levels]) -> Keyed:
    return replace(part, keys={r: levels[r].rank.take(codes) for r, codes in part.keys.items()})
