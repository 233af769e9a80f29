"""Rare failures with known probabilities. Inputs u are standard normal; below 0 is a failure."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import integrate, stats
from scipy.special import log_ndtr, ndtr, ndtri


@dataclass(frozen=True)
class Problem:
    name: str
    inputs: int
    margin: Callable[[np.ndarray, np.random.Generator], np.ndarray]
    probability: float
    modes: int | None = None
    most_calls: float = np.inf
    """The calls that a 10% error may cost."""
    categories: dict[int, np.ndarray] | None = None
    budget: int = 50_000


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


WEATHER = ndtri([0.9, 0.999])


def weather(u, rng):
    kind = np.searchsorted(WEATHER, u[:, 4])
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
    Problem("Three kinds of weather", 5, weather, 2.909e-6, None, 4160, {4: WEATHER}),
]


def rotation(inputs):
    """Orthonormal columns in no special direction."""
    return np.linalg.qr(np.random.default_rng(inputs).normal(size=(inputs, inputs)))[0]


def either(*probabilities):
    """The probability of any of these independent events."""
    return 1 - np.prod(1 - np.array(probabilities))


def strength_and_load(u, rng):
    return 4 * np.exp(0.1 * u[:, 0] + 0.15 * u[:, 1]) - np.exp(0.2 * u[:, 2] + 0.1 * u[:, 3])


def gumbel(u):
    return -np.log(-log_ndtr(u))


def both_barriers(u, rng, axes=rotation(30)[:, :2]):  # noqa: B008
    a, b = (u @ axes).T
    return np.maximum(4 - a, 3.5 - 0.5 * a - np.sqrt(0.75) * b)


def four_planes(u, rng, axes=rotation(15)[:, :4]):  # noqa: B008
    return (([4.5, 4.6, 4.7, 4.9] - u @ axes) * [1, 0.2, 5, 2]).min(axis=1)


def yes_or_no(u, rng):
    return np.where((diagonal(u[:, :5]) > 4.4) | (diagonal(u[:, 5:]) < -4.6), -np.inf, np.inf)


def stopping_distance(speed, delay):
    metres_a_second = 25 + 3 * speed
    return metres_a_second * np.exp(0.3 * delay) + metres_a_second**2 / 14


def braking_risk():
    nodes, weights = np.polynomial.hermite_e.hermegauss(120)
    distances = stopping_distance(nodes[:, None], nodes)
    return weights @ ndtr((distances - 200) / 8) @ weights / (2 * np.pi)


# These took no part in the tuning of the method.
HELD_OUT = [
    Problem("Lognormal strength and load", 4, strength_and_load, ndtr(-np.log(4) / 0.0825**0.5), 1),
    Problem(
        "Gumbel load",
        2,
        lambda u, _: 15 + 1.5 * u[:, 0] - gumbel(u[:, 1]),
        mean_of(lambda u: stats.gumbel_r.sf(15 + 1.5 * u)),
        1,
    ),
    Problem(
        "Two barriers must fail, 30 inputs",
        30,
        both_barriers,
        mean_of(lambda a: (a > 4) * ndtr((0.5 * a - 3.5) / np.sqrt(0.75))),
        1,
    ),
    Problem(
        "Wavy boundary",
        2,
        lambda u, _: 5.2 + np.sin(3 * u[:, 0]) - u[:, 1],
        mean_of(lambda u: ndtr(-5.2 - np.sin(3 * u))),
    ),
    Problem(
        "Four unlike planes, 15 inputs", 15, four_planes, either(*ndtr([-4.5, -4.6, -4.7, -4.9])), 4
    ),
    Problem("Yes or no, 8 inputs", 8, yes_or_no, either(ndtr(-4.4), ndtr(-4.6)), 2),
    Problem(
        "Braking, 3 of 40 inputs matter",
        40,
        lambda u, _: 200 + 8 * u[:, 2] - stopping_distance(u[:, 0], u[:, 1]),
        braking_risk(),
        1,
    ),
]

# The simulator's own noise makes failures so sparse that the budget ends well short of 10%.
SPARSE = [
    replace(
        STANDARD[10],
        name="Noisy plane, 10 inputs, budget 3,000",
        modes=None,
        most_calls=np.inf,
        budget=3000,
    ),
    Problem(
        "A sensor that misses at random, 6 inputs, budget 4,000",
        6,
        lambda u, rng: 6.5 - diagonal(u[:, :3]) - rng.logistic(0, 0.45, len(u)),
        mean_of(lambda u: stats.logistic.sf(6.5 - u, 0, 0.45)),
        budget=4000,
    ),
    Problem(
        "Gusts that grow with speed, 3 inputs, budget 5,000",
        3,
        lambda u, rng: 7 - u[:, 0] - np.exp(0.15 * u[:, 0]) * rng.gumbel(0, 0.3, len(u)),
        mean_of(lambda u: stats.gumbel_r.sf((7 - u) / np.exp(0.15 * u), 0, 0.3)),
        budget=5000,
    ),
]
SPARSE_HELD_OUT = [
    Problem(
        "Two noisy planes, 8 inputs, budget 6,000",
        8,
        lambda u, rng: 5.2 - abs(diagonal(u)) + rng.normal(0, 0.7, len(u)),
        mean_of(lambda u: ndtr((abs(u) - 5.2) / 0.7)),
        budget=6000,
    ),
    Problem(
        "A load with random spikes, 5 inputs, budget 8,000",
        5,
        lambda u, rng: 6 - diagonal(u) - rng.laplace(0, 0.35, len(u)),
        mean_of(lambda u: stats.laplace.sf(6 - u, 0, 0.35)),
        budget=8000,
    ),
]

ISOLATED = Problem(
    "A plane, and a disc of radius 0.15 that gives no warning",
    2,
    lambda u, _: np.where(np.hypot(u[:, 0] + 2.5, u[:, 1] - 2.5) < 0.15, -1, 4.5 - u[:, 0]),
    ndtr(-4.5) + stats.ncx2.cdf(0.15**2, 2, 12.5),
)
