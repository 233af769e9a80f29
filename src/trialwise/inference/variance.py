"""The cluster-robust variance, within strata.

With y_g a unit's part of the estimate, x_g its part of the weight, t its stratum's estimate and h_g
its share of that stratum,

    variance = sum((y_g - t * x_g) ** 2 / (1 - h_g)).

This is CR2 of Bell and McCaffrey (2002), "Bias reduction in standard errors for linear regression
with multi-stage samples". A stratum has 1 / sum(h_g ** 2) - 1 degrees of freedom. Strata of a
single unit are collapsed: each is set against the whole estimate.
"""

import math
from dataclasses import dataclass
from enum import Enum
from functools import cached_property
from typing import NamedTuple

import numpy as np

from trialwise.broadcast import Segments, add_by, inner, is_constant, product, reciprocal, same
from trialwise.cells import CentralMoments
from trialwise.inference.student import Variance, satterthwaite
from trialwise.stats.arrays import Codes, Floats

_ROUNDING = 1e-14
"""A spread this small beside the estimate is the rounding of identical values."""


class Role(Enum):
    """The kinds of independent unit."""

    SCENARIO = "scenario"
    CLUSTER = "cluster"
    ROW = "row"
    MOMENT = "moment"
    """Stand-ins for rows that are known only by their moments."""


class Dimension(NamedTuple):
    """A clustering dimension. Estimates are paired on those that they share."""

    role: Role
    owner: str = ""
    """The candidate whose rows these are. Scenarios and clusters belong to all."""


@dataclass(frozen=True)
class Component:
    """The part of an estimate's error that comes from one clustering dimension."""

    units: Codes
    """Sorted and distinct."""
    residuals: Floats
    """By unit, scaled so that their squares sum to the variance."""
    df: float
    concentration: float
    """The sum of the units' squared shares of the weight: 1 / n where all are alike."""
    given_third: float | None = None

    @cached_property
    def variance(self) -> Variance:
        return Variance(inner(self.residuals, self.residuals), self.df)

    @cached_property
    def third(self) -> float:
        """The sum of the residuals' cubes."""
        r = self.residuals
        return float(np.einsum("i,i,i", r, r, r)) if self.given_third is None else self.given_third

    @property
    def skewness(self) -> float:
        """Of a single unit."""
        cube = self.variance.value**1.5 * math.sqrt(self.concentration)
        return self.third / cube if cube > 0 else 0.0

    def aligned(self, other: "Component") -> tuple[Floats, Floats]:
        """The residuals of both, on the units that they share."""
        ours, theirs = aligned(self.units, other.units)
        return self.residuals[ours], other.residuals[theirs]


def aligned(ours: Codes, theirs: Codes) -> tuple[Codes | slice, Codes | slice]:
    """Where the units that both have lie in each."""
    if same(ours, theirs):
        return slice(None), slice(None)
    return np.intersect1d(ours, theirs, True, return_indices=True)[1:]


Components = dict[Dimension, Component]


class Clustering:
    """How cells fall into the units of one dimension. A *piece* is a unit within one stratum."""

    def __init__(self, stratum: Codes, unit: Codes, x: Floats, *, ordered: bool) -> None:
        """Cells are sorted by stratum; if they are also `ordered` by unit, each is a piece."""
        self._order: Codes | None = None
        self._pieces = Segments(unit, None, len(unit))
        if not ordered:
            width = int(unit.max()) + 1
            keys = stratum.astype(np.int64) * width + unit
            self._order = np.argsort(keys, kind="stable")
            self._pieces = Segments.of(keys[self._order])
            stratum, unit = np.divmod(self._pieces.keys, width)
        self.stratum, self.strata = stratum, Segments.of(stratum)
        self.units, self._unit_of_piece = unit, None
        if len(self.strata) > 1:
            self.units, self._unit_of_piece = np.unique(unit, return_inverse=True)
        self._x = self.by_piece(x)
        self._stratum_x = self.strata.sum(self._x)
        self.shares = self._merged(self._x)
        """Each unit's share of the weight."""
        self.concentration = inner(self.shares, self.shares)

        leverage = product(self._x, self.strata.repeat(reciprocal(self._stratum_x)))
        self._df = _df(self.strata.sum(product(leverage, leverage)))
        self._lone = (self.strata.sizes == 1) & (len(self.strata) > 1)
        if self._lone.any():
            lone = self.strata.repeat(self._lone)
            leverage = np.where(lone, add_by(unit, self._x * lone)[unit], leverage)
        self._scale = leverage_correction(leverage)

    def by_piece(self, values: Floats) -> Floats:
        return self._pieces.sum(values if self._order is None else values[self._order])

    def by_unit(self, values: Floats) -> Floats:
        return self._merged(self.by_piece(values))

    def residuals(self, y: Floats) -> Floats:
        """By piece, from each cell's part of an estimate, or from a column for each of several."""
        y = self.by_piece(y)
        column = (slice(None), *[None] * (y.ndim - 1))
        totals = self.strata.sum(y)
        centre = totals * reciprocal(self._stratum_x)[column]
        centre[self._lone] = totals.sum(axis=0) / self._stratum_x.sum()
        expected = self.strata.repeat(centre)
        residuals = y - (product(self._x, expected) if y.ndim == 1 else self._x[column] * expected)
        residuals *= self._scale[column]
        return residuals

    def component(self, y: Floats) -> Component:
        residuals = self.residuals(y)
        if inner(residuals, residuals) * len(residuals) <= (_ROUNDING * y.sum()) ** 2:
            residuals[:] = 0
        if len(self.units) == 1:
            df = 0.0
        elif len(self.strata) == 1:
            df = float(self._df[0])
        else:
            df = float(self.variances(residuals)[1])
        return Component(self.units, self._merged(residuals), df, self.concentration)

    def variances(self, residuals: Floats) -> tuple[Floats, Floats]:
        """The variance and degrees of freedom of each column of residuals."""
        if len(self.units) < len(residuals):  # Units span strata, which then vary together.
            merged = np.zeros((len(self.units), *residuals.shape[1:]))
            np.add.at(merged, self._unit_of_piece, residuals)  # type: ignore[arg-type]
            variance = (merged**2).sum(axis=0)
            return variance, np.full(variance.shape, _df(np.array(self.concentration)))
        parts, lone = self.strata.sum(residuals**2), self._lone
        variance = parts.sum(axis=0)
        parts = parts / np.where(variance > 0, variance, 1)
        inverse = (1 / self._df[~lone]) @ parts[~lone] ** 2
        inverse += parts[lone].sum(axis=0) ** 2 / max(lone.sum() - 1, 1)
        return variance, 1 / np.where(inverse > 0, inverse, 1 / self._df.sum())

    def _merged(self, pieces: Floats) -> Floats:
        return pieces if self._unit_of_piece is None else add_by(self._unit_of_piece, pieces)


def component_of_moments(
    moments: CentralMoments, metric: int, task: Codes, coefficients: Floats, y: Floats, x: Floats
) -> Component:
    """For rows too many to keep: a few stand-in residuals with the rows' own covariance."""
    squares = moments.squares[:, metric] * coefficients**2
    leverage = np.minimum(squares / x**2, 1)
    scale = coefficients * leverage_correction(leverage)
    spreads = np.sqrt(np.maximum(np.diagonal(moments.second, axis1=1, axis2=2), 0))
    safe = np.where(spreads > 0, spreads, 1)
    values, vectors = np.linalg.eigh(moments.second / safe[:, :, None] / safe[:, None, :])
    root = vectors[:, metric] * np.sqrt(np.maximum(values, 0))
    residuals = root * (scale * spreads[:, metric])[:, None]
    lone = scale == 0
    residuals[lone, 0] = ((y - x * y.sum()) * leverage_correction(x))[lone]

    df = satterthwaite(map(Variance, (residuals**2).sum(axis=1), _df(leverage))).df
    units = task[:, None].astype(np.int64) * root.shape[1] + np.arange(root.shape[1])
    third = inner(scale**3, moments.third[:, metric])
    return Component(units.ravel(), residuals.ravel(), df, float(squares.sum()), third)


def combined_component(
    moments: CentralMoments,
    metric: int,
    task: Codes,
    coefficients: Floats,
    y: Floats,
    x: Floats,
    rows: Floats,
) -> Component:
    """The same for the combined ratio estimator, with a stand-in for each task."""
    shift, squares = y * reciprocal(x) - y.sum(), moments.squares[:, metric]
    added = shift * (2 * moments.cross[:, metric] + shift * squares)
    parts = coefficients**2 * (moments.second[:, metric, metric] + added)
    parts = np.where(
        rows > 1, (rows * parts - (y - x * y.sum()) ** 2) * reciprocal(rows - 1), parts
    )
    concentration = inner(coefficients**2, squares)
    df = float(_df(np.array(concentration)))
    return Component(task, np.sqrt(parts.clip(0)), df, concentration, 0.0)


def leverage_correction(leverage: Floats) -> Floats:
    """1 / sqrt(1 - h), and 0 for a unit that is the whole estimate and so has no residual."""
    room = 1 - (leverage[:1] if is_constant(leverage) else leverage)
    room[room < 1e-12] = np.inf
    return np.asarray(1 / np.sqrt(room))


def _df(concentration: Floats) -> Floats:
    return np.maximum(1 / np.where(concentration > 0, concentration, 1) - 1, 1)
