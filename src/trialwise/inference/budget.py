"""Repeated confidence intervals: each look is the ordinary test or bound, at a stricter level.

They hold over all looks up to a budget of units. The levels come from `stats.boundary`.

References
----------
Jennison and Turnbull (1989), "Interim analyses: the repeated confidence interval approach".
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from scipy import special

from trialwise.broadcast import total
from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.contrasts.score_test import score_test
from trialwise.inference.design import Design
from trialwise.inference.estimate import Estimate, IntervalKind, Mean
from trialwise.inference.fit import Estimator, Fit
from trialwise.inference.imputation import Imputation
from trialwise.stats.boundary import Boundary

_UNSEEN_SKEWNESS = 2.0
"""The exponential's, which a bound on one mean allows for: among many looks, some sample is likely
to have missed a long tail. In a difference of two means the tails cancel."""


def spent(design: Design) -> int:
    """The units of a budget that these trials have used. A row of `k of n` uses n."""
    if not len(design):
        return 0
    if design.independent_rows:
        return round(total(design.sums.x if design.measure.counts_trials else design.sums.rows))
    return design.units


def fit_budget(fit: Fit, budget: int) -> Fit:
    """The fit with bounds and tests that hold over every look up to so many units."""
    plain, boundary = fit.estimator, Boundary(budget, studentized=not fit.measure.counts_events)

    def wrap(found: Estimate) -> Estimate:
        return found.as_a(Interim, plain=found, boundary=boundary, spent=spent(found.design))

    def complete(imputation: Imputation, own: Estimate) -> Estimate:
        return wrap(plain.complete(imputation, own.single_look()))

    def compare(a: Estimate, b: Estimate) -> Contrast:
        assert isinstance(a, Interim)
        assert isinstance(b, Interim)
        found = plain.compare(a.plain, b.plain)
        return InterimContrast(a=a, b=b, pairs=found.pairs, plain=found)

    estimator = Estimator(lambda design: wrap(plain.estimate(design)), complete, compare)
    return replace(fit, estimator=estimator)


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
            least = _UNSEEN_SKEWNESS / math.sqrt(self.units)
            plain = replace(
                plain, skew=max(plain.skew, least) if upper else min(plain.skew, -least)
            )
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
        bound, difference, p = plain.bound(level, upper), self.difference, self._score_p_value
        towards_zero = self.scale == self.growth == 1 and difference * (-1 if upper else 1) > 0
        if p and towards_zero and (bound * difference > 0) != (self.p_value <= 2 * alpha):
            # Miettinen's test-based bound, so that the interval agrees with the verdict.
            return difference * float(1 - special.ndtri(level) / special.ndtri(min(p / 2, 0.45)))
        return bound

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


def flawless_budget(log_chance: float, alpha: float, studentized: bool) -> int:
    """The least budget at whose end a flawless record rules out a limit.

    `log_chance` is of one flawless unit, were the truth at the limit.
    """
    budget = math.ceil(math.log(alpha) / log_chance)
    while budget * log_chance > (wanted := math.log(_last_level(budget, alpha, studentized))):
        budget = max(math.ceil(wanted / log_chance), budget + 1)
    return budget


def _last_level(budget: int, alpha: float, studentized: bool) -> float:
    return Boundary(budget, studentized).level(alpha, budget)
