"""The interquartile mean, whose error is that of the Winsorized scores.

With a and b the quartiles,

    iqm = 2 * mean(clip(x, a, b)) - (a + b) / 2.

Tukey and McLaughlin (1963), "Less vulnerable confidence and significance procedures for location
based on a single sample". A quartile may sit just inside a jump of the distribution, so, as a
correction of our own, the variance is never below that of trimming one standard error less.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from trialwise.inference.estimate import Curve, Estimate, Mean
from trialwise.inference.statistics.distribution import EmpiricalDistribution, row_masses
from trialwise.inference.statistics.linearised import LinearisedWorstCase, minimum
from trialwise.inference.statistics.quantiles import QuantileWorstCase, estimate_quantile


@dataclass(frozen=True)
class TrimmedWorstCase(LinearisedWorstCase):
    """The worst-case bound on an interquartile mean, through the Winsorized scores."""

    scores: EmpiricalDistribution

    def bound(self, alpha: float, upper: bool, growth: float = 1.0, missing: float = 0.0) -> float:
        """Any place of the good side's quartile gives a bound; the other takes its worst place."""
        side, cut = 1 if upper else -1, self.scores.quarter
        arguments = alpha, upper, growth, missing
        good, bad = _cuts(self.scores, cut)[::side]
        far = QuantileWorstCase(self.design, self.scores, 0.75 if upper else 0.25).bound(*arguments)
        if math.isinf(far) and math.isinf(far := self.worst_value(upper, growth)):
            return far

        def at(near: float, edge: float) -> float:
            def winsorized(x: Any) -> Any:
                return np.clip(x, min(near, edge), max(near, edge)) / (1 - 2 * cut)

            return side * self.bound_of(winsorized, -(near + edge) * cut / (1 - 2 * cut), arguments)

        near = minimum(lambda near: at(near, far), good, far, growth)[1]
        start = side * max(side * bad, side * near)
        return -side * minimum(lambda edge: -at(near, edge), start, far, growth)[0]


def interquartile_mean(scores: EmpiricalDistribution) -> float:
    return scores.window_mean(scores.quarter, 1 - scores.quarter)


def estimate_interquartile_mean(base: Estimate, scores: EmpiricalDistribution) -> Estimate:
    design, masses = base.design, row_masses(base.design)
    base = replace(base, value=interquartile_mean(scores), worst=TrimmedWorstCase(design, scores))

    def trimming(cut: float) -> Estimate:
        winsorized = np.clip(design.sums.y, *_cuts(scores, cut)) / (1 - 2 * cut)
        return replace(base, components=design.components(masses * winsorized))

    error = math.sqrt(0.25 * 0.75 * (masses @ masses))
    cuts = scores.quarter, max(scores.quarter - error, 0)
    found = max(map(trimming, cuts), key=lambda each: each.error)
    if found.error or design.units < 2:
        return Mean.of(found, skewed=False)
    # One value fills the middle, so it shows no error. The quartiles still bound it.
    lower, upper = (estimate_quantile(base, scores, share) for share in (0.25, 0.75))
    if lower.value < upper.value or scores.values[0] == scores.values[-1]:
        return Mean.of(found)
    return found.as_a(Curve, curve=lambda z: np.where(z < 0, lower.limits(z), upper.limits(z)))


def _cuts(scores: EmpiricalDistribution, cut: float) -> tuple[float, float]:
    return scores.values[scores.at(cut + 1e-9)], scores.values[scores.at(1 - cut)]
