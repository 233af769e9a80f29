"""Reduce trials to cells as they stream in, holding no more rows than the cells need."""

from dataclasses import replace

from trialwise.cells import Scatter
from trialwise.tables.labels import Codes, Levels
from trialwise.tables.moments import Moments, merge, moments_of
from trialwise.tables.sums import Totals, by_cell, number_cells, row_totals, stack
from trialwise.tables.trials import Trials, concatenate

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
            parts = [
                replace(m, totals=replace(m.totals, keys=ranked(m.totals.keys, levels)))
                for m in self._moments
            ]
            merged = merge(parts)
            return merged.totals, merged.scatter()
        totals = [replace(part, keys=ranked(part.keys, levels)) for part in self._totals]
        if self._held:
            trials = concatenate(self._take_held())
            trials = replace(trials, keys=ranked(trials.keys, levels))
            if self.rows <= MAX_ROW_CELLS and self._order_matters(trials):
                trials = trials.take(trials.canonical_order())
            totals.append(row_totals(trials))
        whole = totals[0] if len(totals) == 1 else stack(totals)
        return whole if self._independent else by_cell(whole), None

    def _order_matters(self, trials: Trials) -> bool:
        return self._independent or number_cells(trials.keys, len(trials))[1] < len(trials)

    def _take_held(self) -> list[Trials]:
        held, self._held = self._held, []
        return held


def ranked(keys: dict[str, Codes], levels: dict[str, Levels] | None) -> dict[str, Codes]:
    if levels is None:
        return keys
    return {role: levels[role].rank.take(codes) for role, codes in keys.items()}
