"""Reduce trials to cells as they stream in, holding no more rows than the cells need."""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from trialwise.cells import Scatter
from trialwise.tables.labels import Levels
from trialwise.tables.moments import Moments, merge, moments_of
from trialwise.tables.sums import Totals, by_cell, number_cells, row_totals, stack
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
        if not self._independent:
            keys = {role: np.concatenate([t.keys[role] for t in held]) for role in held[0].keys}
            places, cells = number_cells(keys, self.rows)
            if cells == self.rows:
                return row_totals(concatenate(held, places)), None
        trials = concatenate(held)
        if self.rows <= MAX_ROW_CELLS:
            trials = trials.take(trials.canonical_order())
        return row_totals(trials) if self._independent else by_cell(row_totals(trials)), None

    def _take_held(self) -> list[Trials]:
        held, self._held = self._held, []
        return held


def ranked(part: Keyed, levels: dict[str, Levels] | None) -> Keyed:
    if levels is None:
        return part
    return replace(part, keys={r: levels[r].rank.take(codes) for r, codes in part.keys.items()})
