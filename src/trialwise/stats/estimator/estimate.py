"""One metric of one candidate: its value, its uncertainty, and the bounds that follow."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, Literal, Self

import numpy as np
from scipy import special

from trialwise.stats.arrays import Codes, Floats
from trialwise.stats.counts import exact_bound
from trialwise.stats.estimator.arithmetic import inner
from trialwise.stats.estimator.student import Student, inflation, satterthwaite
from trialwise.stats.quantiles import beta_hdi, beta_ppf, gamma_hdi, gamma_ppf

FEW_EVENTS = 10
UNITS_FOR_SKEW = 10
DOUBT = 1.65
"""Added to the variance of a count, in squared trials, or a few like outcomes look certain."""
# Each of a candidate's comparisons asks for the same few bounds.
_exact_bound = lru_cache(1024)(exact_bound)


def row_dimension(candidate: str) -> str:
    """The dimension of independent rows. No two candidates share it, so they are not paired."""
    return f"rows of {candidate}"


def with_one_more(size: float, level: float, heavy: float) -> float:
    """The effective size, had there been one more event that adds `heavy` to the level."""
    return (level + heavy) / (level / size + heavy**2) if heavy * size > 1 + 1e-9 else size


@dataclass(frozen=True)
class ErrorPart:
    """The share of an estimate's error that comes from one kind of independent unit.

    Two estimates are correlated through the units that they share within a `dimension`.
    """

    dimension: str
    units: Codes
    """Sorted and distinct."""
    residuals: Floats
    """Scaled so that their squares sum to the variance."""
    df: float
    third: float = 0.0
    """The sum of the residuals' cubes."""
    lumps: tuple[float, float] = (math.inf, math.inf)
    """The sum of squares of each unit's share of the events, and of the other outcomes."""

    @cached_property
    def variance(self) -> float:
        return inner(self.residuals, self.residuals)


@dataclass(frozen=True, kw_only=True)
class Estimate:
    """A probability, a rate or a mean. What the data cannot show is NaN."""

    kind: Literal["probability", "rate", "mean"]
    value: float
    observed: float = math.nan
    n: int = 0
    """Trials."""
    units: int = 0
    parts: tuple[ErrorPart, ...] = ()
    variance: float = 0.0
    """Between units; 0 where there is none to see, or where every unit is one trial."""
    df: float = math.inf
    skew: float = 0.0
    independent: float = math.nan
    """The effective trials or exposure, were all trials independent."""
    kish: float = math.nan
    """The same from the weights alone, whatever the outcomes."""
    heavy: float = 0.0
    """What one more of the rarer outcome could add to the value, where trials count unequally."""
    curve: Callable[[Any], Any] | None = None
    """The quantile function of a mean-like estimate, in place of Student's."""

    def with_parts(self, parts: tuple[ErrorPart, ...]) -> Self:
        """The estimate with the variance, degrees of freedom and skewness of these parts."""
        variance = sum(part.variance for part in parts)
        skewed = self.kind == "mean" and self.units >= UNITS_FOR_SKEW and variance**1.5 > 0
        return replace(
            self,
            parts=parts,
            variance=variance,
            df=satterthwaite((part.variance, part.df) for part in parts),
            skew=sum(part.third for part in parts) / variance**1.5 if skewed else 0.0,
        )

    @property
    def counted(self) -> bool:
        return self.kind != "mean"

    @property
    def known(self) -> bool:
        """Whether there is an interval: a mean of one value, or of identical ones, has none."""
        has_spread = self.counted or self.variance > 0 or self.curve is not None
        return has_spread and not math.isnan(self.value)

    @property
    def trial_variance(self) -> float:
        """The variance of one trial, or of one unit of exposure."""
        return self.value * (1 - self.value) if self.kind == "probability" else self.value

    @property
    def rare(self) -> float:
        """The rate, or the probability of the rarer outcome."""
        return min(self.value, 1 - self.value) if self.kind == "probability" else self.value

    @property
    def between(self) -> float:
        """A count's variance beyond that of independent trials."""
        chance = self.trial_variance / self.independent
        return max(self.variance - chance, 0) if chance > 0 else 0.0

    def size_at(self, tail: float, df: float | None = None, upper: bool | None = None) -> float:
        """The independent trials or exposure that would give as tight a bound at this tail.

        Without a side, it is the side that is known less well: more of the rarer outcome. `df`
        may lend it more degrees of freedom than its own.
        """
        if not self.counted:
            return self.independent
        flipped = self.rare != self.value
        guarded = upper != flipped
        size, df = self.independent, max(df or 0, self.df)
        if self.variance > 0 and self.trial_variance > 0:
            clumps = self._clumps(tail) if guarded and df < math.inf else 0
            spread = (self.variance + clumps) * inflation(df, tail)
            size = min(size, max(self.trial_variance / spread, self._lumped(guarded != flipped)))
        return with_one_more(size, self.rare, self.heavy) if guarded else size

    def size_towards(self, upper: bool, tail: float, df: float | None = None) -> float:
        """The size for a bound on one side.

        However few and unlike the units, what was seen counts as at least one event: by Markov's
        inequality an estimate is 1 / alpha times the truth with probability at most alpha.
        """
        seen = self._seen(upper)
        least = 1 / seen if seen > 0 else 0
        if self.observed in (0, 1):  # What the value has beyond that was predicted, not seen.
            least = min(least, self.independent)
        return max(self.size_at(tail, df, upper), least)

    @cached_property
    def size(self) -> float:
        """The effective trials or exposure behind a 95% interval."""
        return self.size_at(0.025)

    @cached_property
    def unseen_variance(self) -> float:
        """What a count adds to a paired variance, so that a few ties are not certainty.

        With no discordant pair it makes the one-sided 95% bound 3 / n, the rule of three.
        """
        return DOUBT / self.size_at(0.025, math.inf) ** 2 if self.counted else 0.0

    @property
    def error(self) -> float:
        """The standard error."""
        floor = self.trial_variance / self.independent if self.counted else 0.0
        return math.sqrt(max(self.variance, floor))

    def quantiles(self, probabilities: Any) -> Any:
        """Of the posterior under a flat prior."""
        if not self.known:
            return np.full(np.shape(probabilities), math.nan)
        if self.counted:
            return self._posterior(beta_ppf, gamma_ppf, probabilities, self.size)
        if self.curve is not None:
            return self.curve(probabilities)
        return Student(self.value, self.error, self.df, self.skew).quantiles(probabilities)

    def interval(self, level: float, kind: str = "hdi") -> tuple[float, float]:
        """Highest-density, equal-tailed or exact. For a mean the three are one."""
        tail = (1 - level) / 2
        if kind == "exact" or not (self.counted and self.known):
            return self.bound(tail, upper=False), self.bound(tail, upper=True)
        sizes = [self.size_at(tail, upper=upper) for upper in (False, True)]
        methods: tuple[Any, Any, Any] = (beta_hdi, gamma_hdi, level)
        if kind == "eti":
            methods = (beta_ppf, gamma_ppf, np.array([tail, 1 - tail]))
        ends = {size: self._posterior(*methods, size) for size in set(sizes)}
        low, high = ends[sizes[0]][0], ends[sizes[1]][1]
        if min(sizes) * self.trial_variance < 1 and self.trial_variance > 0:
            # Under one effective event, the posterior forgets that anything was seen at all.
            low, high = max(low, self.bound(tail, False)), min(high, self.bound(tail, True))
        return float(low), float(high)

    def bound(self, alpha: float, upper: bool, df: float | None = None) -> float:
        """The one-sided bound that the truth passes with probability alpha. It uses no prior."""
        if not (self.counted and self.known):
            return float(self.quantiles(np.float64(1 - alpha if upper else alpha)))
        size = self.size_towards(upper, alpha, df)
        return _exact_bound(self.value * size, size, alpha, upper=upper, rate=self.kind == "rate")

    def grown(self, factor: float) -> Self:
        """The same estimate from so many times the units."""
        return replace(
            self,
            variance=self.variance / factor,
            df=(self.df + 1) * factor - 1,
            skew=self.skew / math.sqrt(factor),
            independent=self.independent * factor,
            kish=self.kish * factor,
            heavy=self.heavy / factor,
            curve=None,
        )

    def _seen(self, upper: bool) -> float:
        """The outcome that keeps a bound on this side from the end of its range."""
        return self.value if not upper else 1 - self.value if self.kind == "probability" else 0

    def _lumped(self, upper: bool) -> float:
        """The size were each unit's outcomes a single event, which is the worst case."""
        lumps = sum(part.lumps[upper] for part in self.parts)
        return self._seen(upper) / lumps if lumps > 0 else 0

    def _clumps(self, tail: float) -> float:
        """The further variance at the bound, were the truth as high as that.

        Spread between units grows with the square of a rare outcome's level, and the Beta and
        Gamma laws allow only for growth in step with it.
        """
        rise = min(-float(special.ndtri(tail)) * math.sqrt(self.variance) / self.rare, 2)
        return self.between * rise * (1 - 2 * self.rare if self.kind == "probability" else 1)

    def _posterior(self, beta: Any, gamma: Any, argument: Any, size: float) -> Any:
        if self.kind == "rate":
            return np.divide(gamma(argument, self.value * size + 1), size)
        return beta(argument, self.value * size + 1, (1 - self.value) * size + 1)
