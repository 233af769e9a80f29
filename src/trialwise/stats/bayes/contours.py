"""Joint credible contours of two parameters."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import contourpy
import numpy as np
from scipy import ndimage

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Finite
from trialwise.stats.hdi import check_region

_CELLS = 256


@dataclass(frozen=True)
class Contour:
    """The outline of the smallest joint region that holds `level`."""

    level: float
    lines: list[Array]
    """Closed curves, each with one row (x, y) a point. One inside another is a hole."""


def outline(
    points: Array,
    weights: Array,
    levels: Sequence[float],
    bounds: Array,
    log_density: Callable[[Array], Array] | None,
) -> list[Contour]:
    """Contours of an exact density, or else of smoothed points, that hold shares of the points.

    The grid is sheared along the correlation, so that even a needle spans many cells.
    """
    for level in levels:
        check_region(level)
    tail = (1 - max(levels)) / 30
    core = np.clip(points, *np.array([Finite(x, weights).ppf([0.01, 0.99]) for x in points.T]).T)
    moments = np.cov(core.T, aweights=weights)
    strong = moments[0, 1] ** 2 > 0.8 * moments[0, 0] * moments[1, 1]
    full = np.cov(points.T, aweights=weights)
    shear = np.array([[1, full[0, 1] / full[0, 0] if strong else 0], [0, 1]])
    upright = points @ np.linalg.inv(shear)
    ends = np.array([Finite(x, weights).ppf([tail, 1 - tail, 0.16, 0.84]) for x in upright.T])
    spans = ends[:, 1] - ends[:, 0]
    origin, cell = ends[:, 0] - 0.15 * spans, 1.3 * spans / (_CELLS - 1)
    indices = (upright - origin) / cell
    if log_density:
        grid = (origin + np.indices((_CELLS, _CELLS)).reshape(2, -1).T * cell) @ shear
        heights = log_density(grid).reshape(_CELLS, _CELLS)
    else:
        counts = np.histogramdd(indices, _CELLS, [(-0.5, _CELLS - 0.5)] * 2, weights=weights)[0]
        width = (ends[:, 3] - ends[:, 2]) / 2 * (weights @ weights) ** (1 / 6) / cell
        heights = np.log(_smoothed(counts, width.clip(0.7, 8)) + 1e-300)
    least = heights.max() - 60
    heights = np.pad(np.maximum(heights, least), 1, constant_values=least)
    at_points = Finite(
        ndimage.map_coordinates(heights, indices.T + 1, order=1, cval=least), weights
    )
    tracer = contourpy.contour_generator(z=heights.T, line_type="Separate")

    def lines(level: float) -> list[Array]:
        traced = tracer.lines(max(at_points.ppf(1 - level), least + 1) - 1e-9)
        return [
            np.clip((origin + (np.asarray(line) - 1) * cell) @ shear, *bounds) for line in traced
        ]

    return [Contour(level, lines(level)) for level in levels]


def _smoothed(counts: Array, width: Array) -> Array:
    """A kernel density whose kernels widen where points are sparse (Abramson, 1982)."""
    pilot = ndimage.gaussian_filter(counts, 1.5 * width)
    octaves = (np.log2(pilot.max() / (pilot + 1e-300)) / 4).clip(0, 2)
    shares = [(1 - abs(octaves - octave)).clip(0) for octave in range(3)]
    layers = [ndimage.gaussian_filter(counts * s, width * 2**i) for i, s in enumerate(shares)]
    return np.asarray(sum(layers))
