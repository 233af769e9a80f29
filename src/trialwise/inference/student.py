"""Student's t, with a longer tail on the side to which the data are skewed.

The stretch is the leading term of Johnson (1978), "Modified t tests and confidence intervals for
asymmetrical populations". Leaving the other side as it is, is our own choice: a sample's skewness
is too noisy to earn a shorter bound.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from scipy import special

UNITS_FOR_SKEW = 10
"""Fewer units cannot show their skewness."""
# Johnson's (2 t^2 + 1) / 6 is 0.375 t^2 near t = 2, a form that can be inverted. It is raised by a
# third, because the samples that missed the tail understate their own skewness too.
_STRETCH = 0.5


class Variance(NamedTuple):
    """An estimated variance and its degrees of freedom."""

    value: float = 0.0
    df: float = math.inf

    def grown(self, factor: float) -> "Variance":
        """What so many times the units would give."""
        return Variance(self.value / factor, (self.df + 1) * factor - 1)

    def inflated(self, tail: float) -> float:
        """The variance with which a normal bound reaches as far as Student's."""
        tail = min(tail, 0.25)  # Both quantiles vanish at one half.
        return self.value * float(special.stdtrit(self.df, tail) / special.ndtri(tail)) ** 2


def satterthwaite(terms: Iterable[Variance]) -> Variance:
    """The sum of independent variances, with Satterthwaite's (1946) degrees of freedom."""
    terms = [term for term in terms if term.value > 0]
    value = sum(term.value for term in terms)
    inverse = sum((term.value / value) ** 2 / term.df for term in terms)
    return Variance(value, 1 / inverse if inverse else math.inf)


class Student(NamedTuple):
    """What an estimate, its variance and its skewness say of the true value."""

    centre: float
    variance: Variance
    skew: float = 0.0

    def quantiles(self, probabilities: Any) -> Any:
        t = special.stdtrit(self.variance.df, probabilities)
        stretched = t * (1 + _STRETCH * np.maximum(self.skew * t, 0))
        return self.centre + math.sqrt(self.variance.value) * stretched

    def tail(self, value: float) -> float:
        """The probability of lying beyond the value, on its side of the centre."""
        stretched = (value - self.centre) / math.sqrt(self.variance.value)
        t = 2 * stretched / (1 + math.sqrt(1 + 4 * _STRETCH * max(self.skew * stretched, 0)))
        return float(special.stdtr(self.variance.df, -abs(t)))


def student_score(z: Any, df: Any) -> Any:
    """The quantile of Student's t that leaves the same tail as this normal score."""
    return np.copysign(special.stdtrit(df, special.ndtr(-np.abs(z))), z)
