"""Performance profiles and the probability of improvement.

Agarwal et al. (2021), "Deep reinforcement learning at the edge of the statistical precipice". Both
are means over rows, so their errors follow from the units' residuals without resampling. Limits are
Clopper and Pearson's at the effective number of trials.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from trialwise.broadcast import inner
from trialwise.inference.contrasts.contrast import pairs_of
from trialwise.inference.contrasts.t_test import TTest
from trialwise.inference.design import Design
from trialwise.inference.estimate import Estimate
from trialwise.inference.statistics.distribution import least_size, row_masses
from trialwise.inference.student import student_score
from trialwise.inference.worst_case import WorstCase
from trialwise.stats.arrays import Codes, Floats, constant_within

_MOST_WORK = 4_000_000
"""Rows times thresholds. Beyond that, the effective size is interpolated between thresholds."""


def profile_limits(design: Design, thresholds: Floats, shares: Floats, level: float) -> Any:
    """Of the `shares` of scores above ascending thresholds. Each holds on its own."""
    masses = row_masses(design)
    count = min(max(_MOST_WORK // len(design), 3), len(thresholds))
    knots = np.interp(np.linspace(0.02, 0.98, count), shares[::-1], thresholds[::-1])[::-1]
    knots = thresholds if count == len(thresholds) else knots
    above = masses[:, None] * (design.sums.y[:, None] > knots)
    parts = [each.variances(each.residuals(above)) for each in design.clusterings.values()]
    # One more row on either side keeps a threshold that no task straddles from looking certain.
    variance = sum(part[0] for part in parts) + inner(masses, masses) / len(masses)
    df, share = np.min([part[1] for part in parts], axis=0), above.sum(axis=0).clip(0, 1)
    size = np.interp(thresholds, knots, _size(share, variance, df, level))
    return _exact_limits(shares, np.maximum(size, least_size(design)), level)


def improvement(a: Design, b: Design, level: float) -> tuple[float, float, float] | None:
    """The probability that a run of `a` scores above one of `b` on the same case, and its limits.

    Ties count half. The variance is that of Brunner and Munzel (2000), summed over tasks.
    """
    a, b = a.shared_with(b), b.shared_with(a)
    if not len(a):
        return None
    wins, losses = (row_masses(x) * _placements(x, y) for x, y in [(a, b), (b, a)])
    ours, theirs = (
        Estimate(design=design, worst=WorstCase(design), value=0, components=design.components(y))
        for design, y in [(a, wins), (b, losses)]
    )
    # A unit that holds whole cases shows their result in full on each side, but counts once.
    case = b.cases.repeat(np.arange(len(b.cases)))
    whole = {key for key, unit in b.dimensions.items() if constant_within(unit, case)}
    rest = {k: part for k, part in theirs.components.items() if k not in whole & {*a.dimensions}}
    theirs = replace(theirs, components=rest)
    test = TTest(ours, theirs, pairs_of(ours, theirs))
    share, one_more = min(float(wins.sum()), 1.0), 0.5 / (len(a) * len(b))
    size = _size(share, test.error**2 + one_more, test.df, level)
    low, high = _exact_limits(share, max(size, min(least_size(a), least_size(b))), level)
    return share, float(low), float(high)


def _placements(design: Design, among: Design) -> Floats:
    """For each row, the share of the other candidate's rows of its case that it beats."""
    ranks = np.unique(np.append(design.sums.y, among.sums.y), return_inverse=True)[1]
    width = len(ranks)

    def starts(side: Design) -> Codes:
        return side.cases.repeat(np.arange(len(side.cases))) * width

    keys, ours = starts(among) + ranks[len(design) :], starts(design) + ranks[: len(design)]
    order, weights = np.argsort(keys), among.sums.wx
    weights = weights / among.cases.repeat(among.cases.sum(weights))
    keys, passed = keys[order], np.append(0, np.cumsum(weights[order]))
    below, upto = (passed[np.searchsorted(keys, ours, side)] for side in ("left", "right"))
    return np.asarray(((below + upto) / 2 - passed[np.searchsorted(keys, starts(design))]).round(9))


def _size(share: Any, variance: Any, df: Any, level: float) -> Any:
    z = special.ndtri((1 - level) / 2)
    return share * (1 - share) / variance * (z / student_score(z, df)) ** 2


def _exact_limits(share: Any, size: Any, level: float) -> Any:
    tail, hits, misses = (1 - level) / 2, share * size, (1 - share) * size
    low = np.where(hits > 1e-9, special.betaincinv(hits, misses + 1, tail), 0)
    high = np.where(misses > 1e-9, special.betaincinv(hits + 1, misses, 1 - tail), 1)
    return low, high
