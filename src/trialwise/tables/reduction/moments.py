"""Moments of independent rows, which stand in for them when they are too many to keep.

A row has a residual d = w (y - pivot x) and a size u = w x for each metric. The pivot is its cell's
own ratio, so nothing is lost to cancellation. When cells merge the pivot moves by some delta, d
becomes d - delta u, and sums of powers follow by the binomial theorem.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from trialwise.broadcast import is_constant
from trialwise.cells import CentralMoments
from trialwise.stats.arrays import Codes, Floats
from trialwise.tables.reduction.sums import (
    Totals,
    by_cell,
    combine,
    number_cells,
    row_totals,
    stack,
)
from trialwise.tables.trials import Trials

ROWS_A_CELL = 1000
"""Moments are a matrix product for each cell, which pays only once it has so many rows."""
_CHUNK_ROWS = 1 << 15
"""More would not fit the cache."""


@dataclass(frozen=True)
class Moments:
    """Sums of powers of the residuals and sizes, with an entry for each cell or piece of one."""

    totals: Totals
    products: Floats
    """Sums of products of (d_1, ..., d_m, u_1, ..., u_m); shape (cells, 2 m, 2 m)."""
    cubes: Floats
    """Sums of d ** (3 - k) * u ** k; shape (cells, m, 4)."""

    def central(self) -> CentralMoments:
        m = self.cubes.shape[1]
        squares = np.diagonal(self.products, axis1=1, axis2=2)[:, m:]
        cross = np.diagonal(self.products, m, axis1=1, axis2=2)
        return CentralMoments(self.products[:, :m, :m], self.cubes[:, :, 0], squares, cross)


def moments_of(trials: Trials) -> Moments:
    """An entry for each piece of each cell, to be merged."""
    rows, m = row_totals(trials, squares=False), len(trials.outcomes)
    arrays = {id(a): a for sums in rows.sums for a in sums.values() if not is_constant(a)}
    sizes = {id(sums["wx"]): sums["wx"] for sums in rows.sums}  # Most metrics share theirs.
    # The rows of z are each metric's d, and then each distinct u.
    d, u = np.arange(m), m + np.array([list(sizes).index(id(sums["wx"])) for sums in rows.sums])
    width = m + len(sizes)
    buffer = np.empty((2, width, _CHUNK_ROWS))
    firsts, counts, products = [], [], []
    summed: dict[int, list[Floats]] = {key: [] for key in arrays}
    for index, edges in _chunks(trials):
        starts, lengths = edges[:-1], edges[1:] - edges[:-1]
        taken = {key: array.take(index, mode="clip") for key, array in arrays.items()}
        for key, values in taken.items():
            summed[key].append(np.add.reduceat(values, starts))
        z, squares = powers = buffer[:, :, : len(index)]
        for row, (key, size) in enumerate(sizes.items(), m):
            z[row] = taken.get(key, size[0])
        for row, sums in enumerate(rows.sums):
            wy, wx = sums["wy"], sums["wx"]
            top, bottom = (
                summed[id(a)][-1] if id(a) in arrays else a[0] * lengths for a in (wy, wx)
            )
            expected = (top / np.where(bottom > 0, bottom, np.inf)).repeat(lengths)
            if id(wx) in arrays or wx[0] != 1:
                expected *= z[u[row]]
            np.subtract(taken.get(id(wy), wy[0]), expected, out=z[row])
        np.square(z, out=squares)
        stacked = powers.reshape(2 * width, -1)
        products += [stacked[:, a:b] @ z[:, a:b].T for a, b in pairwise(edges.tolist())]
        firsts.append(index[starts])
        counts.append(lengths)
    first, count = np.concatenate(firsts), np.concatenate(counts)
    totals = rows.map(
        {role: codes[first] for role, codes in trials.keys.items()},
        lambda a: np.concatenate(summed[id(a)]) if id(a) in arrays else a[0] * count,
    )
    seconds, thirds = np.split(np.array(products), 2, axis=1)
    both = np.concatenate([d, u])
    cubes = np.stack([thirds[:, a, b] for a, b in ((d, d), (d, u), (u, d), (u, u))], axis=2)
    return Moments(totals, seconds[:, both[:, None], both], cubes)


def _chunks(trials: Trials) -> Iterator[tuple[Codes, Codes]]:
    """Row numbers with each cell's side by side, and the edges between the cells.

    Only nearby rows are sorted together, since fetching them from afar costs more than the sums.
    """
    key, span = combine(trials.keys, len(trials))
    step = _CHUNK_ROWS * math.ceil(ROWS_A_CELL * min(span, len(key)) / _CHUNK_ROWS)
    # Sorting key and row number as one word is several times as fast as an argsort.
    bits = min(step, len(key)).bit_length()
    word = np.promote_types(np.min_scalar_type(span << bits), np.uint32)
    numbers = np.arange(min(step, len(key)), dtype=word)
    for start in range(0, len(key), step):
        words = key[start : start + step].astype(word)
        words <<= bits
        words |= numbers[: len(words)]
        words.sort()
        for chunk in np.split(words, range(_CHUNK_ROWS, len(words), _CHUNK_ROWS)):
            cells = chunk >> bits
            changes = np.flatnonzero(cells[1:] != cells[:-1]) + 1
            index = np.add(chunk & ((1 << bits) - 1), start, dtype=np.intp, casting="unsafe")
            yield index, np.concatenate([[0], changes, [len(chunk)]])


def merge(parts: Sequence[Moments]) -> Moments:
    """One entry for each distinct key, in sorted order."""
    pieces = stack([part.totals for part in parts])
    cell, size = number_cells(pieces.keys, len(pieces))
    totals = by_cell(pieces)
    delta = _pivots(totals)[cell] - _pivots(pieces)
    m = delta.shape[1]
    products = np.concatenate([part.products for part in parts])
    products[:, :m] -= delta[:, :, None] * products[:, m:]
    products[:, :, :m] -= delta[:, None, :] * products[:, :, m:]
    ddd, ddu, duu, uuu = np.moveaxis(np.concatenate([part.cubes for part in parts]), 2, 0)
    shifted = [
        ddd - delta * (3 * ddu - delta * (3 * duu - delta * uuu)),
        ddu - delta * (2 * duu - delta * uuu),
        duu - delta * uuu,
        uuu,
    ]
    merged = Moments(totals, np.zeros((size, 2 * m, 2 * m)), np.zeros((size, m, 4)))
    np.add.at(merged.products, cell, products)
    np.add.at(merged.cubes, cell, np.stack(shifted, axis=2))
    return merged


def _pivots(totals: Totals) -> Floats:
    wy, wx = (np.stack([sums[name] for sums in totals.sums], axis=1) for name in ("wy", "wx"))
    return np.divide(wy, wx, out=np.zeros(wy.shape), where=wx > 0)
