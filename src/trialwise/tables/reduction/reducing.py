"""Reduce trials to cells as they stream in, holding no more rows than the cells need."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from operator import iadd
from typing import TypeVar

import numpy as np

from trialwise.cells import Cells
from trialwise.stats.arrays import Codes
from trialwise.tables.labels import Levels
from trialwise.tables.reduction.blocks import to_cells
from trialwise.tables.reduction.moments import ROWS_A_CELL, Moments, merge, moments_of
from trialwise.tables.reduction.sums import Totals, by_cell, row_totals, stack
from trialwise.tables.reduction.tallies import Binner, tally_of
from trialwise.tables.trials import Trials, concatenate
from trialwise.threads import in_threads

Keyed = TypeVar("Keyed", Trials, Totals)
MOST_ROW_CELLS = 200_000
"""Up to here, independent rows stay as they are, and all sums are the same in any row order."""
_MOST_WAITING = 4_000_000
"""Rows that are held while their cells fill up."""


class Reducer:
    """Sums for each cell; for many independent rows, their moments."""

    def __init__(self, independent: bool, bounded: bool = True) -> None:
        """`bounded` says whether worst-case bounds will be asked for, which need tallies."""
        self._independent, self._bounded = independent, bounded
        self._binners: dict[int, Binner] = {}
        self._unbinned: list[Trials] = []
        self._held: list[Trials] = []
        self._totals: list[Totals] = []
        self._moments: list[Moments] = []
        self.rows = 0

    def add(self, trials: Trials, cells_at_most: int) -> None:
        self._held.append(trials)
        self.rows += len(trials)
        if self._bounded or trials.weight is not None:
            self._unbinned.append(trials)
        if self.rows <= MOST_ROW_CELLS:
            return
        while self._unbinned:
            part = self._unbinned.pop()
            for metric in range(len(part.outcomes)):
                self._binners.setdefault(metric, Binner()).add(tally_of(part, metric))
        if self._independent:
            if sum(map(len, self._held)) >= min(ROWS_A_CELL * cells_at_most, _MOST_WAITING):
                self._moments.append(moments_of(concatenate(self._take_held())))
            if sum(len(part.totals) for part in self._moments) > max(10_000, 4 * cells_at_most):
                self._moments = [merge(self._moments)]
        elif sum(map(len, self._held)) > max(MOST_ROW_CELLS, 4 * cells_at_most):
            totals = by_cell(row_totals(concatenate(self._take_held())))
            self._totals = [by_cell(stack([*self._totals, totals]))]

    def cells(self, metrics: Sequence[str], levels: dict[str, Levels]) -> Cells:
        """In the order of their labels."""
        if self.rows <= MOST_ROW_CELLS:
            trials = concatenate([ranked(part, levels) for part in self._take_held()])
            trials = trials.take(trials.canonical_order())
            totals = row_totals(trials)
            if not self._independent and _repeats(trials):
                totals = by_cell(totals)
            tallies = [tally_of(trials, metric) for metric in range(len(metrics))]
            return to_cells(totals, metrics, levels, tallies)
        tallies = [binner.finish(levels) for binner in self._binners.values()]
        if self._independent:
            self._moments += [moments_of(concatenate(self._take_held()))] if self._held else []
            merged = merge([replace(m, totals=ranked(m.totals, levels)) for m in self._moments])
            return to_cells(merged.totals, metrics, levels, tallies, merged.central())
        held = self._take_held()
        if not self._totals and (grid := _as_grid(held, levels)):
            return to_cells(row_totals(grid, squares=False), metrics, levels, tallies)
        parts = [ranked(part, levels) for part in self._totals]
        parts += [row_totals(concatenate([ranked(part, levels) for part in held]))] if held else []
        totals = by_cell(stack(parts) if len(parts) > 1 else parts[0])
        return to_cells(totals, metrics, levels, tallies)

    def _take_held(self) -> list[Trials]:
        held, self._held = self._held, []
        return held


def _repeats(trials: Trials) -> bool:
    """Whether any two sorted rows have the same labels."""
    alike = [codes[1:] == codes[:-1] for codes in trials.keys.values()]
    return bool(np.all(alike, axis=0).any())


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

    places = in_threads(place, parts, rows)
    if not taken.all():
        return None
    grid = np.indices(shape, np.int32).reshape(len(roles), rows)
    keys: dict[str, Codes] = dict(zip(roles, grid, strict=True))
    return replace(concatenate([replace(part, keys={}) for part in parts], places), keys=keys)


def ranked(part: Keyed, levels: dict[str, Levels]) -> Keyed:
    """With codes in the order of their labels, in place of their order of appearance."""
    return replace(part, keys={r: levels[r].rank.take(codes) for r, codes in part.keys.items()})
