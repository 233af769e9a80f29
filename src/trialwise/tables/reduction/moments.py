"""Moments of independent rows, which stand in for them when they are too many to keep.

A row has a residual d = w (y - pivot x) and a size u = w x for each metric. The pivot is its cell's
own ratio, so nothing is lost to cancellation. When cells merge the pivot moves by some delta, d
becomes d - delta u, and sums of powers follow by the binomial theorem.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from trialwise.broadcast import is_constant
from trialwise.cells import CentralMoments
from trialwise.tables.batches import Floats
from trialwise.tables.numbering import Codes
from trialwise.tables.reduction.sums import (
    Totals,
    by_cell,
    combine,
    number_cells,
    row_totals,
    stack,
)
from trialwise.tables.trials import Trials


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
    order, starts = _group(trials)
    counts = np.diff(starts, append=len(order))
    keys = {role: codes[order[starts]] for role, codes in trials.keys.items()}
    rows = row_totals(replace(trials, keys={}).take(order))
    known: dict[tuple[int, ...], Floats] = {(): counts.astype(float)}

    def total(*factors: Floats | None) -> Floats:
        """Each cell's sum of a product. None stands for ones, so most products repeat."""
        varying = [factor for factor in factors if factor is not None]
        if (key := tuple(sorted(map(id, varying)))) not in known:
            known[key] = np.add.reduceat(reduce(np.multiply, varying), starts)
        return known[key]

    def reduced(array: Floats) -> Floats:
        return array[0] * counts if is_constant(array) else total(array)

    totals = rows.map(keys, reduced)
    sizes = [None if sums["wx"].strides == (0,) else sums["wx"] for sums in rows.sums]
    residuals = []
    for sums, size, pivot in zip(rows.sums, sizes, _pivots(totals).T, strict=True):
        expected = np.repeat(pivot, counts)
        if size is not None:
            expected *= size
        residuals.append(np.subtract(sums["wy"], expected, out=expected))
    both = [*residuals, *sizes]
    products = np.array([[total(a, b) for a in both] for b in both])
    pairs = zip(residuals, sizes, strict=True)
    cubes = np.array([[total(*[d] * (3 - k), *[u] * k) for k in range(4)] for d, u in pairs])
    return Moments(totals, np.moveaxis(products, 2, 0), np.moveaxis(cubes, 2, 0))


def _group(trials: Trials) -> tuple[Codes, Codes]:
    """The rows in order of their cells, and where each cell starts."""
    key, span = combine(trials.keys, len(trials))
    # Sorting key and row number as one word is several times as fast as an argsort.
    bits = len(key).bit_length()
    words = key.astype(np.promote_types(np.min_scalar_type(span << bits), np.uint32))
    words <<= bits
    words |= np.arange(len(key), dtype=words.dtype)
    words.sort()
    order = (words & ((1 << bits) - 1)).astype(np.intp)
    words >>= bits
    return order, np.append(0, np.flatnonzero(words[1:] != words[:-1]) + 1)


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
