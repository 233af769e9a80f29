"""The comparisons, such as `speed > 0.8`, from which rules are built."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from trialwise.stats.arrays import Floats, Indices, Mask

Bins = NDArray[np.uint8]

MOST_LABELS = 250
"""The labels that get their own bin, so that a bin's number fits in a byte."""
_FEW_VALUES = 12
"""A column of numbers with no more values than this is also compared by `==`."""
_ROUND_CUTS = 10
"""The roundest thresholds each cost as much as a choice among so many."""
_ROUNDNESS = 2
"""A less round one costs this much more for each log of the number that are as round."""
_TAIL = np.array([0, 0.0003, 0.001, 0.004, 0.012])
"""The quantiles at each end of `_SHARES`."""
_SHARES = np.concatenate([_TAIL, np.arange(1, 36) / 36, 1 - _TAIL[::-1]])
"""The quantiles at which a column may be cut: evenly spaced, and finer in the tails."""


@dataclass(frozen=True, eq=False)
class Condition:
    """A column cut into bins, and the comparisons that can be made of it.

    The last bin holds the empty cells, which satisfy no comparison.
    """

    name: str
    bins: Bins
    """The bin of each row."""
    comparisons: Sequence[tuple[str, float | str]]
    covers: Mask
    """Whether each comparison holds in each bin."""
    costs: Floats
    """The log-likelihood that each comparison must earn. Round thresholds are cheaper."""


@dataclass(frozen=True)
class Term:
    """One comparison of one condition."""

    condition: Condition
    index: int

    def holds(self, rows: Indices) -> Mask:
        return np.asarray(self.condition.covers[self.index].take(self.condition.bins[rows]))


Rule = frozenset[Term]


def matches(rule: Rule, rows: Indices) -> Mask:
    """Whether each of these rows satisfies every term."""
    inside = np.ones(len(rows), bool)
    for term in rule:
        inside &= term.holds(rows)
    return inside


def in_order(rule: Rule) -> list[Term]:
    """The terms by name, with a lower limit before an upper one."""
    return sorted(rule, key=lambda term: (term.condition.name, term.index))


def categorical(name: str, bins: Bins, labels: Sequence[str]) -> Condition:
    """Bins count the labels; the next holds rarer labels, and the one after it the empty cells."""
    equal = np.eye(len(labels), len(labels) + 2, dtype=bool)
    comparisons: list[tuple[str, float | str]] = [("==", label) for label in labels]
    if len(labels) == 2:
        return _condition(name, bins, comparisons, equal)
    comparisons += [("!=", label) for label in labels]
    return _condition(name, bins, comparisons, np.vstack([equal, ~equal]))


def numeric(name: str, values: Floats) -> Condition:
    """Thresholds are the roundest numbers between neighbouring quantiles. NaN is an empty cell."""
    ordered = np.sort(values)
    ordered = ordered[np.isfinite(ordered)]
    marks = ordered[np.flatnonzero(np.diff(ordered, prepend=-np.inf))]
    few = len(marks) <= _FEW_VALUES and not np.isinf(values).any()
    if not few and len(marks) > len(_SHARES):
        marks = np.unique(ordered[(_SHARES * (len(ordered) - 1)).astype(int)])
    cuts = [_roundest(low, high) for low, high in pairwise(marks.tolist())]
    bins = np.zeros(len(values), np.uint8)
    for cut, _ in cuts:
        bins += (values > cut).view(np.uint8)
    bins[np.isnan(values)] = len(cuts) + 1

    positions = np.arange(len(cuts) + 2)
    terms = [("==", mark, positions == i, math.inf) for i, mark in enumerate(marks) if few]
    for i, (cut, step) in enumerate(cuts):
        if not few or i < len(cuts) - 1:
            terms.append((">", cut, positions > i, step))
        if not few or i > 0:
            terms.append(("<=", cut, positions <= i, step))
    covers = np.array([term[2] for term in terms], bool).reshape(-1, len(positions))
    steps = None if few else np.array([term[3] for term in terms])
    return _condition(name, bins, [term[:2] for term in terms], covers, steps)


def _condition(
    name: str,
    bins: Bins,
    comparisons: Sequence[tuple[str, float | str]],
    covers: Mask,
    steps: Floats | None = None,
) -> Condition:
    covers[:, -1] = False
    costs = np.full(len(comparisons), math.log(len(comparisons) or 1))
    if steps is not None:
        as_round = (steps >= steps[:, None]).sum(axis=1)
        costs = math.log(_ROUND_CUTS) + _ROUNDNESS * np.log(np.maximum(as_round / 20, 1))
    return Condition(name, bins, comparisons, covers, costs)


def _roundest(low: float, high: float) -> tuple[float, float]:
    """The roundest number from `low` up to `high`, and the step that it is a multiple of."""
    if low <= 0 < high:
        return 0.0, math.inf
    first = math.floor(math.log10(max(abs(low), abs(high))))
    for exponent in range(first, max(first - 15, -300), -1):
        for digit in (5, 1):
            step = digit * 10.0**exponent
            for multiple in (math.floor(low / step), math.floor(low / step) + 1):
                if low <= (cut := float(f"{multiple * digit}e{exponent}")) < high:
                    return cut, step
    return low, 0.0
