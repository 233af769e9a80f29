"""The conjugate families, on `scipy.special` alone. Their parameters may be arrays."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.stats import quantiles
from trialwise.stats.distributions import Distribution
from trialwise.stats.hdi import Region


def _stirling_error(x: Any) -> Any:
    """log Gamma(x) less Stirling's formula. With it, large log Gammas cancel exactly."""
    small, square = np.minimum(x, 20), np.maximum(x, 20.0) ** -2
    series = (1 / 12 - (1 / 360 - (1 / 1260 - square / 1680) * square) * square) * np.sqrt(square)
    direct = special.gammaln(small) - (small - 0.5) * np.log(small) + small - np.log(2 * np.pi) / 2
    return np.where(x < 20, direct, series)


def _log_power(x: Any, gap: Any, middle: Any, power: Any) -> Any:
    """power * log(x / middle), where gap = x - middle keeps the digits close to the middle."""
    with np.errstate(all="ignore"):
        ratio = gap / middle
        logs = power * np.where(abs(ratio) < 0.5, np.log1p(ratio), np.log(x / middle))
    return np.where(power == 0, 0, logs)


def _log_peak(shape: Any) -> Any:
    """The log density of a Gamma of rate 1 at its mean."""
    return -np.log(2 * np.pi * shape) / 2 - _stirling_error(shape)


@dataclass(frozen=True, eq=False)
class Beta(Distribution):
    """Beta(a, b)."""

    a: Any
    b: Any

    def support(self) -> tuple[float, float]:
        return 0.0, 1.0

    @classmethod
    def matching(cls, mean: Any, variance: Any) -> "Beta":
        """The member with these moments."""
        mean = np.clip(mean, 1e-300, 1 - 1e-16)
        size = np.clip(mean * (1 - mean) / variance - 1, 1e-6, 1e15)
        return cls(mean * size, (1 - mean) * size)

    @cached_property
    def _log_peak(self) -> Any:
        total = self.a + self.b
        return _log_peak(self.a) + _log_peak(self.b) - _log_peak(total) + np.log(total)

    def logpdf(self, x: ArrayLike) -> Any:
        # Taken from the mean, as Loader (2000) does, so that huge shapes lose no digits.
        inside, mean, rest = np.clip(x, 0, 1), self.mean(), self.b / (self.a + self.b)
        gap = np.where(mean < 0.5, inside - mean, rest - (1 - inside))
        log_density = _log_power(inside, gap, mean, self.a - 1)
        log_density = log_density + _log_power(1 - inside, -gap, rest, self.b - 1)
        return np.where(inside == x, log_density + self._log_peak, -np.inf)[()]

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

    def _hdi(self, level: float) -> Region:
        if max(self.a, self.b) < 1:
            return super()._hdi(level)
        low, high = quantiles.beta_hdi(level, self.a, self.b)
        return Region([(float(low), float(high))], level)


@dataclass(frozen=True, eq=False)
class Gamma(Distribution):
    """Gamma(shape, rate)."""

    shape: Any
    rate: Any

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    @classmethod
    def matching(cls, mean: Any, variance: Any) -> "Gamma":
        """The member with these moments."""
        shape = np.minimum(mean / np.sqrt(variance), 1e8) ** 2
        return cls(shape, shape / mean)

    @cached_property
    def _log_peak(self) -> Any:
        return _log_peak(self.shape) + np.log(self.rate)

    def logpdf(self, x: ArrayLike) -> Any:
        with np.errstate(over="ignore", invalid="ignore"):
            gap = (scaled := np.maximum(x, 0) * self.rate) - self.shape
            log_density = _log_power(scaled, gap, self.shape, self.shape - 1) - gap + self._log_peak
        return np.where(np.less(x, 0), -np.inf, np.fmax(log_density, -np.inf))[()]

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

    def _hdi(self, level: float) -> Region:
        low, high = quantiles.gamma_hdi(level, self.shape)
        return Region([(float(low / self.rate), float(high / self.rate))], level)


@dataclass(frozen=True, eq=False)
class Normal(Distribution):
    """The normal distribution with a mean and a standard deviation."""

    centre: Any
    scale: Any

    @classmethod
    def matching(cls, mean: Any, variance: Any) -> "Normal":
        """The member with these moments."""
        return cls(mean, np.sqrt(variance))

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

    def _hdi(self, level: float) -> Region:
        return self.region(level, "eti")


@dataclass(frozen=True, eq=False)
class LogitBeta(Distribution):
    """The log odds of a Beta(a, b), which keep their digits near both 0 and 1."""

    a: Any
    b: Any

    def support(self) -> Any:
        return np.full(np.shape(self.a), -np.inf), np.full(np.shape(self.a), np.inf)

    def logpdf(self, x: ArrayLike) -> Any:
        powers = self.a * special.log_expit(x) + self.b * special.log_expit(np.negative(x))
        return powers - special.betaln(self.a, self.b)

    def cdf(self, x: ArrayLike) -> Any:
        return special.betainc(self.a, self.b, special.expit(x))

    def ppf(self, q: ArrayLike) -> Any:
        share = special.betaincinv(self.a, self.b, q)
        rest = special.betaincinv(self.b, self.a, np.subtract(1, q))
        return np.log(np.maximum(share, 1e-300) / np.maximum(rest, 1e-300))


Family = Beta | Gamma | Normal
