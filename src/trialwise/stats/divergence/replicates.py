"""Bootstrap and permutation replicates of two samples' shares by cell."""

from dataclasses import dataclass

import numpy as np

from trialwise.stats.arrays import Array
from trialwise.stats.divergence.pooled_values import PooledValues
from trialwise.stats.sample import Sample

_UNSEEN = 4  # observations spread over the cells, so that an empty one is not taken as impossible
_SHRINK = 1.5  # standard errors, below which a cell's difference may be noise
_FULL_CELL, _LARGE_SAMPLE = 50, 1000  # counts from which normal errors replace multinomial draws
_MANY_CELLS = 50  # summed over so many, the errors of a large sample are normal
_DRAWS_A_CELL = 4  # up to here, single draws are quicker than a binomial count for each cell
_QUANTILES = 1 << 16  # single draws round the shares to so many parts, far below their noise


@dataclass(frozen=True, eq=False)
class _Design:
    """What weights and clusters do to the covariance of a sample's distribution function."""

    covariance: Array
    degrees: float
    pairs: float
    """The chance that two draws by weight are different rows of one cluster."""


class Replicates:
    """Simulates both samples at their own sizes, weights and clusters.

    Shares have shape (2, cells), and their replicates (2, rounds, cells). A sample is resampled as
    independent draws, plus whatever variance its weights and clusters show beyond that.
    `cumulative` says that the shares will be summed into distribution functions.
    """

    def __init__(
        self,
        samples: tuple[Sample, Sample],
        merged: PooledValues,
        cuts: Array,
        rounds: int,
        rng: np.random.Generator,
        cumulative: bool = False,
    ) -> None:
        (x, y), sums = samples, merged.within(cuts)
        self.shares = sums / sums.sum(axis=1, keepdims=True)
        self.sizes = np.array([[x.size], [y.size]])
        self._rounds, self._rng, self._cumulative = rounds, rng, cumulative
        # Normal errors are quicker, and as good where cells are full or are many and get summed.
        summed = cumulative and len(cuts) > _MANY_CELLS
        self._normal = (self.shares * self.sizes).min(axis=1) >= _FULL_CELL
        self._normal |= summed & (self.sizes[:, 0] >= _LARGE_SAMPLE)
        self._standard_normals = rng.standard_normal(
            (2, rounds * self._normal.any(), len(cuts) + 1)
        )
        plain = all(side.weights is None and side.groups is None for side in (x, y))
        self._counts = sums.astype(int) if plain else None
        self._excess = None if plain else self._design_errors(x, y, cuts)

    @property
    def pooled(self) -> Array:
        """The shares of both samples together."""
        return np.asarray((self.sizes * self.shares).sum(axis=0) / self.sizes.sum())

    def under_null(self) -> Array:
        """Replicates in which both samples come from one distribution."""
        if self._counts is None or self._normal.all():
            return self.of(np.stack([self.pooled] * 2))
        total = self._counts.sum(axis=0)
        is_sparse = self.sizes.min() <= _DRAWS_A_CELL * len(total)
        first = self._rng.multivariate_hypergeometric(
            total, self._counts[0].sum(), self._rounds, "count" if is_sparse else "marginals"
        )
        replicates = np.empty((2, *first.shape))
        np.divide(first, self.sizes[0, 0], out=replicates[0])
        np.divide(np.subtract(total, first, out=first), self.sizes[1, 0], out=replicates[1])
        return replicates

    def smoothed(self) -> Array:
        """The observed shares, with a little on every cell."""
        padded = self.shares * self.sizes + _UNSEEN / self.shares.shape[1]
        return np.asarray(padded / (self.sizes + _UNSEEN))

    def shrunk(self) -> Array:
        """Shares with their differences soft-thresholded: the case of the largest bias."""
        pooled, gap = self.pooled, self.shares[0] - self.shares[1]
        tested, share = (gap.cumsum(), pooled.cumsum()) if self._cumulative else (gap, pooled)
        error = np.sqrt(abs(share * (1 - share)) * (1 / self.sizes).sum())
        kept = np.sign(tested) * np.maximum(abs(tested) - _SHRINK * error, 0)
        gap = np.diff(kept, prepend=0) if self._cumulative else kept
        return _rescaled(pooled + gap * self.sizes[::-1] * [[1], [-1]] / self.sizes.sum())

    def of(self, shares: Array) -> Array:
        """Replicates under these true shares. Normal errors can make a share negative."""
        replicates = np.empty((2, self._rounds, shares.shape[1]))
        for side, (own, size) in enumerate(zip(shares, self.sizes[:, 0], strict=True)):
            if self._normal[side]:
                errors = self._standard_normals[side] * np.sqrt(own / size)
                np.add(errors, own * (1 - errors.sum(axis=1, keepdims=True)), out=replicates[side])
            else:
                counts = _multinomial(round(size), own, self._rounds, self._rng)
                np.divide(counts, round(size), out=replicates[side])
        return replicates if self._excess is None else replicates + self._excess

    def _design_errors(self, x: Sample, y: Sample, cuts: Array) -> Array:
        designs = [_design(x, cuts, self.shares[0]), _design(y, cuts, self.shares[1])]
        floors = [
            _brownian_bridge(p) / size for p, size in zip(self.shares, self.sizes, strict=True)
        ]
        covariances = [_moderated_covariance(designs[::way], floors[::way]) for way in (1, -1)]
        # Few clusters give a rough variance: Student's t, with Satterthwaite's degrees of freedom.
        traces = np.array([np.trace(covariance) for covariance in covariances]) + 1e-100
        degrees = traces.sum() ** 2 / (traces**2 / [design.degrees for design in designs]).sum()
        variance_ratio = degrees / self._rng.chisquare(degrees, (self._rounds, 1))
        errors = []
        for covariance, floor in zip(covariances, floors, strict=True):
            variances, axes = np.linalg.eigh(covariance)
            excess = np.maximum(variance_ratio * variances - (floor @ axes * axes).sum(axis=0), 0)
            errors.append(self._rng.standard_normal(excess.shape) * np.sqrt(excess) @ axes.T)
        return np.diff(errors, prepend=0, append=0)


def as_shares(replicates: Array) -> Array:
    """Replicates without negative entries."""
    return _rescaled(replicates) if replicates.min() < 0 else replicates


def _multinomial(draws: int, shares: Array, rounds: int, rng: np.random.Generator) -> Array:
    """Counts by round and cell. Few draws are looked up one by one in a table of quantiles."""
    cells = len(shares)
    if draws > _DRAWS_A_CELL * cells:
        return rng.multinomial(draws, shares, rounds)
    ends = np.rint(np.append(0, shares.cumsum()) * _QUANTILES).astype(int)
    table = np.arange(cells, dtype=np.min_scalar_type(cells)).repeat(ends[1:] - ends[:-1])
    drawn = rng.integers(_QUANTILES, size=(rounds, draws), dtype=np.uint16)
    places = np.arange(rounds)[:, None] * cells + table[drawn]
    return np.bincount(places.ravel(), minlength=rounds * cells).reshape(rounds, cells)


def _rescaled(shares: Array) -> Array:
    positive = np.maximum(shares, 0)
    return np.asarray(positive / positive.sum(axis=-1, keepdims=True))


def _brownian_bridge(shares: Array) -> Array:
    """The covariance of one draw's distribution function."""
    cdf = shares.cumsum()[:-1]
    return np.asarray(np.minimum.outer(cdf, cdf) - np.outer(cdf, cdf))


def _design(sample: Sample, cuts: Array, shares: Array) -> _Design:
    """The cluster-robust covariance. One cluster alone shows none, so its rows stand in."""
    from scipy import sparse

    rows = len(sample.values)
    weights = np.ones(rows) if sample.weights is None else sample.weights
    units = sample.groups if sample.groups is not None and np.ptp(sample.groups) else None
    places = np.arange(rows) if units is None else units, cuts.searchsorted(sample.values, "right")
    table = sparse.csr_array((weights / weights.sum(), places), (places[0].max() + 1, len(shares)))
    mass = table.sum(axis=1)
    squares = mass @ mass
    cross = np.outer(mass @ table, shares)
    scatter = (table.T @ table).toarray() - cross - cross.T + squares * np.outer(shares, shares)
    covariance = scatter.cumsum(axis=0).cumsum(axis=1)[:-1, :-1] / max(1 - squares, 1e-6)
    return _Design(covariance, max(1 / squares - 1, 1), squares - 1 / sample.size)


def _moderated_covariance(designs: list[_Design], floors: list[Array]) -> Array:
    """The first sample's covariance, raised if the other shows stronger clustering."""
    own, other = designs
    if min(own.pairs, other.pairs) < 1e-12:
        return own.covariance
    implied = floors[0] + (other.covariance - floors[1]) * own.pairs / other.pairs
    pooled = own.covariance + (implied - own.covariance) / (1 + own.degrees / other.degrees)
    return max(own.covariance, pooled, key=np.trace)
