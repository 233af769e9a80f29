"""What every method of comparing two estimates offers."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from trialwise.broadcast import inner
from trialwise.inference.estimate import Estimate
from trialwise.inference.variance import Dimension, Role
from trialwise.stats.arrays import Floats

POWER_SCORE = float(special.ndtri(0.8))
"""Standard errors that a true difference needs beyond the bar, to clear it four times in five."""
_MOST_BORROWED_DF = 30
"""The most degrees of freedom that the other side's spread counts for, in `borrowed`."""
_DF_TO_STAND_ALONE = 100
"""A side with so many degrees of freedom of its own borrows nothing."""

Pairs = dict[Dimension, tuple[Floats, Floats]]


def pairs_of(a: Estimate, b: Estimate) -> Pairs:
    """The residuals of both, in each dimension of which they share two units or more."""
    shared = (dimension for dimension in a.components if dimension in b.components)
    aligned = {key: a.components[key].aligned(b.components[key]) for key in shared}
    return {dimension: pair for dimension, pair in aligned.items() if len(pair[0]) > 1}


def borrowed(own: float, own_df: float, other: float, other_df: float) -> float:
    """How far one side's spread between units is raised towards a better known, larger one.

    A few units can agree by luck, or miss a tail that the other side's many show. This is the
    moderated variance of Smyth (2004), with the other side as the prior. Using it upwards only, and
    only for the surplus of degrees of freedom, is our own choice: it leaves Welch's test as it is
    for samples of one size, and for large ones.
    """
    prior_df = min(other_df - own_df, _MOST_BORROWED_DF * (1 - own_df / _DF_TO_STAND_ALONE))
    return max(other - own, 0) * prior_df / (prior_df + own_df) if prior_df > 1e-6 else 0.0


@dataclass(frozen=True)
class Contrast:
    """`a - scale * b` on the cases that both have. This base knows no bounds; subclasses do."""

    a: Estimate
    b: Estimate
    pairs: Pairs
    scale: float = 1.0
    growth: float = 1.0
    """For planning: as if there were so many times the units."""

    @property
    def paired(self) -> bool:
        return bool(self.pairs)

    @property
    def n(self) -> int:
        """Shared units if paired, else the trials of both."""
        return max((len(ours) for ours, _ in self.pairs.values()), default=self.a.n + self.b.n)

    @property
    def difference(self) -> float:
        return self.a.value - self.scale * self.b.value

    def upper_for_b(self, upper: bool) -> bool:
        """Whether this bound on the difference takes the upper bound of `b`."""
        return upper == (self.scale < 0)

    @property
    def trusted(self) -> bool:
        """Whether it may have a verdict. One cluster each may be all that differs."""
        ours, theirs = (e.components.get(Dimension(Role.CLUSTER)) for e in (self.a, self.b))
        lone = {int(part.units[0]) for part in (ours, theirs) if part and len(part.units) == 1}
        return self.a.trusted and self.b.trusted and len(lone) < 2

    @property
    def known(self) -> bool:
        return False

    @property
    def error(self) -> float:
        """The standard error of the difference."""
        return 0.0

    @property
    def p_value(self) -> float:
        """Two-sided, for no difference. It is at most alpha where that interval excludes 0."""
        return math.nan

    def bound(self, alpha: float, upper: bool) -> float:
        """The usual one-sided bound, which the true difference passes with probability alpha."""
        return math.nan

    def interval(self, level: float) -> tuple[float, float]:
        tail = (1 - level) / 2
        return self.bound(tail, upper=False), self.bound(tail, upper=True)

    def detectable(self, alpha: float) -> float:
        """The smallest true difference that a two-sided test would show four times in five."""
        low, high = self.interval(1 - alpha)
        reach = max(high - self.difference, self.difference - low)
        beyond = POWER_SCORE * (self.error or reach / -float(special.ndtri(alpha / 2)))
        return min(reach + beyond, 1.0 if self.a.design.measure.counts_trials else math.inf)

    @property
    def ratio(self) -> float:
        a, b = self.a.value, self.b.value
        if self.a.design.measure.counts_events and b == 0:
            return math.inf if a > 0 else math.nan
        return a / b if a >= 0 and b > 0 else math.nan

    def ratio_interval(self, level: float) -> tuple[float, float]:
        """It holds 1 exactly when the interval of the difference holds 0."""
        if not self.known:
            return math.nan, math.nan
        (low, high), (ratio_low, ratio_high) = self.interval(level), self._ratio_limits(level)
        if low * (ratio_low - 1) < 0:
            ratio_low = max(1 + low / self.b.value, 0) if self.b.value else float(low > 0)
        if high * (ratio_high - 1) < 0 < self.b.value:
            ratio_high = 1 + high / self.b.value
        return ratio_low, ratio_high

    def _ratio_limits(self, level: float) -> tuple[float, float]:
        """Joined from the two sides' own bounds (Donner and Zou, 2012)."""
        tail = (1 - level) / 2
        (a_low, a_high), (b_low, b_high) = self._side_limits(tail)
        if not (a_low >= 0 and b_low >= 0):
            return math.nan, math.nan
        inverse = _ratio_low(self.b.value, b_low, self.a.value, a_high)
        low = _ratio_low(self.a.value, a_low, self.b.value, b_high)
        return low, 1 / inverse if inverse else math.inf

    def _side_limits(self, tail: float) -> list[tuple[float, float]]:
        return [(side.bound(tail, False), side.bound(tail, True)) for side in (self.a, self.b)]

    @cached_property
    def covariances(self) -> dict[Dimension, float]:
        return {dimension: inner(*pair) for dimension, pair in self.pairs.items()}

    @property
    def correlation(self) -> float:
        """Of the two estimates' errors."""
        both = self.a.variance.value * self.b.variance.value
        covariance = sum(self.covariances.values())
        return float(np.clip(covariance / math.sqrt(both), -1, 1)) if both > 0 else math.nan

    def this_look(self, alpha: float) -> tuple["Contrast", float]:
        """The contrast, and the level, with which a bound's error rate over all looks is alpha."""
        return self, alpha

    def scaled(self, scale: float) -> Self:
        return replace(self, scale=scale)

    def grown(self, factor: float) -> Self:
        return replace(self, growth=self.growth * factor)


def _ratio_low(a: float, a_low: float, b: float, b_high: float) -> float:
    """The ratio r at which the joined lower bound of a - r b is 0."""
    cross, reach = a * b, a_low * (2 * a - a_low)
    if reach <= 0:
        return 0.0
    return reach / (cross + math.sqrt(max(cross**2 - reach * b_high * (2 * b - b_high), 0)))
