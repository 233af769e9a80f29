"""Two samples as masses on their pooled values, and the bins that they share."""

from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.checks import numbers, require
from trialwise.stats.sample import Sample

MOST_CELLS = 200
"""Bins or categories. Each is resampled a thousand times or more."""
_OUTLIERS = 4  # values at each end, too few for a bin of their own
_FEW_VALUES = 30  # so many distinct numbers, each seen a few times, need no bins


@dataclass(frozen=True, eq=False)
class PooledValues:
    """The distinct values of both samples in rising order, and each sample's weight on them."""

    values: Array
    x: Array
    y: Array

    @classmethod
    def of(cls, x: Sample, y: Sample) -> "PooledValues":
        (x_values, x_weights), (y_values, y_weights) = x.sorted(), y.sorted()
        pooled = np.concatenate([x_values, y_values])
        order = np.argsort(pooled, kind="stable")  # merges the two runs in linear time
        pooled, in_x = pooled[order], order < len(x_values)
        weights = [in_x.astype(float), (~in_x).astype(float)]
        for side, given in zip(weights, (x_weights, y_weights), strict=True):
            if given is not None:
                side[side > 0] = given
        new = np.append(True, pooled[1:] != pooled[:-1])
        if new.all():
            return cls(pooled, *weights)
        starts = np.flatnonzero(new)
        return cls(pooled[starts], *(np.add.reduceat(side, starts) for side in weights))

    @cached_property
    def cdfs(self) -> tuple[Array, Array]:
        """Each sample's share at or below each value."""
        x, y = self.x.cumsum(), self.y.cumsum()
        return np.divide(x, x[-1], out=x), np.divide(y, y[-1], out=y)

    @cached_property
    def middle(self) -> Array:
        """The mean of the two distribution functions."""
        return np.asarray((self.cdfs[0] + self.cdfs[1]) / 2)

    def ecdfs(self, steps: int = 200) -> tuple[tuple[Array, Array], ...]:
        """Each sample's own values and shares, at so many levels and so many places."""
        found = []
        places = self.values.searchsorted(np.linspace(self.values[0], self.values[-1], steps))
        for cdf in self.cdfs:
            levels = np.concatenate([np.linspace(0, 1, steps), cdf[places.clip(max=len(cdf) - 1)]])
            # The first value to reach a level above 0 is one that this sample holds.
            kept = np.unique(cdf.searchsorted(levels.clip(np.finfo(float).tiny)))
            found.append((self.values[kept], cdf[kept]))
        return tuple(found)

    def within(self, cuts: Array) -> Array:
        """Each sample's weight between cuts, where a cut belongs to the cell on its right."""
        starts = np.append(0, np.searchsorted(self.values, cuts))
        filled = np.diff(starts, append=len(self.values)) > 0
        sums = np.zeros((2, len(starts)))
        sums[:, filled] = [np.add.reduceat(side, starts[filled]) for side in (self.x, self.y)]
        return sums


def read_values(
    x: ArrayLike, y: ArrayLike, categorical: bool | None, called: tuple[str, str] = ("x", "y")
) -> tuple[Array, Array, tuple[Any, ...] | None]:
    """Both samples as numbers; if categorical, as positions in the labels that come third."""
    left, right = _column(called[0], x), _column(called[1], y)
    texts = [side.dtype.kind in "US" for side in (left, right)]
    if texts[0] != texts[1]:
        raise InputError(
            f"{called[texts[1]]} holds text and {called[texts[0]]} holds numbers, "
            "so no value could match. Convert one of them."
        )
    if not (texts[0] if categorical is None else categorical):
        return numbers(called[0], left), numbers(called[1], right), None
    labels, position, counts = np.unique(
        np.concatenate([left, right]), return_inverse=True, return_counts=True
    )
    names = labels.tolist()
    if len(labels) > MOST_CELLS:
        common = np.sort(np.argsort(-counts, kind="stable")[: MOST_CELLS - 1])
        renumbered = np.full(len(labels), len(common))
        renumbered[common] = np.arange(len(common))
        position = renumbered[position]
        names = [*labels[common].tolist(), f"({len(labels) - len(common):,} rarer values)"]
    return position[: len(left)].astype(float), position[len(left) :].astype(float), tuple(names)


def _column(name: str, given: ArrayLike) -> Array:
    """Finite numbers, or text."""
    # NumPy would turn a NaN in a list of texts into the text "nan".
    column = np.asarray(given, object if isinstance(given, list | tuple) else None)
    if column.ndim != 1 or not column.size:
        raise InputError(f"{name} has shape {column.shape}. Give a flat list, not an empty one.")
    if column.dtype == object and str in map(type, column):
        for row, value in enumerate(column):
            if not isinstance(value, str):
                raise InputError(
                    f"{name}[{row}] is {value!r}, among text. Drop it, or give it a label."
                )
        return column.astype(str)
    return column if column.dtype.kind in "USbiu" else numbers(name, column)


def shared_edges(
    merged: PooledValues, bins: ArrayLike | None, x: Sample, y: Sample
) -> Array | None:
    """The edges of the bins, or None where each distinct value can be a cell of its own."""
    if bins is None:
        count = int(np.clip(2 * round(0.75 * min(x.size, y.size) ** (1 / 3)), 2, 50))
        few = min(_FEW_VALUES, (len(x.values) + len(y.values)) // 4)
        return None if len(merged.values) <= max(count, few) else _equal_mass(merged, count, x, y)
    if np.ndim(bins) > 0:
        return _given_edges(bins, x, y)
    if not isinstance(bins, Integral) or not 2 <= int(bins) <= MOST_CELLS:
        raise InputError(f"bins is {bins!r}. Give a count from 2 to {MOST_CELLS}, or the edges.")
    return None if len(merged.values) <= int(bins) else _equal_mass(merged, int(bins), x, y)


def _equal_mass(merged: PooledValues, count: int, x: Sample, y: Sample) -> Array:
    """Edges that ignore which sample a value is from. Others would find differences in noise."""
    values = merged.values
    pooled = (x.size * merged.cdfs[0] + y.size * merged.cdfs[1]) / (x.size + y.size)
    last = np.searchsorted(pooled, np.arange(1, count) / count - 1e-12)
    # A value as heavy as a bin, such as a time limit, gets a bin to itself.
    heavy = last[pooled[last] - np.where(last > 0, pooled[last - 1], 0) >= 1 / count]
    # A bin across a chasm would make samples on its two sides seem to overlap.
    gaps = np.diff(values[_OUTLIERS:-_OUTLIERS])
    if len(gaps) > _OUTLIERS and gaps.max() > gaps.sum() / 4:
        chasm = _OUTLIERS + gaps.argmax()
        last[abs(last - chasm).argmin()] = chasm
    last = np.union1d(last, heavy - 1)
    last = last[(last >= 0) & (last < len(values) - 1)]
    halfway = values[last] / 2 + values[last + 1] / 2
    cuts = np.where(halfway > values[last], halfway, values[last + 1])
    return np.concatenate([values[:1], cuts, values[-1:]])


def _given_edges(bins: ArrayLike, x: Sample, y: Sample) -> Array:
    edges = np.asarray(bins, float)
    if edges.ndim > 1 or not 3 <= len(edges) <= MOST_CELLS + 1 or not (np.diff(edges) > 0).all():
        raise InputError(f"bins is {bins!r:.80}. Give 3 to {MOST_CELLS + 1} edges in rising order.")
    rule = f"the bins span {edges[0]:g} to {edges[-1]:g}. Widen them; an edge may be infinite"
    for name, values in (("x", x.values), ("y", y.values)):
        require(name, values, (values >= edges[0]) & (values <= edges[-1]), rule)
    return edges
