"""The chance that a test succeeds at a given size, summed over outcomes where that is cheap."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.errors import InputError
from trialwise.stats.arrays import Floats
from trialwise.stats.gaffke import UNITS_FOR_A_RANGE, Units, upper_bound

LARGEST = 2**53
"""Beyond this, floats no longer hold every whole number."""
_MOST_SCORES = 200
"""The normal quantiles that stand for a larger sample."""
_LARGEST_SUMMED_VARIANCE = 500
"""Above so many expected events, Fisher's power is approximated and not summed."""


def smallest(enough: Callable[[int], bool], least: int = 1) -> int:
    """The whole number at which `enough` turns true, by doubling and then halving."""
    low, high = least - 1, least
    while not enough(high):
        low, high = high, 2 * high + 1
        if high > LARGEST:
            raise InputError("That would take over 1e15 trials or events. Ask for less.")
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    return high


@dataclass(frozen=True)
class Demonstration:
    """A test that passes if at most `failures` occur in `size` trials, or that much exposure."""

    size: float
    failures: int
    rate: bool

    @classmethod
    def of(cls, limit: float, failures: int, rate: bool, alpha: float) -> "Demonstration":
        """The shortest one that a system at the limit passes with chance `alpha` at most."""
        if rate:
            return cls(float(special.gammainccinv(failures + 1, alpha)) / limit, failures, rate)
        size = smallest(lambda n: cls(n, failures, rate).chance(limit) <= alpha, failures + 1)
        return cls(size, failures, rate)

    def chance(self, truth: float) -> float:
        """The chance that a system which fails at this probability or rate passes."""
        if self.rate:
            return float(special.gammaincc(self.failures + 1, truth * self.size))
        return float(special.betaincc(self.failures + 1, self.size - self.failures, truth))


def t_power(shift: float, df: float, alpha: float) -> float:
    """Power of a one-sided t test when the truth is `shift` standard errors from the null."""
    miss = special.nctdtr(df, shift, special.stdtrit(df, 1 - alpha))
    return 1 - float(np.nan_to_num(miss))  # NaN where a miss is too rare to compute


def worst_case_power(
    n: int, gap: float, alpha: float, worst: float | None, zero: float | None
) -> float:
    """Power of Gaffke's bound on n normal scores. Distances from the mean are in sd.

    `gap` is that of the limit, `worst` that of the span's end, and `zero` that of 0, which is the
    worst value for as long as no score is negative. Else it lies one range beyond the worst seen.
    """
    scores = special.ndtri((np.arange(min(n, _MOST_SCORES)) + 0.5) / min(n, _MOST_SCORES))
    units = Units(scores, np.ones(len(scores)), np.full(len(scores), n / len(scores)))
    sampling = -float(special.ndtri(alpha)) / math.sqrt(n)

    def power(value: float, noise: float) -> float:
        # The bound varies with the mean, the sample's spread, and a worst value that is estimated.
        reach = upper_bound(units, value, alpha)
        variance = 1 / n + sampling**2 / (2 * n) + (noise * (reach - sampling)) ** 2
        return float(special.ndtr((gap - reach) / math.sqrt(variance)))

    if worst is not None:
        return power(worst, 0)
    highest = -float(special.ndtri(0.625 / (n + 0.25)))  # Blom's expected largest score
    ranged = power(3 * highest, 1 / highest**2) if n >= UNITS_FOR_A_RANGE else 0.0
    if zero is None:
        return ranged
    positive = math.exp(n * special.log_ndtr(zero))
    return positive * power(zero, 0) + (1 - positive) * ranged


def mcnemar_power(n: int, wins: float, losses: float, alpha: float) -> float:
    """Power of McNemar's exact test, one-sided, given the chances of a win and of a loss."""
    totals = _count_values(n * (wins + losses), n)
    return _sign_power(totals, _binomial(totals, n, wins + losses), wins / (wins + losses), alpha)


def poisson_power(more: float, fewer: float, alpha: float) -> float:
    """Power of the exact conditional test, one-sided, given two expected counts."""
    totals = _count_values(more + fewer, math.inf)
    mass = np.exp(special.xlogy(totals, more + fewer) - special.gammaln(totals + 1) - more - fewer)
    return _sign_power(totals, mass, more / (more + fewer), alpha)


def fisher_power(n: int, high: float, low: float, alpha: float) -> float:
    """Power of Fisher's exact test, one-sided, with n trials at each of two probabilities."""
    if high + low > 1:
        high, low = 1 - low, 1 - high
    pooled = (high + low) / 2
    if n * pooled > _LARGEST_SUMMED_VARIANCE:  # Casagrande, Pike and Smith's correction
        null = math.sqrt(2 * n * pooled * (1 - pooled))
        spread = math.sqrt(n * (high * (1 - high) + low * (1 - low)))
        return float(special.ndtr((n * (high - low) - 1 + special.ndtri(alpha) * null) / spread))
    totals = _count_values(2 * n * pooled, 2 * n)[:, None]
    ours = np.arange(min(n, totals.max()), -1, -1)
    theirs = totals - ours
    null_mass = np.exp(_log_choose(n, ours) + _log_choose(n, theirs) - _log_choose(2 * n, totals))
    rejected = null_mass.cumsum(axis=1) <= alpha
    return float((_binomial(ours, n, high) * _binomial(theirs, n, low) * rejected).sum())


def _sign_power(totals: Floats, mass: Floats, share: float, alpha: float) -> float:
    """The chance that a total splits unevenly enough to rule out a fair coin."""

    def tail(least: Floats, chance: float) -> Floats:
        above = special.betainc(least, np.maximum(totals - least + 1, 1), chance)
        return np.where(least > totals, 0, above)

    least = np.maximum(np.floor((totals - special.ndtri(alpha) * np.sqrt(totals)) / 2) - 1, 1)
    while (too_low := tail(least, 0.5) > alpha).any():
        least += too_low
    return float(np.average(tail(least, share), weights=mass))


def _count_values(mean: float, most: float) -> Floats:
    """The values that a count with this mean takes, thinned evenly to about a thousand."""
    reach = 7 * math.sqrt(mean) + 10
    first, last = max(math.floor(mean - reach), 0), min(math.ceil(mean + reach), most)
    return np.arange(first, last + 1, (last - first) // 1000 + 1, dtype=float)


def _log_choose(n: float, k: ArrayLike) -> Floats:
    k = np.asarray(k)
    inside = np.clip(k, 0, n)
    return np.where(k == inside, -np.log1p(n) - special.betaln(inside + 1, n - inside + 1), -np.inf)


def _binomial(k: Floats, n: int, chance: float) -> Floats:
    inside = np.clip(k, 0, n)
    odds = special.xlogy(inside, chance) + special.xlog1py(n - inside, -chance)
    return np.asarray(np.exp(_log_choose(n, k) + odds))
