"""A sample of values, with its weights and its groups of dependent rows."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.checks import numbers, require
from trialwise.stats.folds import codes


@dataclass(frozen=True, eq=False)
class Sample:
    """Finite values. Weights are relative and positive; groups are numbered from 0."""

    values: Array
    weights: Array | None = None
    groups: Array | None = None

    @cached_property
    def size(self) -> float:
        """Kish's effective size: the number of equally weighted values that are worth as much."""
        if self.weights is None:
            return len(self.values)
        return float(self.weights.sum() ** 2 / (self.weights @ self.weights))

    def sorted(self) -> tuple[Array, Array | None]:
        """The values in rising order, and their weights."""
        if self.weights is None:
            return np.sort(self.values), None
        order = np.argsort(self.values)
        return self.values[order], self.weights[order]


def checked_weights(name: str, weights: ArrayLike, size: int) -> Array:
    """Relative weights, one for each value, scaled so that the largest is 1."""
    checked = numbers(name, weights)
    if len(checked) != size:
        raise InputError(f"{name} has {len(checked)} entries. Give one for each of {size} values.")
    require(name, checked, checked >= 0, "a weight cannot be negative")
    if not checked.any():
        raise InputError(f"{name} are all zero, which leaves no data. Give some a positive weight.")
    return np.asarray(checked / checked.max())


def sample_of(
    name: str, values: Array, weights: ArrayLike | None, clusters: ArrayLike | None = None
) -> Sample:
    """Check weights and clusters against their values, and leave out the rows of weight zero."""
    size = len(values)
    groups = None if clusters is None else codes(clusters, size, f"The clusters of {name}")
    if weights is None:
        return Sample(values, None, groups)
    checked = checked_weights(f"weights of {name}", weights, size)
    kept = checked > 0
    unequal = checked[kept] if checked[kept].min() < 1 else None
    return Sample(values[kept], unequal, None if groups is None else groups[kept])
