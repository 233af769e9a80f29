"""The distribution that adaptive quadrature leaves behind."""

from functools import cached_property
from typing import Any

import numpy as np
from numpy.polynomial import legendre
from numpy.typing import ArrayLike

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.axes import Stretch
from trialwise.stats.bayes.panels import SERIES, Panels
from trialwise.stats.distributions import Distribution
from trialwise.stats.hdi import Curve


class Tabulated(Distribution):
    """One row of panels, normalised.

    The log density is interpolated where that is good to `tolerance`. Elsewhere it comes from
    `exact`, the unnormalised log density of z, so the far tails are right for a later update.
    """

    def __init__(self, panels: Panels, stretch: Stretch, exact: Curve, tolerance: float) -> None:
        self._panels, self._stretch, self._exact = panels, stretch, exact
        self._axis = stretch.axis
        self._series = (np.maximum(panels.heights, -1e100) @ SERIES).T
        converged = abs(self._series[-2:]).sum(axis=0) < tolerance
        self._smooth = converged & (panels.heights.min(axis=1) > panels.log_totals[0] - 60)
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
        heights = legendre.legval(local, self._series[:, panel], tensor=False)
        heights -= self._stretch.log_slope(t)
        inside = (flat >= self._axis.low) & (flat <= self._axis.high)
        rough = inside & ~(self._smooth[panel] & (abs(local) < 1))
        if rough.any():
            heights[rough] = self._exact(self._axis.free(flat[rough]))
        heights -= self._panels.log_totals[0] + self._axis.log_slope(flat)
        return np.where(inside, heights, -np.inf).reshape(np.shape(x))[()]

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
