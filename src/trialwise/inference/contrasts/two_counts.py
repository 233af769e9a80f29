"""Two independent probabilities or rates.

The test is exact, at the effective sizes (Rao and Scott, 1992, "A simple method for the analysis of
clustered binary data"), and is referred to Student's t where those sizes are estimated. Bounds are
joined from the two sides' own (MOVER: Zou and Donner, 2008, "Construction of confidence limits
about effect measures"). Where such a bound disagrees with the test, it is Miettinen's (1976)
test-based bound instead.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from scipy import special

from trialwise.broadcast import inner
from trialwise.inference.contrasts.contrast import Contrast, borrowed
from trialwise.inference.counts import Count, cached_bound
from trialwise.inference.exact_tests import compare_proportions, compare_rates
from trialwise.inference.student import Variance, satterthwaite


class _Side(NamedTuple):
    """One of the two counts, with its effective size."""

    estimate: Count
    size: float
    """With the spread between units as estimated."""
    least_size: float
    """Whatever that spread is."""
    variances: list[Variance]

    def bound(self, tail: float, upper: bool, df: float) -> float:
        size = max(self.size / Variance(1, df).inflated(tail), self.least_size)
        events, size = self.estimate.effective_counts(size, upper)
        if self.estimate.is_rate:
            return cached_bound(events, size, tail, upper=upper, rate=True)
        z = float(special.ndtri(tail)) * (-1 if upper else 1)  # Wilson's bound
        reach = z * math.sqrt(max(events * (1 - events / size), 0) + z * z / 4)
        return min(max((events + z * z / 2 + reach) / (size + z * z), 0), 1)


@dataclass(frozen=True)
class TwoCounts(Contrast):
    """A contrast of two probabilities or rates that share no units."""

    a: Count
    b: Count

    @property
    def known(self) -> bool:
        return True

    @property
    def error(self) -> float:
        return math.sqrt(self._variance.value)

    @cached_property
    def p_value(self) -> float:
        more, less = self._sides if self.a.value > self.b.value else self._sides[::-1]
        test = compare_rates if self.a.is_rate else compare_proportions

        def at(first: float, second: float) -> float:
            counts = more.estimate.effective_counts(first, False)
            return test(*counts, *less.estimate.effective_counts(second, True))

        p = at(more.size, less.size)
        if (df := self._variance.df) < math.inf:
            estimated = float(special.stdtr(df, special.ndtri(max(p, 1e-300))))
            p = min(estimated, at(more.least_size, less.least_size))
        return min(2 * p, 1.0) if self.a.value != self.b.value else 1.0

    def bound(self, alpha: float, upper: bool) -> float:
        (a, b), df, difference = self._sides, self._variance.df, self.difference
        reach_a = a.bound(alpha, upper, df) - self.a.value
        reach_b = b.bound(alpha, self.upper_for_b(upper), df) - self.b.value
        bound = difference + math.hypot(reach_a, self.scale * reach_b) * (1 if upper else -1)
        return miettinen_bound(self, bound, alpha, upper, self.p_value)

    def _side_limits(self, tail: float) -> list[tuple[float, float]]:
        df = self._variance.df
        return [(side.bound(tail, False, df), side.bound(tail, True, df)) for side in self._sides]

    @cached_property
    def _variance(self) -> Variance:
        a, b = (side.variances for side in self._sides)
        return satterthwaite([*a, *(Variance(self.scale**2 * v.value, v.df) for v in b)])

    @cached_property
    def _sides(self) -> tuple[_Side, _Side]:
        a, b = self.a, self.b
        if self.growth != 1:
            a, b = a.grown(self.growth), b.grown(self.growth)
        sizes = a.kish_size, b.kish_size
        pooled = (a.value * sizes[0] + b.value * sizes[1]) / sum(sizes)
        return _side(a, b, pooled), _side(b, a, pooled)


def miettinen_bound(contrast: Contrast, bound: float, alpha: float, upper: bool, p: float) -> float:
    """The bound, or the test-based one if it disagrees with the two-sided p-value about 0."""
    difference = contrast.difference
    towards_zero = contrast.scale == contrast.growth == 1 and difference * (-1 if upper else 1) > 0
    if not towards_zero or (bound * difference > 0) == (p <= 2 * alpha):
        return bound
    score = special.ndtri(min(max(p / 2, 1e-300), 0.45))
    return difference * float(1 - special.ndtri(alpha) / score)


def _side(own: Count, other: Count, pooled: float) -> _Side:
    chance, between = own.trial_variance / own.independent_size, own.between_units
    variances = [between if between.value > chance else Variance(chance, between.df)]
    inverse = variances[0].value / own.trial_variance if chance else 1 / own.independent_size
    least = own.least_size if between.value else own.independent_size
    if other.between_units.value:
        ours, theirs = _heterogeneity(own), _heterogeneity(other)
        # Under the null hypothesis, a rate's units vary in proportion to the pooled rate.
        more = borrowed(*ours, *theirs) * _concentration(own)
        more *= max(own.value, pooled) if own.is_rate else 1
        inverse, least = inverse + more, min(least, 1 / (inverse + more)) if more else least
        variances.append(Variance(more * own.trial_variance, other.between_units.df))
        if more and not own.is_rate:
            least = min(least, 1 / _concentration(own))
    return _Side(own, 1 / inverse, min(least, 1 / inverse), variances)


def _heterogeneity(count: Count) -> tuple[float, float]:
    """How much units differ beyond chance, and the degrees of freedom that show it.

    That is the intracluster correlation, or a rate's squared coefficient of variation. Only units
    with events can show it.
    """
    between = count.between_units
    if not (between.value and count.trial_variance):
        return 0.0, 0.0
    excess = max(between.value / count.trial_variance - 1 / count.independent_size, 0)
    events = count.rare * count.independent_size
    spread = excess / _concentration(count) / (count.value if count.is_rate else 1)
    return spread, min(between.df, events)


def _concentration(count: Count) -> float:
    """The sum of the units' squared shares; here, rows of counts are units."""
    shares = [part.concentration for part in count.components.values()]
    return max(shares or [inner(count.design.x, count.design.x)]) / count.growth
