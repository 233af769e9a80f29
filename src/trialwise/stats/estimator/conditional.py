"""Exact one-sided tests of two counts given their total. Counts need not be whole."""

import math

import numpy as np
from scipy import special

# Beyond this standard deviation the hypergeometric is normal to the digits that matter.
_NORMAL_FROM = 30
_MOST_STEPS = 4000


def binomial_tail(events: float, exposure: float, other: float, other_exposure: float) -> float:
    """The chance of so many events or more on the first side, were the two rates equal."""
    if events <= 0:
        return 1.0
    return float(special.betainc(events, other + 1, exposure / (exposure + other_exposure)))


def hypergeometric_tail(hits: float, trials: float, other: float, other_trials: float) -> float:
    """Fisher's test: the chance of so many hits or more, were the two probabilities equal."""
    misses, other_misses, size = trials - hits, other_trials - other, trials + other_trials
    pooled = (hits + other) / size
    deviation = math.sqrt(max(pooled * (1 - pooled), 0) * trials * other_trials / size)
    if deviation > _NORMAL_FROM:
        return float(special.ndtr((trials * pooled - hits + 0.5) / deviation))
    above = _log_odds_of_steps(misses, other, hits, other_misses)
    below = _log_odds_of_steps(hits, other_misses, misses, other)
    tail = np.logaddexp.reduce(above, initial=0.0)
    return float(np.exp(tail - np.logaddexp.reduce(below, initial=tail)))


def _log_odds_of_steps(
    falls: float, also_falls: float, rises: float, also_rises: float
) -> np.ndarray:
    """Against the observed table, the log odds of each that moves one more count diagonally."""
    step = np.arange(min(int(min(falls, also_falls) + 1e-6), _MOST_STEPS))
    odds = (falls - step) * (also_falls - step) / ((rises + step + 1) * (also_rises + step + 1))
    return np.cumsum(np.log(odds))
