"""A real-world estimate, sharpened by scenarios that were only simulated.

Power-tuned prediction-powered inference (Angelopoulos, Duchi and Zrnic, "PPI++", 2023):

    real + trust * (simulated elsewhere - simulated on the real scenarios)

The bracket averages zero however wrong the simulator is, provided that the real scenarios are a
random sample of the simulated ones. `trust` is the factor that leaves the least variance.
"""

import math
from dataclasses import dataclass, replace

from scipy import special

from trialwise.stats.estimator.contrast import Contrast
from trialwise.stats.estimator.estimate import DOUBT, Estimate

_FEWEST_UNITS = 10
# A simulator is trusted only on a correlation that chance would give this rarely.
_BY_CHANCE = 0.005


@dataclass(frozen=True)
class Sharpened:
    """With a `trust` of 0, the estimate is the real one alone."""

    estimate: Estimate
    trust: float = 0.0
    worth: float = 0.0
    """The further real trials that would have narrowed the interval as much."""


def correlation(paired: Contrast) -> float:
    """Of the two estimates' errors."""
    of_a, of_b, shared = _moments(paired)
    return shared / math.sqrt(of_a * of_b) if of_a * of_b > 0 else math.nan


def sharpen(paired: Contrast, elsewhere: Estimate, level: float) -> Sharpened:
    """From real results against simulated ones of those units, and simulated ones of others."""
    real, sim, df = paired.a, paired.b, paired.df - 1
    alone = Sharpened(real)
    if not paired.paired or min(paired.n, round(df) + 2, elsewhere.units) < _FEWEST_UNITS:
        return alone
    critical = float(special.stdtrit(df, 1 - _BY_CHANCE))
    if not correlation(paired) > critical / math.sqrt(critical**2 + df):
        return alone

    of_real, of_sim, shared = _moments(paired)
    of_elsewhere = elsewhere.error**2 + elsewhere.unseen_variance
    trust = shared / (of_sim + sim.unseen_variance + of_elsewhere)
    value = real.value + trust * (elsewhere.value - sim.value)
    # A simulator that has not missed yet still can. Counts allow for an unseen miss of 1; a mean
    # allows as much for one of two standard deviations.
    unseen = real.unseen_variance if real.counted else DOUBT * 2**2 * of_real / paired.n
    # The last factor pays for having estimated `trust` from the same units.
    variance = (of_real - trust * shared + unseen) * (df + 1) / (df - 2)
    sharp = replace(real, value=value, variance=variance, df=df, parts=())
    if real.counted:
        if sharp.trial_variance <= 0:
            return alone
        sharp = replace(sharp, independent=sharp.trial_variance / variance)
    gain = (_width(real, level) / _width(sharp, level)) ** 2
    return Sharpened(sharp, trust, real.n * (gain - 1)) if gain > 1 else alone


def _moments(paired: Contrast) -> list[float]:
    """The variance of each estimate, and their covariance."""
    return [sum(term[index] for term in paired.terms) for index in range(3)]


def _width(estimate: Estimate, level: float) -> float:
    low, high = estimate.interval(level)
    return high - low
