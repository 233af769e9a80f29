"""Continue a function past the last point where floats can evaluate it."""

import math
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy import stats

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution, float_between

_LEAST_CURVATURE = 1e-3  # a smaller change of slope is no sign of exponential growth
_UNDERFLOW = (-746, -700)  # logarithms of floats that have lost their digits


@dataclass(frozen=True)
class Trend:
    """start + slope * t, or start + slope * expm1(growth * t) / growth.

    Against the logarithm of distance, that is the log density of a power tail, or of an exponential
    or Gaussian one.
    """

    start: float
    slope: float
    growth: float = 0.0

    @classmethod
    def through(cls, values: Array, spacing: float) -> "Trend":
        """From three evenly spaced values, the last of which is at t = 0."""
        if not np.isfinite(values).all():
            return cls(float(values[-1]), 0)
        first, second = np.diff(values).tolist()
        straight = abs(second - first) < _LEAST_CURVATURE and abs(second) > abs(first) / 2
        if straight or np.sign(first) * np.sign(second) <= 0:
            return cls(float(values[-1]), second / spacing)
        growth = math.log(second / first) / spacing
        return cls(float(values[-1]), second * growth / (1 - first / second), growth)

    def __call__(self, t: Array) -> Array:
        rise = np.expm1(self.growth * t) / self.growth if self.growth else t
        return np.asarray(self.start + self.slope * rise)


@dataclass(frozen=True)
class Ladder:
    """Points that approach one end of an interval: `origin + distances`, which double or halve."""

    origin: float
    distances: Array

    @classmethod
    def towards(cls, end: float, start: float, marks: list[Array]) -> "Ladder":
        """From `start` to well past each distribution's landmarks, as far as floats allow."""
        origin = start if math.isinf(end) else end
        away = [abs(points[points != origin] - origin) for points in marks]
        nearest = min(points.min(initial=np.inf) for points in away)
        if math.isinf(end):
            first = min(max(nearest, abs(start) * 2**-48), 1e200)
            powers = np.arange(_power(first), min(_power(np.concatenate(away).max()) + 100, 900))
        else:
            width = abs(start - end)
            scale = min(np.quantile(np.append(points, width), 0.9) for points in away)
            digits = np.clip(scale * 2**-28, abs(end) * 2**-48, abs(end) * 2**-33)
            last = max(min(nearest, width) * 2**-60, digits, 1e-290)
            powers = np.arange(_power(width), min(_power(last), _power(width) - 2) - 1, -1)
        sign = math.copysign(1, end if math.isinf(end) else start - end)
        return cls(origin, np.ldexp(sign, powers))

    @property
    def points(self) -> Array:
        return np.asarray(self.origin + self.distances)

    @property
    def direction(self) -> float:
        """1 if the distances grow, -1 if they shrink."""
        return float(np.sign(self.distances[-1] / self.distances[-2] - 1))

    def past(self, x: Array) -> Array:
        """How far beyond the last rung x is, in logarithms; NaN on the other side of the origin."""
        return np.asarray(self.direction * np.log((x - self.origin) / self.distances[-1]))


def _power(x: float) -> int:
    return math.frexp(x)[1] - 1


def _is_reliable(heights: Array) -> Array:
    return np.isfinite(heights) & ((heights < _UNDERFLOW[0]) | (heights > _UNDERFLOW[1]))


def _breakpoints(distribution: Distribution) -> Array:
    """Its landmarks, and the steps of a `scipy.stats.rv_histogram`, which quadrature would miss."""
    family = getattr(getattr(distribution, "source", None), "dist", None)
    if not isinstance(family, stats.rv_histogram):
        return distribution.landmarks()
    # SciPy keeps the edges private. A piece holds one unless its mass is its width times the
    # density at both ends, so such pieces are halved until they are one float wide.
    support = distribution.support()
    grid = np.linspace(*support, 1025)
    low, high, edges = grid[:-1], grid[1:], [np.asarray(support)]
    while len(low):
        height, mass = distribution.pdf(low), distribution.cdf(high) - distribution.cdf(low)
        steps = height != distribution.pdf(high)
        uneven = steps | ~np.isclose(mass, height * (high - low), rtol=1e-6, atol=1e-10)
        middle = float_between(low, high)
        narrow = (middle == low) | (middle == high)
        edges.append(high[steps & narrow])
        low, middle, high = (ends[uneven & ~narrow] for ends in (low, middle, high))
        low, high = np.append(low, middle), np.append(middle, high)
    return np.unique(np.concatenate(edges))


class Tail(NamedTuple):
    """A log density past a ladder. Unless it is `noisy` there, its own sound values come first."""

    ladder: Ladder
    trend: Trend
    noisy: bool = False


class LogDensity:
    """A distribution's log density, with its tails continued where its own formula underflows.

    Otherwise a tail that is merely thin would pass for none, and a finite divergence for infinite.
    """

    def __init__(self, distribution: Distribution) -> None:
        self.distribution = distribution
        # SciPy's discrete quantiles can exhaust memory in a heavy tail, so the values stand in.
        self.landmarks = (
            distribution.nodes()[0] if distribution.discrete else _breakpoints(distribution)
        )
        parts = getattr(distribution, "parts", ())
        self._parts = [LogDensity(part) for part in parts]
        self._tails = (
            [] if parts else [t for end in distribution.support() if (t := self._tail(end))]
        )

    @property
    def supports(self) -> list[tuple[float, float]]:
        """Its support, cut at any pole, or those of the parts of a mixture."""
        if self._parts:
            return [support for part in self._parts for support in part.supports]
        poles = self.landmarks[self.distribution.logpdf(self.landmarks) == np.inf]
        return list(pairwise(np.union1d(self.distribution.support(), poles).tolist()))

    def _tail(self, end: float) -> Tail | None:
        start = float(self.landmarks[len(self.landmarks) // 2])
        if start == end or (self.distribution.discrete and math.isfinite(end)):
            return None
        ladder = Ladder.towards(end, start, [self.landmarks])
        heights = self.distribution.logpdf(ladder.points)
        sound = _is_reliable(heights)
        if sound.sum() < 3:
            return self._steep_tail(end)
        rungs = np.flatnonzero(sound)[-1] + 1
        noisy = False
        if not sound[-1]:
            last = heights[rungs - 1]
            # A cliff is a true zero, and no trend keeps up with an exponential of an exponential.
            if last > heights[sound].max() - 40 or last < 1e30 * min(heights[rungs - 2], -1):
                return None
            if math.isinf(end) and (straight := self._straightest(ladder, heights[:rungs])):
                rungs, noisy = straight, True
        trend = Trend.through(heights[rungs - 3 : rungs], math.log(2))
        return Tail(Ladder(ladder.origin, ladder.distances[:rungs]), trend, noisy)

    def _straightest(self, ladder: Ladder, heights: Array) -> int:
        """The rungs up to where a power tail is clearest, before rounding blurs it; 0 if none."""
        points = ladder.points[: len(heights) - 2]
        bends = abs(np.diff(heights, 2))
        bends[~(bends < _LEAST_CURVATURE) | (points.clip(*self.landmarks[[0, -1]]) == points)] = (
            np.inf
        )
        return int(bends.argmin()) + 3 if bends.min() < np.inf else 0

    def _steep_tail(self, end: float) -> Tail | None:
        """For a density that vanishes within a rung or two: close points at its last landmark."""
        inner = self.landmarks[self.landmarks != end]
        if math.isinf(end) or self.distribution.discrete:
            return None
        ladder = Ladder(end, (inner[abs(inner - end).argmin()] - end) * np.exp([0.02, 0.01, 0]))
        trend = Trend.through(self.distribution.logpdf(ladder.points), 0.01)
        return Tail(ladder, trend) if trend.growth > 0 and trend.slope < 0 else None

    def __call__(self, x: Array) -> Array:
        if self._parts:
            weights = np.log(self.distribution.weights)  # type: ignore[attr-defined]
            pairs = zip(self._parts, weights, strict=True)
            return np.asarray(np.logaddexp.reduce([part(x) + weight for part, weight in pairs]))
        heights = self.distribution.logpdf(x)
        for ladder, trend, noisy in self._tails:
            past = ladder.past(x)
            lost = (past > 0) & (past < np.inf) & (noisy | ~_is_reliable(heights))
            heights = np.where(lost, trend(past), heights)
        return np.asarray(heights)
