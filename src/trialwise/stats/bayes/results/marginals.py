"""The distribution of one parameter, from quadrature, from a scan or from weighted draws."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.checks import Solution
from trialwise.stats.bayes.engine.panels import SERIES, Panels, SinhMap
from trialwise.stats.bayes.engine.quadrature import Quadrature
from trialwise.stats.bayes.likelihoods import PickledByValue
from trialwise.stats.bayes.results.sampled import Sampled
from trialwise.stats.distributions import Distribution, Finite
from trialwise.stats.hdi import Curve
from trialwise.stats.piecewise import PiecewiseUniform

KNOT_PENALTY = 3.0
"""The log-likelihood that a knot must gain, in a spline through the draws of a sampler."""


def marginal_of(solution: Solution, index: int) -> Distribution:
    """The distribution of the number that one axis stands for."""
    if isinstance(solution, Quadrature):
        return Tabulated(*solution.marginal(index))
    (z, weights), axis = solution.nodes(), solution.target.axes[index]
    x, grid = axis.value(z[:, index]), getattr(solution, "grid", None)
    if grid and index in grid.axes and grid.is_jagged:  # too many peaks or steps for a spline
        edges = axis.value(grid.edges[grid.axes.index(index)])
        return Histogram(x, weights, np.union1d(edges, [x.min(), x.max()]))
    return Sampled(x, weights, (axis.low, axis.high), KNOT_PENALTY)


class Marginals(PickledByValue, Sequence[Distribution]):
    """The distributions of a vector's elements, each made when it is first asked for."""

    def __init__(self, make: Callable[[int], Distribution], size: int) -> None:
        self._make, self._size, self._made = make, size, dict[int, Distribution]()

    def __len__(self) -> int:
        return self._size

    def __getitem__(self, index: Any) -> Any:
        at = range(self._size)[index]
        if isinstance(at, range):
            return [self[i] for i in at]
        if at not in self._made:
            self._made[at] = self._make(at)
        return self._made[at]

    def mean(self) -> Array:
        """The mean of each element."""
        return np.array([one.mean() for one in self])

    def std(self) -> Array:
        """The standard deviation of each element."""
        return np.array([one.std() for one in self])

    def median(self) -> Array:
        """The median of each element."""
        return np.array([one.median() for one in self])

    def __repr__(self) -> str:
        return "\n".join(f"[{i}] {one.summary()}" for i, one in enumerate(self))


class Histogram(PiecewiseUniform):
    """Weighted draws, spread evenly within bins. Moments come from the draws themselves."""

    def __init__(self, draws: Array, weights: Array, edges: Array) -> None:
        masses = np.bincount(np.searchsorted(edges[1:-1], draws), weights, len(edges) - 1)
        super().__init__(edges, masses / masses.sum())
        self._draws = Finite(draws, weights)

    def expect(self, function: Any) -> float:
        return float(self._draws.masses @ function(self._draws.values))


class Tabulated(Distribution):
    """One row of panels, normalised.

    The log density is interpolated where that is good to `tolerance`. Elsewhere it comes from
    `exact`, the unnormalised log density of z, so the far tails are right for a later update.
    """

    def __init__(self, panels: Panels, stretch: SinhMap, exact: Curve, tolerance: float) -> None:
        self._panels, self._stretch, self._exact = panels, stretch, exact
        self._axis = stretch.axis
        self._series = (np.maximum(panels.logp, -1e100) @ SERIES).T
        converged = abs(self._series[-2:]).sum(axis=0) < tolerance
        self._smooth = converged & (panels.logp.min(axis=1) > panels.log_totals[0] - 60)
        self._below = np.append(0, panels.shares.cumsum())
        self._above = np.append(panels.shares[::-1].cumsum()[::-1], 0)

    def _locate(self, x: ArrayLike) -> tuple[Array, Array, Array]:
        t = self._stretch.t(0, self._axis.free(np.ravel(x).astype(float)))
        panel = np.searchsorted(self._panels.starts[1:], t, "right")
        return t, panel, self._panels.local(panel, t)

    def support(self) -> tuple[float, float]:
        return self._axis.low, self._axis.high

    def logpdf(self, x: ArrayLike) -> Any:
        flat, (t, panel, local) = np.ravel(x).astype(float), self._locate(x)
        logp = legendre.legval(local, self._series[:, panel], tensor=False)
        logp -= self._stretch.log_slope(t)
        inside = (flat >= self._axis.low) & (flat <= self._axis.high)
        rough = inside & ~(self._smooth[panel] & (abs(local) < 1))
        if rough.any():
            logp[rough] = self._exact(self._axis.free(flat[rough]))
        logp -= self._panels.log_totals[0] + self._axis.log_slope(flat)
        return np.where(inside, logp, -np.inf).reshape(np.shape(x))[()]

    def cdf(self, x: ArrayLike) -> Any:
        _, panel, local = self._locate(x)
        below = self._below[panel] + self._panels.part(panel, local)
        return np.minimum(below, 1).reshape(np.shape(x))[()]

    def sf(self, x: ArrayLike) -> Any:
        _, panel, local = self._locate(x)
        above = self._above[panel] - self._panels.part(panel, local)
        return np.clip(above, 0, 1).reshape(np.shape(x))[()]

    def ppf(self, q: ArrayLike) -> Any:
        q = np.asarray(q, float)
        x = self._axis.value(self._stretch.z(0, self._panels.quantile(0, q)))
        return np.select([q == 0, q == 1, (q > 0) & (q < 1)], [*self.support(), x], np.nan)[()]

    def isf(self, q: ArrayLike) -> Any:
        return self.ppf(1 - np.asarray(q))

    def nodes(self) -> tuple[Array, Array]:
        points = self._axis.value(self._stretch.z(0, self._panels.nodes))
        return points.ravel(), self._panels.masses.ravel()

    @cached_property
    def _landmarks(self) -> Array:
        points, masses = self.nodes()
        held = np.flatnonzero(np.minimum(masses.cumsum(), masses[::-1].cumsum()[::-1]) > 1e-15)
        points = np.append(points[max(held[0] - 1, 0) : held[-1] + 2], self.support())
        return np.unique(points[np.isfinite(points)])
