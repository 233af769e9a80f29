"""Posteriors that are hard to integrate, each with its log evidence from a closed form."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import integrate, special, stats

import trialwise as tw


@dataclass(frozen=True)
class Problem:
    """A log-likelihood of a matrix with a column for each parameter, under a uniform prior."""

    log_likelihood: Callable[[np.ndarray], np.ndarray]
    size: int
    low: float
    high: float
    log_integral: float = 0.0

    @property
    def log_evidence(self) -> float:
        return self.log_integral - self.size * np.log(self.high - self.low)

    def solve(self, rng: int = 0) -> Any:
        priors = {f"x{i}": tw.flat(self.low, self.high) for i in range(self.size)}
        return tw.posterior(
            lambda **x: self.log_likelihood(np.hstack(list(x.values()))), priors, rng=rng
        )


def normal(x, centre=0.0, scale=1.0):
    return (-(((x - centre) / scale) ** 2) / 2 - np.log(np.sqrt(2 * np.pi) * scale)).sum(axis=-1)


def correlated(size, correlation, centre=1.0):
    factor = np.linalg.cholesky(correlation + (1 - correlation) * np.eye(size))
    inverse, volume = np.linalg.inv(factor).T, np.log(np.diag(factor)).sum()
    return lambda x: normal((x - centre) @ inverse) - volume


def modes(*parts):
    return lambda x: np.logaddexp.reduce([np.log(w) + normal(x, c, s) for w, c, s in parts])


def banana(x):
    return normal(np.hstack([x[:, :1], x[:, 2:]])) + normal(x[:, 1:2], x[:, :1] ** 2, 0.3)


def funnel(x):
    return normal(x[:, :1]) + normal(x[:, 1:], 0, np.exp(x[:, :1] / 2))


def shell(size, radius, width):
    area = 2 * np.pi ** (size / 2) / special.gamma(size / 2)
    total = np.log(area * stats.norm(radius, width).moment(size - 1))
    return lambda x: normal(np.linalg.norm(x, axis=1, keepdims=True), radius, width) - total


def cauchy(size, scale, bound):
    total = size * np.log(2 * np.arctan(bound / scale) * scale)
    return Problem(lambda x: -np.log1p((x / scale) ** 2).sum(axis=1), size, -bound, bound, total)


def ball(size):
    volume = np.log(np.pi ** (size / 2) / special.gamma(size / 2 + 1))
    return Problem(lambda x: np.log(((x - 1) ** 2).sum(axis=1) < 1), size, -5, 5, volume)


def ordered(size):
    def log_likelihood(x):
        return normal(x) + np.log((np.diff(x) > 0).all(axis=1))

    return Problem(log_likelihood, size, -10, 10, -special.gammaln(size + 1))


def waves(size):
    total = size * np.log(integrate.quad(lambda x: np.exp(30 * np.cos(x)), -np.pi, np.pi)[0] * 4)
    return Problem(lambda x: 30 * np.cos(x).sum(axis=1), size, 0, 8 * np.pi, total)


def hyperbola(size, width):
    """Only the product of two standard normals is measured, which leaves two long, thin arms."""

    def over_second(x):
        return stats.norm.pdf(x) * stats.norm.pdf(1, 0, np.hypot(x, width))

    total = np.log(2 * integrate.quad(over_second, 0, 10, epsabs=0, epsrel=1e-12)[0])
    return Problem(
        lambda x: normal(x) + normal(x[:, :1] * x[:, 1:2], 1, width), size, -10, 10, total
    )


def diagonal(x):
    return normal(x[:, :1] + x[:, 1:2], 1, 1e-6)


PROBLEMS = {
    "needle, 1": Problem(lambda x: normal(x, 4321, 0.01), 1, -1e4, 1e4),
    "box, 1": Problem(lambda x: np.log((x >= 7000) & (x <= 7001))[:, 0], 1, 0, 1e4),
    "Cauchy needle, 1": cauchy(1, 1e-3, 1e3),
    "unequal modes, 1": Problem(modes((0.7, 0, 1), (0.3, 30, 0.01)), 1, -100, 100),
    "needle, 2": Problem(lambda x: normal(x, np.array([321, -77]), 1e-3), 2, -1e3, 1e3),
    "correlation 0.999999, 2": Problem(correlated(2, 0.999999), 2, -20, 20),
    "three modes, 2": Problem(modes((0.5, -5, 0.1), (0.3, 0, 0.3), (0.2, 6, 0.05)), 2, -10, 10),
    "banana, 2": Problem(banana, 2, -60, 60),
    "funnel, 2": Problem(funnel, 2, -200, 200),
    "ring, 2": Problem(shell(2, 2, 0.05), 2, -6, 6),
    "Cauchy, 2": cauchy(2, 0.01, 100),
    "corner, 2": Problem(lambda x: -1e4 * x.sum(axis=1), 2, 0, 1, -2 * np.log(1e4)),
    "kink, 2": Problem(lambda x: -abs(x - 1).sum(axis=1), 2, -40, 40, 2 * np.log(2)),
    "disc, 2": ball(2),
    "ordered, 2": ordered(2),
    "25 modes, 2": waves(2),
    "hyperbola, 2": hyperbola(2, 1e-3),
    "diagonal, 2": Problem(diagonal, 2, 0, 1, np.log1p(-1e-6 * np.sqrt(2 / np.pi))),
    "diagonal, 3": Problem(diagonal, 3, 0, 1),
    "hyperbola, 3": hyperbola(3, 0.03),
    "ball, 3": ball(3),
    "shell, 3": Problem(shell(3, 2, 0.1), 3, -6, 6),
    "ordered, 4": ordered(4),
    "Cauchy, 4": cauchy(4, 0.01, 100),
    "banana, 4": Problem(banana, 4, -60, 60),
    "funnel, 5": Problem(funnel, 5, -200, 200),
    "three modes, 5": Problem(modes((0.5, -5, 0.2), (0.3, 0, 0.3), (0.2, 6, 0.2)), 5, -10, 10),
    "corner, 6": Problem(lambda x: -1e4 * x.sum(axis=1), 6, 0, 1, -6 * np.log(1e4)),
    "kink, 6": Problem(lambda x: -abs(x - 1).sum(axis=1), 6, -40, 40, 6 * np.log(2)),
    "two modes, 8": Problem(modes((0.8, -3, 0.1), (0.2, 3, 0.1)), 8, -10, 10),
    "banana, 8": Problem(banana, 8, -60, 60),
    "needle, 10": Problem(lambda x: normal(x, 50 * np.arange(10), 1e-3), 10, -1e3, 1e3),
    "correlation 0.999, 10": Problem(correlated(10, 0.999), 10, -20, 20),
    "flat, 12": Problem(lambda x: 0 * x[:, 0], 12, 0, 1),
}
