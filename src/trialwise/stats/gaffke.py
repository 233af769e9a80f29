"""Gaffke's upper bound on a weighted mean.

Give independent standard exponential weights E to the n units and to one more, the worst that
could come next. The bound is the 1 - alpha quantile of

    sum(E * y) / sum(E * x),

where x is a unit's weight and y its weight times its value. With equal weights on two values it is
Clopper and Pearson's bound. Its coverage is proved for such data; for other data no counterexample
is known.

References
----------
Gaffke (2005), "Three test statistics for a nonparametric one-sided hypothesis on the mean of a
nonnegative variable". Learned-Miller and Thomas (2019), "A new confidence interval for the mean of
a bounded random variable". Lugannani and Rice (1980), "Saddle point approximation for the
distribution of the sum of independent random variables".
"""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from trialwise.stats.arrays import Floats
from trialwise.stats.quantiles import beta_ppf

UNITS_FOR_A_RANGE = 10
"""Fewer units say too little of how far values spread to guess a worst value from."""
_ROUNDING = 1e-12


class Units(NamedTuple):
    """Independent units. An entry stands for so many `copies`, which need not be whole."""

    y: Floats
    x: Floats
    copies: Floats

    @property
    def mean(self) -> float:
        return float(self.copies @ self.y / (self.copies @ self.x))

    def mirrored(self) -> "Units":
        return self._replace(y=-self.y)

    def grown(self, factor: float) -> "Units":
        return self._replace(copies=self.copies * factor)

    def plus(self, value: float, weight: float, count: float = 1.0) -> "Units":
        return Units(*map(np.append, self, (value * weight, weight, count)))


def upper_bound(units: Units, worst: float, alpha: float) -> float:
    """The bound with one more unit that has the largest weight and the value `worst`.

    >>> flawless = Units(y=np.zeros(1), x=np.ones(1), copies=np.array([299.0]))
    >>> round(upper_bound(flawless, worst=1, alpha=0.05), 5)
    0.00997
    """
    from scipy.optimize import brentq

    if not math.isfinite(worst):
        return worst
    mean, heaviest = units.mean, float(units.x.max())
    y, x, count = units.plus(worst, heaviest)
    residuals, x = (y - mean * x) / heaviest, x / heaviest
    room = max(worst - mean, 0)
    if residuals.max() <= _ROUNDING * abs(mean):
        return mean
    least, slack = residuals.min(), _ROUNDING * (room + abs(mean))
    at_worst = np.abs(residuals - room) <= slack
    if x.min() > 1 - _ROUNDING and (at_worst | (residuals <= least + slack)).all():
        share = beta_ppf(1 - alpha, count[at_worst].sum(), count[~at_worst].sum())
        return float(worst - (1 - share) * (room - least))

    def excess(reach: float) -> float:
        return _score(residuals - reach * x, count) - wanted

    wanted = -float(special.ndtri(alpha))
    high = (wanted + 1) * math.sqrt(count @ residuals**2) / float(count @ x)
    if excess(0) >= 0:
        return mean
    while excess(high) < 0:
        high *= 2
    return mean + float(brentq(excess, 0, high, xtol=1e-10 * high))


def _score(terms: Floats, count: Floats) -> float:
    """The normal score of P(sum(E * terms) > 0), by the saddlepoint approximation."""
    from scipy.optimize import brentq

    low, high = terms.min(), terms.max()
    if high <= 0 or low >= 0:
        return 40.0 if high <= 0 else -40.0
    terms = terms / high

    def slope(s: float) -> float:
        return float(count @ (terms / (1 - s * terms)))

    edges = (1 - 1e-15) * high / low, 1 - 1e-15
    start = slope(0)
    s = brentq(slope, *((0, edges[1]) if start < 0 else (edges[0], 0)), xtol=1e-14, maxiter=500)
    root = math.copysign(math.sqrt(max(2 * count @ np.log1p(-s * terms), 0)), s)
    if abs(root) < 1e-3:  # At the centre, only the correction for skewness is left.
        return root + float(count @ terms**3 / (count @ terms**2) ** 1.5) / 3
    wald = s * math.sqrt(count @ (terms / (1 - s * terms)) ** 2)
    tail = special.ndtr(-root) + math.exp(-root * root / 2) / math.sqrt(2 * math.pi) * (
        1 / wald - 1 / root
    )
    return root if not 0 < tail < 1 else -float(special.ndtri(tail))
