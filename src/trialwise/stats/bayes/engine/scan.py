"""Step 2 for a period, a line or a change point: a grid along each axis that is rough.

A likelihood with hundreds of maxima along an axis defeats any number of random starts. Lines along
each axis show where it turns, which sets the cells of a grid. In each cell the other coordinates
get Laplace's approximation, as in Tierney and Kadane (1986), and cells that matter are split.
"""

from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any

import numpy as np
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.mixtures import Mixture
from trialwise.stats.bayes.engine.newton import Modes, ascend, points_per_step
from trialwise.stats.bayes.engine.target import Target, log_sum
from trialwise.stats.bayes.families import Normal
from trialwise.stats.hdi import subdivide

_MOST_CELLS, _DEGREES = 2**18, 5
"""The grid's size, and the degrees of freedom of the Student t within a cell."""


@dataclass(frozen=True)
class RoughAxis:
    """An axis along which the likelihood oscillates, or else rises and falls in steps."""

    axis: int
    turns: Array | None
    """The prior's probability below each turning point; None if they could not be resolved."""
    oscillates: bool


def scan_tail(target: Target, axis: int) -> float:
    """The share of the prior that a scan leaves out at each end."""
    return 1e-8 if target.axes[axis].bounds == 2 else 1e-5


@dataclass(frozen=True)
class Grid:
    """Cells between `edges` on the scanned `axes`, with the conditional mode of the rest in each.

    It is a component of a mixture: uniform within a cell, and a Student t in the rest.
    """

    axes: list[int]
    edges: list[Array]
    fits: Modes

    @cached_property
    def _free(self) -> Array:
        return np.setdiff1d(np.arange(self.fits.centres.shape[1]), self.axes)

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of cells along each scanned axis."""
        return tuple(len(edges) - 1 for edges in self.edges)

    @cached_property
    def _log_scales(self) -> Array:
        return np.asarray(np.linalg.slogdet(self.fits.frames[:, self._free])[1])

    @cached_property
    def profile(self) -> Array:
        """The log marginal density at each cell's centre, by Laplace's approximation."""
        logp = self.fits.logp + self._log_scales + len(self._free) * np.log(2 * np.pi) / 2
        return np.asarray(np.maximum(logp, -1e300).reshape(self.shape))

    @cached_property
    def log_volumes(self) -> Array:
        """The size of each cell."""
        return np.asarray(reduce(np.add.outer, [np.log(np.diff(edges)) for edges in self.edges]))

    @property
    def log_total(self) -> float:
        """The approximate log integral."""
        return float(log_sum((self.profile + self.log_volumes).ravel()))

    def neighbours(self, along: int) -> Array:
        """The profile in the cells before and after each, along one scanned axis."""
        at = np.arange(self.shape[along])
        return np.stack([self.profile.take(at + side, along, mode="clip") for side in (-1, 1)])

    @cached_property
    def _highest_beside(self) -> Array:
        return np.asarray(np.max([self.neighbours(i) for i in range(len(self.axes))], axis=(0, 1)))

    @cached_property
    def local_maxima(self) -> Array:
        """The cells that are no lower than their neighbours, highest first."""
        tops = np.flatnonzero(self.profile >= self._highest_beside - 0.01)
        return np.asarray(tops[np.argsort(-self.profile.flat[tops])])

    @property
    def is_jagged(self) -> bool:
        """Whether more than a few cells near the top are local maxima."""
        return bool((self.profile.flat[self.local_maxima] > self.profile.max() - 8).sum() > 3)

    @cached_property
    def _shares(self) -> Array:
        """Each cell's mass, with some for the cells beside a step and for those that are lower."""
        views = self.profile, np.maximum(self.profile, self._highest_beside), self.profile / 2
        masses = [special.softmax((logp + self.log_volumes).ravel()) for logp in views]
        return np.asarray(np.dot([0.8, 0.1, 0.09], masses) + 0.01 / self.profile.size)

    @cached_property
    def _inverses(self) -> Array:
        return np.asarray(np.linalg.inv(self.fits.frames[:, self._free]))

    def draw(self, uniform: Array) -> Array:
        below = np.append(0, self._shares.cumsum())
        cells = np.searchsorted(below[1:-1], uniform[:, 0])
        unused = ((uniform[:, 0] - below[cells]) / self._shares[cells]).clip(1e-9, 1 - 1e-9)
        noise = special.ndtri(uniform[:, 1 + self._free])
        noise *= np.sqrt(_DEGREES / special.chdtri(_DEGREES, unused))[:, None]
        z = self.fits.centres[cells] + np.einsum("sij,sj->si", self.fits.frames[cells], noise)
        positions = np.unravel_index(cells, self.shape)
        for axis, edges, at in zip(self.axes, self.edges, positions, strict=True):
            z[:, axis] = edges[at] + np.diff(edges)[at] * uniform[:, 1 + axis]
        return np.asarray(z)

    def logpdf(self, columns: Array, without: int | None = None) -> Array:
        """The log density, or its marginal `without` one coordinate that is not scanned."""
        pairs, free = list(zip(self.edges, columns[self.axes], strict=True)), len(self._free)
        cells = np.ravel_multi_index([np.searchsorted(e[1:-1], z) for e, z in pairs], self.shape)
        gaps, inverses = (
            (columns.T - self.fits.centres[cells])[:, self._free],
            self._inverses[cells],
        )
        white = np.einsum("sij,sj->si", inverses, gaps)
        own = np.log(self._shares[cells]) - self.log_volumes.flat[cells] - self._log_scales[cells]
        if without is not None:
            lost = inverses[..., np.searchsorted(self._free, without)]
            precision = (lost**2).sum(axis=1)
            white -= lost * ((white * lost).sum(axis=1) / precision)[:, None]
            own, free = own - np.log(precision) / 2, free - 1
        student = special.gammaln((_DEGREES + free) / 2) - special.gammaln(_DEGREES / 2)
        student -= free * np.log(_DEGREES * np.pi) / 2
        student -= (_DEGREES + free) * np.log1p((white**2).sum(axis=1) / _DEGREES) / 2
        inside = np.all([(z >= edges[0]) & (z <= edges[-1]) for edges, z in pairs], axis=0)
        return np.where(inside, own + student, -np.inf)

    def move(self, z: Array, steps: Array, rng: np.random.Generator) -> Array:
        return self.draw(rng.random((len(z), z.shape[1] + 1)))

    def proposal(self, target: Target) -> Mixture:
        """Itself, and twins in which one bounded coordinate ranges over its whole prior.

        A cell has one fit, but a phase that wraps round its bounds has mass at both.
        """
        bounded = [int(i) for i in self._free if target.axes[i].bounds == 2][:4]
        axes = (target.axes[i] for i in bounded)
        wide = (Normal(axis.prior_quantile(np.array(0.5)), 1.5 * axis.width) for axis in axes)
        twins = [_Redrawn(self, *pair) for pair in zip(bounded, wide, strict=True)]
        return Mixture([self, *twins], [3] + [1] * len(twins))


@dataclass(frozen=True)
class _Redrawn:
    """A grid in which the coordinate `axis` is independent of the rest, and follows `wide`."""

    grid: Grid
    axis: int
    wide: Normal

    def draw(self, uniform: Array) -> Array:
        z = self.grid.draw(uniform)
        spare = uniform[:, 1 + self.grid.axes[0]] * 2**12 % 1  # low digits, which decide nothing
        z[:, self.axis] = self.wide.ppf(spare.clip(1e-9))
        return z

    def logpdf(self, columns: Array) -> Any:
        return self.grid.logpdf(columns, self.axis) + self.wide.logpdf(columns[self.axis])

    def move(self, z: Array, steps: Array, rng: np.random.Generator) -> Array:
        return self.draw(rng.random((len(z), z.shape[1] + 1)))


def scan(target: Target, rough: list[RoughAxis], guesses: Array, hinted: bool) -> Grid | None:
    """The grid over the rough axes. Each cell's fit starts from the best of `guesses`.

    If it would be too large, steps are left to the sampler. Oscillation is refused, unless the
    user has `hinted` where to look.
    """
    axes = [one.axis for one in rough]
    edges = [_first_edges(target, one, len(rough)) for one in rough]
    count = int(np.prod([len(own) - 1.0 for own in edges]).clip(max=2**62))
    cost = len(guesses) + 4 * points_per_step(target.size - len(axes))
    names = [target.axes[one.axis].name for one in rough if one.oscillates]
    most = target.afford(min(_MOST_CELLS if names else 2**12, 2**25 // cost, count), 0.6, cost)
    if count > most or any(one.turns is None for one in rough):
        if names and not hinted:
            target.refuse(
                f"The likelihood has too many peaks along {' and '.join(names)} to scan"
                f"{' within max_evaluations' * bool(target.meter.budget)}, or it is noisy. Narrow "
                "the priors, keep a period away from zero, measure time from the middle of the "
                "data, or vouch for the right peak with hints=."
            )
        return None
    starts = np.broadcast_to(guesses, (count, *guesses.shape))
    grid = Grid(axes, edges, _fit(target, axes, _centres(edges), starts, None))
    for _ in range(8):
        for along in range(len(axes)):
            grid = _refined(target, grid, along)
    return grid


def _first_edges(target: Target, rough: RoughAxis, axes: int) -> Array:
    """An even grid through the prior, with three cells or more between two turning points."""
    shares = np.linspace(0, 1, (512 if axes == 1 else 48) + 1)
    if rough.oscillates and rough.turns is not None:
        thirds = subdivide(rough.turns, 3)
        gaps = np.diff(thirds)[np.searchsorted(thirds[1:-1], shares)]
        sparse = (gaps > shares[1]) | (shares < thirds[0]) | (shares > thirds[-1])
        shares = np.union1d(thirds, shares[sparse])
    tail = scan_tail(target, rough.axis)
    return np.unique(target.axes[rough.axis].prior_quantile(shares.clip(tail, 1 - tail)))


def _centres(edges: list[Array]) -> Array:
    middles = [(own[:-1] + own[1:]) / 2 for own in edges]
    return np.stack(np.meshgrid(*middles, indexing="ij"), axis=-1).reshape(-1, len(edges))


def _fit(
    target: Target, axes: list[int], centres: Array, starts: Array, frames: Array | None
) -> Modes:
    """The conditional mode in each cell, from the best of its `starts`."""
    frame = np.delete(target.first_frame(), axes, axis=1)
    frames = np.broadcast_to(frame, (len(centres), *frame.shape)) if frames is None else frames
    step, parts = 2**21 // (points_per_step(target.size) * target.size) + 1, []
    for rows in (slice(at, at + step) for at in range(0, len(centres), step)):
        z = starts[rows].copy()
        z[..., axes] = centres[rows, None]
        logp = target(z.reshape(-1, target.size)).reshape(z.shape[:2])
        best = Modes(z[np.arange(len(z)), logp.argmax(axis=1)], frames[rows], logp.max(axis=1))
        parts.append(ascend(target, best, target.strides, most=25, gain=0.3))
    return reduce(Modes.__add__, parts)


def _refined(target: Target, grid: Grid, along: int) -> Grid:
    """Cut in three, along one axis, the cells that are steep and could hold some of the mass."""
    slopes = abs(grid.neighbours(along) - grid.profile)
    # A cell could be as high as a neighbour, past a step, or hold a peak between two lower ones.
    beside = grid.neighbours(along).max(axis=0)
    peak = np.where(grid.profile >= beside, np.minimum(slopes.max(axis=0), 1e3) / 2, 0)
    ceiling = np.maximum(grid.profile + peak, beside) + grid.log_volumes
    matters = (slopes.max(axis=0) > 0.5) & (ceiling > grid.log_total - 9)
    split = matters.any(axis=tuple(i for i in range(len(grid.axes)) if i != along))
    old, parts = grid.edges[along], 1 + 2 * split
    parents = np.arange(grid.profile.size).reshape(grid.shape).repeat(parts, along).ravel()
    new = np.flatnonzero(np.bincount(parents)[parents] > 1)
    cost = 4 * points_per_step(target.size)
    if not 0 < len(new) <= target.afford(len(new), 0.3, cost) or len(parents) > 2 * _MOST_CELLS:
        return grid
    edges = grid.edges.copy()
    edges[along] = np.interp(np.arange(parts.sum() + 1), np.append(0, parts.cumsum()), old)
    fits = grid.fits[parents]
    found = _fit(target, grid.axes, _centres(edges)[new], fits.centres[new, None], fits.frames[new])
    fits.centres[new], fits.frames[new], fits.logp[new] = vars(found).values()
    return Grid(grid.axes, edges, fits)
