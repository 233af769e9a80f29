"""A coordinate `z` without bounds, for one number `x` that may have them."""

from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution

_SCORES = np.linspace(-6, 6, 241)
"""The normal scores at which a prior's quantiles are tabulated."""


class Bijection:
    """z is the log of x's distance to one bound, the log odds between two, or x itself.

    `sides` tells whether to use the lower and the upper bound. They may be arrays.
    """

    def __init__(
        self, low: Any, high: Any, sides: tuple[bool, bool], nearest: float = 1e-290
    ) -> None:
        self.low, self.high, self.sides, self.bounds = low, high, sides, sum(sides)
        self._inside = _inward(low, nearest), -_inward(-high, nearest)
        # Between bounds far on each side of zero, z = 0 is put there, or x would lose its digits.
        self._anchored = self.bounds and not np.ndim(low) and min(-low, high) > 100
        self.limits = np.array([self.free(end) for end in self._inside])
        """The least and the greatest z that floats can tell from a bound."""

    def free(self, x: Any) -> Any:
        """The unconstrained coordinate z of a parameter's value x."""
        x = _clip(x, *self._inside)
        if not self.bounds:
            return x
        if self._anchored:
            return np.log1p(-x / self.low) - np.log1p(-x / self.high)
        above = np.log(x - self.low) if self.sides[0] else 0
        return above - (np.log(self.high - x) if self.sides[1] else 0)

    def value(self, z: Any) -> Any:
        """The parameter's value x at an unconstrained coordinate z."""
        z = _clip(z, self.limits[0], self.limits[1])
        if self._anchored:
            return np.clip(np.expm1(z) / (np.exp(z) / self.high - 1 / self.low), *self._inside)
        if self.bounds == 2:
            odds = np.exp(-abs(z))
            gap = (self.high - self.low) * odds / (1 + odds)
            return np.where(z < 0, self.low + gap, self.high - gap)
        if self.bounds == 1:
            return self.low + np.exp(z) if self.sides[0] else self.high - np.exp(-z)
        return z

    def log_slope(self, x: Any) -> Any:
        """The log Jacobian, log dx/dz, at x."""
        if not self.bounds:
            return 0.0
        x = _clip(x, *self._inside)
        if self.bounds == 2:
            return np.log((x - self.low) / (self.high - self.low) * (self.high - x))
        return np.log(x - self.low if self.sides[0] else self.high - x)


def finite_sides(prior: Distribution) -> tuple[bool, bool]:
    """Whether a distribution has a lower and an upper bound."""
    low, high = prior.support()
    return bool(np.isfinite(low).all()), bool(np.isfinite(high).all())


def _clip(x: Any, low: Any, high: Any) -> Any:
    return np.minimum(np.maximum(x, low), high)  # np.clip has several times the overhead


def _inward(low: Any, gap: float) -> Any:
    """The least value to try above a lower bound."""
    with np.errstate(invalid="ignore"):
        return np.where(np.isinf(low), -1e100, low + np.maximum(2 * np.spacing(abs(low)), gap))[()]


class Axis(Bijection):
    """The coordinate of a number with its own prior. A `linear` one is the number itself."""

    def __init__(self, name: str, prior: Distribution, linear: bool = False) -> None:
        self.name, self.prior = name, prior
        sides = (False, False) if linear else finite_sides(prior)
        # Under an improper prior, stop short of where a square overflows and fakes a tail.
        super().__init__(*prior.support(), sides, 1e-290 if prior.proper else 1e-100)

    def prior_quantile(self, share: Array) -> Any:
        """z at quantiles of the prior; for an improper one, over many orders of magnitude."""
        position = (special.ndtri(share).clip(-6, 6) + 6) / (_SCORES[1] - _SCORES[0])
        at = position.astype(int).clip(max=len(_SCORES) - 2)
        return self.table[at] + (position - at) * np.diff(self.table)[at]

    @cached_property
    def table(self) -> Any:
        """z at the quantiles of evenly spaced normal scores."""
        if self.prior.proper:
            return self.free(self.prior.ppf(special.ndtr(_SCORES)))
        scores = _SCORES.clip(-4, 4)
        return np.clip(5 * scores if self.bounds else np.sinh(4 * scores), *self.limits)

    @property
    def width(self) -> float:
        """About the prior's standard deviation in z, judged at its median."""
        middle = len(_SCORES) // 2
        return float((self.table[middle + 3] - self.table[middle - 3]) / (2 * _SCORES[middle + 3]))

    @cached_property
    def breakpoints(self) -> Array:
        """z at the prior's breakpoints that lie inside its bounds."""
        x = self.prior.breakpoints()
        return np.asarray(self.free(x[(x > self.low) & (x < self.high)]))
