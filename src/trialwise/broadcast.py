"""Arithmetic on cells that skips the work where an array is one broadcast number.

In a large study most sums are constant (one row a cell, no weights), so this is most of the speed.
"""

from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[Any]
Floats = NDArray[np.float64]
Codes = NDArray[np.integer]
Picked = TypeVar("Picked", bound=Array)


def constant(value: Any, length: int) -> Array:
    # Several times quicker than np.broadcast_to, which matters in a small study.
    one = np.array([value])
    return np.ndarray((length,), one.dtype, one, strides=(0,))


def is_constant(array: Array) -> bool:
    return len(array) == 1 or (array.strides == (0,) and len(array) > 0)


def total(array: Floats) -> float:
    return float(array[0] * len(array) if is_constant(array) else array.sum())


def product(a: Floats, b: Floats) -> Floats:
    if is_constant(b):
        a, b = b, a
    if not is_constant(a):
        return a * b
    if is_constant(b):
        return constant(a[0] * b[0], len(b))
    return b if a[0] == 1 else np.asarray(a[0] * b)


def inner(a: Floats, b: Floats) -> float:
    if is_constant(b):
        a, b = b, a
    # Not `a @ b`: BLAS hands long vectors to threads, which stall when a core is busy.
    return float(a[0] * total(b) if is_constant(a) else np.einsum("i,i", a, b))


def reciprocal(array: Floats) -> Floats:
    """One over each entry, and 0 for 0."""
    if is_constant(array):
        return constant(1 / array[0] if array[0] else 0.0, len(array))
    with np.errstate(divide="ignore"):
        inverse = 1 / array
    inverse[array == 0] = 0
    return inverse


def squeeze(array: Floats) -> Floats:
    """The array as one broadcast number, if all its entries are equal."""
    if len(array) and array[0] == array[-1] == array[len(array) // 2] and not is_constant(array):
        return constant(array[0], len(array)) if (array == array[0]).all() else array
    return array


def add_by(index: Codes, values: Floats, length: int = 0) -> Floats:
    return np.asarray(np.bincount(index, values, length), np.float64)


def renumber(codes: Codes) -> Codes:
    """The same groups, numbered from 0 in the same order, without gaps."""
    span = int(codes.max(initial=0)) + 1
    if span > 8 * len(codes):
        return np.unique(codes, return_inverse=True)[1]
    present = np.zeros(span, bool)
    present[codes] = True
    if present.all():
        return codes
    place = np.empty(span, np.intp)
    place[present] = np.arange(np.count_nonzero(present))
    return place.take(codes)


def pick(array: Picked, index: Codes | None) -> Picked:
    if index is None:
        return array
    return constant(array[0], len(index)) if is_constant(array) else array[index]  # type: ignore[return-value]


def same(a: Codes, b: Codes) -> bool:
    """Whether two sorted arrays of distinct codes are equal."""
    if len(a) != len(b) or not len(a):
        return len(a) == len(b)
    if a[0] != b[0] or a[-1] != b[-1]:
        return False
    return a is b or int(a[-1]) - int(a[0]) == len(a) - 1 or bool((a == b).all())


@dataclass(frozen=True)
class Segments:
    """The segments of equal keys in a sorted array, over which values are summed."""

    keys: Codes
    starts: Codes | None
    """None where every entry is a segment of its own."""
    length: int

    @classmethod
    def of(cls, keys: Codes) -> "Segments":
        if len(keys) and keys[0] == keys[-1]:
            return cls(keys[:1], np.zeros(1, np.intp), len(keys))
        changes = keys[1:] != keys[:-1]
        if changes.all():
            return cls(keys, None, len(keys))
        starts = np.append(0, np.flatnonzero(changes) + 1)
        return cls(keys[starts], starts, len(keys))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def sizes(self) -> Codes:
        if self.starts is None:
            return constant(1, self.length)
        return np.diff(self.starts, append=self.length)

    def sum(self, values: Floats) -> Floats:
        if self.starts is None:
            return values
        if len(self) == 1 and values.ndim == 1:
            return np.array([total(values)])
        return np.add.reduceat(values, self.starts)

    def repeat(self, values: Array) -> Array:
        """From a value per segment to a value per entry."""
        if self.starts is None:
            return values
        if values.ndim == 1 and is_constant(values):
            return constant(values[0], self.length)
        return np.repeat(values, self.sizes, axis=0)
