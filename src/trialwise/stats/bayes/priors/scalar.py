"""Priors that SciPy lacks, or cannot build from all of its distributions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.pipeline import Model, solve
from trialwise.stats.bayes.likelihoods import checked
from trialwise.stats.bayes.priors.dependent import typical_values
from trialwise.stats.bayes.results.marginals import marginal_of
from trialwise.stats.checks import numbers, require
from trialwise.stats.distributions import BREAKPOINT_QUANTILES, Distribution, Finite


@dataclass(frozen=True)
class PowerLaw(Distribution):
    """A density proportional to x ** power between two bounds, improper if that has no total."""

    power: float
    low: Any
    high: Any

    def _integral(self, x: Any) -> Any:
        with np.errstate(divide="ignore"):
            if self.power == -1:
                return np.log(x)
            return np.power(x, self.power + 1.0) / (self.power + 1)

    @cached_property
    def _total(self) -> Any:
        return self._integral(self.high) - self._integral(self.low)

    @cached_property
    def proper(self) -> bool:  # type: ignore[override]
        return not np.isinf(self._total).any()

    def _need_total(self) -> Any:
        if not self.proper:
            raise InputError(
                f"{self} is improper, so it has no probabilities. It can serve as a prior; "
                "for anything else, give it both bounds."
            )
        return self._total

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def logpdf(self, x: ArrayLike) -> Any:
        inside = np.minimum(np.maximum(x, self.low), self.high)
        log_density = -np.log(self._total if self.proper else 1)
        with np.errstate(divide="ignore"):
            log_density = log_density + self.power * np.log(inside) if self.power else log_density
        return np.where(inside == x, log_density, -np.inf)[()]

    def cdf(self, x: ArrayLike) -> Any:
        total = self._need_total()
        return (self._integral(np.clip(x, self.low, self.high)) - self._integral(self.low)) / total

    def ppf(self, q: ArrayLike) -> Any:
        q = np.asarray(q, float)
        level, rise = self._integral(self.low) + q * self._need_total(), self.power + 1
        with np.errstate(divide="ignore", invalid="ignore"):
            x = np.power(level * rise, 1 / rise) if rise else np.exp(level)
        return np.where((q >= 0) & (q <= 1), np.clip(x, self.low, self.high), np.nan)[()]

    def __repr__(self) -> str:
        name = {0.0: "flat(", -1.0: "log_flat("}.get(self.power, f"PowerLaw({self.power:g}, ")
        return f"{name}{'...' if np.ndim(self.low) else f'{self.low:g}, {self.high:g}'})"


def checked_bounds(low: Any, high: Any, least: float = -np.inf) -> tuple[Any, Any]:
    """Two numbers; or for a dependent prior two arrays, which are NaN where they cross."""
    low, high = least if low is None else low, np.inf if high is None else high
    if np.ndim(low) or np.ndim(high):
        return np.where(np.less(low, high), low, np.nan), np.where(np.less(low, high), high, np.nan)
    low, high = float(low), float(high)
    if not low < high:
        raise InputError(f"low is {low:g} and high is {high:g}, but low must be below high.")
    return low, high


def flat(low: ArrayLike | None = None, high: ArrayLike | None = None) -> Distribution:
    """The prior that favours no value. With a bound left out it is improper.

    Parameters
    ----------
    low, high
        The bounds. None leaves that side open.

    Returns
    -------
    Distribution
        A prior with constant density.

    Examples
    --------
    >>> float(flat(0, 4).pdf(1))
    0.25
    """
    return PowerLaw(0, *checked_bounds(low, high))


def log_flat(low: ArrayLike | None = None, high: ArrayLike | None = None) -> Distribution:
    """The prior 1 / x, which favours no scale. With a bound left out it is improper.

    Parameters
    ----------
    low, high
        The bounds, above 0. None leaves that side open.

    Returns
    -------
    Distribution
        A prior that is flat in the logarithm.

    Examples
    --------
    >>> round(log_flat(1, 100).median(), 6)
    10.0
    """
    ends = checked_bounds(low, high, 0.0)
    if (least := np.min(ends[0])) < 0:
        raise InputError(f"low is {least:g}, but a scale is positive. For any sign, use tw.flat.")
    return PowerLaw(-1, *ends)


def density(log_density: Callable[[Array], Any], support: tuple[Any, Any]) -> Distribution:
    """The distribution of one number with any density, which is normalised for you.

    Parameters
    ----------
    log_density
        The log of the density, up to a constant. It takes an array of values.
    support
        The least and greatest value, with None or inf for no end.

    Returns
    -------
    Distribution
        A distribution, to use as a prior or on its own.

    Examples
    --------
    >>> latitude = density(lambda b: np.log(np.cos(b)), (-np.pi / 2, np.pi / 2))
    >>> print(f"{latitude.cdf(np.pi / 6):.6f}")
    0.750000
    """
    if not callable(log_density) or np.shape(support) != (2,):
        raise InputError("Give tw.density a function and then its support, as (low, high).")
    priors = {"x": flat(*support)}
    try:
        function = checked(lambda x: log_density(x) + 0 * x, typical_values(priors))
        return marginal_of(solve(Model(priors, function)), 0)
    except InputError as error:
        raise InputError(f"The density cannot be normalised on {support}. {error}") from None


class Mixture(Distribution):
    """Continuous `parts` in proportions `weights`."""

    def __init__(self, parts: Sequence[Distribution], weights: Array) -> None:
        self.parts, self.weights = tuple(parts), weights / weights.sum()

    def support(self) -> tuple[float, float]:
        lows, highs = zip(*(part.support() for part in self.parts), strict=True)
        return min(lows), max(highs)

    def logpdf(self, x: ArrayLike) -> Any:
        pairs = zip(self.parts, np.log(self.weights), strict=True)
        return np.logaddexp.reduce([part.logpdf(x) + weight for part, weight in pairs])

    def cdf(self, x: ArrayLike) -> Any:
        return np.average([part.cdf(x) for part in self.parts], 0, self.weights)

    def sf(self, x: ArrayLike) -> Any:
        return np.average([part.sf(x) for part in self.parts], 0, self.weights)

    def rvs(self, size: Any = None, random_state: Any = None) -> Any:
        rng = np.random.default_rng(random_state)
        picked = np.asarray(rng.choice(len(self.parts), size, p=self.weights))
        draws = np.empty(picked.shape)
        for i, part in enumerate(self.parts):
            draws[picked == i] = part.rvs(int((picked == i).sum()), rng)
        return draws[()]

    def landmarks(self) -> Array:
        return np.unique(np.concatenate([part.landmarks() for part in self.parts]))

    def breakpoints(self) -> Array:
        marks = [part.ppf(BREAKPOINT_QUANTILES) for part in self.parts]
        return np.concatenate([*marks, *(part.breakpoints() for part in self.parts)])

    def mean(self) -> float:
        return sum(float(w) * p.mean() for w, p in zip(self.weights, self.parts, strict=True))

    def var(self) -> float:
        if not np.isfinite(mean := self.mean()):
            return np.inf
        return float(self.weights @ [p.var() + (p.mean() - mean) ** 2 for p in self.parts])


def mixture(distributions: Sequence[Any], weights: ArrayLike | None = None) -> Distribution:
    """One of several distributions, chosen in proportion to `weights` (equal if left out).

    Parameters
    ----------
    distributions
        The components: SciPy's distributions, or those of trialwise.
    weights
        A relative weight for each.

    Returns
    -------
    Distribution
        The mixture, to use as a prior or on its own.

    Examples
    --------
    >>> from scipy import stats
    >>> print(mixture([stats.norm(0, 1), stats.norm(20, 1)]).region(0.9))
    90% in [-1.644854, 1.644854] and [18.35515, 21.64485]
    """
    parts = [adapt(part, f"distributions[{i}]") for i, part in enumerate(distributions)]
    shares = np.ones(len(parts)) if weights is None else numbers("weights", weights)
    require("weights", shares, shares >= 0, "a weight cannot be negative")
    if len(shares) != len(parts) or not shares.any():
        raise InputError(
            f"There are {len(parts)} distributions and the weights are {shares.tolist()}. "
            "Give one weight each, not all zero."
        )
    parts, shares = [p for p, share in zip(parts, shares, strict=True) if share], shares[shares > 0]
    if improper := [part for part in parts if not part.proper]:
        raise InputError(f"{improper[0]} is improper, so it can have no weight. Give it bounds.")
    if all(part.discrete for part in parts):
        values, masses = zip(*(part.nodes() for part in parts), strict=True)
        weighted = [mass * share for mass, share in zip(masses, shares, strict=True)]
        return Finite(np.concatenate(values), np.concatenate(weighted))
    if any(part.discrete for part in parts):
        raise InputError(
            "Discrete and continuous distributions together have no density. Fit a model with "
            "each, and weigh the two with tw.compare_models."
        )
    return Mixture(parts, shares)
