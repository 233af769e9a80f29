"""A statistic with its confidence limits, and the difference of two."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from trialwise.stats.arrays import Floats
from trialwise.stats.estimator.student import if_alike
from trialwise.stats.resampling.samples import Spread, widened

_ANGLES = np.linspace(0, 2 * np.pi, 120, endpoint=False)


@dataclass(frozen=True)
class Bounded:
    """A statistic and its confidence limits."""

    value: float
    limit: Callable[[Floats], Floats]
    """From a normal score to a limit: -1.96 and 1.96 give a 95% interval. May be infinite."""
    spread: Spread
    """Of a mean that rises and falls with the statistic; it gives correlations."""
    doubt: float
    """Variance that `spread` misses and that no other statistic shares."""

    @property
    def known(self) -> bool:
        return True

    def times(self, factor: float) -> Bounded:
        def limit(z: Floats) -> Floats:
            return factor * self.limit(np.sign(factor) * z)

        spread = self.spread.times(factor)
        return Bounded(factor * self.value, limit, spread, factor**2 * self.doubt)

    def minus(self, other: Bounded, scale: float = 1.0) -> Bounded:
        """Limits are the extremes of the difference over the joint confidence ellipse."""
        negated = other.times(-scale)
        both = (self.spread.variance + self.doubt) * (negated.spread.variance + negated.doubt)
        correlation = self.spread.covariance(negated.spread) / both**0.5 if both else 0.0
        ours, theirs = np.cos(_ANGLES), np.cos(_ANGLES + np.arccos(np.clip(correlation, -1, 1)))

        def limit(z: Floats) -> Floats:
            side, radius = np.where(z < 0, -1, 1), np.asarray(z)[..., None]
            with np.errstate(invalid="ignore"):
                sums = side[..., None] * (
                    self.limit(radius * ours) + negated.limit(radius * theirs)
                )
            return np.asarray(side * np.where(np.isnan(sums), np.inf, sums).max(axis=-1))

        spread = self.spread + negated.spread
        return Bounded(self.value + negated.value, limit, spread, self.doubt + negated.doubt)


@dataclass(frozen=True)
class Resampled(Bounded):
    """A statistic whose limits are Student's, with a standard error from resamples."""

    deviations: Floats
    drift: float
    """How far, and which way, bias may have left the truth from the value."""
    error: float

    @classmethod
    def of(
        cls,
        value: float,
        deviations: Floats,
        spread: Spread,
        doubt: float = 0,
        drift: float = 0,
        most_df: float = np.inf,
    ) -> Resampled:
        # Ties and skew can stretch one arm beyond what the standard deviation would give.
        tail = len(deviations) // 40
        arm = np.abs(np.sort(deviations)[[tail, -1 - tail]]).max() / 1.96
        error = float(np.sqrt(max(np.mean(deviations**2), arm**2) + doubt))

        def limit(z: Floats) -> Floats:
            lean = drift and drift * np.clip(z * np.sign(drift), 0, 1)
            return np.asarray(value + error * widened(z, min(spread.df, most_df)) + lean)

        return cls(value, limit, spread, doubt, deviations, drift, error)

    @property
    def known(self) -> bool:
        return self.error > 0

    def minus(self, other: Bounded, scale: float = 1.0) -> Bounded:
        if not isinstance(other, Resampled):
            return super().minus(other, scale)
        deviations = self.deviations - scale * other.deviations
        if np.abs(deviations).max() <= 1e-4 * self.error:  # All that is left is rounding.
            deviations[:] = 0
        paired = self.spread.covariance(other.spread) != 0
        return Resampled.of(
            self.value - scale * other.value,
            deviations,
            self.spread + other.spread.times(-scale),
            self.doubt + scale**2 * other.doubt,
            self.drift - scale * other.drift,
            np.inf if paired else if_alike(self.spread.df, other.spread.df, scale),
        )
