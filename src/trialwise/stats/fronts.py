"""Pareto fronts: which points no other point beats on every metric."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats.arrays import Array, Floats, Indices, Mask
from trialwise.stats.hulls import unbeaten_by_mixtures

_PAIRWISE_UP_TO = 64  # points; beyond it, sorting beats comparing every pair
_SAMPLE = 256  # points that stand for all, as when a pivot is sought
_EXACT_INTEGERS = 2.0**53  # below it, a float holds every integer
_MOST_METRICS, _MOST_HYPERVOLUME_METRICS = 255, 31  # moocore's limits


@dataclass(frozen=True, eq=False, repr=False)
class Front(Printed):
    """Points and their standing. Every array has an entry for each point, in the order given."""

    points: Floats
    maximize: Mask
    optimal: Mask
    """Whether no other point is as good on every metric and better on one."""
    _order: Floats = field(repr=False)
    """Finite values, lower is better, that order the points exactly as their metrics do."""

    @cached_property
    def rank(self) -> NDArray[np.int64]:
        """0 for optimal points, 1 for those that are optimal without them, and so on."""
        import moocore

        if self._order.shape[1] == 1:
            return np.unique(self._order[:, 0], return_inverse=True)[1]
        _check_metrics(self._order, _MOST_METRICS, "Ranks")
        # moocore sweeps along the last metric once for each front. It is quickest if that metric
        # has the most ties, and if the points lie in memory in the order of the sweep.
        distinct = [len(np.unique(column[:_SAMPLE])) for column in self._order.T]
        costs = self._order[:, np.argsort(distinct)[::-1]]
        order, rank = np.lexsort(costs.T), np.empty(len(costs), np.int64)
        rank[order] = moocore.pareto_rank(costs[order])
        return rank

    @cached_property
    def dominates(self) -> Mask:
        """A square table: whether the point of the row dominates the point of the column."""
        return _dominance(self._order.T)

    @cached_property
    def hull(self) -> Mask:
        """Whether no mixture of other points beats it. Infinite points take no part in mixtures."""
        hull = self.optimal.copy()
        mixable = hull & np.isfinite(self.points).all(axis=1)
        hull[mixable] = unbeaten_by_mixtures(_costs(self.points[mixable], self.maximize))
        return hull

    def hypervolume(self, reference: ArrayLike) -> float:
        """The volume that the front dominates, out to a reference point in the metrics' units."""
        import moocore

        corner = np.asarray(reference, dtype=float)
        if corner.shape != self.maximize.shape or not np.isfinite(corner).all():
            raise InputError(
                f"The reference is {reference!r}. Give {self.maximize.size} finite numbers: "
                "the worst value of each metric that should count."
            )
        corner = _costs(corner, self.maximize)
        costs = _costs(self.points[self.optimal], self.maximize)
        costs = costs[(costs < corner).all(axis=1)]
        if np.isinf(costs).any():
            return np.inf
        if len(costs) == 0 or corner.size == 1:
            return float((corner - costs).max(initial=0))
        _check_metrics(costs, _MOST_HYPERVOLUME_METRICS, "Hypervolumes")
        return float(moocore.hypervolume(costs, ref=corner))

    def __repr__(self) -> str:
        rows = np.array2string(np.flatnonzero(self.optimal), separator=", ", threshold=20)
        return f"Front({self.optimal.sum()} of {self.optimal.size} points are optimal: rows {rows})"


def pareto(points: ArrayLike, maximize: bool | Sequence[bool] = False) -> Front:
    """Find the points that no other point beats on every metric.

    A point dominates another if it is as good on every metric and better on one, so tied points
    are optimal together. Values are taken as exact: for noisy trials use `analyze`.

    Parameters
    ----------
    points
        A row for each point and a column for each metric. Infinities are allowed, NaN is not.
    maximize
        Whether higher is better: for all metrics, or for each.

    Returns
    -------
    Front
        Which points are `optimal`; also their `rank`, the convex `hull` and the `hypervolume`.

    Notes
    -----
    All but `optimal` are computed on first use, and `dominates` takes a byte for each pair. From
    three metrics on, `hull` solves a linear programme for most optimal points, so it is slow on
    fronts of many thousands. A point on a flat part of the hull counts. Integers are compared
    exactly, however large.

    Examples
    --------
    >>> front = pareto([(0.9, 30), (0.8, 10), (0.7, 20), (0.9, 40)], maximize=[True, False])
    >>> front.optimal.tolist(), front.rank.tolist()
    ([True, True, False, False], [0, 0, 1, 1])
    >>> round(front.hypervolume([0.5, 50]), 6)
    14.0

    References
    ----------
    Deb et al. (2002), A fast and elitist multiobjective genetic algorithm: NSGA-II.

    Zitzler and Thiele (1999), Multiobjective evolutionary algorithms: a comparative case study and
    the strength Pareto approach.
    """
    given = _table(points)
    directions = _directions(maximize, given.shape[1])
    values = given.astype(float, copy=given is points)
    largest = np.maximum(-values.min(), values.max())
    if np.isnan(largest):
        row, column = np.argwhere(np.isnan(values))[0]
        raise InputError(
            f"The points have NaN in row {row}, column {column} (counting from 0), so that point "
            "cannot be compared. Leave the row out, or give it the value that it is worth."
        )
    # Ranks keep the order of integers that floats would merge, and moocore fails on infinities.
    order = _costs(
        values if largest < _EXACT_INTEGERS else _ranks(_exact(points, given)), directions
    )
    return Front(values, directions, _optimal(order), order)


def optimal_share(draws: Floats) -> Floats:
    """The share of draws in which no other point dominates each point.

    `draws` has shape (draws, points, metrics), and lower is better.
    """
    if draws.shape[1] <= _PAIRWISE_UP_TO:
        dominated = _dominance(np.ascontiguousarray(draws.T)).any(axis=0)
        return np.asarray((~dominated).mean(axis=1))
    optimal = [_optimal(costs if np.isfinite(costs).all() else _ranks(costs)) for costs in draws]
    return np.asarray(np.mean(optimal, axis=0))


def _table(points: ArrayLike) -> Array:
    remedy = "Give numbers, with a row for each point and a column for each metric."
    try:
        table = np.asarray(points)
        table = table if table.dtype.kind in "iuf" else table.astype(float)
    except (TypeError, ValueError) as error:
        raise InputError(f"The points are not a table of numbers ({error}). {remedy}") from None
    if table.ndim != 2 or table.size == 0:
        raise InputError(f"The points have shape {table.shape}. {remedy}")
    return table


def _exact(points: Any, table: Array) -> Array:
    """The table with its huge integers as given, which a column of floats beside them rounds."""
    largest = abs(table[np.isfinite(table)]).max(initial=0)
    if isinstance(points, np.ndarray) or largest < _EXACT_INTEGERS:
        return table
    if hasattr(points, "iloc"):
        points = points.astype(object)
    cells = np.asarray(points.rows() if hasattr(points, "rows") else points, object)
    return np.where(np.vectorize(lambda cell: isinstance(cell, int))(cells), cells, table)


def _directions(maximize: bool | Sequence[bool], metrics: int) -> Mask:
    flags = np.asarray(maximize)
    if flags.dtype != bool or flags.shape not in ((), (metrics,)):
        raise InputError(
            f"maximize is {maximize!r}, and the points have {metrics} metrics. "
            "Give True or False, once or for each metric."
        )
    return np.broadcast_to(flags, metrics)


def _check_metrics(costs: Floats, most: int, what: str) -> None:
    if costs.shape[1] > most:
        raise InputError(
            f"{what} take at most {most} metrics, and there are {costs.shape[1]}. "
            "Leave some out, or combine them."
        )


def _costs(values: Floats, maximize: Mask) -> Floats:
    return values * np.where(maximize, -1.0, 1.0) if maximize.any() else values


def _ranks(table: Array) -> Floats:
    ranks = [np.unique(column, return_inverse=True)[1] for column in table.T]
    return np.column_stack(ranks).astype(float)


def _dominance(metrics: Floats) -> Mask:
    """Whether i dominates j, at [i, j, ...], from costs of shape (metrics, points, ...)."""
    no_worse = metrics[0][:, None] <= metrics[0]
    for costs in metrics[1:]:
        no_worse &= costs[:, None] <= costs
    return np.asarray(no_worse & ~no_worse.swapaxes(0, 1))


def _optimal(costs: Floats) -> Mask:
    if costs.shape[1] == 1:
        return np.asarray(costs[:, 0] == costs.min(initial=np.inf))
    if len(costs) <= _PAIRWISE_UP_TO:
        return np.asarray(~_dominance(costs.T).any(axis=0))
    if len(costs) > 16 * _SAMPLE and (rows := _undominated_by_pivot(costs)) is not None:
        optimal = np.zeros(len(costs), dtype=bool)
        optimal[rows] = _optimal(costs.take(rows, axis=0))
        return optimal
    import moocore

    _check_metrics(costs, _MOST_METRICS, f"Fronts of over {_PAIRWISE_UP_TO} points")
    return np.asarray(moocore.is_nondominated(costs, keep_weakly=True))


def _undominated_by_pivot(costs: Floats) -> Indices | None:
    """The rows that one strong point does not dominate; None if it would remove too few."""
    sample = costs[:: len(costs) // _SAMPLE]
    dominated = _dominance(sample.T).mean(axis=1)
    if dominated.max() < 0.2:
        return None
    pivot = sample[dominated.argmax()]
    better, tied = np.zeros(len(costs), dtype=bool), np.ones(len(costs), dtype=bool)
    for column, value in zip(costs.T, pivot, strict=True):
        better |= column < value
        tied &= column == value
    return np.flatnonzero(better | tied)
