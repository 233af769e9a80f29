"""Quantiles, bounded by order statistics.

The error of the share of scores below a value is turned into an error of the value: Woodruff
(1952), "Confidence intervals for medians and other position measures". With independent rows that
is the exact binomial interval. A bootstrap would never leave the range of the sample, and would
stick on tied values.
"""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import special

from trialwise.broadcast import inner, reciprocal
from trialwise.inference.design import Design
from trialwise.inference.estimate import Curve, Estimate
from trialwise.inference.statistics.distribution import (
    EmpiricalDistribution,
    least_size,
    row_masses,
)
from trialwise.inference.student import Variance, satterthwaite, student_score
from trialwise.inference.variance import Components
from trialwise.inference.weights import next_event_weight
from trialwise.inference.worst_case import WorstCase, joint_bound
from trialwise.stats.arrays import Floats

SCORES = np.linspace(0, 8, 201)
"""The normal scores at which limits are tabulated."""
_NEAREST = np.unique(np.geomspace(1, 1e10, 4000).astype(np.int64)) - 1
"""Distances in rows at which a limit may lie: each one near the quantile, then 0.6% apart."""
_NEIGHBOURS = 10
"""Rows on each side of the quantile whose weights stand for that of one more there."""


@dataclass(frozen=True)
class QuantileWorstCase(WorstCase):
    """The first score that the worst-case bound on the share beyond it allows."""

    scores: EmpiricalDistribution
    share: float

    @property
    def is_bounded(self) -> bool:
        return True  # However bad a trial is, it only lies beyond the quantile.

    def is_fixed(self, upper: bool) -> bool:
        return True

    def worst_value(self, upper: bool, growth: float = 1.0) -> float:
        return self.support[upper]

    def bound(self, alpha: float, upper: bool, growth: float = 1.0, missing: float = 0.0) -> float:
        sign, masses = 1 if upper else -1, row_masses(self.design)
        scores = self.scores if upper else self.scores.mirrored()
        tail = 1 - self.share if upper else self.share

        def clears(row: int) -> bool:
            samples = self.samples_of(masses * (sign * self.design.sums.y > scores.values[row]))
            worst = dict.fromkeys(samples, self.largest_ratio)
            return joint_bound(samples, worst, alpha, True, growth, missing) <= tail

        row = bisect_left(range(len(masses)), True, scores.at(1 - tail), key=clears)
        return sign * float(scores.values[row]) if row < len(masses) else self.support[upper]


def estimate_quantile(base: Estimate, scores: EmpiricalDistribution, share: float) -> Curve:
    """The value that this share of scores lies below."""
    design, row = base.design, scores.at(share)
    value, edge, x = scores.quantile(share), scores.values[row], design.sums.y
    one_more = float(np.mean(scores.mass[max(row - _NEIGHBOURS, 0) : row + _NEIGHBOURS] ** 2))
    # On ties the distribution jumps at the quantile, and either end of the jump may decide.
    sides = [x < edge, x <= edge] if share <= 0.5 else [x >= edge, x > edge]
    found = [_effective_size(design, side, one_more) for side in sides]
    size, df = min(each[0] for each in found), min(each[1] for each in found)
    least = least_size(design)
    size = size if math.isfinite(size) else least
    lower = _lower_limits(design, scores, share, value, (size, df, least))
    upper = _lower_limits(design, scores.mirrored(), 1 - share, -value, (size, df, least))

    def limits(z: Any) -> Any:
        reach = np.abs(z)
        return np.where(z < 0, lower(reach), np.where(z > 0, -upper(reach), value))

    masses = row_masses(design)
    nearer = min(sides, key=lambda side: abs(inner(masses, side * 1.0) - min(share, 1 - share)))
    components: Components = design.components(masses * nearer * (-1 if share <= 0.5 else 1))
    return base.as_a(
        Curve,
        value=value,
        curve=limits,
        components=components,
        unshared=Variance(one_more),
        worst=QuantileWorstCase(design, scores, share),
    )


def _effective_size(design: Design, inside: Any, one_more: float) -> tuple[float, float]:
    """The number of independent trials that would measure this share as well, and its df."""
    y = row_masses(design) * inside
    share, parts = float(y.sum()), design.components(y).values()
    variance = satterthwaite(part.variance for part in parts)
    df = variance.df if variance.value else min(max(part.df, 1) for part in parts)
    if inside.all() or not inside.any() or not 0 < share < 1:
        return math.inf, df
    if design.units == 1:
        return 1.0, df
    # The variance is never taken to be below that of independent rows.
    tasks, x = design.tasks, design.x
    alone = y - x * tasks.repeat(tasks.sum(y) * reciprocal(tasks.sum(x)))
    return share * (1 - share) / (max(variance.value, inner(alone, alone)) + one_more), df


def _lower_limits(
    design: Design,
    scores: EmpiricalDistribution,
    share: float,
    value: float,
    sizes: tuple[float, float, float],
) -> Callable[[Floats], Floats]:
    """From a positive normal score to the largest value that is so surely below the quantile."""
    size, df, least = sizes
    if share <= 0.5:  # A heavy trial that was not seen in this tail might have been (Fay-Feuer).
        masses, rows = row_masses(design)[scores.rows], np.ones(len(scores.rows))
        in_tail = (np.arange(len(rows)) <= scores.at(share)).astype(float)
        heavy = next_event_weight(masses, rows, in_tail, design.task[scores.rows])
        size = min(size, (share + heavy) / (share / size + heavy**2))
    at = scores.at(share) - _NEAREST
    at = np.append(at[at > 0], 0)
    before = np.where(at > 0, scores.cumulative[at - 1], 0)

    def risk(trials: float) -> Any:
        return special.betainc(trials * (1 - before), trials * before + 1, 1 - share)

    # An estimated size costs degrees of freedom; the least possible size is certain.
    estimated = special.stdtr(df, special.ndtri(risk(size)))
    z = -special.ndtri(np.minimum(risk(least), estimated))
    values, width = np.minimum(scores.values[at], value), np.ptp(scores.values[[0, -1]])
    if share == 0.5 and width > 0 and least >= 1.5 and z[-1] < SCORES[-1]:
        # Our own extension: five runs cannot bound even a median, so go on as Student's t would.
        further = SCORES[z[-1] < SCORES]
        stretch = student_score(further, df) / student_score(z[-1], df) - 1
        z, values = np.append(z, further), np.append(values, values[-1] - stretch * width / 2)
    values = np.append(values, -np.inf)
    return lambda reach: values[np.searchsorted(z, reach)]
