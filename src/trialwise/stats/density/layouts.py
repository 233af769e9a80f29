"""Fit and score many histograms of one sample at once."""

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.density.data import Data

_QUANTILES = 2**15  # the most places at which an edge of equal mass is sought


class Layouts:
    """Histograms with their edges end to end in one array.

    The step from one's last edge back to the next one's first counts as a bin of no width.
    A sample enters only as its weight between `ends`, which are positions among the sorted values.
    """

    def __init__(self, data: Data, counts: list[int], by_mass: bool, pseudocount: float) -> None:
        self._data, self._pseudocount = data, pseudocount
        self._owner = np.arange(len(counts)).repeat(np.add(counts, 1))
        self._first = np.searchsorted(self._owner, np.arange(len(counts)))
        places = np.arange(len(self._owner)) - self._first[self._owner]
        self._shares = places / np.array(counts)[self._owner]
        values, (low, high) = data.sample.values, data.span
        if by_mass:  # the edges follow each fold's own training values
            self._fixed = None
            self.ends = np.append(data.starts[:: 1 + len(data.starts) // _QUANTILES], len(values))
        else:
            edges = self._tidied(low + places * ((high - low) / np.array(counts)[self._owner]))
            positions = np.where(edges < high, values.searchsorted(edges), len(values))
            self.ends, cells = np.unique(positions, return_inverse=True)
            self._fixed = edges, cells

    def fit(self, train: Array, size: float) -> tuple[Array, Array, Array]:
        """From the weight between `ends`: the edges, their places among those, and the masses."""
        edges, cells = self._fixed or self._quantiles(train)
        padded = _binned(train, cells) * size + self._pseudocount * (np.diff(edges) > 0)
        return edges, cells, padded / np.add.reduceat(padded, self._first)[self._owner[:-1]]

    def score(self, train: Array, test: Array) -> tuple[Array, Array, float]:
        """Each histogram's mean log density, held out and in training, and the held-out weight."""
        sample = self._data.sample
        size = train.sum() * (1 if sample.weights is None else sample.size / sample.weights.sum())
        edges, cells, masses = self.fit(train, size)
        shares = np.array([_binned(test, cells), _binned(train, cells)])
        with np.errstate(all="ignore"):
            terms = np.where(shares > 0, shares * np.log(masses / np.diff(edges)), 0)
        scores, train_scores = np.add.reduceat(terms, self._first, axis=1)
        return scores, train_scores, test.sum()

    def _quantiles(self, train: Array) -> tuple[Array, Array]:
        """Edges halfway between neighbouring values, so never on one."""
        values, weight = self._data.sample.values, np.append(0, train.cumsum())
        cells = weight.searchsorted(self._shares * weight[-1] * (1 - 1e-12)).clip(1, len(train) - 1)
        edges = self._tidied(values[self.ends[cells] - 1] / 2 + values[self.ends[cells]] / 2)
        positions = np.where(edges < edges[-1], values.searchsorted(edges), len(values))
        return edges, self.ends.searchsorted(positions)

    def _tidied(self, edges: Array) -> Array:
        low, high = self._data.span
        edges = _between_roundings(edges, self._data).clip(low, high)
        return np.select([self._shares == 0, self._shares == 1], [low, high], edges)


def _binned(weights: Array, cells: Array) -> Array:
    """The share of the weight in each bin."""
    below = np.append(0, weights.cumsum())
    return np.asarray(np.maximum(np.diff(below[cells]), 0) / below[-1])


def _between_roundings(edges: Array, data: Data) -> Array:
    """Move edges to halfway between possible values. Else bins hold unequal numbers of them."""
    if not data.step:
        return edges
    low, high = data.span
    values = np.concatenate([[low - data.step], data.distinct, [high + data.step]])
    steps = np.diff(values) / data.step
    steps[1:-1] = steps[1:-1].round()
    ticks = np.append(0, steps.cumsum()) - steps[0]
    halves = np.floor(np.interp(edges, values, ticks) + 1e-6) + 0.5
    return np.asarray(np.interp(halves, ticks, values))
