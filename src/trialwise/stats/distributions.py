"""The interface of every distribution of one number, and the distribution of listed values."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.showing import Printed
from trialwise.stats import hdi
from trialwise.stats.arrays import Array
from trialwise.stats.hdi import Region

Seed = int | np.random.Generator | None
TAILS = np.concatenate([np.logspace(-15, -2, 27), np.linspace(0.02, 0.5, 25)])
"""The tail probabilities at which a distribution has landmarks."""
BREAKPOINT_QUANTILES = (1e-12, 0.5, 1 - 1e-12)
"""The quantiles that mark out one part of a mixture."""
MOST_VALUES = 2**22
"""The most terms in a sum over discrete values."""


class Distribution(Printed, ABC):
    """A distribution of one number, with SciPy's method names plus `mode` and `region`.

    A subclass gives `support`, `logpdf` and `cdf`; the rest follows from those, and may be
    overridden by closed forms. If it is discrete, `pdf` is the probability of a value.
    """

    discrete = False
    proper = True

    @abstractmethod
    def support(self) -> tuple[float, float]:
        """The least and greatest possible value."""

    @abstractmethod
    def logpdf(self, x: ArrayLike) -> Any:
        """The log density, which is -inf outside the support."""

    @abstractmethod
    def cdf(self, x: ArrayLike) -> Any:
        """The probability of `x` or less."""

    def pdf(self, x: ArrayLike) -> Any:
        """The density."""
        return np.exp(self.logpdf(x))

    def pmf(self, x: ArrayLike) -> Any:
        """The probability of exactly `x`."""
        return self.pdf(x) if self.discrete else np.zeros(np.shape(x))[()]

    def sf(self, x: ArrayLike) -> Any:
        """The probability of more than `x`."""
        return 1 - self.cdf(x)

    def ppf(self, q: ArrayLike) -> Any:
        """The least value with probability `q` at or below it."""
        return self._quantile(np.asarray(q, float), lambda x: self.cdf(x) >= q, 0)

    def isf(self, q: ArrayLike) -> Any:
        """The least value with at most probability `q` above it."""
        return self._quantile(np.asarray(q, float), lambda x: self.sf(x) <= q, 1)

    def _quantile(self, q: Array, reached: Callable[[Array], Array], at_low: int) -> Any:
        """Bisect the floats in their own order, which takes 64 steps at any scale."""
        ends = self.support()
        low, high = (
            np.full(q.shape, np.nextafter(ends[0], -np.inf)),
            np.full(q.shape, ends[1], float),
        )
        with np.errstate(all="ignore"):
            for _ in range(64):
                past = reached(middle := float_between(low, high))
                low, high = np.where(past, low, middle), np.where(past, middle, high)
        cases = [q == at_low, q == 1 - at_low, (q > 0) & (q < 1)]
        return np.select(cases, [*ends, high], np.nan)[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Any:
        """Random draws."""
        return self.ppf(np.random.default_rng(random_state).random(size))

    def landmarks(self) -> Array:
        """Sorted finite points that span the mass, with a smooth, simple density between them."""
        return self._landmarks

    @cached_property
    def _landmarks(self) -> Array:
        with np.errstate(all="ignore"):
            points = np.concatenate([self.support(), self.ppf(TAILS), self.isf(TAILS[:-1])])
        return np.unique(points[np.isfinite(points)])

    def breakpoints(self) -> Array:
        """Points at which quadrature must split, so that no light part of a mixture is missed."""
        return np.empty(0)

    def known_range(self) -> tuple[float, float]:
        """Where the density is known. Outside, it only continues a fit."""
        return -np.inf, np.inf

    def nodes(self) -> tuple[Array, Array]:
        """Sorted points and masses that turn expectations into sums: its values, if discrete."""
        if self.discrete:
            return self._values()
        edges = self.landmarks()
        unit, weights = np.polynomial.legendre.leggauss(8)
        points = edges[:-1, None] + np.diff(edges)[:, None] * (unit + 1) / 2
        shares = weights * np.clip(self.pdf(points), 1e-300, 1e300)
        # Each cell gets its exact mass, which tames a pole.
        below, above = self.cdf(edges), self.sf(edges)
        cells = np.maximum(np.where(below[1:] < 0.5, np.diff(below), -np.diff(above)), 0)
        cells[[0, -1]] += below[0], above[-1]
        masses = shares / shares.sum(axis=1, keepdims=True) * cells[:, None]
        return points.ravel(), masses.ravel() / masses.sum()

    def bulk(self) -> Array:
        """The values of a discrete distribution, without most of an endless, heavy tail."""
        return self._values(1e-2, 256)[0] if np.isinf(self.support()).any() else self.nodes()[0]

    def _values(self, spare: float = 1e-6, far: int = MOST_VALUES) -> tuple[Array, Array]:
        """Values and masses out to where those vanish, or `far` out if only `spare` is left."""
        (low, high), middle, reach = self.support(), float(self.ppf(0.5)), 32
        while True:
            values = np.arange(max(low, middle - reach), min(high, middle + reach) + 1)
            masses = self.pdf(values)
            missing, outer = 1 - masses.sum(), masses[abs(values - middle) > reach * 0.9].sum()
            if (missing < 1e-6 and outer < 1e-15) or (missing < spare and reach >= far):
                return values, masses / masses.sum()
            if reach >= MOST_VALUES:
                raise InputError(
                    f"{self} spreads over more than {2 * MOST_VALUES:,} values. "
                    "Bound it with tw.truncate, or use a continuous distribution."
                )
            reach *= 2

    def expect(self, function: Callable[[Array], Array]) -> float:
        """The mean of a vectorised function: infinite or NaN if the tails are too heavy for one."""
        points, masses = self.nodes()
        with np.errstate(over="ignore", invalid="ignore"):
            terms = np.where(masses > 0, masses * function(points), 0)
        total = float(terms.sum())
        for end, inward in zip(self.support(), (1, -1), strict=True):
            far = terms[::inward][masses[::inward].cumsum() < 1e-9].sum()
            if np.isinf(end) and abs(far) > 0.03 * abs(terms).sum():
                total += float(np.copysign(np.inf, far))
        return total

    def mean(self) -> float:
        """The mean."""
        return self.expect(lambda x: x)

    def var(self) -> float:
        """The variance."""
        mean = self.mean()
        return self.expect(lambda x: (x - mean) ** 2) if np.isfinite(mean) else np.inf

    def std(self) -> float:
        """The standard deviation."""
        return float(np.sqrt(self.var()))

    def median(self) -> float:
        """The median."""
        return float(self.ppf(0.5))

    def mode(self) -> float:
        """Where the density is highest."""
        if self.discrete:
            values, masses = self.nodes()
            return float(values[masses.argmax()])
        return hdi.highest_point(self.logpdf, hdi.subdivide(self.landmarks(), 3))

    def region(self, level: float = 0.95, kind: str = "hdi") -> Region:
        """The smallest region that holds `level` ("hdi"), or the one with equal tails ("eti")."""
        hdi.check_region(level, kind)
        if self.discrete:
            return hdi.discrete_region(*self.nodes(), level, kind)
        if kind == "hdi":
            return self._hdi(level)
        low, high = self.ppf([(1 - level) / 2, (1 + level) / 2]).tolist()
        return Region([(low, high)], level)

    def _hdi(self, level: float) -> Region:
        edges = hdi.subdivide(self.landmarks(), 2)
        return hdi.densest_intervals(self.logpdf, self.cdf, edges, level)

    def summary(self) -> str:
        """The mean, standard deviation and 95% region, as a line of text."""
        region = self.region()
        return f"mean {self.mean():.{region.digits - 1}g}, sd {self.std():.4g}, {region}"

    def __repr__(self) -> str:
        return f"{type(self).__name__}(mean={self.mean():.6g}, std={self.std():.6g})"


def float_between(low: Array, high: Array) -> Array:
    """The float with as many floats below it, down to `low`, as above it, up to `high`."""
    low, high = _order(low.view(np.int64)), _order(high.view(np.int64))
    return np.asarray(_order((low >> 1) + (high >> 1) + ((low | high) & 1)).view(float) + 0.0)


def _order(bits: Any) -> Array:
    """Swap the bits of floats with integers that sort as the floats do."""
    return np.asarray(bits ^ ((bits >> 63) & np.int64(2**63 - 1)))


class Finite(Distribution):
    """Listed values and their relative masses. One value alone is a point mass."""

    discrete = True

    def __init__(self, values: ArrayLike, masses: ArrayLike) -> None:
        self.values, position = np.unique(np.asarray(values, float), return_inverse=True)
        summed = np.bincount(position, np.asarray(masses, float))
        self.masses = summed / summed.sum()
        self._below = np.append(0, np.minimum(self.masses.cumsum(), 1))
        self._below[-1] = 1

    def support(self) -> tuple[float, float]:
        return float(self.values[0]), float(self.values[-1])

    def pdf(self, x: ArrayLike) -> Any:
        at = np.minimum(np.searchsorted(self.values, np.asarray(x)), len(self.values) - 1)
        return self.masses[at] * (self.values[at] == x)

    def logpdf(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        return self._below[np.searchsorted(self.values, np.asarray(x), "right")]

    def ppf(self, q: ArrayLike) -> Any:
        q = np.asarray(q, float)
        found = self.values[np.searchsorted(self._below[1:-1], q)]
        return np.where((q >= 0) & (q <= 1), found, np.nan)[()]

    def nodes(self) -> tuple[Array, Array]:
        return self.values, self.masses
