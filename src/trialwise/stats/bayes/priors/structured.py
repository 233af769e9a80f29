"""Priors of several numbers.

Each is a one-to-one function of independent base variables, which keeps it normalised.
"""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.errors import InputError
from trialwise.stats.adapter import adapt
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.families import Gamma, LogitBeta, Normal
from trialwise.stats.distributions import Distribution


class Block:
    """The prior of one parameter: independent elements that follow `base`, unless overridden.

    Methods take and return a row for each draw. `base` may have arrays as parameters, with a
    column for each element or a row for each draw.
    """

    def __init__(self, base: Distribution, shape: tuple[int, ...], size: int | None = None) -> None:
        self.base, self.shape = base, shape
        self.size = int(np.prod(shape)) if size is None else size
        """The number of base variables."""
        self.proper, self.discrete = base.proper, base.discrete

    def values(self, bases: Array) -> Array:
        """The parameter, from its base variables."""
        return bases

    def bases(self, values: Array) -> Array:
        """The inverse of `values`."""
        return values

    def logpdf(self, values: Array) -> Any:
        """The log density of each row."""
        return self.base.logpdf(values).sum(axis=1)

    def support(self) -> tuple[Any, Any]:
        """The bounds of the elements."""
        return self.base.support()

    def outer_bounds(self) -> tuple[float, float]:
        """The bounds that all elements and draws share. One that varies could lie anywhere."""
        low, high = map(np.unique, self.support())
        return low[0] if len(low) == 1 else -np.inf, high[0] if len(high) == 1 else np.inf


class Ordered(Block):
    """Order statistics, from independent exponential spacings (Rényi, 1953)."""

    def __init__(self, each: Distribution, size: int) -> None:
        super().__init__(Gamma(1.0, 1.0), (size,))
        self._each, self._remaining = each, np.arange(size, 0, -1)

    def values(self, bases: Array) -> Array:
        hazard = np.cumsum(bases / self._remaining, axis=1).clip(1e-300, 700)
        below, above = self._each.ppf(-np.expm1(-hazard)), self._each.isf(np.exp(-hazard))
        return np.asarray(np.where(hazard < 1, below, above))

    def bases(self, values: Array) -> Array:
        below = self._each.cdf(values)
        hazard = np.where(below < 0.5, -np.log1p(-below), -np.log(self._each.sf(values)))
        return np.asarray(np.diff(hazard, prepend=0) * self._remaining)

    def logpdf(self, values: Array) -> Any:
        log_density = self._each.logpdf(values).sum(axis=1) + special.gammaln(self.size + 1)
        return np.where((np.diff(values) >= 0).all(axis=1), log_density, -np.inf)

    def support(self) -> tuple[Any, Any]:
        return self._each.support()


class Simplex(Block):
    """A Dirichlet, by stick breaking: each share takes a Beta part of what the earlier left."""

    def __init__(self, concentrations: Array) -> None:
        self.concentrations, count = concentrations, concentrations.shape[-1]
        later = np.cumsum(concentrations[..., :0:-1], axis=-1)[..., ::-1]
        super().__init__(LogitBeta(concentrations[..., :-1], later), (count,), count - 1)

    def values(self, bases: Array) -> Array:
        taken = np.pad(special.log_expit(bases), ((0, 0), (0, 1)))
        left = np.pad(special.log_expit(-bases).cumsum(axis=1), ((0, 0), (1, 0)))
        return np.asarray(np.exp(np.maximum(taken + left, -700)))

    def bases(self, values: Array) -> Array:
        return np.asarray(np.log(values[:, :-1] / values[:, :0:-1].cumsum(axis=1)[:, ::-1]))

    def logpdf(self, values: Array) -> Any:
        alpha = self.concentrations
        log_density = (special.xlogy(alpha - 1, values) - special.gammaln(alpha)).sum(axis=1)
        inside = (values >= 0).all(axis=1) & (abs(values.sum(axis=1) - 1) < 1e-9)
        return np.where(inside, log_density + special.gammaln(alpha.sum(axis=-1)), -np.inf)

    def support(self) -> tuple[Any, Any]:
        return 0.0, 1.0


class MultivariateNormal(Block):
    """mean + L u, where u is standard normal and L the Cholesky factor of the covariance."""

    def __init__(self, mean: Array, covariance: Array) -> None:
        super().__init__(Normal(0.0, 1.0), mean.shape[-1:])
        self._mean, self._factor = mean, np.linalg.cholesky(covariance)

    def values(self, bases: Array) -> Array:
        return np.asarray(
            self._mean + np.einsum("...ij,...j->...i", self._factor, bases, optimize=True)
        )

    def bases(self, values: Array) -> Array:
        inverse, gaps = np.linalg.inv(self._factor), values - self._mean
        return np.asarray(np.einsum("...ij,...j->...i", inverse, gaps, optimize=True))

    def logpdf(self, values: Array) -> Any:
        return super().logpdf(self.bases(values)) - np.linalg.slogdet(self._factor)[1]


def _elements(distribution: Any, size: int, function: str) -> Distribution:
    if not isinstance(size, int | np.integer) or size < 1:
        raise InputError(f"size is {size!r}. Give {function} a whole number, one or more.")
    each = adapt(distribution, f"The distribution given to {function}", arrays=True)
    if (columns := np.atleast_1d(each.support()[0]).shape[-1]) not in (1, size):
        raise InputError(f"{function} has size {size}, but parameters for {columns} elements.")
    return each


def vector(distribution: Any, size: int) -> Block:
    """The prior of a vector whose elements are independent.

    Parameters
    ----------
    distribution
        The prior of each element. Its own parameters may be arrays, with an entry for each.
    size
        The number of elements. The likelihood receives shape (draws, size).

    Returns
    -------
    Block
        A prior for `tw.posterior`.

    Examples
    --------
    >>> from scipy.stats import halfnorm, norm
    >>> priors = {"tau": halfnorm(0, 5), "theta": lambda tau: vector(norm(0, tau), 8)}
    """
    return Block(_elements(distribution, size, "tw.vector"), (int(size),))


def ordered(distribution: Any, size: int) -> Block:
    """The prior of a rising vector: independent draws, sorted. It names a mixture's parts.

    Its density is size! times the product of the elements' densities.

    Parameters
    ----------
    distribution
        The continuous, proper prior of each element before sorting.
    size
        The number of elements.

    Returns
    -------
    Block
        A prior for `tw.posterior`.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> priors = {"mu": ordered(norm(0, 2), 3)}

    References
    ----------
    Rényi (1953), On the theory of order statistics.
    """
    each = _elements(distribution, size, "tw.ordered")
    if each.discrete or not each.proper or np.shape(each.support()[0])[-1:] not in ((), (1,)):
        raise InputError(
            "tw.ordered needs one continuous, proper distribution for all elements, such as "
            "scipy.stats.norm(0, 10) or tw.flat(0, 1)."
        )
    return Ordered(each, int(size))


def simplex(concentrations: ArrayLike) -> Block:
    """The Dirichlet prior of shares that are positive and sum to one.

    Parameters
    ----------
    concentrations
        A positive number for each share. All ones favour no way of sharing.

    Returns
    -------
    Block
        A prior for `tw.posterior`.

    Examples
    --------
    >>> priors = {"share": simplex([1, 1, 1])}
    """
    listed = isinstance(concentrations, list | tuple) and any(map(np.ndim, concentrations))
    given: Any = concentrations
    alpha = np.hstack(np.broadcast_arrays(*given)) if listed else np.asarray(given, float)
    if alpha.ndim not in (1, 2) or alpha.shape[-1] < 2 or (alpha.ndim == 1 and not alpha.min() > 0):
        raise InputError(
            f"concentrations is {concentrations!r:.60}. Give a positive number for each of two "
            "shares or more, such as [1, 1, 1]."
        )
    return Simplex(alpha)
