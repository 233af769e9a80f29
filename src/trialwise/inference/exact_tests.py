"""One-sided tests that the first of two independent counts is the higher. Counts may be fractional.

References
----------
Boschloo (1970), "Raised conditional level of significance for the 2 x 2 table when testing the
equality of two probabilities". Lancaster (1961), "Significance tests in discrete distributions".
Przyborowski and Wilenski (1940), "Homogeneity of results in testing samples from Poisson series".
"""

import math
from functools import lru_cache

import numpy as np
from scipy import special

from trialwise.stats.arrays import Floats

_MOST_FOR_BOSCHLOO = 300
"""Trials in all. Beyond that, the mid-p value is as good and far quicker."""
_NUISANCE = np.sin(np.linspace(0, np.pi / 2, 202)[1:-1]) ** 2
"""The common probabilities over which Boschloo's test takes its maximum."""
_NORMAL_FROM = 30
"""Beyond this standard deviation the hypergeometric is normal to the digits that matter."""
_MOST_STEPS = 4000
"""Tables on each side of the observed one. The chance of any further is negligible."""


def compare_rates(events: float, exposure: float, other: float, other_exposure: float) -> float:
    """The binomial test of the two counts, given their total."""
    if events <= 0:
        return 1.0
    return float(special.betainc(events, other + 1, exposure / (exposure + other_exposure)))


def compare_proportions(hits: float, trials: float, other: float, other_trials: float) -> float:
    """Boschloo's test for small whole counts, and else the mid-p value of Fisher's.

    Against a far larger sample, a count's steps are not smoothed by the other's, and mid-p would
    exceed its level. So, as a correction of our own, it moves to Fisher's as the sizes part.
    """
    counts = hits, trials, other, other_trials
    whole = all(abs(count - round(count)) < 1e-6 for count in counts)
    if whole and trials + other_trials <= _MOST_FOR_BOSCHLOO + 0.5:
        return _boschloo(*map(round, counts))
    imbalance = abs(trials - other_trials) / (trials + other_trials) if whole else 0.0
    return _fisher(*counts, observed_share=(1 + imbalance) / 2)


def _boschloo(hits: int, trials: int, other: int, other_trials: int) -> float:
    """The largest chance, over the common probability, of so small a p-value in Fisher's test."""
    fisher, totals = _tables(trials, other_trials)
    observed = fisher[hits + other, hits] * (1 + 1e-9)
    return float((np.where(fisher <= observed, fisher, 0).max(axis=1) @ totals).max())


@lru_cache(16)
def _tables(trials: int, other_trials: int) -> tuple[Floats, Floats]:
    """Fisher's p-value by total and hits, and the chance of each total by common probability."""
    size = trials + other_trials
    total, hits = np.arange(size + 1)[:, None], np.arange(trials + 1)
    log_factorial = special.gammaln(np.arange(size + 1) + 1)

    def log_choose(n: int, k: np.ndarray) -> Floats:
        inside = np.clip(k, 0, n)
        logs = log_factorial[n] - log_factorial[inside] - log_factorial[n - inside]
        return np.where(k == inside, logs, -np.inf)

    ways = log_choose(size, total)
    mass = np.exp(log_choose(trials, hits) + log_choose(other_trials, total - hits) - ways)
    totals = np.exp(ways + total * np.log(_NUISANCE) + (size - total) * np.log1p(-_NUISANCE))
    return np.cumsum(mass[:, ::-1], axis=1)[:, ::-1], totals


def _fisher(
    hits: float, trials: float, other: float, other_trials: float, observed_share: float
) -> float:
    """The hypergeometric tail, with only a share of the observed table's own chance."""
    misses, other_misses, size = trials - hits, other_trials - other, trials + other_trials
    pooled = (hits + other) / size
    deviation = math.sqrt(max(pooled * (1 - pooled), 0) * trials * other_trials / size)
    if deviation > _NORMAL_FROM:
        return float(special.ndtr((trials * pooled - hits + observed_share - 0.5) / deviation))
    above = _log_odds_of_steps(misses, other, hits, other_misses)
    below = _log_odds_of_steps(hits, other_misses, misses, other)
    top = max(above.max(initial=0), below.max(initial=0))
    more, observed, fewer = (np.exp(logs - top).sum() for logs in (above, np.zeros(1), below))
    return float((more + observed * observed_share) / (more + observed + fewer))


def _log_odds_of_steps(falls: float, also_falls: float, rises: float, also_rises: float) -> Floats:
    """Against the observed table, the log odds of each that moves one more count diagonally."""
    step = np.arange(min(math.ceil(min(falls, also_falls) - 1e-6), _MOST_STEPS))
    odds = (falls - step) * (also_falls - step) / ((rises + step + 1) * (also_rises + step + 1))
    return np.cumsum(np.log(odds))
