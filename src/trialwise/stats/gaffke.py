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
"""Values this close, beside their size, are equal."""
_MOST_STEPS = 200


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

    return mean + _reach(residuals, x, count, -float(special.ndtri(alpha)))


def _reach(residuals: Floats, x: Floats, count: Floats, wanted: float) -> float:
    """The t at which sum(E * (residuals - t * x)) > 0 has the chance of this normal score."""
    scale = math.sqrt(count @ residuals**2) / float(count @ x)
    low = float(count @ residuals / (count @ x))  # No bound lies below the centre.
    high, t, s = math.inf, low + max(wanted, 0.1) * scale, 0.0
    for _ in range(_MOST_STEPS):
        terms, step, score = residuals - t * x, math.nan, math.inf
        if terms.max() <= 0:
            high = t
        else:
            s, tilted = _saddlepoint(terms, count, s)
            root = math.sqrt(max(2 * float(count @ np.log1p(-s * terms)), 1e-12))
            score = _lugannani_rice(root, s * math.sqrt(count @ (terms * tilted) ** 2))
            low, high = (t, high) if score < wanted else (low, t)
            step = (wanted - score) * root / (s * float(count @ (x * tilted)) or math.nan)
        if (abs(step) < 1e-7 * t and abs(wanted - score) < 1e-3) or high - low < 1e-7 * scale:
            break
        t = t + step if low < t + step < high else min((low + high) / 2, 2 * t)
    return t


def _saddlepoint(terms: Floats, count: Floats, start: float) -> tuple[float, Floats]:
    """The s at which sum(terms / (1 - s * terms)) is 0, and those factors 1 / (1 - s * terms)."""
    pole = 1 / terms.max()
    low, high, s = 0.0, pole, start if 0 < start < pole else 0.0
    for _ in range(_MOST_STEPS):
        tilted = 1 / (1 - s * terms)
        shares = terms * tilted
        slope, curvature = float(count @ shares), float(count @ (shares * shares))
        if s and slope * slope < 1e-14 * curvature:
            break
        low, high = (s, high) if slope < 0 else (low, s)
        # Newton's step on slope * (pole - s), which has no pole.
        further = s - slope / (curvature - slope / (pole - s))
        s = further if low < further < high else (low + high) / 2
        if high - low < 1e-15 * pole:
            break
    return s, tilted


def _lugannani_rice(root: float, wald: float) -> float:
    """The normal score of the tail, from the signed root of the likelihood ratio and Wald's."""
    if root < 1e-3:
        return root
    density = math.exp(-root * root / 2) / math.sqrt(2 * math.pi)
    tail = special.ndtr(-root) + density * (1 / wald - 1 / root)
    return -float(special.ndtri(tail)) if 0 < tail < 1 else root
