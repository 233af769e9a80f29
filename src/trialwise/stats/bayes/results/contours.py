"""Joint credible contours of two parameters."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import contourpy
import numpy as np
from scipy import ndimage

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Finite
from trialwise.stats.hdi import check_region

if TYPE_CHECKING:
    from trialwise.stats.bayes.results.posteriors import Posterior

_CELLS, _UPRIGHT = 256, np.eye(2)
"""The cells along each axis of the grid that is traced, and the shear that changes nothing."""


@dataclass(frozen=True)
class Contour:
    """The outline of the smallest joint region that holds `level`."""

    level: float
    lines: list[Array]
    """Closed curves, each with one row (x, y) a point. One inside another is a hole."""


class JointDensity:
    """The joint density of two numbers: exact if no other is continuous, else a smoothed cloud."""

    def __init__(self, post: "Posterior", x: str, y: str) -> None:
        (points, self._weights), transform = post.cloud, post.transform
        self._points = np.column_stack([post.element(points, label) for label in (x, y)])
        blocks = [transform.blocks[post.labels[label][0]] for label in (x, y)]
        if x == y or any(block.discrete for block in blocks):
            raise InputError(f"Contours need two continuous parameters, not {x} and {y}.")
        self._bounds = np.transpose([block.outer_bounds() for block in blocks])
        self._post, self._names, self._exact = post, (x, y), set(transform.columns) == {x, y}

    def _log_density(self, grid: Array) -> Array:
        values = dict(zip(self._names, grid.T[..., None], strict=True))
        table = self._post.logpdf(self._post.transform.lattice | values)
        return np.asarray(np.logaddexp.reduce(table, axis=1))

    def log_density_on_grid(
        self, origin: Array, cell: Array, count: int, shear: Array = _UPRIGHT
    ) -> Array:
        """The log density, up to a constant, at (origin + (i, j) * cell) @ shear."""
        if self._exact:
            grid = (origin + np.indices((count, count)).reshape(2, -1).T * cell) @ shear
            return self._log_density(grid).reshape(count, count)
        indices = (self._points @ np.linalg.inv(shear) - origin) / cell
        return _log_kde(indices, self._weights, count)

    def contours(self, levels: Sequence[float]) -> list[Contour]:
        """Outlines that hold these shares of the points.

        The grid is sheared along the correlation, so that even a needle spans many cells.
        """
        for level in levels:
            check_region(level)
        points, weights, tail = self._points, self._weights, (1 - max(levels)) / 30
        core = np.clip(
            points, *np.array([Finite(x, weights).ppf([0.01, 0.99]) for x in points.T]).T
        )
        moments, full = (np.cov(some.T, aweights=weights) for some in (core, points))
        strong = moments[0, 1] ** 2 > 0.8 * moments[0, 0] * moments[1, 1]
        shear = np.array([[1, full[0, 1] / full[0, 0] if strong else 0], [0, 1]])
        upright = points @ np.linalg.inv(shear)
        low, high = np.transpose([Finite(x, weights).ppf([tail, 1 - tail]) for x in upright.T])
        origin, cell = low - 0.15 * (high - low), 1.3 * (high - low) / (_CELLS - 1)
        logp = self.log_density_on_grid(origin, cell, _CELLS, shear)
        least = logp.max() - 60
        logp = np.pad(np.maximum(logp, least), 1, constant_values=least)
        indices = ((upright - origin) / cell).T + 1
        at_points = Finite(ndimage.map_coordinates(logp, indices, order=1, cval=least), weights)
        tracer = contourpy.contour_generator(z=logp.T, line_type="Separate")

        def lines(level: float) -> list[Array]:
            traced = tracer.lines(max(at_points.ppf(1 - level), least + 1) - 1e-9)
            placed = ((origin + (np.asarray(line) - 1) * cell) @ shear for line in traced)
            return [np.clip(line, *self._bounds) for line in placed]

        return [Contour(level, lines(level)) for level in levels]


def _log_kde(indices: Array, weights: Array, count: int) -> Array:
    counts = np.histogramdd(indices, count, [(-0.5, count - 0.5)] * 2, weights=weights)[0]
    spreads = np.array([np.ptp(Finite(x, weights).ppf([0.16, 0.84])) / 2 for x in indices.T])
    widths = spreads * (weights @ weights) ** (1 / 6)
    return np.asarray(np.log(_smoothed(counts, widths.clip(0.7, 8)) + 1e-300))


def _smoothed(counts: Array, width: Array) -> Array:
    """A kernel density whose kernels widen where points are sparse (Abramson, 1982)."""
    pilot = ndimage.gaussian_filter(counts, 1.5 * width)
    octaves = (np.log2(pilot.max() / (pilot + 1e-300)) / 4).clip(0, 2)
    shares = [(1 - abs(octaves - octave)).clip(0) for octave in range(3)]
    layers = [ndimage.gaussian_filter(counts * s, width * 2**i) for i, s in enumerate(shares)]
    return np.asarray(sum(layers))
