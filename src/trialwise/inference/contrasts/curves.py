"""Contrasts whose bounds are given by a function, and tested by the level at which they reach 0."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from trialwise.inference.contrasts.contrast import Contrast
from trialwise.inference.estimate import Limits, rough_error

_HIGHEST_SCORE = 8.0
"""The largest normal score that is tried: a tail of about 1e-15."""
_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)
"""Directions around the ellipse of the two estimates' normal scores."""


@dataclass(frozen=True)
class CurveContrast(Contrast):
    """The limits are the extremes of the difference over the sides' joint confidence ellipse."""

    @cached_property
    def limits(self) -> Limits | None:
        a, b, scale = self.a, self.b, self.scale
        if not (a.known and b.known):
            return None
        correlation = -np.sign(scale) * np.nan_to_num(self.correlation)
        ours, theirs = np.cos(_ANGLES), np.cos(_ANGLES + np.arccos(correlation))

        def limits(z: Any) -> Any:
            side, radius = np.where(z < 0, -1, 1), np.asarray(z)[..., None]
            with np.errstate(invalid="ignore"):
                sums = a.limits(radius * ours) - scale * b.limits(-np.sign(scale) * radius * theirs)
                sums = side[..., None] * sums
            return side * np.where(np.isnan(sums), np.inf, sums).max(axis=-1)

        return limits

    @property
    def known(self) -> bool:
        return self.limits is not None

    @cached_property
    def error(self) -> float:
        if self.limits is None:
            return 0.0
        return rough_error(self.limits, self.difference) / math.sqrt(self.growth)

    def bound(self, alpha: float, upper: bool) -> float:
        if self.limits is None:
            return math.nan
        score = float(special.ndtri(alpha)) * (-1 if upper else 1)
        bound = float(self.limits(score))
        if self.growth == 1:
            return bound
        if math.isinf(bound):  # It turns finite once both sides have trials enough for their own.
            sides = (self.a, upper), (self.b, not upper)
            if all(math.isfinite(e.grown(self.growth).bound(alpha, up)) for e, up in sides):
                return self.difference + self.error * score
        return self.difference + (bound - self.difference) / math.sqrt(self.growth)

    @cached_property
    def p_value(self) -> float:
        if self.limits is None:
            return math.nan
        side, cleared, step = np.sign(self.difference), 0.0, _HIGHEST_SCORE
        for _ in range(6 if side else 0):
            step /= 8
            scores = cleared + step * np.arange(1, 8)
            cleared += step * np.cumprod(side * self.limits(-side * scores) > 0).sum()
        return float(2 * special.ndtr(-cleared))

    def _ratio_limits(self, level: float) -> tuple[float, float]:
        """The ratios r for which the limits of `a - r b` hold 0 (Fieller), by the secant method."""
        tail = (1 - level) / 2
        if not (self.ratio > 0 and self.b.bound(tail, upper=False) > 0):
            return math.nan, math.nan
        return self._ratio_bound(tail, upper=False), self._ratio_bound(tail, upper=True)

    def _ratio_bound(self, tail: float, upper: bool) -> float:
        # The bound is near linear in r. At r = 1 it is the difference's, so the two agree.
        first = self.bound(tail, upper)
        ratio = 1 + first / self.b.value
        if not (math.isfinite(ratio) and ratio > 0):
            return max(ratio, 0.0)
        second = self.scaled(ratio).bound(tail, upper)
        if not (first - second) * (ratio - 1) > 0:
            return ratio
        return max(1 + (ratio - 1) * first / (first - second), 0.0)
