"""A distribution cut to a range."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.pipeline import Model, solve
from trialwise.stats.bayes.likelihoods import Likelihood
from trialwise.stats.bayes.priors.scalar import PowerLaw, checked_bounds, flat
from trialwise.stats.bayes.results.marginals import marginal_of
from trialwise.stats.distributions import Distribution, Finite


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

    def breakpoints(self) -> Array:
        return self.whole.breakpoints()

    def known_range(self) -> tuple[float, float]:
        return self.whole.known_range()

    def landmarks(self) -> Array:
        return np.union1d(super().landmarks(), self.whole.landmarks().clip(self.low, self.high))


def truncate(
    distribution: Any, low: float | None = None, high: float | None = None
) -> Distribution:
    """A distribution given that its value is from `low` to `high`, however unlikely that is.

    Far in a tail, where the CDF has no digits left, the log density is integrated instead.

    Parameters
    ----------
    distribution
        Any distribution of one number.
    low, high
        The bounds. None leaves that side as it is.

    Returns
    -------
    Distribution
        The part between the bounds, normalised.

    Examples
    --------
    >>> from scipy import stats
    >>> round(truncate(stats.norm(0, 1), 50).mean(), 6)
    50.019984
    """
    whole, asked = adapt(distribution, arrays=True), checked_bounds(low, high)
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
        if not np.isfinite(logp := whole.logpdf(values)).any():
            raise empty
        masses = special.softmax(logp)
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
        logp = whole.logpdf(values)
        outer = logp[abs(values - nearest) == reach]
        if not outer.size or outer.max() < logp.max() - 60:
            return values
        reach *= 4
    raise InputError(f"{whole} has too many values from {low:g} to {high:g}. Narrow the bounds.")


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
