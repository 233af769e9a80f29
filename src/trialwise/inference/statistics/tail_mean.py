"""The mean of the worst share q of the scores, or conditional value at risk.

For the lowest scores, by Rockafellar and Uryasev (2000), "Optimization of conditional
value-at-risk",

    cvar = max over c of  c - mean(max(c - x, 0)) / q,

with the maximum at the quantile. The shortfall is a sum of few, skewed terms, so, as our own
approximation, its limits are those of a Gamma variable with the same variance.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from trialwise.inference.estimate import Curve, Estimate, Mean
from trialwise.inference.statistics.distribution import EmpiricalDistribution, row_masses
from trialwise.inference.statistics.linearised import LinearisedWorstCase, minimum
from trialwise.inference.statistics.quantiles import SCORES, estimate_quantile
from trialwise.inference.student import Variance, student_score


@dataclass(frozen=True)
class TailWorstCase(LinearisedWorstCase):
    """The worst-case bound on a tail's mean, through the threshold c of the formula above."""

    edge: Curve
    share: float
    highest: bool

    def bound(self, alpha: float, upper: bool, growth: float = 1.0, missing: float = 0.0) -> float:
        side = 1 if self.highest else -1

        def at(c: float) -> float:
            def excess(x: Any) -> Any:
                return side * np.maximum(side * (x - c), 0) / self.share

            return side * self.bound_of(excess, c, (alpha, upper, growth, missing))

        # Towards the tail, any c gives a bound; away from it, the bound must hold for all.
        far = self.edge.worst.bound(alpha, upper, growth, missing)
        if math.isinf(far) and math.isinf(far := self.worst_value(upper, growth)):
            return far
        return side * minimum(at, self.edge.value, far, growth)[0]


def tail_mean(scores: EmpiricalDistribution, share: float, highest: bool) -> float:
    return -scores.mirrored().window_mean(0, share) if highest else scores.window_mean(0, share)


def estimate_tail_mean(
    base: Estimate, scores: EmpiricalDistribution, share: float, highest: bool
) -> Estimate:
    design, side = base.design, 1 if highest else -1
    edge = estimate_quantile(base, scores, 1 - share if highest else share)
    value, inward = tail_mean(scores, share, highest), scores.mirrored() if highest else scores
    threshold = -side * inward.values[inward.at(share)]
    excess = np.maximum(side * (design.sums.y - threshold), 0) / share
    found = replace(base, components=design.components(side * row_masses(design) * excess))
    shortfall, variance = side * (value - threshold), found.variance
    known = shortfall > 0 and variance.value > 0
    shape = shortfall**2 / variance.value if known else 1.0
    tail = special.ndtr(-np.minimum(student_score(SCORES, variance.df), 30))
    least = np.maximum(special.gammaincinv(shape, tail) / shape, 1e-100)

    def limits(z: Any) -> Any:
        factor = np.exp(np.interp(np.abs(z), SCORES, np.log(least / least[0])))
        moved = edge.limits(z) - edge.value
        outward = np.where(known & np.isfinite(moved), shortfall * (1 / factor - 1), np.inf)
        inward = np.hypot(moved, shortfall * (1 - factor))
        return value + side * np.where(side * z > 0, outward, -inward)

    worst = TailWorstCase(design, edge, share, highest)
    if scores.values[0] == scores.values[-1]:  # A flawless record, of which only the tail counts.
        return Mean.of(replace(found, value=value, worst=worst))
    if not known:
        return replace(edge, value=value, curve=limits, worst=worst)
    unshared = Variance(variance.value / shape / 2)
    return found.as_a(Curve, value=value, curve=limits, worst=worst, unshared=unshared)
