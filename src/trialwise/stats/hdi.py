"""Highest-density regions and modes, of any density or set of masses."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats.arrays import Array

Curve: TypeAlias = Callable[[Array], Array]


@dataclass(frozen=True)
class Region(Printed):
    """A credible region: a union of intervals. `x in region` tells whether it holds a value."""

    intervals: list[tuple[float, float]]
    mass: float
    """The probability inside. For discrete values it may exceed the level asked for."""
    values: list[float] | None = None
    """Every value inside, if they are discrete."""

    def __contains__(self, x: float) -> bool:
        if self.values is not None:
            return x in self.values
        return any(low <= x <= high for low, high in self.intervals)

    @property
    def digits(self) -> int:
        """How many digits to show: seven, or enough to tell the ends of an interval apart."""
        ratios = [abs(high) / (high - low) for low, high in self.intervals if low < high < np.inf]
        return min(int(np.log10(max([1e3, *ratios]))) + 4, 17)

    def __str__(self) -> str:
        digits = self.digits
        pieces = " and ".join(f"[{a:.{digits}g}, {b:.{digits}g}]" for a, b in self.intervals)
        if len(self.intervals) > 8:
            low, high = self.intervals[0][0], self.intervals[-1][1]
            pieces = f"{len(self.intervals)} ranges from {low:.7g} to {high:.7g}"
        return f"{100 * self.mass:.4g}% in {pieces}"


def check_region(level: float, kind: str = "hdi") -> None:
    """Refuse a level or kind of region that does not exist."""
    if not 0 < level < 1:
        raise InputError(f"level is {level}, but must lie between 0 and 1. For 95%, give 0.95.")
    if kind not in ("hdi", "eti"):
        raise InputError(f"kind is {kind!r}. Give 'hdi' (highest density) or 'eti' (equal tails).")


def subdivide(points: Array, parts: int) -> Array:
    """Sorted points, with each gap cut into equal parts."""
    inner = points[:-1, None] + np.diff(points)[:, None] * np.arange(parts) / parts
    return np.unique(np.append(inner, points[-1]))


def densest_intervals(logpdf: Curve, cdf: Curve, edges: Array, level: float) -> Region:
    """Take the densest cells up to `level`, and split those on the border until they vanish.

    This needs no root of the density, so jumps, plateaus and poles are no special cases.
    """
    below, logp = cdf(edges), logpdf((edges[:-1] + edges[1:]) / 2)
    for _ in range(100):
        mass = np.maximum(np.diff(below), 0)
        off_centre = abs(below[:-1] + below[1:] - 1)  # breaks ties on a plateau
        order = np.lexsort((off_centre, -logp.round(11)))
        inside = np.zeros(len(mass) + 2, bool)
        inside[1 + order[: np.searchsorted(mass[order].cumsum(), level) + 1]] = True
        border = inside[1:] != inside[:-1]
        roomy = np.diff(edges) > 64 * np.spacing(abs(edges[1:]))
        split = np.flatnonzero((border[:-1] | border[1:]) & (mass > 1e-11) & roomy)
        if not split.size:
            break
        cuts = np.linspace(edges[split], edges[split + 1], 17, axis=1)
        finer = logpdf(((cuts[:, :-1] + cuts[:, 1:]) / 2).ravel()).reshape(-1, 16)
        logp[split] = finer[:, 0]
        places, new = np.repeat(split + 1, 15), cuts[:, 1:-1].ravel()
        logp = np.insert(logp, places, finer[:, 1:].ravel())
        edges, below = np.insert(edges, places, new), np.insert(below, places, cdf(new))
    return Region(_without_slivers(edges[border], below[border]), level)


def _without_slivers(ends: Array, below: Array) -> list[tuple[float, float]]:
    """Drop the intervals, and close the gaps, that come only from rounding in the density."""
    while len(ends) > 2:
        widths, masses = np.diff(ends), np.diff(below)
        slivers = np.flatnonzero((masses < 1e-7) & (widths < 1e-5 * widths[::2].max()))
        if not slivers.size:
            break
        pair = slivers[widths[slivers].argmin()] + np.arange(2)
        ends, below = np.delete(ends, pair), np.delete(below, pair)
    return [(low, high) for low, high in ends.reshape(-1, 2).tolist()]


def discrete_region(values: Array, masses: Array, level: float, kind: str) -> Region:
    """The fewest sorted `values` that hold `level`, or those between its equal tails."""
    slack = 1e-12  # so that rounding in a sum does not add a value
    if kind == "hdi":
        order = np.argsort(-masses, kind="stable")
        chosen = np.sort(order[: np.searchsorted(masses[order].cumsum(), level - slack) + 1])
    else:
        tail = (1 - level) / 2
        first, last = np.searchsorted(masses.cumsum(), [tail + slack, 1 - tail - slack])
        chosen = np.arange(first, min(last + 1, len(values)))
    kept = values[chosen]
    whole = np.array_equal(values, np.round(values))
    steps = np.diff(kept if whole and kind == "hdi" else chosen)
    runs = np.split(kept, np.flatnonzero(steps > 1) + 1)
    intervals = [(float(run[0]), float(run[-1])) for run in runs]
    listed = [int(value) for value in kept] if whole else kept.tolist()
    return Region(intervals, min(float(masses[chosen].sum()), 1.0), listed)


def highest_point(logpdf: Curve, points: Array) -> float:
    """Zoom in on the highest few local maxima of a grid. On a plateau, give its middle."""
    logp = logpdf(points)
    if (plateau := points[logp == logp.max()]).size > 4:
        return float(plateau[len(plateau) // 2])
    padded = np.pad(logp, 1, constant_values=-np.inf)
    peaks = np.flatnonzero((logp >= padded[:-2]) & (logp >= padded[2:]))
    peaks = peaks[np.argsort(-logp[peaks])[:4]]
    low, high = points[np.maximum(peaks - 1, 0)], points[np.minimum(peaks + 1, len(points) - 1)]
    rows = np.arange(len(peaks))
    for _ in range(8):
        grid = np.linspace(low, high, 17, axis=1)
        finer = logpdf(grid.ravel()).reshape(grid.shape)
        best = finer.argmax(axis=1)
        low, high = grid[rows, np.maximum(best - 1, 0)], grid[rows, np.minimum(best + 1, 16)]
    found = grid.flat[finer.argmax()] if finer.max() > logp.max() else points[logp.argmax()]
    return float(found)
