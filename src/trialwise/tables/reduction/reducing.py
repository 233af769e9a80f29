"""Reduce trials to cells as they stream in, holding no more rows than the cells need."""

import math
from dataclasses import replace
from typing import TypeVar

import numpy as np

from trialwise.cells import Scatter
from trialwise.tables.labels import Levels
from trialwise.tables.numbering import Codes
from trialwise.tables.reduction.moments import Moments, merge, moments_of
from trialwise.tables.reduction.sums import Totals, by_cell, row_totals, stack
from trialwise.tables.trials import Trials, concatenate

Keyed = TypeVar("Keyed", Trials, Totals)
MAX_ROW_CELLS = 200_000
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
        if self.rows <= MAX_ROW_CELLS:
            return
        if self._independent:
            self._moments += map(moments_of, self._take_held())
            if sum(len(part.totals) for part in self._moments) > max(10_000, 4 * cells_at_most):
                self._moments = [merge(self._moments)]
        elif sum(map(len, self._held)) > max(MAX_ROW_CELLS, 4 * cells_at_most):
            totals = by_cell(row_totals(concatenate(self._take_held())))
            self._totals = [by_cell(stack([*self._totals, totals]))]

    def finish(self, levels: dict[str, Levels] | None) -> tuple[Totals, Scatter | None]:
        """Cells in the order of their labels. Without `levels`, codes have that order already."""
        if self._moments:
            merged = merge([replace(m, totals=ranked(m.totals, levels)) for m in self._moments])
            return merged.totals, merged.scatter()
        held = [ranked(trials, levels) for trials in self._take_held()]
        if self._totals:
            parts = [ranked(self._totals[0], levels), *map(row_totals, held)]
            return by_cell(stack(parts)), None
        if not self._independent and (grid := _as_grid(held, self.rows)):
            return row_totals(grid), None
        trials = concatenate(held)
        if self.rows <= MAX_ROW_CELLS:
            trials = trials.take(trials.canonical_order())
        return row_totals(trials) if self._independent else by_cell(row_totals(trials)), None

    def _take_held(self) -> list[Trials]:
        held, self._held = self._held, []
        return held


def _as_grid(parts: list[Trials], rows: int) -> Trials | None:
    """The rows in order, with no sorting or summing, if each combination of labels has just one."""
    roles = list(parts[0].keys)
    shape = [max(int(part.keys[role].max()) for part in parts) + 1 for role in roles]
    if math.prod(shape) != rows:
        return None
    places, taken = [], np.zeros(rows, bool)
    for part in parts:
        place = part.keys[roles[0]].astype(np.intp)
        for role, size in zip(roles[1:], shape[1:], strict=True):
            place *= size
            place += part.keys[role]
        taken[place] = True
        places.append(place)
    if not taken.all():
        return None
    grid = np.indices(shape, np.int32).reshape(len(roles), rows)
    keys: dict[str, Codes] = dict(zip(roles, grid, strict=True))
    return replace(concatenate([replace(part, keys={}) for part in parts], places), keys=keys)


def ranked(part: Keyed, levels: dict[str, Levels] | None) -> Keyed:
    if levels is None:
        return part
    return replace(part, keys={r: levels[r].rank.take(codes) for r, codes in part.keys.items()})
