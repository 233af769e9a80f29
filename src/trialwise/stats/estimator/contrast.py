"""One candidate against another: a test and its bounds, in which no prior has a say.

Paired estimates and means take a t test on the difference of their residuals. Unpaired counts take
the exact conditional test at their effective sizes, and bounds joined from their exact ones (Zou
and Donner, 2008, "Construction of confidence limits about effect measures").
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy import special

from trialwise.stats.estimator.arithmetic import inner, same
from trialwise.stats.estimator.conditional import binomial_tail, hypergeometric_tail
from trialwise.stats.estimator.estimate import FEW_EVENTS, UNITS_FOR_SKEW, ErrorPart, Estimate
from trialwise.stats.estimator.student import Student, if_alike, satterthwaite

POWER_SCORE = float(special.ndtri(0.8))
"""Standard errors that a true difference needs beyond the bar, to clear it four times in five."""
_UNITS_TO_SEE_A_TAIL = 100
_UNITS_TO_FORGET_SKEW = 20_000
_CHANCE_SKEW = math.sqrt(6)
"""The standard error of a normal sample's skewness, times the root of its size."""


@dataclass(frozen=True)
class Contrast:
    """`a - scale * b`, from estimates on the scenarios and tasks that both have."""

    a: Estimate
    b: Estimate
    n: int
    """Shared units if paired, else the trials of both."""
    paired: bool
    terms: tuple[tuple[float, float, float, float], ...]
    """Per kind of unit: the variance of a, that of b, their covariance, degrees of freedom."""
    scale: float = 1.0

    @classmethod
    def of(cls, a: Estimate, b: Estimate) -> Self:
        theirs = {part.dimension: part for part in b.parts}
        terms, shared = [], []
        for part in a.parts:
            other = theirs.get(part.dimension)
            covariance, units = (0.0, 0) if other is None else _covariance(part, other)
            if other is None or units < 2:
                terms.append((part.variance, 0.0, 0.0, part.df))
                continue
            del theirs[part.dimension]
            terms.append((part.variance, other.variance, covariance, min(part.df, other.df)))
            shared.append(units)
        terms += [(0.0, part.variance, 0.0, part.df) for part in theirs.values()]
        if a.counted and not shared:
            a, b = _as_clumped(a, b), _as_clumped(b, a)
        return cls(a, b, max(shared, default=a.n + b.n), bool(shared), tuple(terms))

    @property
    def difference(self) -> float:
        return self.a.value - self.scale * self.b.value

    @cached_property
    def known(self) -> bool:
        """Whether the data can say anything: identical differences of means cannot."""
        return self.a.known and self.b.known and (self._exact or self.error > 0)

    @cached_property
    def error(self) -> float:
        """The standard error of the difference."""
        if self._exact:
            return math.hypot(self.a.error, self.scale * self.b.error)
        # The rule of three takes both sides' shares, so the less tested side sets them.
        variance = sum(self._variances(1, self.scale)) + 2 * max(self._unseen(1, self.scale))
        floor = self._unmatched_variance if self.a.counted else self._missed_tail_variance
        return math.sqrt(max(variance, floor))

    @cached_property
    def df(self) -> float:
        if self.paired:
            variances = self._variances(1, self.scale)
            return satterthwaite(zip(variances, (df for *_, df in self.terms), strict=True))
        # Where the floor of independent trials gives the error, it is known, not estimated.
        dfs = [side.df if side.variance else math.inf for side in (self.a, self.b)]
        seen = self.a.error**2, (self.scale * self.b.error) ** 2
        return min(satterthwaite(zip(seen, dfs, strict=True)), if_alike(dfs[0], dfs[1], self.scale))

    def bound(self, alpha: float, upper: bool) -> float:
        """The one-sided bound that the true difference passes with probability alpha."""
        if not self.known:
            return math.nan
        if not self._exact:
            bound = float(self._student.quantiles(1 - alpha if upper else alpha))
            if self.a.kind == "probability":
                return min(max(bound, -max(self.scale, 0)), 1 - min(self.scale, 0))
            return bound
        df = self.df
        reach_a = self.a.bound(alpha, upper, df) - self.a.value
        reach_b = self.b.bound(alpha, upper == (self.scale < 0), df) - self.b.value
        return self.difference + math.hypot(reach_a, self.scale * reach_b) * (1 if upper else -1)

    def interval(self, level: float) -> tuple[float, float]:
        tail = (1 - level) / 2
        return self.bound(tail, upper=False), self.bound(tail, upper=True)

    def p_value(self, alpha: float) -> float:
        """Two-sided, for no difference; alpha is the strictest level that it will be held to."""
        if not self.known:
            return math.nan
        if not self._exact:
            return 2 * self._student.tail(0)
        more, less = (self.a, self.b) if self.difference > 0 else (self.b, self.a)
        tail, df = alpha / 2, self.df
        sizes = more.size_towards(False, tail, df), less.size_towards(True, tail, df)
        test = binomial_tail if self.a.kind == "rate" else hypergeometric_tail
        return min(1.0, 2 * test(more.value * sizes[0], sizes[0], less.value * sizes[1], sizes[1]))

    def detectable(self, alpha: float) -> float:
        """The smallest true difference that a two-sided test would show four times in five."""
        low, high = self.interval(1 - alpha)
        reach = max(high - self.difference, self.difference - low)
        smallest = reach * (1 - POWER_SCORE / float(special.stdtrit(self.df, alpha / 2)))
        return min(smallest, 1.0) if self.a.kind == "probability" else smallest

    @property
    def ratio(self) -> float:
        a, b = self.a.value, self.b.value
        if self.a.counted and b == 0:
            return math.inf if a > 0 else math.nan
        return a / b if a >= 0 and b > 0 else math.nan

    def ratio_interval(self, level: float) -> tuple[float, float]:
        """Normal on the log scale; for sparse or unpaired counts, joined from exact bounds."""
        a, b, tail = self.a, self.b, (1 - level) / 2
        if not self.known:
            return math.nan, math.nan
        if a.counted and (self._exact or min(a.value * a.size, b.value * b.size) < FEW_EVENTS):
            df = self.df if self._exact else None
            inverse = _ratio_low(b, a, tail, df)
            return _ratio_low(a, b, tail, df), 1 / inverse if inverse else math.inf
        if not (a.counted or (a.bound(tail, upper=False) > 0 and b.bound(tail, upper=False) > 0)):
            return math.nan, math.nan
        slopes = 1 / a.value, 1 / b.value
        error = math.sqrt(sum(self._variances(*slopes)) + sum(self._unseen(*slopes)))
        low, high = np.exp(Student(0, error, self.df).quantiles(np.array([tail, 1 - tail])))
        return self.ratio * float(low), self.ratio * float(high)

    def grown(self, factor: float) -> Self:
        """The same contrast from so many times the units."""
        terms = tuple(
            (a / factor, b / factor, both / factor, (df + 1) * factor - 1)
            for a, b, both, df in self.terms
        )
        return replace(self, a=self.a.grown(factor), b=self.b.grown(factor), terms=terms)

    @property
    def _exact(self) -> bool:
        return self.a.counted and not self.paired

    @cached_property
    def _student(self) -> Student:
        a, b, error = self.a, self.b, self.error
        if self.paired:
            return Student(self.difference, error, self.df, self._paired_skew)
        skew = a.skew * (a.error / error) ** 3 - b.skew * (self.scale * b.error / error) ** 3
        return Student(self.difference, error, self.df, skew)

    @property
    def _paired_skew(self) -> float:
        """Of the mean difference, if the units' differences are skewed beyond what chance gives."""
        if self.a.counted or not UNITS_FOR_SKEW <= self.n <= _UNITS_TO_FORGET_SKEW:
            return 0.0
        theirs, skew = {part.dimension: part for part in self.b.parts}, 0.0
        for part in self.a.parts:
            if (other := theirs.get(part.dimension)) and same(part.units, other.units):
                skew += np.sum(((part.residuals - self.scale * other.residuals) / self.error) ** 3)
        # A grown estimate keeps the residuals of the units that were seen.
        growth = sum(part.variance for part in self.a.parts) / self.a.variance
        seen = float(skew) / growth**1.5
        return seen / math.sqrt(growth) if abs(seen) * self.n > _CHANCE_SKEW else 0.0

    def _variances(self, of_a: float, of_b: float) -> list[float]:
        variances = []
        for a, b, both, _ in self.terms:
            apart = of_a**2 * a + of_b**2 * b
            variance = apart - 2 * of_a * of_b * both
            variances.append(variance if variance > 1e-13 * apart else 0.0)
        return variances

    def _unseen(self, of_a: float, of_b: float) -> tuple[float, float]:
        return of_a**2 * self.a.unseen_variance, of_b**2 * self.b.unseen_variance

    @property
    def _unmatched_variance(self) -> float:
        """Pairing cannot cancel the chance in trials that one side has and the other lacks.

        Its own events, if few, would understate that chance, so it is taken at the pooled value.
        """
        less, more = sorted((self.a, self.b), key=lambda side: side.kish)
        pooled = (less.value * less.kish + more.value * more.kish) / (less.kish + more.kish)
        one = pooled * (1 - pooled) if less.kind == "probability" else pooled
        scale = self.scale if less is self.b else 1
        return scale**2 * (1 - less.kish / more.kish) * one / less.independent

    @property
    def _missed_tail_variance(self) -> float:
        """A small sample may have missed a long tail that the larger shows: it borrows that spread.

        Without this, 8 against 300 values of one lognormal are called different 18% of the time.
        """
        less, more = sorted((self.a, self.b), key=lambda side: side.units)
        long_tail = abs(more.skew) * math.sqrt(more.units) > 1
        if self.paired or not (long_tail and 0 < less.units < _UNITS_TO_SEE_A_TAIL):
            return 0.0
        scale = self.scale if less is self.b else 1
        return scale**2 * more.variance * (more.units / less.units - 1)


def _as_clumped(side: Estimate, other: Estimate) -> Estimate:
    """A few units may have missed the bad ones that the other side's many show."""
    if not (1 < side.units < min(other.units, _UNITS_TO_SEE_A_TAIL) and other.between > 0):
        return side
    borrowed = other.between / other.trial_variance * max((other.df + 1) / (side.df + 1) - 1, 0)
    return replace(side, independent=1 / (1 / side.independent + borrowed))


def _covariance(a: ErrorPart, b: ErrorPart) -> tuple[float, int]:
    """The covariance of two parts, and the number of units that they share."""
    if same(a.units, b.units):
        return inner(a.residuals, b.residuals), len(a.units)
    _, in_a, in_b = np.intersect1d(a.units, b.units, assume_unique=True, return_indices=True)
    return inner(a.residuals[in_a], b.residuals[in_b]), len(in_a)


def _ratio_low(a: Estimate, b: Estimate, tail: float, df: float | None) -> float:
    """The ratio r at which the joined lower bound of a - r b is 0 (Donner and Zou, 2012)."""
    low, high = a.bound(tail, False, df), b.bound(tail, True, df)
    cross, reach = a.value * b.value, low * (2 * a.value - low)
    if reach <= 0:
        return 0.0
    return reach / (cross + math.sqrt(max(cross**2 - reach * high * (2 * b.value - high), 0)))
