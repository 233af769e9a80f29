"""Moments of independent rows, which stand in for them when they are too many to keep.

A row has a residual d = w (y - pivot x) and a size u = w x for each metric. The pivot is its cell's
own ratio, so nothing is lost to cancellation. When cells merge the pivot moves by some delta, d
becomes d - delta u, and sums of powers follow by the binomial theorem.
"""

from collections.abc import Sequence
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

_PIECE = 1 << 14
"""Rows whose moments are two matrix products. More would not fit the cache."""


@dataclass(frozen=True)
class Moments:
    totals: Totals
    products: Floats
    """Sums of products of (d_1, ..., d_m, u_1, ..., u_m); shape (cells, 2 m, 2 m)."""
    cubes: Floats
    """Sums of d ** (3 - k) * u ** k; shape (cells, m, 4)."""

    def central(self) -> CentralMoments:
        m = self.cubes.shape[1]
        squares = np.diagonal(self.products, axis1=1, axis2=2)[:, m:]
        return CentralMoments(self.products[:, :m, :m], self.cubes[:, :, 0], squares)


def moments_of(trials: Trials) -> Moments:
    """An entry for each piece of each cell, to be merged."""
    rows, pieces, m = row_totals(trials), _pieces(trials), len(trials.outcomes)
    sizes = [id(sums["wx"]) for sums in rows.sums]
    owners = [sizes.index(size) for size in dict.fromkeys(sizes)]  # Most metrics share theirs.
    d, u = np.arange(m), np.array([m + owners.index(sizes.index(size)) for size in sizes])
    arrays = {id(a): a for sums in rows.sums for a in sums.values() if not is_constant(a)}
    summed = {key: np.empty(len(pieces)) for key in arrays}
    seconds, thirds = np.empty((2, len(pieces), m + len(owners), m + len(owners)))
    for i, piece in enumerate(pieces):
        index = piece.astype(np.intp)
        taken = {key: array.take(index, mode="clip") for key, array in arrays.items()}
        for key, values in taken.items():
            summed[key][i] = values.sum()
        z = np.empty((m + len(owners), len(index)))
        for row, owner in enumerate(owners, m):
            z[row] = taken.get(sizes[owner], rows.sums[owner]["wx"][0])
        totals = z[m:].sum(axis=1)[u - m]
        for row, sums in enumerate(rows.sums):
            wy = taken.get(id(sums["wy"]), sums["wy"])
            pivot = wy.sum() / totals[row] if totals[row] > 0 else 0.0
            np.subtract(wy, np.multiply(z[u[row]], pivot, out=z[row]), out=z[row])
        seconds[i], thirds[i] = z @ z.T, (z * z) @ z.T
    counts = np.array([len(piece) for piece in pieces], float)
    keys = {role: codes[[piece[0] for piece in pieces]] for role, codes in trials.keys.items()}
    both = np.concatenate([d, u])
    return Moments(
        rows.map(keys, lambda array: summed.get(id(array), array[0] * counts)),
        seconds[:, both[:, None], both],
        np.stack([thirds[:, a, b] for a, b in ((d, d), (d, u), (u, d), (u, u))], axis=2),
    )


def _pieces(trials: Trials) -> list[Codes]:
    """The rows of each cell, so many at a time."""
    key, span = combine(trials.keys, len(trials))
    # Sorting key and row number as one word is several times as fast as an argsort.
    bits = len(key).bit_length()
    words = key.astype(np.promote_types(np.min_scalar_type(span << bits), np.uint32))
    words <<= bits
    words |= np.arange(len(key), dtype=words.dtype)
    words.sort()
    cells = words >> bits
    edges = [0, *(np.flatnonzero(cells[1:] != cells[:-1]) + 1).tolist(), len(words)]
    words &= (1 << bits) - 1
    return [
        words[at : min(at + _PIECE, stop)]
        for start, stop in pairwise(edges)
        for at in range(start, stop, _PIECE)
    ]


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
