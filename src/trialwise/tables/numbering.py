"""A hash table over arrays, which numbers 64-bit keys as they first appear.

Polars' categories do the same job, but take several times as long as reading the column does.
"""

import numpy as np
from numpy.typing import NDArray

from trialwise.stats.arrays import Codes

Keys = NDArray[np.int64]
GOLDEN = np.int64(-0x61C8864680B583EB)
"""2**64 over the golden ratio, the multiplier of Fibonacci hashing."""
_AT_ONCE = 1 << 15
"""So that the steps of a look-up stay in the cache."""


class Numbering:
    def __init__(self) -> None:
        self._slots = np.full(1 << 14, -1, np.int32)
        self._keys: Keys = np.zeros(0, np.int64)
        self._is_direct = True
        """Whether every key is its own slot, as small ids are, so that none can collide."""

    def __len__(self) -> int:
        return len(self._keys)

    def find(self, keys: Keys) -> Codes:
        """Each key's number, or -1."""
        if self._is_direct and self._fit(keys):
            return self._slots.take(keys)
        if len(keys) > _AT_ONCE:
            codes = np.empty(len(keys), np.int32)
            for at in range(0, len(keys), _AT_ONCE):
                codes[at : at + _AT_ONCE] = self.find(keys[at : at + _AT_ONCE])
            return codes
        codes = self._slots.take(self._slot(keys, 0))
        if not len(self):
            return codes
        rows, attempt = np.flatnonzero(self._keys.take(codes) != keys), 0
        while len(rows := rows[codes[rows] >= 0]):
            attempt += 1
            sought = keys[rows]
            codes[rows] = found = self._slots.take(self._slot(sought, attempt))
            rows = rows[self._keys.take(found) != sought]
        return codes

    def add(self, keys: Keys) -> None:
        """Number these keys, which must be new and distinct."""
        first = len(self)
        self._keys = np.concatenate([self._keys, keys])
        if 4 * len(self) > len(self._slots):
            self._slots, first = np.full(8 << len(self).bit_length(), -1, np.int32), 0
        self._is_direct = self._fit(self._keys)
        codes, attempt = np.arange(first, len(self)), 0
        while len(codes):
            slots = self._slot(self._keys[codes], attempt)
            free = self._slots[slots] < 0
            self._slots[slots[free]] = codes[free]
            codes, attempt = codes[self._slots[slots] != codes], attempt + 1

    def _fit(self, keys: Keys) -> bool:
        return bool(keys.view(np.uint64).max(initial=0) < len(self._slots))

    def _slot(self, keys: Keys, attempt: int) -> Keys:
        """Double hashing. The first attempt keeps consecutive ids side by side."""
        if attempt:
            keys = keys + attempt * ((keys * GOLDEN >> 33) | 1)
        return keys & (len(self._slots) - 1)
