"""A contrast whose bounds are given by a function, for methods other than the t test."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy import special

from trialwise.stats.estimator.contrast import POWER_SCORE, Contrast
from trialwise.stats.estimator.estimate import Estimate

Limit = Callable[[Any], Any]
"""From normal scores to confidence limits: -1.96 and 1.96 give a 95% interval."""

_HIGHEST_SCORE = 8.0


def rough_error(limit: Limit | None, value: float) -> float:
    """A standard error for planning, from the longest arm that is finite."""
    if limit is None:
        return math.nan
    scores = np.array([-1.96, 1.96, -1, 1])
    errors = np.abs((limit(scores) - value) / scores)
    return float(errors[np.isfinite(errors)].max(initial=0))


@dataclass(frozen=True, kw_only=True)
class CurveContrast(Contrast):
    """`a - scale * b`, tested by the level at which its limits reach 0."""

    limits: Callable[[float], Limit | None]
    """From the scale to the limits of that difference; None if the data give none."""
    growth: float = 1.0

    @classmethod
    def between(cls, a: Estimate, b: Estimate, limits: Callable[[float], Limit | None]) -> Self:
        plain = Contrast.of(a, b)
        return cls(a, b, plain.n, plain.paired, plain.terms, limits=limits)

    @cached_property
    def limit(self) -> Limit | None:
        return self.limits(self.scale)

    @property
    def known(self) -> bool:
        return self.limit is not None

    @property
    def error(self) -> float:
        return rough_error(self.limit, self.difference) / math.sqrt(self.growth)

    def bound(self, alpha: float, upper: bool) -> float:
        if self.limit is None:
            return math.nan
        score = float(special.ndtri(alpha)) * (-1 if upper else 1)
        bound = float(self.limit(score))
        if self.growth == 1:
            return bound
        if math.isinf(bound):  # It turns finite once both sides have trials enough for their own.
            sides = (self.a, upper), (self.b, not upper)
            if all(math.isfinite(e.grown(self.growth).bound(alpha, up)) for e, up in sides):
                return self.difference + self.error * score
        return self.difference + (bound - self.difference) / math.sqrt(self.growth)

    def p_value(self, alpha: float) -> float:
        if self.limit is None:
            return math.nan
        side, cleared, step = np.sign(self.difference), 0.0, _HIGHEST_SCORE
        for _ in range(4):
            step /= 8
            scores = cleared + step * np.arange(1, 8)
            cleared += step * np.cumprod(side * self.limit(-side * scores) > 0).sum()
        return float(2 * special.ndtr(-cleared))

    def detectable(self, alpha: float) -> float:
        low, high = self.interval(1 - alpha)
        reach = max(high - self.difference, self.difference - low)
        smallest = reach * (1 - POWER_SCORE / float(special.ndtri(alpha / 2)))
        return min(smallest, 1.0) if self.a.kind == "probability" else smallest

    def ratio_interval(self, level: float) -> tuple[float, float]:
        """The ratios r for which the limits of `a - r b` hold 0 (Fieller), by the secant method."""
        tail = (1 - level) / 2
        if not (self.known and self.ratio > 0 and self.b.bound(tail, upper=False) > 0):
            return math.nan, math.nan
        return self._ratio_bound(tail, upper=False), self._ratio_bound(tail, upper=True)

    def grown(self, factor: float) -> Self:
        return replace(self, growth=self.growth * factor)

    def _ratio_bound(self, tail: float, upper: bool) -> float:
        # The bound is near linear in r. At r = 1 it is the difference's, so the two agree.
        first = self.bound(tail, upper)
        ratio = 1 + first / self.b.value
        if not (math.isfinite(ratio) and ratio > 0):
            return max(ratio, 0.0)
        second = replace(self, scale=ratio).bound(tail, upper)
        if not (first - second) * (ratio - 1) > 0:
            return ratio
        return max(1 + (ratio - 1) * first / (first - second), 0.0)
