"""The worst-case bound of a statistic that is the mean of transformed scores."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.inference.statistics.distribution import row_masses
from trialwise.inference.worst_case import WorstCase, beyond_the_range, joint_bound

Arguments = tuple[float, bool, float, float]
"""Those of `WorstCase.bound`."""
Transform = Callable[[Any], Any]
"""A rising function of a score."""


@dataclass(frozen=True)
class LinearisedWorstCase(WorstCase):
    """Gaffke's bound on that mean, with the worst score transformed like the others."""

    def worst_value(self, upper: bool, growth: float = 1.0) -> float:
        if math.isfinite(end := self.support[upper]):
            return end
        scores = self.design.sums.y
        return beyond_the_range(scores, self.design.units * growth, upper, abs(float(scores[0])))

    def bound_of(
        self,
        transform: Transform,
        offset: float,
        arguments: Arguments,
    ) -> float:
        """Of offset + mean(transform(x)), given the arguments of `bound`."""
        alpha, upper, growth, missing = arguments
        if math.isinf(worst := self.worst_value(upper, growth)):
            return worst
        samples = self.samples_of(row_masses(self.design) * transform(self.design.sums.y))
        ends = dict.fromkeys(samples, float(transform(np.float64(worst))) * self.largest_ratio)
        return offset + joint_bound(samples, ends, alpha, upper, growth, missing)


def minimum(
    function: Callable[[float], float], start: float, end: float, growth: float
) -> tuple[float, float]:
    """The least value between two ends, and its place. For a forecast, three places will do."""
    from scipy.optimize import minimize_scalar

    low, high = sorted((start, end))
    found = [(function(place), place) for place in {low, (low + high) / 2, high}]
    if low < high and growth == 1:
        best = minimize_scalar(function, bounds=(low, high), options={"xatol": (high - low) / 200})
        found.append((best.fun, best.x))
    return min(found)
