"""Many comparisons at once: p-values that hold jointly, and letters that summarise them."""

import string
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from trialwise.stats.arrays import Floats, Mask

_LETTERS = string.ascii_letters + "".join(map(chr, range(0x100, 0x500)))


class Holm(NamedTuple):
    """The result of Holm's procedure, in the order of the tests."""

    adjusted: Floats
    """P-values that hold jointly."""
    levels: Floats
    """The level that each test was held to: that of its step, or of the step where Holm stopped."""


def holm(p_values: Sequence[float], alpha: float, family: int | None = None) -> Holm:
    """Holm's (1979) step-down procedure. `family` also counts tests that were not made.

    >>> [array.round(3).tolist() for array in holm([0.01, 0.04, 0.03], 0.05)]
    [[0.03, 0.06, 0.06], [0.017, 0.025, 0.025]]
    """
    p = np.asarray(p_values, float)
    order = np.argsort(p)  # NaN sorts last, and stays NaN.
    left = (family or len(p)) - np.arange(len(p))
    adjusted, levels = np.empty(len(p)), np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * left)
    steps = np.minimum(np.arange(len(p)), np.count_nonzero(adjusted <= alpha))
    levels[order] = alpha / left[steps]
    return Holm(np.minimum(adjusted, 1), levels)


def letters(apart: Mask) -> list[str]:
    """Letters for items in rank order: two share one exactly when they were not told apart.

    >>> letters(np.array([[0, 0, 1], [0, 0, 0], [1, 0, 0]], bool))
    ['a', 'ab', 'b']
    """
    alike = ~apart
    unshared = alike.copy()
    labels = [""] * len(alike)
    for letter in _LETTERS:
        if not unshared.any():
            break
        first = int(unshared.any(axis=1).argmax())
        group: list[int] = [first]
        for other in [*np.flatnonzero(unshared[first]), *np.flatnonzero(alike[first])]:
            if other not in group and alike[other, group].all():
                group.append(int(other))
        unshared[np.ix_(group, group)] = False
        for member in group:
            labels[member] += letter
    return labels
