"""Rare failures with known probabilities. Inputs u are standard normal; below 0 is a failure."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import integrate, stats
from scipy.special import log_ndtr, ndtri


@dataclass(frozen=True)
class Problem:
    name: str
    inputs: int
    margin: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    probability: float
    modes: int | None = None
    most_calls: float = np.inf
    """The calls that a 10% error may cost."""


def diagonal(u):
    """A standard normal to which all these inputs add alike."""
    return u.sum(axis=1) / np.sqrt(u.shape[1])


def four_branches(u, rng):
    a, b = diagonal(u), u[:, 0] - u[:, 1]
    return 2 + np.minimum(3 + 0.1 * b**2 - abs(a), 6 / np.sqrt(2) - abs(b))


def misleading_slopes(u, rng):
    x, y = u.T
    return np.minimum(
        np.where(x <= 3.5, 0.85 - 0.1 * x, 4 - x), np.where(y <= 2, 2.3 - y, 0.5 - 0.1 * y)
    )


def two_planes(u, rng):
    return np.minimum(4.5 - diagonal(u[:, :10]), 4 * (4.5 - diagonal(u[:, 10:])))


def weather(u, rng):
    kind = np.searchsorted(ndtri([0.9, 0.999]), u[:, 4])
    return np.choose(kind, [4.8 - diagonal(u[:, :2]), 4.3 - diagonal(u[:, 1:3]), 3 - u[:, 3]])


def mean_of(function):
    """The mean of a function of one standard normal."""
    return integrate.quad(
        lambda u: function(u) * stats.norm.pdf(u), -10, 10, epsabs=0, points=range(-8, 9), limit=200
    )[0]


STANDARD = [
    Problem("Plane, 2 inputs", 2, lambda u, _: 4.75 - diagonal(u), 1.0171e-6, 1, 1820),
    Problem("Plane, 10 inputs", 10, lambda u, _: 5 - diagonal(u), 2.8665e-7, 1, 2210),
    Problem("Plane, 100 inputs", 100, lambda u, _: 4.265 - diagonal(u), 9.9951e-6, 1, 13_000),
    Problem("Four branches", 2, four_branches, 1.048e-5, None, 1560),
    Problem("Parabola", 2, lambda u, _: 10 - u[:, 1] - (u[:, 0] - 0.1) ** 2 / 2, 1.473e-5, 2, 1430),
    Problem("Hyperbolas", 2, lambda u, _: 12.5 - abs(u.prod(axis=1)), 8.035e-7, 4, 1820),
    Problem("Misleading slopes", 2, misleading_slopes, 3.196e-5, None, 1300),
    Problem(
        "Rastrigin's islands",
        2,
        lambda u, _: 30 - (u**2 - 5 * np.cos(2 * np.pi * u)).sum(axis=1),
        3.607e-6,
        None,
        19_500,
    ),
    Problem("20 exponentials", 20, lambda u, _: -log_ndtr(-u).sum(axis=1) - 6, 5.18e-6, 1, 7930),
    Problem("Two planes, 20 inputs", 20, two_planes, 6.795e-6, 2, 7150),
    Problem(
        "Noisy plane, 10 inputs",
        10,
        lambda u, rng: 5 - diagonal(u) + rng.normal(0, 0.5, len(u)),
        3.872e-6,
        1,
        37_700,
    ),
    Problem("Three kinds of weather", 5, weather, 2.909e-6, None, 4160),
]
