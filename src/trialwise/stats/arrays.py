"""The kinds of array that `stats` passes around."""

import numpy as np
from numpy.typing import NDArray

from trialwise.broadcast import Array as Array
from trialwise.broadcast import Codes as Codes
from trialwise.broadcast import Floats as Floats

Mask = NDArray[np.bool_]
Indices = NDArray[np.intp]
"""Positions in another array."""


def constant_within(values: Codes, group: Codes) -> bool:
    """Whether each group has one value."""
    one = np.empty(group.max() + 1, values.dtype)
    one[group] = values
    return bool((one[group] == values).all())
