"""The conjugate families, on `scipy.special` alone, and mixtures of many of one family.

Parameters may be arrays, which is how `Compound` evaluates all its members at once.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.stats import quantiles
from trialwise.stats.bayes.hdi import Array, Region
from trialwise.stats.distributions import Distribution


def stirling_error(x: Any) -> Any:
    """log Gamma(x) less Stirling's formula. With it, large log Gammas cancel exactly."""
    small, square = np.minimum(x, 20), np.maximum(x, 20.0) ** -2
    series = (1 / 12 - (1 / 360 - (1 / 1260 - square / 1680) * square) * square) * np.sqrt(square)
    direct = special.gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    return np.where(x < 20, direct, series)


def log_gamma_density(x: Any, shape: Any) -> Any:
    """The log density of a Gamma of rate 1, at x >= 0, in Loader's (2000) saddle-point form."""
    with np.errstate(all="ignore"):
        gap = (x - shape) / shape
        near = special.xlog1py(shape - 1, gap)
        power = np.where(abs(gap) < 0.5, near, special.xlogy(shape - 1, x / shape))
        height = power - (x - shape) - np.log(2 * np.pi * shape) / 2 - stirling_error(shape)
    return np.fmax(height, -np.inf)


@dataclass(frozen=True, eq=False)
class Beta(Distribution):
    """Beta(a, b)."""

    a: Any
    b: Any

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    def logpdf(self, x: ArrayLike) -> Any:
        inside, total = np.clip(x, 0, 1), self.a + self.b
        height = log_gamma_density(total * inside, self.a) - log_gamma_density(total, total)
        height = height + log_gamma_density(total * (1 - inside), self.b) + np.log(total)
        return np.where(inside == x, height, -np.inf)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return special.betainc(self.a, self.b, np.clip(x, 0, 1))

    def sf(self, x: ArrayLike) -> Any:
        return special.betaincc(self.a, self.b, np.clip(x, 0, 1))

    def ppf(self, q: ArrayLike) -> Any:
        return quantiles.beta_ppf(np.asarray(q), self.a, self.b)

    def mean(self) -> Any:
        return self.a / (self.a + self.b)

    def var(self) -> Any:
        return self.mean() * self.b / (self.a + self.b) / (self.a + self.b + 1)

    def mode(self) -> float:
        if min(self.a, self.b) > 1:
            return float((self.a - 1) / (self.a + self.b - 2))
        return 0.5 if self.a == self.b == 1 else float(self.a > self.b)

    def _densest(self, level: float) -> Region:
        if max(self.a, self.b) < 1:
            return super()._densest(level)
        low, high = quantiles.beta_hdi(level, self.a, self.b)
        return Region([(float(low), float(high))], level)


@dataclass(frozen=True, eq=False)
class Gamma(Distribution):
    """Gamma(shape, rate)."""

    shape: Any
    rate: Any

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def logpdf(self, x: ArrayLike) -> Any:
        height = log_gamma_density(np.maximum(x, 0) * self.rate, self.shape) + np.log(self.rate)
        return np.where(np.less(x, 0), -np.inf, height)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return special.gammainc(self.shape, np.maximum(x, 0) * self.rate)

    def sf(self, x: ArrayLike) -> Any:
        return special.gammaincc(self.shape, np.maximum(x, 0) * self.rate)

    def ppf(self, q: ArrayLike) -> Any:
        return quantiles.gamma_ppf(q, self.shape) / self.rate

    def isf(self, q: ArrayLike) -> Any:
        return special.gammainccinv(self.shape, q) / self.rate

    def mean(self) -> Any:
        return self.shape / self.rate

    def var(self) -> Any:
        return self.mean() / self.rate

    def mode(self) -> float:
        return float(max(self.shape - 1, 0) / self.rate)

    def _densest(self, level: float) -> Region:
        low, high = quantiles.gamma_hdi(level, self.shape)
        return Region([(float(low / self.rate), float(high / self.rate))], level)


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    """The normal distribution with a mean and a standard deviation."""

    centre: Any
    scale: Any

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def logpdf(self, x: ArrayLike) -> Any:
        with np.errstate(over="ignore"):
            squares = (np.subtract(x, self.centre) / self.scale) ** 2
        return -squares / 2 - np.log(np.sqrt(2 * np.pi) * self.scale)

    def cdf(self, x: ArrayLike) -> Any:
        return special.ndtr(np.subtract(x, self.centre) / self.scale)

    def sf(self, x: ArrayLike) -> Any:
        return special.ndtr(np.subtract(self.centre, x) / self.scale)

    def ppf(self, q: ArrayLike) -> Any:
        return self.centre + self.scale * special.ndtri(q)

    def isf(self, q: ArrayLike) -> Any:
        return self.centre - self.scale * special.ndtri(q)

    def mean(self) -> Any:
        return self.centre

    def var(self) -> Any:
        return self.scale**2

    def mode(self) -> float:
        return float(self.centre)

    def _densest(self, level: float) -> Region:
        return self.region(level, "eti")


class Compound(Distribution):
    """A mixture whose `members` are one distribution with arrays as its parameters."""

    def __init__(self, members: Distribution, weights: Array) -> None:
        self.members, self.weights = members, weights / weights.sum()
        self.discrete = members.discrete

    def _average(self, method: Any, x: ArrayLike) -> Any:
        blocks = np.array_split(np.ravel(x), 1 + np.size(x) * len(self.weights) // 2**18)
        averages = [method(block[:, None]) @ self.weights for block in blocks]
        return np.concatenate(averages).reshape(np.shape(x))[()]

    def support(self) -> tuple[float, float]:
        return self.members.support()

    def pdf(self, x: ArrayLike) -> Any:
        with np.errstate(over="ignore"):
            return self._average(self.members.pdf, x)

    def logpdf(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        return np.minimum(self._average(self.members.cdf, x), 1)

    def ppf(self, q: ArrayLike) -> Any:
        if np.size(q) < 1000 or self.discrete:
            return super().ppf(q)
        return np.interp(np.asarray(q), *self._table)

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        marks = self.landmarks()
        points = np.interp(np.arange(0, len(marks) - 0.99, 1 / 32), np.arange(len(marks)), marks)
        return self.cdf(points), points

    def mean(self) -> float:
        return float(self.weights @ np.broadcast_to(self.members.mean(), self.weights.shape))

    def var(self) -> float:
        return float(self.weights @ (self.members.var() + (self.members.mean() - self.mean()) ** 2))
