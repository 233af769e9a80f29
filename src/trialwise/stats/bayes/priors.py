"""Priors that SciPy lacks, or cannot build from all of its distributions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.pipeline import Model, solve
from trialwise.stats.bayes.likelihoods import Likelihood, checked
from trialwise.stats.bayes.marginals import marginal_of
from trialwise.stats.bayes.structured import typical_values
from trialwise.stats.checks import numbers, require
from trialwise.stats.distributions import SEAMS, Distribution, Finite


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
        height = -np.log(self._total if self.proper else 1)
        with np.errstate(divide="ignore"):
            height = height + self.power * np.log(inside) if self.power else height
        return np.where(inside == x, height, -np.inf)[()]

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


def _bounds(low: Any, high: Any, least: float = -np.inf) -> tuple[Any, Any]:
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

    Examples
    --------
    >>> float(flat(0, 4).pdf(1))
    0.25
    """
    return PowerLaw(0, *_bounds(low, high))


def log_flat(low: ArrayLike | None = None, high: ArrayLike | None = None) -> Distribution:
    """The prior 1 / x, which favours no scale. With a bound left out it is improper.

    Examples
    --------
    >>> round(log_flat(1, 100).median(), 6)
    10.0
    """
    ends = _bounds(low, high, 0.0)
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


class Truncated(Distribution):
    """A continuous distribution between bounds that keep a fair part of it."""

    def __init__(self, whole: Distribution, low: Any, high: Any) -> None:
        self.whole, self.low, self.high = whole, low, high
        self._below, self._above = whole.cdf(low), whole.sf(high)
        # Taken from the nearer end, so that a range in a tail keeps its digits.
        upper = self._below > 0.5
        self.mass = np.where(upper, whole.sf(low) - self._above, whole.cdf(high) - self._below)[()]

    def support(self) -> tuple[float, float]:
        return self.low, self.high

    def logpdf(self, x: ArrayLike) -> Any:
        inside = np.clip(x, self.low, self.high) == x
        return np.where(inside, self.whole.logpdf(x) - np.log(self.mass), -np.inf)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return np.clip((self.whole.cdf(x) - self._below) / self.mass, 0, 1)

    def sf(self, x: ArrayLike) -> Any:
        return np.clip((self.whole.sf(x) - self._above) / self.mass, 0, 1)

    def ppf(self, q: ArrayLike) -> Any:
        x = self.whole.ppf(self._below + self.mass * np.asarray(q))
        if np.any(upper := self._below > 0.5):
            x = np.where(upper, self.isf(np.subtract(1, q)), x)
        return np.clip(x, self.low, self.high)

    def isf(self, q: ArrayLike) -> Any:
        return np.clip(self.whole.isf(self._above + self.mass * np.asarray(q)), self.low, self.high)

    def seams(self) -> Array:
        return self.whole.seams()

    def known_range(self) -> tuple[float, float]:
        return self.whole.known_range()

    def landmarks(self) -> Array:
        return np.union1d(super().landmarks(), self.whole.landmarks().clip(self.low, self.high))


def truncate(
    distribution: Any, low: float | None = None, high: float | None = None
) -> Distribution:
    """A distribution given that its value is from `low` to `high`, however unlikely that is.

    Far in a tail, where the CDF has no digits left, the log density is integrated instead.

    Examples
    --------
    >>> from scipy import stats
    >>> round(truncate(stats.norm(0, 1), 50).mean(), 6)
    50.019984
    """
    whole, asked = adapt(distribution, arrays=True), _bounds(low, high)
    if np.ndim(asked[0]) or np.ndim(whole.support()[0]):
        least, most = whole.support()
        return Truncated(whole, np.maximum(asked[0], least), np.minimum(asked[1], most))
    low, high = max(asked[0], whole.support()[0]), min(asked[1], whole.support()[1])
    if (low, high) == whole.support():
        return whole
    empty = InputError(f"{whole} has no probability from {asked[0]:g} to {asked[1]:g}. Widen that.")
    if low > high or (low == high and not whole.discrete):
        raise empty
    if isinstance(whole, PowerLaw):
        return PowerLaw(whole.power, low, high)
    if whole.discrete:
        values = _values_between(whole, low, high)
        if not np.isfinite(heights := whole.logpdf(values)).any():
            raise empty
        masses = special.softmax(heights)
        return Finite(values[masses > 0], masses[masses > 0])
    if (kept := Truncated(whole, low, high)).mass > 1e-4:
        return kept
    starts = tuple({"x": x} for x in whole.landmarks()[::8] if low < x < high)
    function = Likelihood(lambda x: whole.logpdf(x), ("x",), 1)
    try:
        return marginal_of(solve(Model({"x": flat(low, high)}, function, starts=starts)), 0)
    except InputError:
        raise InputError(
            f"{whole} has no probability from {asked[0]!r} to {asked[1]!r} that floating point can "
            "resolve. Widen that, or shift the distribution itself."
        ) from None


def _values_between(whole: Distribution, low: float, high: float) -> Array:
    """The values that hold the mass of a discrete distribution between two bounds."""
    if np.ptp(whole.support()) < np.inf:
        values = whole.nodes()[0]
        if (values[0], values[-1]) == whole.support():
            return values[(values >= low) & (values <= high)]
    nearest, reach = np.round(np.clip(whole.median(), low, high)), 64
    while reach < 2**24:
        values = np.arange(max(np.ceil(low), nearest - reach), min(high, nearest + reach) + 1e-9)
        heights = whole.logpdf(values)
        outer = heights[abs(values - nearest) == reach]
        if not outer.size or outer.max() < heights.max() - 60:
            return values
        reach *= 4
    raise InputError(f"{whole} has too many values from {low:g} to {high:g}. Narrow the bounds.")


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

    def seams(self) -> Array:
        marks = [part.ppf(SEAMS) for part in self.parts]
        return np.concatenate([*marks, *(part.seams() for part in self.parts)])

    def mean(self) -> float:
        return sum(float(w) * p.mean() for w, p in zip(self.weights, self.parts, strict=True))

    def var(self) -> float:
        if not np.isfinite(mean := self.mean()):
            return np.inf
        return float(self.weights @ [p.var() + (p.mean() - mean) ** 2 for p in self.parts])


def mixture(distributions: Sequence[Any], weights: ArrayLike | None = None) -> Distribution:
    """One of several distributions, chosen in proportion to `weights` (equal if left out).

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


def named_priors(
    given: Any, defaults: Mapping[str, Distribution], ranges: Mapping[str, tuple[float, float]]
) -> dict[str, Distribution]:
    """The priors of a built-in model: those given, cut to their ranges, or else the defaults."""
    if not isinstance(given, Mapping) or not given.keys() <= ranges.keys() <= {*given, *defaults}:
        names = " and ".join(map(repr, ranges))
        raise InputError(f"prior is {given!r:.100}. Give a dict with priors for {names}.")
    adapted = {name: adapt(prior, f"The prior of {name}") for name, prior in given.items()}
    return {
        n: truncate(adapted[n], *ends) if n in given else defaults[n] for n, ends in ranges.items()
    }
