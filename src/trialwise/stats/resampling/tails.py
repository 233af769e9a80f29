"""Quantiles and tail means, bounded through order statistics.

A bootstrap never leaves the range of the sample and sticks on tied values, so it fails just where
these metrics matter. Here the error of the share below a value is turned into an error of the value
(Woodruff 1952). With independent rows that is the exact binomial interval.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Floats
from trialwise.stats.estimator.estimate import DOUBT, FEW_EVENTS, with_one_more
from trialwise.stats.estimator.heavy import next_in_line
from trialwise.stats.resampling.limits import Bounded
from trialwise.stats.resampling.samples import ScoreSample, Spread, widened

# Distances in rows at which a limit may lie: each one near the quantile, then 0.6% apart.
NEAREST = np.unique(np.geomspace(1, 1e10, 4000).astype(np.int64)) - 1
SCORES = np.linspace(0, 8, 201)


def quantile_of(sample: ScoreSample, share: float) -> float:
    """With equal weights, this is `numpy.quantile`."""
    start = share * (1 - sample.step)
    return sample.window_mean(start, start + sample.step)


def quantile(sample: ScoreSample, share: float) -> Bounded:
    """The value that this share of scores lies below."""
    value, row = quantile_of(sample, share), sample.at(share)
    near = sample.mass[max(row - FEW_EVENTS, 0) : row + FEW_EVENTS]
    doubt = DOUBT * float(np.mean(near**2))
    # On ties the distribution jumps at the quantile, and either end of the jump may decide.
    sides = [sample.values >= sample.values[row], sample.values > sample.values[row]]
    sizes, spreads = zip(*(_size(sample, side, doubt) for side in sides), strict=True)
    size, df = min(sizes), min(spread.df for spread in spreads)
    size = size if np.isfinite(size) else sample.least_size
    lower = _lower_limits(sample, share, value, size, df)
    upper = _lower_limits(sample.mirrored(), 1 - share, -value, size, df)

    def limit(z: Floats) -> Floats:
        reach = np.abs(z)
        return np.where(z < 0, lower(reach), np.where(z > 0, -upper(reach), value))

    nearer = int(np.argmin([abs(sample.mass @ side - (1 - share)) for side in sides]))
    return Bounded(value, limit, spreads[nearer], doubt)


def low_tail_mean(sample: ScoreSample, share: float) -> Bounded:
    """The mean of the lowest share of scores: the quantile, less the mean shortfall below it.

    The shortfall is a sum of few, skewed terms, so its limits are those of a Gamma variable.
    """
    value, edge = sample.window_mean(0, share), quantile(sample, share)
    threshold = sample.values[sample.at(share)]
    shortfall = threshold - value
    spread = sample.spread(np.minimum(sample.values - threshold, 0) / share)
    known = shortfall > 0 and spread.variance > 0
    shape = shortfall**2 / spread.variance if known else 1.0
    tail = special.ndtr(-np.minimum(widened(SCORES, spread.df), 30))
    least = np.maximum(special.gammaincinv(shape, tail) / shape, 1e-100)

    def limit(z: Floats) -> Floats:
        factor = np.exp(np.interp(np.abs(z), SCORES, np.log(least / least[0])))
        moved = edge.limit(z) - edge.value
        lower = np.where(known & np.isfinite(moved), shortfall * (1 - 1 / factor), -np.inf)
        return value + np.where(z < 0, lower, np.hypot(moved, shortfall * (1 - factor)))

    if not known:
        return Bounded(value, limit, edge.spread, edge.doubt)
    return Bounded(value, limit, spread, spread.variance / shape / 2)


def _size(sample: ScoreSample, above: Floats, doubt: float) -> tuple[float, Spread]:
    """The number of independent trials that would measure this share as well."""
    scores = above.astype(float)
    spread, share, count = sample.spread(scores), float(sample.mass @ scores), above.sum()
    if count in (0, len(scores)):
        return np.inf, spread
    if spread.variance == 0 and sample.least_size <= 1:
        return 1.0, spread
    # The variance is never taken to be below that of independent rows.
    alone = sample.mass * (scores - sample.means(scores, sample.task)[sample.task])
    size = share * (1 - share) / (max(spread.variance, float(alone @ alone)) + doubt)
    if min(count, len(scores) - count) < FEW_EVENTS:
        size = min(size, 1 / float(sample.mass @ sample.mass))
    return size, spread


def _lower_limits(
    sample: ScoreSample, share: float, value: float, size: float, df: float
) -> Callable[[Floats], Floats]:
    """From a positive normal score to the largest value that is so surely below the quantile."""
    if share <= 0.5:  # A heavy trial that was not seen in this tail might have been.
        beyond = np.arange(sample.at(share) + 1)
        size = with_one_more(size, share, next_in_line(sample.mass, beyond, sample.task))
    rows = sample.at(share) - NEAREST
    rows = np.append(rows[rows > 0], 0)
    before = np.where(rows > 0, sample.cumulative[rows - 1], 0)

    def risk(trials: float) -> Any:
        return special.betainc(trials * (1 - before), trials * before + 1, 1 - share)

    # An estimated size costs degrees of freedom; the least possible size is certain.
    estimated = special.stdtr(df, special.ndtri(risk(size)))
    scores = -special.ndtri(np.minimum(risk(sample.least_size), estimated))
    values, width = np.minimum(sample.values[rows], value), np.ptp(sample.values[[0, -1]])
    if share == 0.5 and width > 0 and sample.least_size >= 1.5 and scores[-1] < SCORES[-1]:
        # Five runs cannot bound even a median, so go on beyond them as Student's t would.
        further = SCORES[scores[-1] < SCORES]
        stretch = widened(further, df) / widened(scores[-1], df) - 1
        scores = np.append(scores, further)
        values = np.append(values, values[-1] - stretch * width / 2)
    values = np.append(values, -np.inf)
    return lambda z: values[np.searchsorted(scores, z)]
