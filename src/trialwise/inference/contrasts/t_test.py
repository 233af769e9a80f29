"""The paired t test on shared units, and Welch's (1947) test on the others.

The variance of a - s b is summed over the clustering dimensions. Paired counts get one more
discordant trial each way (Bonett and Price, 2012, "Adjusted Wald confidence interval for a
difference of binomial proportions based on paired data"), so that ties are not certainty.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from trialwise.inference.contrasts.contrast import Contrast, borrowed
from trialwise.inference.contrasts.mantel_haenszel import matching
from trialwise.inference.counts import Count
from trialwise.inference.estimate import Mean
from trialwise.inference.student import UNITS_FOR_SKEW, Student, Variance, satterthwaite

_CHANCE_SKEW = math.sqrt(6)
"""The standard error of a normal sample's skewness, times the root of its size."""
_UNITS_TO_FORGET_SKEW = 20_000
"""So many pairs leave too little skewness in their mean to be worth a pass over them."""


@dataclass(frozen=True)
class TTest(Contrast):
    """A contrast whose error follows Student's t."""

    @property
    def known(self) -> bool:
        return self._law.variance.value > 0 or self._sign_test_width > 0

    @property
    def error(self) -> float:
        return math.sqrt(self._law.variance.value)

    @property
    def df(self) -> float:
        return self._law.variance.df

    @cached_property
    def p_value(self) -> float:
        if self.error:
            agree = all(law.centre * self.difference >= 0 for law in self._laws)
            return 2 * max(law.tail(0) for law in self._laws) if agree else 1.0
        return min(2 * 0.5**self._units, 1.0) if self._differs else 1.0

    def bound(self, alpha: float, upper: bool) -> float:
        if not self.error:
            reach = (self._sign_test_width or math.nan) * (1 - math.pow(alpha, 1 / self._units))
            return self.difference + (reach if upper else -reach)
        bounds = (float(law.quantiles(1 - alpha if upper else alpha)) for law in self._laws)
        bound = max(bounds) if upper else min(bounds)
        if self.a.design.measure.counts_trials and not self.a.design.absolute:
            return min(max(bound, -max(self.scale, 0)), 1 - min(self.scale, 0))
        return bound

    def _ratio_limits(self, level: float) -> tuple[float, float]:
        """By the delta method on the log scale, where both sides are clear of 0."""
        a, b, tail = self.a, self.b, (1 - level) / 2
        counted = isinstance(a, Count)
        if counted and not (a.value > 0 and b.value > 0):
            return super()._ratio_limits(level)
        if not (counted or (a.bound(tail, upper=False) > 0 and b.bound(tail, upper=False) > 0)):
            return math.nan, math.nan
        variance = self._variance(1 / a.value, 1 / b.value)
        if not variance.value > 0:
            low, high = self.interval(level)
            return max(1 + low / b.value, 0), 1 + high / b.value
        logs = Student(0, variance).quantiles(np.array([tail, 1 - tail]))
        low, high = self.ratio * np.exp(logs.clip(max=700))
        if len(self._laws) == 1:
            return float(low), float(high)
        # The matched difference widens the ratio's limits as it does its own.
        more = (self.interval(level) - self._law.quantiles(np.array([tail, 1 - tail]))) / b.value
        return float(max(low + more[0], 0)), float(high + more[1])

    @cached_property
    def _laws(self) -> list[Student]:
        """The plain difference's, and the Mantel-Haenszel one's if the sides' exposures differ."""
        law, matched = self._law, matching(self)
        if not matched.shift:
            return [law]
        own, plain = matched.variance / self.growth, matched.plain_variance / self.growth
        # It keeps the plain law's floors, and the gain from fixed tasks as far as that goes.
        value = max(law.variance.value - plain + own, min(law.variance.value, own))
        variance = Variance(value or law.variance.value, law.variance.df)
        return [law, Student(law.centre + matched.shift, variance)]

    @cached_property
    def _law(self) -> Student:
        variance = self._variance(1, self.scale)
        is_ratio = (self.a.known or self.b.known) and not self.a.design.measure.statistic
        if self.paired and is_ratio:
            variance = max(variance, Variance(self._floor(), variance.df))
        return Student(self.difference, variance, self._skew(variance.value))

    def _variance(self, of_a: float, of_b: float) -> Variance:
        """Of `of_a * a - of_b * b`. The added trials bring no degrees of freedom of their own."""
        value, df = satterthwaite(self._terms(of_a, of_b))
        if not (isinstance(self.a, Count) and isinstance(self.b, Count)):
            return Variance(value, df)
        added = (of_a / self.a.independent_size) ** 2 + (of_b / self.b.independent_size) ** 2
        return Variance(value + added / self.growth**2, df if value else self.n * self.growth - 1)

    def _terms(self, of_a: float, of_b: float) -> Iterator[Variance]:
        """The independent parts of the variance of `of_a * a - of_b * b`."""
        a, b = self.a, self.b
        for dimension, covariance in self.covariances.items():
            ours, theirs = a.components[dimension].variance, b.components[dimension].variance
            apart = of_a**2 * ours.value + of_b**2 * theirs.value
            value = apart - 2 * of_a * of_b * covariance
            value = value if value > 1e-13 * apart else 0.0
            yield Variance(value, min(ours.df, theirs.df)).grown(self.growth)
        for side, factor, other in [(a, of_a, b), (b, of_b, a)]:
            others = {key.role: part for key, part in other.components.items()}
            terms = [side.unshared]
            for dimension, own in side.components.items():
                if dimension in self.pairs:
                    continue
                terms.append(own.variance)
                if lender := others.get(dimension.role):
                    spreads = (part.variance.value / part.concentration for part in (own, lender))
                    # In a long tail, only the few units that lie in it show the spread.
                    few = 2 / (2 + lender.skewness**2)
                    more = borrowed(next(spreads), own.df * few, next(spreads), lender.df * few)
                    terms.append(Variance(more * own.concentration, lender.df))
            for term in terms:
                yield Variance(factor**2 * term.value, term.df).grown(self.growth)

    def _floor(self) -> float:
        """Two floors of our own for pairs, which show too little spread if they missed an event."""
        order = 1 if self.a.design.kish_size <= self.b.design.kish_size else -1
        (less, more), scales = (self.a, self.b)[::order], (1, self.scale)[::order]
        # Pairing cannot cancel the chance in trials that one side has and the other lacks.
        share = less.design.kish_size / more.design.kish_size
        factor = (1 - share) * scales[0] ** 2 / self.growth
        if not (isinstance(less, Count) and isinstance(more, Count)):
            return factor and factor * more.design.repeat_variance / less.design.kish_size
        pooled = (share * less.value + more.value) / (share + 1)
        # One more discordant unit may be a heavy trial, or a whole cluster of them.
        events = (max(1 / e.size_at(0.25, cautious=True), e.next_event) for e in (less, more))
        clustered = sum((k * event) ** 2 for k, event in zip(scales, events, strict=True))
        unmatched = factor * less.variance_at(pooled) / less.independent_size
        return max(clustered / self.growth**2, unmatched)

    def _skew(self, variance: float) -> float:
        """The skewness of the mean difference, less what chance would give."""
        a, b, cube = self.a, self.b, (variance * self.growth) ** 1.5
        if not (isinstance(a, Mean) and isinstance(b, Mean) and cube > 0):
            return 0.0
        if not self.paired:
            third, n = a.skew * a.error**3 - b.skew * (self.scale * b.error) ** 3, a.units + b.units
        elif UNITS_FOR_SKEW <= (n := self.n) <= _UNITS_TO_FORGET_SKEW and (a.skew or b.skew):
            third = sum(np.sum((x - self.scale * y) ** 3) for x, y in self.pairs.values())
        else:
            return 0.0
        excess = max(abs(third) / cube - _CHANCE_SKEW / n, 0)
        return math.copysign(excess, third) / math.sqrt(self.growth)

    # With no spread at all, the sign test is what is left.

    @property
    def _units(self) -> float:
        return min(self.a.units, self.b.units) * self.growth

    @property
    def _differs(self) -> bool:
        return abs(self.difference) > 1e-12 * abs(self.a.value)

    @property
    def _sign_test_width(self) -> float:
        """How far an unseen unit is taken to lie: as far on the other side of 0, if it can."""
        if self._differs:
            return 2 * abs(self.difference)
        return self.a.error * math.sqrt(self.a.units) or abs(self.a.value)
