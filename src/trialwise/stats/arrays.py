"""The kinds of array that `stats` passes around, and the questions asked of codes."""

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]
Codes = NDArray[np.integer]
"""Labels as whole numbers from 0."""
Indices = NDArray[np.intp]
"""Positions in another array."""


def constant_within(values: Codes, group: Codes) -> bool:
    """Whether each group has one value."""
    one = np.empty(group.max() + 1, values.dtype)
    one[group] = values
    return bool((one[group] == values).all())
