"""A real-world estimate, sharpened by scenarios that were only simulated.

Angelopoulos, Duchi and Zrnic (2023), "PPI++: efficient prediction-powered inference":

    real + lambda * (simulated elsewhere - simulated on the real scenarios)

The bracket averages zero however wrong the simulator is, provided that the real scenarios are a
random sample of the simulated ones. Lambda is the factor that leaves the least variance.
"""

import math
from typing import NamedTuple

from scipy import special

from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.counts import Count, credible_interval
from trialwise.inference.estimate import Estimate
from trialwise.inference.student import Student, Variance

_FEWEST_UNITS = 10
"""Fewer units, paired or only simulated, leave the real estimate as it is."""
_BY_CHANCE = 0.005
"""A simulator is used only on a correlation that chance would give this rarely."""
_UNSEEN_MISS = 2.5
"""In standard deviations: a simulator that has not missed yet still can, by this much."""


class PoweredEstimate(NamedTuple):
    """A prediction-powered estimate and its interval."""

    value: float
    low: float
    high: float
    lambda_: float = 0.0
    """At 0, the estimate is the real one alone."""
    worth: float = 0.0
    """The further real trials that would have narrowed the interval as much."""


def unpowered(real: Estimate, level: float) -> PoweredEstimate:
    return PoweredEstimate(real.value, *real.interval(level))


def prediction_powered(paired: Contrast, elsewhere: Estimate, level: float) -> PoweredEstimate:
    """From real results against simulated ones of those units, and simulated ones of others."""
    real, sim, alone = paired.a, paired.b, unpowered(paired.a, level)
    df, tail = real.variance.df - 1, (1 - level) / 2
    if not paired.paired or min(paired.n, df + 2, elsewhere.units) < _FEWEST_UNITS - 0.5:
        return alone
    critical = float(special.stdtrit(df, 1 - _BY_CHANCE))
    if not paired.correlation > critical / math.sqrt(critical**2 + df):
        return alone

    shared = sum(paired.covariances.values())
    lambda_ = shared / sum(side.variance.value + side.private_variance for side in (sim, elsewhere))
    value = real.value + lambda_ * (elsewhere.value - sim.value)
    unseen = _UNSEEN_MISS**2 * real.variance.value / paired.n
    if isinstance(real, Count):
        unseen = 1 / real.size**2
    # The last factor pays for having estimated lambda from the same units.
    variance = Variance((real.variance.value - lambda_ * shared + unseen) * (df + 1) / (df - 2), df)
    if not isinstance(real, Count):
        low, high = (float(Student(value, variance).quantiles(p)) for p in (tail, 1 - tail))
    elif (size := real.variance_at(value) / variance.inflated(tail)) > 0:
        low, high = credible_interval(value * size, size, level, True, real.is_rate)
    else:
        return alone
    gain = ((alone.high - alone.low) / (high - low)) ** 2
    return PoweredEstimate(value, low, high, lambda_, real.n * (gain - 1)) if gain > 1 else alone
