"""What every question starts from: the table, a fit per metric, and their joint draws."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl

from trialwise.cells import Cells
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.stats.estimator.arithmetic import total
from trialwise.stats.estimator.draws import Draws, joint_draws
from trialwise.stats.estimator.fit import Fit
from trialwise.tables.table import Table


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
        return list(self.cells.blocks)

    @property
    def baseline(self) -> str | None:
        return self.options.baseline

    @property
    def alpha(self) -> float:
        return 1 - self.options.level

    def size(self, fit: Fit, name: str) -> float:
        """How much a candidate was tested: its exposure for a rate, else its trials."""
        return total(self.cells.blocks[name].sums[fit.measure.text].x)

    @cached_property
    def draws(self) -> dict[str, Draws]:
        """Per metric, with a row for each candidate; jointly drawn."""
        estimates = [fit.estimates[name] for fit in self.fits.values() for name in self.candidates]
        count = 4000 if len(estimates) <= 300 else 1000
        joint = joint_draws(estimates, count, np.random.default_rng(self.options.rng))
        pieces = (np.split(array, len(self.fits)) for array in (joint.values, joint.quantiles))
        return {text: Draws(*arrays) for text, *arrays in zip(self.fits, *pieces, strict=True)}


def directed(table: Table, measure: Measure) -> Measure:
    """The metric with its direction: if it was given none, that of its requirements or the pick."""
    if measure.maximize is not None:
        return measure
    sides = {not need.below for need in table.requirements if need.metric == measure.text}
    if not sides and measure.text in table.pick:
        sides = {table.pick[measure.text] > 0}
    return replace(measure, maximize=sides.pop() if len(sides) == 1 else None)
