"""Mixtures of many members of one family, whose parameters are arrays with a row for each."""

from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.bayes.families import Family
from trialwise.stats.distributions import Distribution, Finite, Seed, float_between
from trialwise.stats.hdi import Region


def select(members: Family, index: Any) -> Any:
    """The members at an index of their parameters."""
    parameters = np.broadcast_arrays(*(getattr(members, field.name) for field in fields(members)))
    return type(members)(*(parameter[index] for parameter in parameters))


def moments(members: Family, weights: Array) -> tuple[Any, Any]:
    """The mean and variance of the mixture in each column."""
    mean = weights @ members.mean()
    return mean, weights @ (members.var() + (members.mean() - mean) ** 2)


def quantiles(
    members: Family, weights: Array, q: Array, tolerance: float, upper: bool = False
) -> Array:
    """The value with mass `q` below it, or above it, for the mixture in each column.

    Newton's method on the log odds, bisecting where that would leave its bracket.
    """
    mean, variance = moments(members, weights)
    reach = np.sqrt(variance / np.minimum(q, 1 - q))  # Chebyshev's
    low, high = (np.clip(mean + side * reach, *members.support()) for side in (-1, 1))
    alike, sign = members.matching(mean, variance), -1 if upper else 1
    x, todo = alike.ppf(np.minimum(1 - q, 1 - 1e-16) if upper else q), np.arange(len(q))
    for _ in range(100):
        part, at = select(members, np.s_[:, todo]) if len(mean) > 1 else members, x[todo]
        with np.errstate(all="ignore"):
            mass = np.minimum(weights @ (part.sf(at) if upper else part.cdf(at)), 1)
            excess = sign * (special.logit(mass) - special.logit(q[todo]))
            step = at - excess * mass * (1 - mass) / (weights @ part.pdf(at))
        low[todo], high[todo] = np.where(excess < 0, (at, high[todo]), (low[todo], at))
        middle = float_between(low[todo], high[todo])
        done = (abs(excess) < tolerance) | (middle == high[todo])
        inside = (step > low[todo]) & (step < high[todo])
        x[todo] = np.where(inside, step, np.where(done, at, middle))
        if not (todo := todo[~done]).size:
            break
    return np.asarray(x)


def _average(method: Any, weights: Array, x: ArrayLike) -> Any:
    blocks = np.array_split(np.ravel(x), 1 + np.size(x) * len(weights) // 2**16)
    return np.concatenate([weights @ method(block) for block in blocks]).reshape(np.shape(x))[()]


def compound_counts(members: Any, weights: Array) -> Finite:
    """The mixture of a frozen SciPy distribution of counts, whose parameters are columns."""
    tail = np.minimum(1e-15 / weights, 0.4)[:, None]
    values = np.arange(members.ppf(tail).min(), members.isf(tail).max() + 1)
    return Finite(values, _average(members.pmf, weights, values))


class Compound(Distribution):
    """One continuous mixture, from members with vectors as parameters."""

    def __init__(self, members: Family, weights: Array) -> None:
        self.members = select(members, np.s_[:, None])
        self.weights, self._support = weights / weights.sum(), members.support()

    def support(self) -> tuple[float, float]:
        return self._support

    def pdf(self, x: ArrayLike) -> Any:
        with np.errstate(over="ignore"):
            return _average(self.members.pdf, self.weights, x)

    def logpdf(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return np.log(self.pdf(x))

    def cdf(self, x: ArrayLike) -> Any:
        return np.minimum(_average(self.members.cdf, self.weights, x), 1)

    def ppf(self, q: ArrayLike) -> Any:
        return self._invert(np.asarray(q, float), upper=False)

    def isf(self, q: ArrayLike) -> Any:
        return self._invert(np.asarray(q, float), upper=True)

    def _invert(self, q: Array, upper: bool) -> Any:
        x, inner = np.full(q.shape, np.nan), (q > 0) & (q < 1)
        x[q == upper], x[q == (not upper)] = self.support()
        x[inner] = quantiles(self.members, self.weights, q[inner], 1e-6, upper)
        return x[()]

    def rvs(self, size: int | tuple[int, ...] | None = None, random_state: Seed = None) -> Any:
        rng = np.random.default_rng(random_state)
        picked = rng.choice(len(self.weights), size, p=self.weights)
        return select(self.members, np.s_[picked, 0]).ppf(rng.random(size))

    def mean(self) -> float:
        return float(moments(self.members, self.weights)[0][0])

    def var(self) -> float:
        return float(moments(self.members, self.weights)[1][0])

    def _hdi(self, level: float) -> Region:
        """The HDI by Newton's method on ends of equal density, if it is one interval."""
        alike = self.members.matching(self.mean(), self.var())
        ends = np.array(alike.region(level).intervals[0])
        with np.errstate(all="ignore"):
            for _ in range(8):
                nudge = 1e-6 * (ends[1] - ends[0])
                logp, nudged = self.logpdf([ends, ends + nudge])
                densities, slopes = np.exp(logp), (nudged - logp) / nudge
                lack, gap = level - np.ptp(self.cdf(ends)), logp[1] - logp[0]
                step = lack * slopes[::-1] + gap * densities[::-1]
                step /= slopes[0] * densities[1] - slopes[1] * densities[0]
                ends += step
                if not abs(step).max() > nudge:
                    break
            if abs(step).max() <= nudge:
                others = np.append(
                    np.linspace(ends[0], ends[1], 30)[1:-1],
                    self.members.mean()[:: 1 + len(self.weights) // 300],
                )
                inside = (others > ends[0]) & (others < ends[1])
                if np.array_equal(self.logpdf(others) > logp[0], inside):
                    return Region([(float(ends[0]), float(ends[1]))], level)
        return super()._hdi(level)
