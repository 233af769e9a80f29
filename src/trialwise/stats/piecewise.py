"""The distribution that a histogram draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution


class PiecewiseUniform(Distribution):
    """`masses` spread evenly between `edges`. Bins are closed on the left, and the last on both."""

    def __init__(self, edges: Array, masses: Array) -> None:
        self.edges, self.masses = edges, masses
        self._below = np.append(0, masses.cumsum() / masses.cumsum()[-1])

    def support(self) -> tuple[float, float]:
        return float(self.edges[0]), float(self.edges[-1])

    def pdf(self, x: ArrayLike) -> Any:
        x = np.asarray(x, float)
        heights = (self.masses / np.diff(self.edges))[self.edges[1:-1].searchsorted(x, "right")]
        inside = (x >= self.edges[0]) & (x <= self.edges[-1])
        return np.where(np.isnan(x), x, heights * inside)[()]

    def logpdf(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        return np.interp(np.asarray(x, float), self.edges, self._below)

    def ppf(self, q: ArrayLike) -> Any:
        return np.interp(np.asarray(q, float), self._below, self.edges, np.nan, np.nan)

    def landmarks(self) -> Array:
        return self.edges

    def mode(self) -> float:
        top = np.argmax(self.masses / np.diff(self.edges))
        return float(self.edges[top : top + 2].mean())
