"""A kernel density of several columns.

Each kernel is a normal whose covariance is `bandwidth ** 2` times that of the data (Silverman,
1986, "Density estimation for statistics and data analysis", section 4.2). Mass beyond a bound of
the support is folded back inside.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats.arrays import Array, Indices
from trialwise.stats.checks import numbers, require
from trialwise.stats.columns import Columns, are_named, columns_of, place
from trialwise.stats.density.data import Data, Support
from trialwise.stats.density.fits import SCORE_FLOOR
from trialwise.stats.distributions import Seed
from trialwise.stats.folds import Folds, splits
from trialwise.stats.sample import checked_weights
from trialwise.stats.validation import ScoreCurve

_PAIRS = 2**18  # of a point and a kernel, held at once
_MOST_SCORED = 1500  # held-out rows, over all folds
_TRIED = 12
"""Bandwidths, on a geometric grid."""
_REACH = 5  # standard deviations of a kernel


@dataclass(frozen=True, eq=False, repr=False)
class JointKde(Printed):
    """A Gaussian kernel of covariance `covariance` on each row of `data`."""

    data: Array
    """Shape (rows, columns)."""
    weights: Array
    """They sum to 1."""
    columns: tuple[str, ...] | None
    """The names, if the data had any."""
    bounds: Array
    """The low and the high end of each column."""
    shape: Array
    """The data's covariance, with outliers pulled in."""
    curve: ScoreCurve

    @property
    def bandwidth(self) -> float:
        """A kernel's spread, as a share of the data's."""
        return float(self.curve.best)

    @property
    def covariance(self) -> Array:
        return self.bandwidth**2 * self.shape

    @property
    def scores(self) -> Array:
        """The mean log density of held-out rows, for each of `curve.settings`."""
        return self.curve.scores

    def logpdf(self, x: Any) -> Any:
        """At points whose last axis is the columns, or at the rows of a frame or dict."""
        count = self.data.shape[1]
        if self.columns and (named := columns_of("x", x)) and are_named(named):
            if absent := [name for name in self.columns if name not in named]:
                raise InputError(f"x has no column {absent[0]!r}. Give each of {self.columns}.")
            x = np.column_stack([named[name] for name in self.columns])
        points = np.asarray(x, float)
        if points.shape[-1:] != (count,):
            raise InputError(f"x has shape {points.shape}. Give {count} values for each point.")
        flat = points.reshape(-1, count)
        inside = (np.isfinite(flat) & (flat >= self.bounds[0]) & (flat <= self.bounds[1])).all(1)
        found = np.where(np.isnan(flat).any(axis=1), np.nan, -np.inf)
        kernels = _Kernels(self.data, self.weights, self.shape, self.bounds)
        found[inside] = kernels.log_densities(flat[inside], [self.bandwidth], float)[0]
        return found.reshape(points.shape[:-1])[()]

    def pdf(self, x: Any) -> Any:
        """The density."""
        return np.exp(self.logpdf(x))

    def marginal(self, positions: Sequence[int]) -> "JointKde":
        """The density of some of the columns."""
        kept = list(positions)
        names = self.columns and tuple(self.columns[i] for i in kept)
        data, bounds, shape = self.data[:, kept], self.bounds[:, kept], self.shape[kept][:, kept]
        return replace(self, data=data, columns=names, bounds=bounds, shape=shape)

    def rvs(self, size: int | None = None, random_state: Seed = None) -> Array:
        """Random rows."""
        rng, count = np.random.default_rng(random_state), 1 if size is None else size
        draws = self.data[rng.choice(len(self.data), count, p=self.weights)]
        draws += rng.standard_normal(draws.shape) @ np.linalg.cholesky(self.covariance).T
        low, high = self.bounds
        while ((draws < low) | (draws > high)).any():
            draws = np.select(
                [draws < low, draws > high], [2 * low - draws, 2 * high - draws], draws
            )
        return np.asarray(draws[0] if size is None else draws)

    def __repr__(self) -> str:
        rows, count = self.data.shape
        over = ", ".join(self.columns) if self.columns else f"{count} columns"
        return (
            f"Kernel density of {rows:,} rows of {over}, "
            f"bandwidth {self.bandwidth:.3g} of their spread"
        )


def fit_joint_kde(
    columns: Columns,
    bandwidths: ArrayLike | None,
    folds: Folds,
    support: Sequence[Support] | None,
    weights: ArrayLike | None,
    groups: ArrayLike | None,
    rng: int | np.random.Generator,
) -> JointKde:
    """See `fit_kde`."""
    data = np.column_stack([numbers(place("x", key), column) for key, column in columns.items()])
    size, count = data.shape
    supports = [None] * count if support is None else list(support)
    if len(supports) != count or any(np.isscalar(ends) for ends in supports):
        raise InputError(f"support is {support!r}. Give (low, high) or None for each column.")
    margins = [Data.of(column, None, ends) for column, ends in zip(data.T, supports, strict=True)]
    mass = np.ones(size) if weights is None else checked_weights("weights", weights, size)
    mass = mass / mass.sum()
    shape, bounds = (
        _robust_covariance(columns, data, mass, margins),
        np.array([m.support for m in margins]).T,
    )
    if groups is None and np.isscalar(folds) and not all(margin.step for margin in margins):
        # A row that its own copy predicts would favour the narrowest kernel.
        copies = np.unique(data, axis=0, return_inverse=True)[1].ravel()
        groups = copies if copies.max() + 1 < size else None
    generator = np.random.default_rng(rng)
    parts = list(_scoring_splits(splits(size, folds, generator, groups), mass, generator))
    floor = np.log(SCORE_FLOOR * mass @ mass / (2 * np.pi) ** (count / 2))
    floor -= np.linalg.slogdet(shape)[1] / 2 + count

    def search(given: Array) -> ScoreCurve:
        tried, scores = np.unique(given)[::-1].tolist(), []
        for train, test in parts:
            kernels = _Kernels(data[train], mass[train] / mass[train].sum(), shape, bounds)
            logp = np.maximum(kernels.log_densities(data[test], tried, np.float32), floor)
            scores.append(logp @ mass[test] / mass[test].sum())
        shares = np.array([mass[test].sum() for _, test in parts])
        return ScoreCurve.of(tried, np.array(scores), shares, name="bandwidth")

    if bandwidths is not None:
        given = numbers("bandwidths", bandwidths)
        require("bandwidths", given, (given > 0) & (given <= 10), "it must be above 0, up to 10")
        curve = search(given)
    else:
        steps = np.array([margin.step for margin in margins])
        least = max((steps / 2 / np.sqrt(np.diag(shape))).max(), 1e-3)
        widest = 2 * (mass @ mass) ** (1 / (count + 4))
        while True:  # Far-apart peaks need kernels much narrower than the spread suggests.
            tried = np.geomspace(max(widest / 10, least), max(widest, 2 * least), _TRIED)
            curve, widest = search(tried), tried[2]
            if curve.best > tried[0] or tried[0] <= least:
                break
    names = tuple(map(str, columns)) if are_named(columns) else None
    return JointKde(data[mass > 0], mass[mass > 0], names, bounds, shape, curve)


def _robust_covariance(columns: Columns, data: Array, mass: Array, margins: list[Data]) -> Array:
    for key, margin in zip(columns, margins, strict=True):
        if len(margin.distinct) == 1:
            raise InputError(f"{place('x', key)} never varies, so it has no density. Leave it out.")
    spreads = np.array([margin.spread for margin in margins])
    centred = (data - np.median(data, axis=0)) / spreads
    centred /= np.maximum(abs(centred).max(axis=1, keepdims=True) / 6, 1)
    centred -= mass @ centred
    shape = (centred.T * mass) @ centred
    if np.linalg.eigvalsh(shape)[0] < 1e-12:
        raise InputError(
            f"The {len(data):,} rows of x lie in a plane, so they have no joint density. Leave out "
            "a column that follows from the others, and give a row for each observation."
        )
    return np.asarray(shape * np.outer(spreads, spreads))


def _scoring_splits(
    found: Iterator[tuple[Indices, Indices]], mass: Array, rng: np.random.Generator
) -> Iterator[tuple[Indices, Indices]]:
    """The splits, without rows of no weight, and with a sample of many held-out rows."""
    parts = [(train[mass[train] > 0], test[mass[test] > 0]) for train, test in found]
    if not (parts := [(train, test) for train, test in parts if len(train) and len(test)]):
        raise InputError("All rows of positive weight are in one fold. Give other folds.")
    for train, test in parts:
        yield train, rng.permutation(test)[: max(_MOST_SCORED // len(parts), 1)]


class _Kernels:
    def __init__(self, centres: Array, masses: Array, shape: Array, bounds: Array) -> None:
        self._origin, self._masses, self._bounds = np.median(centres, axis=0), masses, bounds
        self._spreads, root = np.sqrt(np.diag(shape)), np.linalg.cholesky(shape)
        self._whiten = np.linalg.inv(root).T
        self._centres = (centres - self._origin) @ self._whiten
        self._log_norm = np.log(np.diag(root) * np.sqrt(2 * np.pi)).sum()

    def log_densities(self, points: Array, bandwidths: list[float], precision: type) -> Array:
        """Shape (bandwidths, points)."""
        from scipy.spatial.distance import cdist

        images, sources = self._images(points, _REACH * max(bandwidths) * self._spreads)
        images = (images - self._origin) @ self._whiten
        masses: Array = self._masses.astype(precision)
        logp = np.empty((len(bandwidths), len(images)))
        block = max(_PAIRS // len(self._centres), 1)
        for rows in (slice(start, start + block) for start in range(0, len(images), block)):
            squares = cdist(images[rows], self._centres, "sqeuclidean")
            nearest = squares.min(axis=1)
            beyond = np.minimum(squares - nearest[:, None], 1e20).astype(precision)
            for row, width in zip(logp, bandwidths, strict=True):
                kernels = np.exp(np.maximum(beyond * (-0.5 / width**2), -60))
                row[rows] = np.log(kernels @ masses) - nearest / 2 / width**2
        found = logp[:, : len(points)]
        for row, mirrored in zip(found, logp[:, len(points) :], strict=True):
            np.logaddexp.at(row, sources[len(points) :], mirrored)
        return np.asarray(found - self._log_norm - points.shape[1] * np.log(bandwidths)[:, None])

    def _images(self, points: Array, reach: Array) -> tuple[Array, Indices]:
        """The points, then their mirror images within reach, and the source of each."""
        sources = np.arange(len(points))
        for column, (low, high) in enumerate(self._bounds.T):
            found, origins = [points], [sources]
            for ends in ((low, high), (high, low)):
                images, origin, turn = points, sources, 0
                while len(images) and np.isfinite(end := ends[turn % 2]):
                    near = abs(images[:, column] - end) < reach[column]
                    images, origin, turn = images[near], origin[near], turn + 1
                    images[:, column] = 2 * end - images[:, column]
                    found.append(images)
                    origins.append(origin)
            points, sources = np.vstack(found), np.concatenate(origins)
        return points, sources
