"""Performance profiles and the probability of improvement (Agarwal et al., 2021).

Both are means over rows, so their errors follow from the units' residuals without resampling.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Codes, Floats
from trialwise.stats.estimator.estimate import DOUBT
from trialwise.stats.resampling.bootstrap import cdf_residuals
from trialwise.stats.resampling.footing import ScoreRows
from trialwise.stats.resampling.samples import ScoreSample, Way, widened


def share_above(sample: ScoreSample, thresholds: Floats) -> Floats:
    """The share of scores above each threshold."""
    above = np.append(np.cumsum(sample.mass[::-1])[::-1], 0)
    return np.asarray(above[np.searchsorted(sample.values, thresholds, "right")] / above[0])


def profile(sample: ScoreSample, thresholds: Floats, level: float, seed: int) -> Any:
    """Limits of `share_above` at ascending thresholds, each of which holds on its own."""
    bins = np.searchsorted(thresholds, sample.values)
    variance, df = np.zeros(len(thresholds)), np.full(len(thresholds), np.inf)
    for layout in sample.layouts.values():
        squares = cdf_residuals(sample, layout, bins, len(thresholds), seed) ** 2
        variance += squares.sum(axis=0)
        # Only the tasks that straddle a threshold vary there, so only they lend it freedom.
        varying = squares > 1e-20 / len(bins) ** 2
        active = varying.sum(axis=0) / max(varying.any(axis=1).sum(), 1)
        df = np.minimum(df, np.maximum(active * layout.df.sum(), layout.df.min()))
    doubt = DOUBT / len(sample.values) * float(sample.mass @ sample.mass)
    shares = share_above(sample, thresholds)
    return _share_limits(shares, variance + doubt, df, sample.least_size, level)


def improvement(a: ScoreRows, b: ScoreRows, level: float) -> tuple[float, float, float] | None:
    """The probability that a run of `a` scores above one of `b` on the same case, and its limits.

    Ties count half. The variance is that of Brunner and Munzel (2000), summed over tasks.
    """
    shared = a.shared(b)
    if not len(shared):
        return None
    a, b = a.on(shared), b.on(shared)
    wins = _placements(a, b)
    ours, theirs = a.sample.spread(wins), b.sample.spread(1 - _placements(b, a))
    # A unit that holds whole cases shows their result in full on each side, but counts once.
    cases = Way("case", b.case, int(shared[-1]) + 1)
    whole = {way.name for way in b.sample.ways if cases.lies_within(way.unit)} & {*ours.residuals}
    own = {name: r for name, r in theirs.residuals.items() if name not in whole}
    spread = ours + replace(theirs, residuals=own)
    share = min(float(a.sample.mass @ wins), 1.0)
    doubt = DOUBT * float(np.mean(a.sample.mass**2) * np.mean(b.sample.mass**2)) ** 0.5
    least = min(a.sample.least_size, b.sample.least_size)
    low, high = _share_limits(share, spread.variance + doubt / 4, spread.df, least, level)
    return share, float(low), float(high)


def _placements(rows: ScoreRows, among: ScoreRows) -> Floats:
    """For each row, the share of the other candidate's rows of its case that it beats."""
    below, upto = (np.searchsorted(among.values, rows.values, side) for side in ("left", "right"))
    width = len(among.values) + 1
    keys = np.sort(among.case * width + np.arange(width - 1))
    weight = among.weight / np.bincount(among.case, among.weight)[among.case]
    passed = np.append(0, np.cumsum(weight[keys % width]))
    order = np.sort(rows.case * len(below) + np.arange(len(below))) % len(below)

    def reached(rank: Codes) -> Any:
        return passed[np.searchsorted(keys, (rows.case * width + rank)[order])]

    shares = np.empty(len(order))
    shares[order] = (reached(below) + reached(upto)) / 2 - reached(0 * below)
    return shares.round(9)


def _share_limits(share: Any, variance: Any, df: Any, least: float, level: float) -> Any:
    """Clopper and Pearson's limits at the effective number of trials."""
    tail = (1 - level) / 2
    z = special.ndtri(tail)
    size = np.maximum(share * (1 - share) / variance * (z / widened(z, df)) ** 2, least)
    hits, misses = share * size, (1 - share) * size
    low = np.where(hits > 1e-9, special.betaincinv(hits, misses + 1, tail), 0)
    high = np.where(misses > 1e-9, special.betaincinv(hits + 1, misses, 1 - tail), 1)
    return low, high
