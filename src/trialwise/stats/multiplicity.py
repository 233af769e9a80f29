"""Many comparisons at once: p-values that hold jointly, and letters that summarise them."""

import string
from collections.abc import Sequence

import numpy as np

from trialwise.stats.arrays import Floats, Mask

_LETTERS = string.ascii_letters + "".join(map(chr, range(0x100, 0x500)))


def holm(p_values: Sequence[float], family: int | None = None) -> Floats:
    """Holm's (1979) adjusted p-values. `family` also counts tests that were not made.

    >>> holm([0.01, 0.04, 0.03]).round(2).tolist()
    [0.03, 0.06, 0.06]
    """
    p = np.asarray(p_values, float)
    order = np.argsort(p)  # NaN sorts last, and stays NaN.
    adjusted = np.empty(len(p))
    adjusted[order] = np.maximum.accumulate(p[order] * ((family or len(p)) - np.arange(len(p))))
    return np.minimum(adjusted, 1)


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
