"""Repeated confidence intervals: each look is the ordinary test or bound, at a stricter level.

They hold over all looks up to a budget of units. The levels come from `stats.boundary`.

References
----------
Jennison and Turnbull (1989), "Interim analyses: the repeated confidence interval approach".
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from trialwise.broadcast import total
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.contrasts.score_test import score_test
from trialwise.inference.contrasts.two_counts import miettinen_bound
from trialwise.inference.design import Design
from trialwise.inference.estimate import Estimate, IntervalKind, Mean
from trialwise.inference.fit import Estimator, Fit
from trialwise.inference.imputation import Imputation
from trialwise.inference.student import UNITS_FOR_SKEW
from trialwise.inference.worst_case import RateWorstCase
from trialwise.stats.boundary import Boundary
from trialwise.stats.gaffke import UNITS_FOR_A_RANGE

_SKEWNESS_FACTOR = 5.0
"""Among many looks, some sample is likely to have missed a long tail, and it then shows only a part
of the skewness. This factor is our own, and was found by simulation on lognormal, gamma and Pareto
scores. In a difference of two means the tails cancel."""
_ASSUMED_SKEWNESS = 2.0
"""The exponential's. It stands for the sample's while units are too few to show one."""


def spent(design: Design) -> int:
    """The units of a budget that these trials have used. A row of `k of n` uses n."""
    if not len(design):
        return 0
    if design.independent_rows:
        return round(total(design.sums.x if design.measure.counts_trials else design.sums.rows))
    return design.units


def monitored(
    fit: Fit,
    wrap: Callable[[Estimate, Estimate], Estimate],
    contrast: Callable[..., Contrast],
    last_look: float = math.inf,
) -> Fit:
    """`wrap` takes a single look's estimate, and the same from the candidate's own trials alone."""
    plain = fit.estimator

    def estimate(design: Design) -> Estimate:
        own = plain.estimate(design)
        if isinstance(own.worst, RateWorstCase):  # Some look would find a few units that agree.
            least = int(max(min(UNITS_FOR_A_RANGE, last_look), own.worst.least_units))
            own = replace(own, worst=replace(own.worst, least_units=least))
        return wrap(own, own)

    def complete(imputation: Imputation, own: Estimate) -> Estimate:
        return wrap(plain.complete(imputation, own.single_look()), own.single_look())

    def compare(a: Estimate, b: Estimate) -> Contrast:
        found = plain.compare(a.single_look(), b.single_look())
        return contrast(a=a, b=b, pairs=found.pairs, plain=found)

    return replace(fit, estimator=Estimator(estimate, complete, compare))


def fit_budget(fit: Fit, budget: int) -> Fit:
    """The fit with bounds and tests that hold over every look up to so many units."""
    boundary = Boundary(budget, studentized=not fit.measure.counts_events)

    def wrap(found: Estimate, own: Estimate) -> Estimate:
        if budget > 1 and found.units == 1 and not own.design.independent_rows:
            found = found.as_a(Estimate)  # More clusters are to come, and one shows no spread.
        return found.as_a(Interim, plain=found, boundary=boundary, spent=spent(own.design))

    return monitored(fit, wrap, InterimContrast, budget)


@dataclass(frozen=True, kw_only=True)
class Interim(Estimate):
    """An estimate at one of many looks."""

    plain: Estimate
    boundary: Boundary
    spent: int

    @property
    def known(self) -> bool:
        return self.plain.known

    @property
    def error(self) -> float:
        return self.single_look().error

    @property
    def private_variance(self) -> float:
        return self.plain.private_variance

    def single_look(self) -> Estimate:
        return self.plain if self.growth == 1 else self.plain.grown(self.growth)

    def this_look(self, alpha: float) -> tuple[Estimate, float]:
        return self.single_look(), self.boundary.level(alpha, self.spent * self.growth)

    def quantiles(self, probabilities: Any) -> Any:
        return self.plain.quantiles(probabilities)

    def bound(self, alpha: float, upper: bool) -> float:
        plain, level = self.this_look(alpha)
        if isinstance(plain, Mean):
            # The sample's skewness on this side, plus its standard error under normality
            side, root, units = 1 if upper else -1, math.sqrt(self.units), self.units * self.growth
            seen = side * plain.skew * root if units >= UNITS_FOR_SKEW else _ASSUMED_SKEWNESS
            skewness = _SKEWNESS_FACTOR * max(seen + math.sqrt(6 / units), 0)
            plain = replace(plain, skew=side * skewness / root)
        return plain.bound(level, upper)

    def interval(self, level: float, kind: IntervalKind = "hdi") -> tuple[float, float]:
        plain, tail = self.this_look((1 - level) / 2)
        return plain.interval(1 - 2 * tail, "exact")


@dataclass(frozen=True, kw_only=True)
class InterimContrast(Contrast):
    """A contrast at one of many looks. The side with fewer units says which look it is."""

    a: Interim
    b: Interim
    plain: Contrast

    @property
    def known(self) -> bool:
        return self._now.known

    @property
    def error(self) -> float:
        return self._now.error

    @cached_property
    def p_value(self) -> float:
        p = self.plain.p_value if self._score_p_value is None else self._score_p_value
        return min(2 * self.a.boundary.p_value(p / 2, self._spent), 1.0)

    def this_look(self, alpha: float) -> tuple[Contrast, float]:
        return self._now, self.a.boundary.level(alpha, self._spent * self.growth)

    def bound(self, alpha: float, upper: bool) -> float:
        plain, level = self.this_look(alpha)
        bound, p = plain.bound(level, upper), self._score_p_value
        return bound if p is None else miettinen_bound(plain, bound, level, upper, p)

    def _ratio_limits(self, level: float) -> tuple[float, float]:
        plain, tail = self.this_look((1 - level) / 2)
        return plain._ratio_limits(1 - 2 * tail)

    @cached_property
    def _score_p_value(self) -> float | None:
        """Exact tests of counts are cautious at each look, and over many looks that adds up."""
        return score_test(self.plain)

    @cached_property
    def _now(self) -> Contrast:
        if self.scale == self.growth == 1:
            return self.plain
        return self.plain.scaled(self.scale).grown(self.growth)

    @property
    def _spent(self) -> int:
        return min(self.a.spent, self.b.spent)
