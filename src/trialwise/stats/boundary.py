"""The boundary of a group sequential test with a look after every unit, up to a budget.

At look n of N, a one-sided test rejects if its normal score passes

    c * (n / N) ** (EXPONENT - 1/2),

where c is such that a Gaussian random walk ever passes with probability alpha. That probability
comes from integrating the walk's density from look to look. Late looks are taken in groups, with
the boundary moved inwards for those left out.

References
----------
Wang and Tsiatis (1987), "Approximately optimal one-parameter boundaries for group sequential
trials". Armitage, McPherson and Rowe (1969), "Repeated significance tests on accumulating data".
Siegmund (1985), "Sequential Analysis", for the mean overshoot.
"""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy import special

from trialwise.stats.arrays import Floats

EXPONENT = 0.45
"""Pocock's 0.5 stops soonest on large effects; less keeps more power for the last looks."""

_STUDENTIZED_SHARE = 0.85
"""Of alpha. An estimated variance makes successive t scores less alike than a walk's, so they pass
about a sixth more often."""
_OVERSHOOT = 0.5826
"""Siegmund's correction of a continuous boundary for discrete looks, in steps of the walk."""
_GROWTH = 1.12
"""Of the units, from one group of looks to the next."""
_CONSTANTS = np.array([0.0, 0.6, 1.2, 1.6, 2.0, 2.4, 2.8, 3.3, 4.0, 5.0, 6.5])
"""The boundary constants at which the overall error rate is computed; others are interpolated."""
_LOWEST_SCORE, _HIGHEST_SCORE = -4.5, 9.0
_NODES = 64
"""Of the Gauss-Legendre rule between the lowest score and the boundary."""


class Boundary(NamedTuple):
    """Turns an error rate over all looks into the level of one look, and back.

    >>> round(Boundary(budget=200).level(0.05, units=200), 4)
    0.0073
    """

    budget: int
    studentized: bool = False
    """Whether the test estimates its variance, as a t test does and a test of counts does not."""

    def level(self, alpha: float, units: float) -> float:
        """The one-sided level of the look at so many units."""
        score = -special.ndtri(alpha * self._share)
        constant = _interpolate(score, _overall_scores(self.budget), _CONSTANTS)
        return float(special.ndtr(-constant * self._height(units)))

    def p_value(self, p: float, units: float) -> float:
        """The least one-sided error rate over all looks at which this look's p-value rejects."""
        constant = -special.ndtri(p) / self._height(units)
        score = _interpolate(constant, _CONSTANTS, _overall_scores(self.budget))
        return min(float(special.ndtr(-score)) / self._share, 1.0)

    @property
    def _share(self) -> float:
        return _STUDENTIZED_SHARE if self.studentized else 1.0

    def _height(self, units: float) -> float:
        return math.pow(min(max(units, 1) / self.budget, 1), EXPONENT - 0.5)


def grouped_looks(budget: int) -> list[int]:
    """The units at the end of each group of looks."""
    looks = [1]
    while looks[-1] < budget:
        looks.append(min(max(looks[-1] + 1, round(looks[-1] * _GROWTH)), budget))
    return looks


def first_passage(looks: Sequence[int], heights: Floats) -> Floats:
    """The chance that a Gaussian walk's normal score first passes a boundary in each group.

    `heights` and the result have a row for each boundary and a column for each group of looks.
    """
    nodes, weights = np.polynomial.legendre.leggauss(_NODES)
    # The scores that have not yet passed, and the probability of each.
    scores, mass = np.zeros((len(heights), 1)), np.ones((len(heights), 1))
    passed = []
    for before, n, height in zip([0, *looks], looks, heights.T, strict=False):
        top = height[:, None] - _OVERSHOOT * (math.sqrt(n - before) - 1) / math.sqrt(n)
        centre, spread = scores * math.sqrt(before / n), math.sqrt(1 - before / n)
        passed.append((mass * special.ndtr((centre - top) / spread)).sum(axis=1))
        half = (top.clip(_LOWEST_SCORE, _HIGHEST_SCORE) - _LOWEST_SCORE) / 2
        scores = _LOWEST_SCORE + half * (nodes + 1)
        kernel = np.exp(-0.5 * ((scores[:, :, None] - centre[:, None, :]) / spread) ** 2)
        density = (kernel @ mass[:, :, None])[:, :, 0] / (spread * math.sqrt(math.tau))
        mass = density * half * weights
    return np.transpose(passed)


@lru_cache(256)
def _overall_scores(budget: int) -> Floats:
    """For each of the constants, the chance of ever passing, as a normal score."""
    looks = grouped_looks(budget)
    heights = np.outer(_CONSTANTS, np.divide(looks, budget) ** (EXPONENT - 0.5))
    return np.asarray(-special.ndtri(first_passage(looks, heights).sum(axis=1)))


def _interpolate(x: float, known: Floats, values: Floats) -> float:
    """Linearly, and with a slope of 1 beyond the ends."""
    return float(np.interp(x, known, values) + (x - min(max(x, known[0]), known[-1])))
