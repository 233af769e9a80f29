"""A sample made ready for fitting a density: sorted, checked, and with its ties understood."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Real

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.arrays import Array, Indices
from trialwise.stats.checks import numbers, require
from trialwise.stats.folds import Folds, splits
from trialwise.stats.sample import Sample, checked_weights

Support = tuple[float | None, float | None] | None

FEW_VALUES = 20
"""Tied data with no more distinct values than this count as discrete."""
_MANY_ROWS = 50_000
"""Above this, drawing each fold's counts is quicker than assigning each row to a fold."""


@dataclass(frozen=True, eq=False)
class Data:
    """Sorted values and their weights, within a support whose ends may be infinite."""

    sample: Sample
    support: tuple[float, float]
    _given: Array
    _kept: Array | None

    @classmethod
    def of(cls, x: ArrayLike, weights: ArrayLike | None, support: Support) -> "Data":
        values, (low, high) = numbers("x", x), _bounds(support)
        rule = f"the support is [{low:g}, {high:g}]. Widen it, or drop the value"
        require("x", values, (values >= low) & (values <= high), rule)
        if weights is None:
            return cls(Sample(np.sort(values)), (low, high), values, None)
        checked = checked_weights("weights", weights, len(values))
        order = np.argsort(values)
        kept = order[checked[order] > 0]
        return cls(Sample(values[kept], checked[kept]), (low, high), values, kept)

    @cached_property
    def starts(self) -> Indices:
        """Where each distinct value begins."""
        values = self.sample.values
        return np.flatnonzero(np.append(True, values[1:] != values[:-1]))

    @cached_property
    def distinct(self) -> Array:
        """The distinct values."""
        values = self.sample.values
        return values if len(self.starts) == len(values) else values[self.starts]

    @property
    def spread(self) -> float:
        """The interquartile range of the distinct values, which outliers and ties leave alone."""
        spread = _interquartile(self.distinct)
        if len(self.distinct) > FEW_VALUES:
            return spread
        return min(spread, _interquartile(self.sample.values) or spread)  # one of few may be stray

    @property
    def _has_ties(self) -> bool:
        rows = len(self.sample.values)
        return rows - len(self.distinct) > max(2, rows / 100)

    @cached_property
    def step(self) -> float:
        """What the values are rounded to, or 0 if that does not show."""
        if not self._has_ties:
            return 0.0
        gaps = np.diff(self.distinct)
        step = float(np.quantile(gaps, 0.1, method="lower"))
        multiples = gaps[gaps < 8 * step] / step
        regular = np.mean(abs(multiples - multiples.round()) < 0.15) > 0.75
        return step if len(self.distinct) <= FEW_VALUES or regular else 0.0

    @property
    def span(self) -> tuple[float, float]:
        """The support, with an open end closed where the values and their rounding end."""
        ends = self.distinct[[0, -1]] + [-self.step / 2, self.step / 2]
        low, high = np.where(np.isfinite(self.support), self.support, ends).tolist()
        return low, high

    @cached_property
    def _copies(self) -> Array:
        """How often each distinct value occurs."""
        return np.diff(self.starts, append=len(self.sample.values))

    @property
    def heap_weights(self) -> Array | None:
        """Each value's weight in a score: below 1 in a heap of ties, such as at a time limit."""
        if not self._has_ties or len(self.distinct) <= FEW_VALUES:
            return None
        usual = 2 * np.quantile(self._copies, 0.9)
        return np.asarray(np.minimum(usual / self._copies, 1).repeat(self._copies))

    def fold_weights(
        self,
        ends: Indices,
        folds: Folds,
        groups: ArrayLike | None,
        rng: int | np.random.Generator,
        heap_weights: Array | None = None,
    ) -> Iterable[tuple[Array, Array]]:
        """For each fold, the training weight and the held-out weight between positions `ends`.

        Random folds do not depend on the order of the rows.
        """
        size, generator = len(self.sample.values), np.random.default_rng(rng)
        scoring = weights = self.sample.weights
        if heap_weights is not None:
            scoring = heap_weights if weights is None else heap_weights * weights
        found: Iterable[tuple[Indices, Indices]]
        if groups is not None or not np.isscalar(folds):
            found = self._in_given_order(folds, groups, generator)
        elif (copies := self._duplicate_groups()) is not None or scoring is not None:
            found = splits(size, folds, generator, copies)
        elif size > _MANY_ROWS and isinstance(folds, int) and 2 <= folds <= size:
            return _random_fold_counts(np.diff(ends), folds, generator)
        else:
            found = splits(size, folds, generator)
        return (
            (weight_between(ends, a, weights), weight_between(ends, b, scoring)) for a, b in found
        )

    def _duplicate_groups(self) -> Array | None:
        """Groups of copies, since a value that its own copy predicts favours the finest setting."""
        if self.step or (heap_weights := self.heap_weights) is None:
            return None
        first = heap_weights < 1  # a heap is no duplicate, so its rows are split singly
        first[self.starts] = True
        return first.cumsum()

    def _in_given_order(
        self, folds: Folds, groups: ArrayLike | None, rng: np.random.Generator
    ) -> list[tuple[Indices, Indices]]:
        kept = np.argsort(self._given) if self._kept is None else self._kept
        position = np.full(len(self._given), -1)
        position[kept] = np.arange(len(kept))
        found = []
        for split in splits(len(position), folds, rng, groups):
            train, test = (np.sort(position[rows][position[rows] >= 0]) for rows in split)
            if train.size and test.size:
                found.append((train, test))
        if not found:
            raise InputError("All rows of positive weight are in one fold. Give other folds.")
        return found


def _interquartile(rising: Array) -> float:
    quarter = (len(rising) - 1) // 4
    return float(rising[-1 - quarter] - rising[quarter])


def weight_between(ends: Indices, rows: Indices, weights: Array | None) -> Array:
    """The weight of these rising rows between each pair of ends."""
    before = rows.searchsorted(ends)
    return np.diff(before if weights is None else np.append(0, weights[rows].cumsum())[before])


def _random_fold_counts(
    counts: Array, folds: int, rng: np.random.Generator
) -> Iterator[tuple[Array, Array]]:
    """Each cell's count in each fold, as if its rows were assigned to folds one by one."""
    left = counts
    for remaining in range(folds, 0, -1):
        held_out = rng.multivariate_hypergeometric(left, left.sum() // remaining)
        left = left - held_out
        yield counts - held_out, held_out


def _bounds(support: Support) -> tuple[float, float]:
    ends = (None, None) if support is None else support
    if np.shape(np.array(ends, object)) == (2,):
        low, high = -np.inf if ends[0] is None else ends[0], np.inf if ends[1] is None else ends[1]
        if isinstance(low, Real) and isinstance(high, Real) and low < high:
            return float(low), float(high)
    raise InputError(
        f"support is {support!r}. Give (low, high) with low below high, and None for an open end."
    )
