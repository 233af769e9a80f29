"""What every question starts from: the table, a fit per metric, and their joint draws."""

from dataclasses import dataclass, field, replace
from functools import cache, cached_property

import numpy as np
import polars as pl

from trialwise.broadcast import total
from trialwise.cells import Cells
from trialwise.errors import InputError
from trialwise.inference.budget import fit_budget, spent
from trialwise.inference.draws import Draws, joint_draws
from trialwise.inference.fit import Fit, fit_metric
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.tables.reduction.blocks import row_cells
from trialwise.tables.table import Table

MOST_ESTIMATES = 10_000
"""Candidates times metrics, so that no study takes minutes."""
_SLOWER = 3
"""So many more estimates a requirement or a statistic costs."""


@dataclass(frozen=True)
class Answer:
    """What one question adds to the analysis."""

    frames: dict[str, pl.DataFrame] = field(default_factory=dict)
    caveats: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Study:
    table: Table
    fits: dict[str, Fit]
    """By the metric's text."""

    @property
    def options(self) -> Options:
        return self.table.options

    @property
    def cells(self) -> Cells:
        return self.table.cells()

    @property
    def measures(self) -> tuple[Measure, ...]:
        return self.table.measures

    @property
    def objectives(self) -> list[Measure]:
        """The metrics to maximize or minimize."""
        return [measure for measure in self.measures if measure.maximize is not None]

    @cached_property
    def candidates(self) -> list[str]:
        return list(next(iter(self.fits.values())).designs)

    @cached_property
    def places(self) -> dict[str, int]:
        """Each candidate's row in the draws."""
        return {name: index for index, name in enumerate(self.candidates)}

    @property
    def baseline(self) -> str | None:
        return self.options.baseline

    @property
    def alpha(self) -> float:
        return 1 - self.options.level

    def size(self, fit: Fit, name: str) -> float:
        """How much a candidate was tested: its exposure for a rate, else its trials."""
        return total(fit.designs[name].sums.x)

    def can_forecast(self, fit: Fit, name: str) -> bool:
        """Whether to say how many more trials would do: not if open-ended, or if none may come."""
        if (budget := self.options.budget) is None:
            return not self.options.sequential
        return name not in fit.stopped and spent(fit.designs[name]) < budget

    @cached_property
    def draws(self) -> dict[str, Draws]:
        """Per metric, with a row for each candidate; jointly drawn."""
        estimates = [fit.estimates[name] for fit in self.fits.values() for name in self.candidates]
        count = 4000 if len(estimates) <= 300 else 1000
        joint = joint_draws(estimates, count, np.random.default_rng(self.options.rng))
        pieces = (np.split(array, len(self.fits)) for array in (joint.values, joint.quantiles))
        return {text: Draws(*arrays) for text, *arrays in zip(self.fits, *pieces, strict=True)}


def fit_all(table: Table) -> dict[str, Fit]:
    """A fit for each of the table's metrics."""
    options, texts = table.options, [measure.text for measure in table.measures]
    _refuse_too_many(table)
    rows, fits = cache(lambda: row_cells(table.trials, texts)), {}
    for measure in table.measures:
        cells = rows() if measure.statistic else table.cells()
        limits = [abs(need.limit) for need in table.requirements if need.metric == measure.text]
        measure = replace(
            measure, exceeds_one=max(0, options.margin.get(measure.text, 0), *limits) > 1
        )
        fit = fit_metric(cells, directed(table, measure), options.likelihood_ratio is not None)
        fit = replace(
            fit, planned=options.planned, unfilled=table.unfilled.get(measure.text, frozenset())
        )
        if measure.text in table.trending:
            fit = _without_verdicts(fit)
        if options.budget:
            fit = fit_budget(fit, options.budget)
        elif options.sequential:
            from trialwise.inference.sequential import fit_sequential

            fit = fit_sequential(fit)
        fits[measure.text] = fit
    return fits


def _refuse_too_many(table: Table) -> None:
    candidates = len(table.labels["candidate"]) if "candidate" in table.labels else 1
    slow = len(table.requirements) + sum(bool(measure.statistic) for measure in table.measures)
    if (count := candidates * (len(table.measures) + _SLOWER * slow)) > MOST_ESTIMATES:
        raise InputError(
            f"{candidates:,} candidates on {len(table.measures)} metrics take {count:,} estimates,"
            f" with {_SLOWER} more for each requirement or statistic. The limit is"
            f" {MOST_ESTIMATES:,}. Name fewer metrics, or choose candidates with `where`."
        )


def refuse_infinite_leaders(study: Study) -> None:
    """A candidate with no value ranks last, which is wrong for one that has not yet failed."""
    for fit in study.fits.values() if len(study.candidates) > 1 else ():
        sign = {True: 1, False: -1, None: 0}[fit.measure.maximize]
        for name, design in fit.designs.items():
            if design.by_runs and not len(design) and sign * total(design.whole().sums.wy) > 0:
                raise infinite_ratio(fit.measure, name)


def infinite_ratio(measure: Measure, whose: str) -> InputError:
    return InputError(
        f"`{measure.text}` is infinite for {whose}, since what it divides by is 0 throughout. Turn"
        " it round, as in `failures per miles`."
    )


def _without_verdicts(fit: Fit) -> Fit:
    return fit.estimated_by(lambda design: replace(fit.estimator.estimate(design), trusted=False))


def directed(table: Table, measure: Measure) -> Measure:
    """The metric with its direction: if it was given none, that of its requirements or the pick."""
    if measure.maximize is not None:
        return measure
    sides = {not need.below for need in table.requirements if need.metric == measure.text}
    if not sides and measure.text in table.pick:
        sides = {table.pick[measure.text] > 0}
    return replace(measure, maximize=sides.pop() if len(sides) == 1 else None)
