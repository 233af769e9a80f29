"""`fit_kde`: a kernel density whose bandwidth held-out values choose."""

from collections.abc import Iterator, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from trialwise.stats.arrays import Array
from trialwise.stats.checks import numbers, require
from trialwise.stats.columns import columns_of
from trialwise.stats.density.data import Data, Support
from trialwise.stats.density.fits import SCORE_FLOOR, PointFit, curve_of
from trialwise.stats.density.joint import JointKde, fit_joint_kde
from trialwise.stats.density.kernels import KdeFit, merge, reflect
from trialwise.stats.folds import Folds
from trialwise.stats.validation import ScoreCurve

_TRIED = 20  # bandwidths in one search
_CELLS = 6
"""Grid cells in one bandwidth."""
_REACH = 6
"""The bandwidths out to which a kernel is summed."""
# Spreading a value over two cells, and reading it back from two, each add a variance of 1/6.
_KERNEL = np.exp(-(np.arange(-_REACH * _CELLS, _REACH * _CELLS + 1) ** 2) / 2 / (_CELLS**2 - 1 / 3))


def fit_kde(
    x: Any,
    bandwidths: ArrayLike | None = None,
    folds: Folds = 5,
    support: Support | Sequence[Support] = None,
    *,
    weights: ArrayLike | None = None,
    groups: ArrayLike | None = None,
    rng: int | np.random.Generator = 0,
) -> KdeFit | PointFit | JointKde:
    """Fit a Gaussian kernel density, with the bandwidth that best predicts held-out values.

    Kernels are reflected at the ends of the support, so no mass leaks out. In the final fit the
    reflections are weighted to continue the density's slope there. A stray value far from all
    others scores a fixed low density, so that it cannot widen every kernel. Constant data give a
    point mass.

    Parameters
    ----------
    x
        The values; or several columns, as a data frame, a dict or an array of (rows, columns).
    bandwidths
        The kernels' standard deviations to try, or one. By default they follow the data's spread,
        and are at least half of what the values are rounded to. For several columns they are
        shares of the data's spread, and the kernels have the data's correlations.
    folds, groups, rng
        As in `cross_validate`.
    support
        (low, high), with None for an open end: (0, None) for values that cannot be negative.
        For several columns, one such pair or None for each.
    weights
        Relative sampling weights.

    Returns
    -------
    KdeFit
        A distribution with `pdf`, `logpdf`, `rvs`, its `bandwidth`, and the `scores` that chose it.

    Notes
    -----
    At an end of the `support`, the `scores` are those of plainly reflected kernels. With several
    columns, the bandwidth is chosen on up to 1,500 held-out rows.

    Examples
    --------
    >>> fit = fit_kde((np.arange(1000) + 0.5) / 1000, support=(0, 1))
    >>> fit.pdf([0, 0.5, 1]).round(6).tolist()
    [1.0, 1.0, 1.0]

    References
    ----------
    Silverman (1986), Density Estimation for Statistics and Data Analysis, sections 2.10 and 3.4.4.
    """
    folds = list(folds) if isinstance(folds, Iterator) else folds  # Each search reads them.
    columns, ends = columns_of("x", x, rng), cast(Any, support)
    if columns and len(columns) > 1:
        return fit_joint_kde(columns, bandwidths, folds, ends, weights, groups, rng)
    data = Data.of(next(iter(columns.values())) if columns else x, weights, ends)
    if len(data.distinct) == 1:
        return PointFit(data.sample)
    width = data.support[1] - data.support[0]
    if bandwidths is not None:
        given = numbers("bandwidths", bandwidths)
        rule = "a bandwidth must be above 0, and at most 10 times the width of the support"
        require("bandwidths", given, (given > 0) & (given <= 10 * width), rule)
        return KdeFit(data.sample, data.support, _search(data, given, folds, groups, rng))
    least = max(data.step / 2, data.spread * 1e-12)
    widest = min(2.5 * data.spread * data.sample.size**-0.2, width)
    while True:  # far-apart peaks need kernels much narrower than the spread suggests
        tried = np.geomspace(max(widest / 40, least), max(widest, 2 * least), _TRIED)
        curve = _search(data, tried, folds, groups, rng)
        if curve.best > tried[0] or tried[0] <= least:
            return KdeFit(data.sample, data.support, curve)
        widest = tried[2]


def _search(
    data: Data,
    bandwidths: Array,
    folds: Folds,
    groups: ArrayLike | None,
    rng: int | np.random.Generator,
) -> ScoreCurve:
    tried = np.unique(bandwidths)[::-1].tolist()
    points, counts = merge(data.sample.values, tried[-1] / _CELLS)
    ends = np.append(0, counts.cumsum())
    grids = [_Convolution(points, data.support, bandwidth) for bandwidth in tried]
    floor = SCORE_FLOOR / (data.sample.size * data.spread)
    scores = []
    # At full weight, a heap would reward ever narrower kernels without end.
    for fitted, held_out in data.fold_weights(ends, folds, groups, rng, data.heap_weights):
        fitted, share = fitted / fitted.sum(), held_out.sum()
        logp = np.log(np.maximum([grid.density(fitted) for grid in grids], floor))
        scores.append((logp @ held_out / share, logp @ fitted, share))
    return curve_of("bandwidth", tried, scores)


class _Convolution:
    """A kernel density at its own points, by convolution on a grid that skips long gaps."""

    def __init__(self, points: Array, support: tuple[float, float], bandwidth: float) -> None:
        images, self._sources = reflect(points, support, _REACH * bandwidth)
        gaps = np.minimum(np.diff(images, prepend=images[0]) / bandwidth, _REACH + 1)
        places = gaps.cumsum() * _CELLS
        self._cells, self._beyond = places.astype(int), places % 1
        own = np.interp(points, images, places)
        self._own_cells, self._own_beyond = own.astype(int), own % 1
        self._kernel = _KERNEL / _KERNEL.sum() * _CELLS / bandwidth

    def density(self, masses: Array) -> Array:
        masses, size = masses[self._sources], self._cells[-1] + 2
        upper = masses * self._beyond
        binned = np.bincount(self._cells, masses - upper, size)
        binned[1:] += np.bincount(self._cells, upper, size - 1)
        smooth = np.convolve(binned, self._kernel)[len(_KERNEL) // 2 :]
        cells = self._own_cells
        return np.asarray(smooth[cells] + np.diff(smooth)[cells] * self._own_beyond)
