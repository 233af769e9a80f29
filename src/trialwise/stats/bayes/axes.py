"""Coordinates without bounds: `z` for a parameter `x`, and `t` to draw in the tails of `z`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution

_SCORES = np.linspace(-4, 4, 161)


class Axis:
    """A parameter as the log of its distance to one bound, as a log odds between two, or as itself.

    A `plain` one is itself whatever its bounds.
    """

    def __init__(self, name: str, prior: Distribution, plain: bool = False) -> None:
        self.name, self.prior = name, prior
        self.low, self.high = prior.support()
        self.bounds = 0 if plain else int(np.isfinite([self.low, self.high]).sum())
        # Under an improper prior, stop short of where a square overflows and fakes a tail.
        near = 1e-290 if prior.proper else 1e-100
        self._inside = _inward(self.low, near), -_inward(-self.high, near)
        # Between bounds far on each side of zero, z = 0 is put there, or x would lose its digits.
        self._anchored = bool(self.bounds) and min(-self.low, self.high) > 100
        self.limits = self.free(np.array(self._inside))

    def free(self, x: Any) -> Any:
        """z for x."""
        x = np.clip(x, *self._inside)
        if not self.bounds:
            return x
        if self._anchored:
            return np.log1p(-x / self.low) - np.log1p(-x / self.high)
        above = np.log(x - self.low) if np.isfinite(self.low) else 0
        return above - (np.log(self.high - x) if np.isfinite(self.high) else 0)

    def value(self, z: Any) -> Any:
        """x for z."""
        z = np.clip(z, *self.limits)
        if self._anchored:
            return np.clip(np.expm1(z) / (np.exp(z) / self.high - 1 / self.low), *self._inside)
        if self.bounds == 2:
            gap = (self.high - self.low) * special.expit(-abs(z))
            return np.where(z < 0, self.low + gap, self.high - gap)
        if self.bounds == 1:
            return self.low + np.exp(z) if np.isfinite(self.low) else self.high - np.exp(-z)
        return z

    def log_slope(self, x: Any) -> Any:
        """log dx/dz at x."""
        if not self.bounds:
            return np.zeros(np.shape(x))
        x = np.clip(x, *self._inside)
        slope = sum(np.log(abs(x - end)) for end in (self.low, self.high) if np.isfinite(end))
        return slope - np.log(self.high - self.low) if self.bounds == 2 else slope

    def spread(self, share: Array) -> Any:
        """z at quantiles of the prior; for an improper one, over many orders of magnitude."""
        return np.interp(special.ndtri(share), _SCORES, self._table)

    @cached_property
    def seams(self) -> Array:
        """z at the prior's seams that lie inside its bounds."""
        x = self.prior.seams()
        return np.asarray(self.free(x[(x > self.low) & (x < self.high)]))

    @cached_property
    def _table(self) -> Any:
        if self.prior.proper:
            return self.free(self.prior.ppf(special.ndtr(_SCORES)))
        return np.clip(5 * _SCORES if self.bounds else np.sinh(4 * _SCORES), *self.limits)


def _inward(low: float, gap: float) -> float:
    """The least value to try above a lower bound."""
    return -1e100 if np.isinf(low) else low + max(2 * float(np.spacing(abs(low))), gap)


@dataclass(frozen=True)
class Stretch:
    """z = centre + scale sinh(t), with a centre for each row: fine there, coarse in the tails."""

    axis: Axis
    centres: Array
    scale: float

    def z(self, rows: Any, t: Any) -> Any:
        """z for t."""
        return np.clip(self.centres[rows] + self.scale * np.sinh(t), *self.axis.limits)

    def t(self, rows: Any, z: Any) -> Any:
        """t for z."""
        return np.arcsinh((np.clip(z, *self.axis.limits) - self.centres[rows]) / self.scale)

    def log_slope(self, t: Any) -> Any:
        """log dz/dt."""
        return np.log(self.scale * np.cosh(t))

    def outward(self, rows: Any, t: Any, sign: Any) -> Any:
        """The next edge past t.

        Steps on a log scale are short, as few likelihoods are sound at 1e30.
        """
        z = self.z(rows, np.clip(t + sign * np.maximum(2, abs(t) / 2), -400, 400))
        if self.axis.bounds:
            start = self.z(rows, t)
            stride = np.maximum(7, abs(start - self.centres[rows]) / 3)
            z = np.clip(z, start - stride, start + stride)
        return self.t(rows, z)
