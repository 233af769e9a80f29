"""Sums of Gaussian kernels, reflected at the ends of a support and tilted to the slope there."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from trialwise.stats.arrays import Array
from trialwise.stats.density.fits import DensityFit
from trialwise.stats.distributions import Seed
from trialwise.stats.hdi import subdivide
from trialwise.stats.sample import Sample
from trialwise.stats.validation import ScoreCurve

_REACH = 9  # bandwidths, beyond which a kernel is lost in rounding
_EXACT_UP_TO = 2000  # values; above it, those within a 32nd of a bandwidth share a kernel
_BLOCK = 16  # points at a time: few, so that even scattered ones have few kernels near them
"""Neighbouring points that are evaluated together, against the kernels near them."""
_WINDOW = 1.5  # bandwidths, over which the slope at a bound is measured
_MOST_MOVED = 0.06
"""The largest share of the mass that the correction at a bound may move."""


def merge(values: Array, width: float) -> tuple[Array, Array]:
    """Sorted values in cells of a width: each cell's mean, and how many it holds."""
    cells = np.floor((values - values[len(values) // 2]) / width)
    starts = np.flatnonzero(np.append(True, cells[1:] != cells[:-1]))
    counts = np.diff(starts, append=len(values))
    means = np.add.reduceat(values, starts) / counts
    return means.clip(values[starts], values[starts + counts - 1]), counts


def reflect(points: Array, support: tuple[float, float], reach: float) -> tuple[Array, Array]:
    """Sorted points with their mirror images within reach of the support, and each one's source."""
    low, high = support
    rows = np.arange(len(points))
    if np.isfinite(high - low):  # two mirrors repeat the pattern without end
        turns = int(reach / (high - low)) // 2 + 1
        shifts = 2 * (high - low) * np.arange(-turns, turns + 1)[:, None]
        images = (np.append(low - (points[::-1] - low), points) + shifts).ravel()
        sources = np.resize(np.append(rows[::-1], rows), len(images))
    else:
        images = np.concatenate([2 * low - points[::-1], points, 2 * high - points[::-1]])
        sources = np.concatenate([rows[::-1], rows, rows[::-1]])
    kept = np.isfinite(images) & (images >= low - reach) & (images <= high + reach)
    return np.maximum.accumulate(images[kept]), sources[kept]


def _boundary_corrected(inside: Array, masses: Array, size: float) -> Array:
    """Masses with the mirror images reweighted, so that the density keeps its slope at a bound.

    `inside` is each kernel's distance from the bound in bandwidths, negative for an image. The
    slope of the log density shows in the mean distance under a half-normal window, and counts as
    far as it exceeds its noise.
    """
    near = inside.clip(0, 2 * _REACH) / _WINDOW
    window = masses * np.exp(-(near**2) / 2) * (inside >= 0)
    mean, variance, count = np.sqrt(2 / np.pi), 1 - 2 / np.pi, size * window.sum()
    if count < 5:
        return masses
    slope = (window @ near / window.sum() - mean) / variance
    if slope < -0.8:  # a pole or a heap, which no slope describes
        return masses
    slope *= 1 - 1 / max(1, slope**2 * count)
    extra = masses * np.expm1(2 * min(slope, 1) / _WINDOW * inside.clip(-3, 0))
    return np.asarray(masses + extra / max(1, abs(extra @ ndtr(inside)) / _MOST_MOVED))


class KdeFit(DensityFit):
    """A Gaussian kernel of standard deviation `bandwidth` on each value."""

    def __init__(self, data: Sample, support: tuple[float, float], curve: ScoreCurve) -> None:
        self.data, self.curve, self._support = data, curve, support
        self.bandwidth = float(curve.best)
        points = data.values
        masses = np.ones(len(points)) if data.weights is None else data.weights
        if len(points) > _EXACT_UP_TO:
            points, counts = merge(points, self.bandwidth / 32)
            masses = np.add.reduceat(masses, counts.cumsum() - counts)
        self._centres, sources = reflect(points, support, _REACH * self.bandwidth)
        self._masses = masses[sources] / masses.sum()
        if support[1] - support[0] > 4 * _WINDOW * self.bandwidth:
            for inside in (self._centres - support[0], support[1] - self._centres):
                self._masses = _boundary_corrected(inside / self.bandwidth, self._masses, data.size)
        below = ndtr(np.subtract.outer(support, self._centres) / self.bandwidth)
        self._masses /= (below[1] - below[0]) @ self._masses
        self._before = np.append(0, self._masses.cumsum())

    def support(self) -> tuple[float, float]:
        return self._support

    def _nearby(self, x: Array, combine: Callable[[Array, slice], Array]) -> Array:
        """Combine each point's distances, in bandwidths, from the kernels that count."""
        flat, centres = x.ravel(), self._centres
        result = np.full(flat.shape, np.nan)
        order = np.argsort(flat)[: np.count_nonzero(flat == flat)]
        for start in range(0, len(order), _BLOCK):
            rows = order[start : start + _BLOCK]
            # The nearest kernel on each side always counts, for the log density far from all.
            outer = centres.searchsorted(flat[rows[[0, -1]]]) - [1, 0]
            low, high = centres[outer.clip(0, len(centres) - 1)]
            reach = _REACH * self.bandwidth
            near = slice(
                centres.searchsorted(low - reach), centres.searchsorted(high + reach, "right")
            )
            with np.errstate(over="ignore"):
                distances = (flat[rows, None] - centres[near]) / self.bandwidth
            result[rows] = combine(distances, near)
        return result.reshape(x.shape)

    def logpdf(self, x: ArrayLike) -> Any:
        def log_sum(distances: Array, near: slice) -> Array:
            halves = distances.clip(-1e150, 1e150) ** 2 / 2
            least = halves.min(axis=1)
            kernels = np.exp(np.maximum(least[:, None] - halves, -700))
            return np.asarray(np.log(kernels @ self._masses[near]) - least)

        x = np.asarray(x, float)
        logp = self._nearby(x, log_sum) - np.log(np.sqrt(2 * np.pi) * self.bandwidth)
        outside = (x < self._support[0]) | (x > self._support[1]) | np.isinf(x)
        return np.where(outside, -np.inf, logp)[()]

    def _mass_below(self, x: Array) -> Array:
        return self._nearby(
            x, lambda z, near: self._before[near.start] + ndtr(z) @ self._masses[near]
        )

    @cached_property
    def _ends(self) -> Array:
        return self._mass_below(np.array(self._support))

    def cdf(self, x: ArrayLike) -> Any:
        x = np.asarray(x, float)
        share = (self._mass_below(x) - self._ends[0]) / (self._ends[1] - self._ends[0])
        outside = [x <= self._support[0], x >= self._support[1]]
        return np.select(outside, [0, 1], share.clip(0, 1))[()]

    def ppf(self, q: ArrayLike) -> Any:
        q = np.asarray(q, float)
        points, below = self._table
        cell = below.searchsorted(q).clip(1, len(points) - 1)
        x = np.interp(q, below, points)
        for _ in range(3):  # Newton's steps, kept within the cell
            x = x - (self.cdf(x) - q) / np.maximum(self.pdf(x), 1e-300)
            x = x.clip(points[cell - 1], points[cell])
        return np.select([q == 0, q == 1, (q > 0) & (q < 1)], [*self._support, x], np.nan)[()]

    @cached_property
    def _table(self) -> tuple[Array, Array]:
        points = subdivide(self.landmarks(), 4)
        return points, np.maximum.accumulate(self.cdf(points))

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Any:
        rng, (low, high) = np.random.default_rng(random_state), self._support
        draws = np.full(() if size is None else size, np.nan)
        while (again := ~((draws >= low) & (draws <= high))).any():
            chosen = rng.choice(self._centres, again.sum(), p=self._masses / self._masses.sum())
            draws[again] = rng.normal(chosen, self.bandwidth)
        return draws[()]

    def landmarks(self) -> Array:
        origin = self._centres[len(self._centres) // 2]
        cells = np.unique(np.round((self._centres - origin) / self.bandwidth))
        ticks = np.unique(cells[:, None] + np.arange(-_REACH, _REACH + 1))
        return np.unique((origin + ticks * self.bandwidth).clip(*self._support))

    def __repr__(self) -> str:
        return f"Kernel density of {len(self.data.values):,} values, bandwidth {self.bandwidth:.4g}"
