"""The two conditions over which a metric varies most, even if neither shows it alone."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np

from trialwise.stats.arrays import Floats, Indices
from trialwise.stats.rules.terms import Condition

_MOST_ROWS = 30_000
"""A larger table is thinned to about this size, since every pair is scored."""


def telling_pair(
    conditions: Sequence[Condition], rows: Indices, residuals: Floats
) -> tuple[Condition, ...]:
    """The pair with the largest chi-squared of residuals on a coarse grid, less its mean."""
    if len(conditions) <= 2:
        return tuple(conditions)
    every = slice(None, None, 1 + len(rows) // _MOST_ROWS)
    rows, residuals = rows[every], residuals[every]
    size = int(np.clip(len(rows) ** 0.2, 2, 6))
    coarse = {condition: _coarse(condition.bins[rows], size) for condition in conditions}
    squares = residuals**2

    def excess(pair: tuple[Condition, Condition]) -> float:
        cell = coarse[pair[0]] * 2 * size + coarse[pair[1]]
        sums, noise = np.bincount(cell, residuals), np.bincount(cell, squares)
        return float((sums[noise > 0] ** 2 / noise[noise > 0] - 1).sum())

    return max(combinations(conditions, 2), key=excess)


def _coarse(bins: np.ndarray, size: int) -> Indices:
    """Neighbouring bins merged into about so many of equal count, unless they are few anyway."""
    counts = np.bincount(bins)
    if np.count_nonzero(counts) <= 2 * size:
        return np.asarray((np.cumsum(counts > 0) - 1).take(bins))
    return np.asarray(
        ((counts.cumsum() - counts / 2) * size // len(bins)).astype(np.intp).take(bins)
    )
