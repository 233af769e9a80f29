"""Adaptive Gauss-Lobatto quadrature in log space, of many integrands ("rows") at once.

A panel is split if its polynomial has not converged, or if its log values point to a peak
between the nodes. The range grows until the ends are negligible.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.axes import Axis

NODES = np.concatenate([[-1], np.sort(legendre.Legendre.basis(16).deriv().roots().real), [1]])
WEIGHTS = 2 / (16 * 17 * legendre.Legendre.basis(16)(NODES) ** 2)
"""With `NODES`, the Gauss-Lobatto rule of 17 points on [-1, 1]."""
SERIES = np.linalg.inv(legendre.legvander(NODES, 16)).T
"""Turns values at the nodes into Legendre coefficients."""
_SHARES = (NODES + 1) / 2
"""The nodes on [0, 1]."""


@dataclass(frozen=True)
class SinhMap:
    """z = centre + scale sinh(t), with a centre for each row: fine there, coarse in the tails."""

    axis: Axis
    centres: Array
    scale: float

    def z(self, rows: Any, t: Any) -> Any:
        """z for t."""
        return np.clip(self.centres[rows] + self.scale * np.sinh(t), *self.axis.limits)

    def t(self, rows: Any, z: Any) -> Any:
        """t for z."""
        return np.arcsinh((np.clip(z, *self.axis.limits) - self.centres[rows]) / self.scale)

    def log_slope(self, t: Any) -> Any:
        """log dz/dt."""
        return np.log(self.scale * np.cosh(t))

    def outward(self, rows: Any, t: Any, sign: Any) -> Any:
        """The next edge past t.

        Steps on a log scale are short, as few likelihoods are sound at 1e30.
        """
        z = self.z(rows, np.clip(t + sign * np.maximum(2, abs(t) / 2), -400, 400))
        if self.axis.bounds:
            start = self.z(rows, t)
            stride = np.maximum(7, abs(start - self.centres[rows]) / 3)
            z = np.clip(z, start - stride, start + stride)
        return self.t(rows, z)


@dataclass(frozen=True)
class Panels:
    """Pieces of the rows' ranges, in order, with the log integrand at each one's nodes."""

    rows: Array
    starts: Array
    stops: Array
    logp: Array
    log_totals: Array
    log_errors: Array
    log_beyond: Array
    """For each row, roughly what lies past its lower and its upper end."""

    @cached_property
    def nodes(self) -> Array:
        """The nodes of each panel."""
        return _nodes(self.starts, self.stops)

    @cached_property
    def _density(self) -> Array:
        totals = np.maximum(self.log_totals[self.rows, None], -1e308)
        density = np.exp(self.logp - totals) * (self.stops - self.starts)[:, None] / 2
        # A large log total has few digits to spare, and a mean far from zero needs them all.
        sums = np.maximum(np.bincount(self.rows, density @ WEIGHTS), 1e-300)
        return np.asarray(density / sums[self.rows, None])

    @cached_property
    def masses(self) -> Array:
        """Each node's share of its row."""
        return np.asarray(self._density * WEIGHTS)

    @cached_property
    def shares(self) -> Array:
        """Each panel's share of its row."""
        return np.asarray(self.masses.sum(axis=1))

    def local(self, panel: Array, t: Array) -> Any:
        """t on the scale of a panel, from -1 to 1."""
        return np.clip(2 * (t - self.starts[panel]) / (self.stops - self.starts)[panel] - 1, -1, 1)

    @cached_property
    def _integrals(self) -> Array:
        return np.asarray(legendre.legint((self._density @ SERIES).T, lbnd=-1))

    def part(self, panel: Array, local: Array) -> Any:
        """The share of a row that lies in a panel, up to a local position."""
        share = legendre.legval(local, self._integrals[:, panel], tensor=False)
        return np.clip(share, 0, self.shares[panel])

    def quantile(self, rows: Any, q: Array) -> Any:
        """The t below which each of `rows` has the share `q`."""
        below = np.append(0, self.shares.cumsum())
        first, last = np.searchsorted(self.rows, rows), np.searchsorted(self.rows, rows, "right")
        panel = np.clip(np.searchsorted(below, below[first] + q) - 1, first, last - 1)
        wanted = below[first] + q - below[panel]
        low, width = np.full(np.shape(panel), -1.0), 2.0
        integrals = self._integrals[:, panel]
        for _ in range(18):
            width /= 2
            low = low + width * (legendre.legval(low + width, integrals, tensor=False) < wanted)
        left, right = self.part(panel, low), self.part(panel, low + width)
        local = low + width * np.clip((wanted - left) / np.maximum(right - left, 1e-300), 0, 1)
        return self.starts[panel] + (self.stops - self.starts)[panel] * (local + 1) / 2


def _nodes(starts: Array, stops: Array) -> Array:
    return np.asarray(starts[:, None] + (stops - starts)[:, None] * _SHARES)


def integrate(
    log_f: Callable[[Array, Array], Array],
    stretch: SinhMap,
    breaks: Array,
    tolerance: float,
    floors: Array,
    most_panels: int,
) -> Panels:
    """Integrate exp(log_f(row, z)) over z, with edges at each row's `breaks` (NaN for none).

    The tolerance is relative to a row's total, or to its log floor if that is higher.
    """
    count = len(floors)
    new = _first_panels(stretch, breaks)
    table = np.empty((0, 7 + len(NODES)))
    for _ in range(200):
        rows, t = new[:, 0].astype(int), _nodes(new[:, 1], new[:, 2])
        z = stretch.z(rows[:, None], t).ravel()
        logp = log_f(rows.repeat(len(NODES)), z).reshape(t.shape) + stretch.log_slope(t)
        table = np.vstack([table, np.column_stack([new, *_panel_errors(logp, t), logp])])
        table = table[np.lexsort((table[:, 1], table[:, 0]))]
        rows, logp = table[:, 0].astype(int), table[:, 7:]
        starts, stops, log_masses, log_errors, hidden, cuts = table[:, 1:7].T
        first = np.searchsorted(rows, np.arange(count))
        last = np.append(first[1:], len(rows)) - 1
        totals = np.logaddexp.reduceat(log_masses, first)
        small = np.maximum(totals, floors) + np.log(tolerance)
        split = (np.maximum(log_errors, hidden) > small[rows]) & (stops - starts > 1e-14)
        tips = np.stack([logp[first, :2], logp[last, :-3:-1]])
        new = np.vstack(
            [
                np.column_stack([rows, starts, cuts])[split],
                np.column_stack([rows, cuts, stops])[split],
                _extend_range(stretch, np.stack([starts[first], stops[last]]), tips, small),
            ]
        )
        if not len(new) or len(table) > most_panels:
            break
        table = table[~split]
    errors = np.logaddexp.reduceat(
        np.where(split, np.maximum(log_errors, hidden), log_errors), first
    )
    return Panels(rows, starts, stops, logp, totals, errors, tips[..., 0].T)


def _first_panels(stretch: SinhMap, breaks: Array) -> Array:
    """(row, start, stop) of two panels on each side of the centre, cut at the breaks."""
    rows, signs = np.arange(len(stretch.centres))[:, None], np.array([-1, 1])
    near = stretch.outward(rows, 0, signs)
    edges = [0 * rows, near, stretch.outward(rows, near, signs)]
    edges += [stretch.t(rows, breaks), stretch.t(rows, stretch.axis.breakpoints)]
    t = np.sort(np.hstack(edges), axis=1)
    panels = np.stack(np.broadcast_arrays(rows, t[:, :-1], t[:, 1:]), axis=-1)
    kept = t[:, 1:] > t[:, :-1]
    kept[:, 0] |= ~kept.any(axis=1)  # a row too far out for floats to resolve gets an empty one
    return np.asarray(panels[kept])


def _extend_range(stretch: SinhMap, ends: Array, tips: Array, small: Array) -> Array:
    """New panels past the ends where the integrand is not negligible, or is not falling."""
    end, before = tips[..., 0], tips[..., 1]
    side, rows = np.nonzero((end > small - 3) | ((end >= before) & (end > -np.inf)))
    old = ends[side, rows]
    new = stretch.outward(rows, old, 2 * side - 1)
    panels = np.column_stack([rows, np.minimum(old, new), np.maximum(old, new)])
    return np.asarray(panels[abs(new - old) > 1e-9])


def _panel_errors(logp: Array, t: Array) -> tuple[Array, Array, Array, Array]:
    """Each panel's log mass, log error and log hidden mass, and where to split it."""
    top = np.maximum(logp.max(axis=1), -1e308)
    with np.errstate(all="ignore"):
        values = np.exp(logp - top[:, None])
        log_width = np.log(t[:, -1] - t[:, 0])
        series = abs(values @ SERIES)
        tail, middle = series[:, -2:].sum(axis=1), series[:, 7:9].sum(axis=1)
        # The rule is exact to twice the degree, which helps if the coefficients are falling.
        error = tail * np.fmin(np.maximum(10 * tail / middle, 0.01), 1)
        log_mass = top + log_width + np.log(values @ WEIGHTS / 2)
        log_error = top + log_width + np.log(error)

        steps = np.diff(logp, axis=1)
        rise, fall = steps[:, :-1], -steps[:, 1:]
        drop = np.where((rise >= 0) & (fall >= 0), np.maximum(rise, fall), 0)
        # A peak between an end and the next node shows as an end lower than the trend.
        for at, outer, inner in ((0, -rise[:, 0], fall[:, 0]), (-1, -fall[:, -1], rise[:, -1])):
            drop[:, at] = np.where((outer > 0) & (inner > 5 * outer), inner, drop[:, at])
        ceilings = np.where((drop > 1.5) & (drop < 1e300), logp[:, 1:-1] + 20 * drop, -np.inf)
    hidden = ceilings.max(axis=1) + log_width

    live = values > 1e-12
    past_live, before_live = len(NODES) - live[:, ::-1].argmax(axis=1), live.argmax(axis=1) - 1
    cut = np.where(past_live < 8, past_live, np.maximum(before_live, 8))
    cut = np.where(hidden > -np.inf, ceilings.argmax(axis=1) + 1, cut)
    return log_mass, log_error, hidden, t[np.arange(len(t)), cut]
