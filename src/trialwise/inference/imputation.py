"""Two-way imputation, for candidates that ran different scenarios or tasks.

A case that a candidate lacks is predicted as candidate effect x case effect where no value is
negative, and else, as for a probability, as their sum. So nobody gains by having skipped the hard
ones. The error of the prediction joins the estimate's own, and so does its distance from the
prediction of the other form, since the data can seldom show which form is right.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from trialwise.broadcast import add_by, inner, reciprocal, total
from trialwise.inference.design import Design
from trialwise.inference.estimate import Estimate
from trialwise.inference.student import Variance, satterthwaite
from trialwise.inference.variance import Clustering, Dimension, Role
from trialwise.stats.arrays import Codes, Floats, Mask

_MOST_SWEEPS = 500
"""Of the alternating fit of candidate and case effects."""
_LEAST_OVERLAP = 0.2
"""A few scenarios that coincide by chance give a far noisier figure than a candidate's own."""
_FORM_SHARE = 0.6
"""Of the gap between the two forms, taken as a standard error: a 95% interval then spans it."""


class Cases(NamedTuple):
    """One candidate's cases."""

    at: Codes
    """Their places among the cases of all candidates."""
    values: Floats
    mass: Floats


class Effects(NamedTuple):
    """A two-way fit."""

    multiply: bool
    candidates: dict[str, float]
    cases: Floats
    case_totals: Floats
    """The weight behind each case's effect."""

    def fitted(self, candidate: str) -> Floats:
        effect = self.candidates[candidate]
        return self.cases * effect if self.multiply else self.cases + effect

    def transfer(self, values: Floats, donor: str, candidate: str) -> Floats:
        """What the candidate would have scored where the donor scored these."""
        ours, theirs = self.candidates[candidate], self.candidates[donor]
        if self.multiply:
            return values * (ours / theirs if theirs else 1)
        return values + ours - theirs


class Prediction(NamedTuple):
    """All the cases that one candidate's estimate covers."""

    covered: Mask
    values: Floats
    """Its own values, and predictions elsewhere."""
    shares: Floats
    pulls: Floats
    """By its own case: how far that one's departure from the fit moves the predictions."""
    variance: Variance
    gaps: list[float]
    """How far the other form would move the mean."""

    @property
    def value(self) -> float:
        # Summed alike, so that rounding cannot carry a probability past 1.
        return inner(self.shares, self.values) / inner(self.shares, np.ones(len(self.shares)))

    def error(self, gaps: list[float]) -> Variance:
        return satterthwaite([self.variance, *(Variance((_FORM_SHARE * g) ** 2) for g in gaps)])


@dataclass(frozen=True)
class Imputation:
    """The table of candidates by cases, and the two-way fits that fill its gaps."""

    designs: dict[str, Design]
    keys: Codes
    """The cases of all candidates."""
    rows: dict[str, Cases]

    @classmethod
    def of(cls, designs: dict[str, Design]) -> "Imputation | None":
        """None where all candidates have the same cases."""
        designs = {name: design for name, design in designs.items() if len(design)}
        if all(design.has_cases_of(next(iter(designs.values()))) for design in designs.values()):
            return None
        keys, places = _union([design.cases.keys for design in designs.values()])
        rows = {
            name: Cases(at, design.case_values, _case_mass(design))
            for at, (name, design) in zip(places, designs.items(), strict=True)
        }
        return cls(designs, keys, rows)

    @cached_property
    def _design(self) -> Design:
        return next(iter(self.designs.values()))

    @cached_property
    def task(self) -> Codes:
        return self.keys if self._design.scenario is None else self.keys // self._design.scenarios

    @cached_property
    def component(self) -> Codes:
        """By case, its connected component. Cases of different ones say nothing of each other."""
        component = np.arange(len(self.keys))
        for row in self.rows.values():
            joined = np.zeros(len(self.keys), bool)
            joined[component[row.at]] = True
            component[joined[component]] = component[row.at[0]]
        return component

    @cached_property
    def forms(self) -> list[Effects]:
        """The form that gives the estimate, and any other that could be right."""
        measure = self._design.measure
        if any(row.values.min() < 0 for row in self.rows.values()):
            return [self._fit(multiply=False)]
        if measure.counts_trials:
            return [self._fit(multiply=False), self._fit(multiply=True)]
        # Adding is absurd for rates, which differ by decades.
        return [self._fit(multiply) for multiply in (True, False)[: 2 - measure.counts_events]]

    @cached_property
    def predicts(self) -> bool:
        """A ratio that some case does not have cannot be predicted."""
        return all(d.cases.sum(d.size).min() > 0 and not d.by_runs for d in self.designs.values())

    def linked(self, a: str, b: str) -> bool:
        return bool(self.component[self.rows[a].at[0]] == self.component[self.rows[b].at[0]])

    def covered(self, candidate: str) -> Mask:
        """The cases that its estimate covers."""
        at = self.rows[candidate].at
        if np.mean(self._present[at] > 1) >= _LEAST_OVERLAP and self.predicts:
            return np.asarray(self.component == self.component[at[0]])
        own = np.zeros(len(self.keys), bool)
        own[at] = True
        return own

    def shares(self, candidate: str, among: Any) -> Floats:
        """Each case's share of the candidate's estimate over the cases that are marked."""
        mass, weights = self._usual_mass.copy(), self._design.task_weights
        if row := self.rows.get(candidate):
            mass[row.at] = row.mass
        mass *= among
        in_task = add_by(self.task, mass, len(weights))
        task_shares = weights * (in_task > 0)
        return np.asarray(mass * (task_shares / task_shares.sum() * reciprocal(in_task))[self.task])

    def predict(self, candidate: str) -> Prediction:
        row, (form, *others) = self.rows[candidate], self.forms
        covered = self.covered(candidate)
        shares = self.shares(candidate, covered)
        guessed = shares.copy()
        guessed[row.at] = 0

        def values(effects: Effects) -> Floats:
            filled = effects.fitted(candidate)
            if self._design.measure.counts_trials:
                filled = filled.clip(0, 1)
            elif form.multiply:
                filled = filled.clip(0)
            filled[row.at] = row.values
            return filled

        # Residuals are those of leaving the candidate's own cell out of each case's effect.
        mine = row.mass * (form.candidates[candidate] if form.multiply else 1)
        rest = 1 - mine * reciprocal(form.case_totals[row.at])
        rest[rest < 1e-9] = 0
        residuals = (row.values - form.fitted(candidate)[row.at]) * reciprocal(rest)
        slopes = form.cases if form.multiply else np.ones(len(shares))
        weights, overlap = row.mass * (rest > 0), int(np.count_nonzero(rest))
        weights = weights / (inner(weights, slopes[row.at]) or 1)
        pulls = inner(guessed, slopes) * weights * residuals
        if overlap > 1:
            # The effect is uncertain, and each guessed cell strays from the fit. The straying
            # counts twice, since the cells that gave the effect are in the estimate too.
            effect = inner(weights * residuals, weights * residuals) * overlap / (overlap - 1)
            cell = effect / (inner(weights**2, slopes[row.at] ** 2) or 1)
            variance = effect * inner(guessed, slopes) ** 2 + 2 * cell * inner(
                guessed**2, slopes**2
            )
        else:
            variance = self._spread * (total(guessed) ** 2 + 2 * inner(guessed, guessed))
        filled = values(form)
        gaps = [inner(guessed, values(other) - filled) for other in others]
        error = Variance(variance, max(overlap - 1, 1))
        return Prediction(covered, filled, shares, pulls, error, gaps)

    def complete(self, own: Estimate) -> Estimate:
        """A ratio's estimate over every case that the candidate's own are linked to."""
        name = own.design.candidate
        if self.covered(name).sum() == len(self.rows[name].at):
            return own
        found, components = self.predict(name), dict(own.components)
        if (dimension := Dimension(Role.SCENARIO)) in components and own.variance.value > 0:
            x, scenario = found.shares[found.covered], self.scenario[found.covered]
            clustering = Clustering(self.task[found.covered], scenario, x, ordered=True)
            components[dimension] = clustering.component(x * found.values[found.covered])
        error = found.error(found.gaps)
        return replace(own, value=found.value, components=components, unshared=error)

    @property
    def scenario(self) -> Codes:
        return self.keys % self._design.scenarios

    @cached_property
    def _present(self) -> Floats:
        """How many candidates have each case."""
        return self._by_case(lambda _, row: 1.0)

    @cached_property
    def _usual_mass(self) -> Floats:
        return self._by_case(lambda _, row: row.mass) / self._present

    @cached_property
    def _spread(self) -> float:
        return float(np.concatenate([row.values for row in self.rows.values()]).var())

    def _by_case(self, term: Callable[[str, Cases], Any]) -> Floats:
        sums = np.zeros(len(self.keys))
        for name, row in self.rows.items():
            np.add.at(sums, row.at, term(name, row))
        return sums

    def _fit(self, multiply: bool) -> Effects:
        """Weighted least squares, or Poisson likelihood, by fitting each margin in turn."""
        rows, masses = self.rows, self._usual_mass * self._present
        by_case = self._by_case(lambda _, row: row.mass * row.values)
        by_row = {name: inner(row.mass, row.values) for name, row in rows.items()}
        effects = {name: by_row[name] / row.mass.sum() for name, row in rows.items()}
        tolerance = 1e-9 * max(np.ptp(row.values) + abs(effects[k]) for k, row in rows.items())
        for _ in range(_MOST_SWEEPS):
            expected = self._by_case(lambda name, row: row.mass * effects[name])
            if multiply:
                cases = by_case * reciprocal(expected)
            else:
                cases = (by_case - expected) * reciprocal(masses)
            change = 0.0
            for name, row in rows.items():
                through = inner(row.mass, cases[row.at])
                if multiply:
                    effect = by_row[name] / through if through else effects[name]
                else:
                    effect = (by_row[name] - through) / row.mass.sum()
                change, effects[name] = max(change, abs(effect - effects[name])), effect
            if change <= tolerance:
                break
        return Effects(multiply, effects, cases, expected if multiply else masses)


def _case_mass(design: Design) -> Floats:
    if design.scenario is None and not design.measure.per_exposure:
        return np.ones(len(design.cases))
    return design.cases.sum(design.repeat_weights * design.extent)


def _union(cases: list[Codes]) -> tuple[Codes, list[Codes]]:
    """All keys, and where each candidate's are among them."""
    width = max(int(keys[-1]) for keys in cases) + 1
    if width > 4 * sum(map(len, cases)):
        union = np.unique(np.concatenate(cases))
        return union, [np.searchsorted(union, keys) for keys in cases]
    seen = np.zeros(width, bool)
    for keys in cases:
        seen[keys] = True
    place = np.cumsum(seen) - 1
    return np.flatnonzero(seen), [place[keys] for keys in cases]
