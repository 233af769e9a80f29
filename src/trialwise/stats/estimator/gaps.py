"""Estimates over all scenarios and tasks, where candidates ran different ones.

A missing cell is predicted as candidate + column (for a rate, candidate x column), so that nobody
gains by having skipped the hard ones. The error of that prediction joins the estimate's own.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.stats.estimator.arithmetic import add_by, inner, reciprocal, same
from trialwise.stats.estimator.estimate import ErrorPart, Estimate
from trialwise.stats.estimator.footing import CellSample, by_exposure
from trialwise.stats.estimator.spread import part_of

_MOST_SWEEPS = 500
_LEAST_OVERLAP = 0.2


@dataclass(frozen=True)
class _Columns:
    """One candidate's columns."""

    at: Codes
    values: Floats
    mass: Floats


class Prediction(NamedTuple):
    """The fit for one candidate."""

    linked: Mask
    """The columns that its estimate covers."""
    fitted: Floats
    misses: Floats
    """For each of its own columns, how far the others' cells alone would miss it."""
    weights: Floats
    """Of the misses."""


@dataclass(frozen=True)
class Grid:
    """The two-way fit of candidates by columns."""

    keys: Codes
    task: Codes
    mass: Floats
    """Each column's usual weight or exposure."""
    present: Floats
    """How many candidates have each column."""
    rows: dict[str, _Columns]
    island: Codes
    """Columns that no chain of candidates links are on different islands, and say nothing of
    each other."""
    multiply: bool
    candidate_effects: dict[str, float]
    column_effects: Floats
    column_totals: Floats
    """The weight behind each column's effect."""

    @classmethod
    def of(cls, samples: dict[str, CellSample]) -> "Grid | None":
        """The fit, or None where all candidates have the same columns."""
        samples = {name: sample for name, sample in samples.items() if len(sample)}
        columns = [sample.columns.keys for sample in samples.values()]
        if all(same(columns[0], other) for other in columns):
            return None
        first = next(iter(samples.values()))
        keys, places = _union(columns)
        rows = {
            name: _Columns(at, sample.column_values, _column_mass(sample))
            for at, (name, sample) in zip(places, samples.items(), strict=True)
        }
        present = _scatter(rows, len(keys), lambda _, row: 1.0)
        mass = _scatter(rows, len(keys), lambda _, row: row.mass) / present
        task = keys if first.scenario is None else keys // first.scenarios
        multiply = first.measure.kind == "rate"
        effects = _two_way_fit(rows, len(keys), multiply)
        return cls(keys, task, mass, present, rows, _islands(rows, len(keys)), multiply, *effects)

    def shares(self, sample: CellSample, among: Any) -> Floats:
        """Each column's share of an estimate over the columns that are marked."""
        mass = self.mass.copy()
        if row := self.rows.get(sample.candidate):
            mass[row.at] = row.mass
        mass *= among
        in_task = add_by(self.task, mass, len(sample.shares))
        task_shares = sample.shares * (in_task > 0)
        return np.asarray(mass * (task_shares / task_shares.sum() * reciprocal(in_task))[self.task])

    def complete(self, sample: CellSample, own: Estimate) -> Estimate:
        """The candidate's estimate over every column that its own are linked to."""
        row = self.rows[sample.candidate]
        linked, filled, misses, weights = self.predict(sample.candidate)
        if linked.sum() == len(row.at):
            return own
        if own.kind == "probability":
            filled = filled.clip(0, 1)
        elif min(other.values.min() for other in self.rows.values()) >= 0:
            filled = filled.clip(0)
        filled[row.at] = row.values
        shares = self.shares(sample, linked)
        value = inner(shares, filled) / inner(shares, np.ones(len(shares)))
        if not own.known:
            return replace(own, value=value)

        guessed = shares.copy()
        guessed[row.at] = 0
        overlap = int(np.count_nonzero(weights))
        spread = (
            inner(weights, misses**2) * overlap / (overlap - 1)
            if overlap > 1
            else np.concatenate([other.values for other in self.rows.values()]).var()
        )
        # The candidate's effect is uncertain, and each cell strays from the fit; the straying
        # counts twice, since the cells that gave the effect are in the estimate too.
        variance = spread * (guessed.sum() ** 2 * inner(weights, weights) + 2 * guessed @ guessed)
        guess = ErrorPart(
            f"guesses of {sample.candidate} on {sample.measure.text}",
            np.zeros(1, np.intp),
            np.sqrt([variance]),
            max(overlap - 1, 1),
        )
        parts = [part for part in own.parts if part.dimension != "scenario"]
        if len(parts) < len(own.parts):
            task, scenario = self.task[linked], self.keys[linked] % sample.scenarios
            y, x = (shares * filled)[linked], shares[linked]
            parts.append(part_of("scenario", task, scenario, y, x, value, own.kind))
        return replace(own, value=value).with_parts((*parts, guess))

    def predict(self, candidate: str) -> Prediction:
        row, effect = self.rows[candidate], self.candidate_effects[candidate]
        fitted = self.column_effects * effect if self.multiply else self.column_effects + effect
        mine = row.mass * (effect if self.multiply else 1)
        others = 1 - mine * reciprocal(self.column_totals[row.at])
        others[others < 1e-9] = 0
        weights = row.mass * (others > 0)
        # A few scenarios that coincide by chance give a far noisier figure than its own.
        if np.mean(self.present[row.at] > 1) < _LEAST_OVERLAP:
            linked = np.zeros(len(self.keys), bool)
            linked[row.at] = True
        else:
            linked = self.island == self.island[row.at[0]]
        misses = (row.values - fitted[row.at]) * reciprocal(others)
        return Prediction(linked, fitted, misses, weights / (weights.sum() or 1))


def _column_mass(sample: CellSample) -> Floats:
    if sample.scenario is None and not by_exposure(sample.measure):
        return np.ones(len(sample.columns))
    return sample.columns.sum(sample.once * sample.sums.wx)


def _union(columns: list[Codes]) -> tuple[Codes, list[Codes]]:
    """All keys, and where each candidate's are among them."""
    width = max(int(keys[-1]) for keys in columns) + 1
    if width > 4 * sum(map(len, columns)):
        union = np.unique(np.concatenate(columns))
        return union, [np.searchsorted(union, keys) for keys in columns]
    seen = np.zeros(width, bool)
    for keys in columns:
        seen[keys] = True
    place = np.cumsum(seen) - 1
    return np.flatnonzero(seen), [place[keys] for keys in columns]


def _scatter(rows: dict[str, _Columns], width: int, term: Any) -> Floats:
    sums = np.zeros(width)
    for name, row in rows.items():
        np.add.at(sums, row.at, term(name, row))
    return sums


def _islands(rows: dict[str, _Columns], width: int) -> Codes:
    island = np.arange(width)
    for row in rows.values():
        joined = np.zeros(width, bool)
        joined[island[row.at]] = True
        island[joined[island]] = island[row.at[0]]
    return island


def _two_way_fit(
    rows: dict[str, _Columns], width: int, multiply: bool
) -> tuple[dict[str, float], Floats, Floats]:
    """Weighted least squares, or Poisson likelihood, by fitting each margin in turn."""
    by_column = _scatter(rows, width, lambda _, row: row.mass * row.values)
    masses = _scatter(rows, width, lambda _, row: row.mass)
    by_row = {name: inner(row.mass, row.values) for name, row in rows.items()}
    effects = {name: by_row[name] / row.mass.sum() for name, row in rows.items()}
    tolerance = 1e-9 * max(np.ptp(row.values) + abs(effects[name]) for name, row in rows.items())
    for _ in range(_MOST_SWEEPS):
        expected = _scatter(rows, width, lambda name, row: row.mass * effects[name])
        if multiply:
            columns = by_column * reciprocal(expected)
        else:
            columns = (by_column - expected) * reciprocal(masses)
        change = 0.0
        for name, row in rows.items():
            through = inner(row.mass, columns[row.at])
            if multiply:
                effect = by_row[name] / through if through else effects[name]
            else:
                effect = (by_row[name] - through) / row.mass.sum()
            change, effects[name] = max(change, abs(effect - effects[name])), effect
        if change <= tolerance:
            break
    return effects, columns, expected if multiply else masses
