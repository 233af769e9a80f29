"""Student's t with a longer tail on the side to which the data are skewed.

The stretch is the leading term of Johnson (1978), "Modified t tests and confidence intervals for
asymmetrical populations". The other side is left as it is: a sample's skewness is too noisy to
earn a shorter bound.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

# Johnson's (2 t^2 + 1) / 6 is 0.375 t^2 near t = 2, a form that can be inverted. It is raised by a
# third, because the samples that missed the tail understate their own skewness too.
_STRETCH = 0.5


@dataclass(frozen=True)
class Student:
    """What an estimate, its standard error and its skewness say of the true value."""

    centre: float
    error: float
    df: float
    skew: float = 0.0

    def quantiles(self, probabilities: Any) -> Any:
        t = special.stdtrit(self.df, probabilities)
        return self.centre + self.error * t * (1 + _STRETCH * np.maximum(self.skew * t, 0))

    def tail(self, value: float) -> float:
        """The probability of lying beyond the value, on its side of the centre."""
        stretched = (value - self.centre) / self.error
        t = 2 * stretched / (1 + math.sqrt(1 + 4 * _STRETCH * max(self.skew * stretched, 0)))
        return float(special.stdtr(self.df, -abs(t)))


def satterthwaite(terms: Iterable[tuple[float, float]]) -> float:
    """Degrees of freedom of a sum of variances, each given with its own."""
    terms = list(terms)
    total = sum(variance for variance, _ in terms)
    if not total > 0:
        return min((df for _, df in terms), default=math.inf)
    spread = sum((variance / total) ** 2 / df for variance, df in terms)
    return 1 / spread if spread else math.inf


def if_alike(df: float, other: float, scale: float = 1.0) -> float:
    """Degrees of freedom of a difference of unpaired means, were their units to vary alike.

    A few units that agree by luck must not earn the other side's freedom.
    """
    if math.inf in (df, other):
        return math.inf
    return satterthwaite([(1 / (df + 1), df), (scale**2 / (other + 1), other)])


def inflation(df: float, tail: float) -> float:
    """The factor on a variance that lets a normal bound reach as far as Student's."""
    tail = min(tail, 0.25)  # Both quantiles vanish at one half.
    return float(special.stdtrit(df, tail) / special.ndtri(tail)) ** 2
