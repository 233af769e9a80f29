"""SciPy's distributions, frozen or new style, behind the `Distribution` interface."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.distributions import BREAKPOINT_QUANTILES, Distribution, Finite


class SciPy(Distribution):
    """A SciPy distribution, frozen or new style, kept as `source`."""

    def __init__(self, source: Any) -> None:
        self.source = source
        self._frozen = hasattr(source, "ppf")
        if self._frozen:
            self.discrete = hasattr(source.dist, "pmf")
        else:  # SciPy does not export the classes that tell the two kinds apart
            self.discrete = any(c.__name__ == "DiscreteDistribution" for c in type(source).mro())

    def _call(self, frozen: str, new: str, *arguments: ArrayLike) -> Any:
        method = getattr(self.source, frozen if self._frozen else new)
        with np.errstate(all="ignore"):
            return method(*(np.asarray(argument, float) for argument in arguments))[()]

    def support(self) -> tuple[float, float]:
        low, high = self.source.support()
        return float(np.min(low)), float(np.max(high))

    def logpdf(self, x: ArrayLike) -> Any:
        name = "logpmf" if self.discrete else "logpdf"
        return np.fmax(self._call(name, name, x), -np.inf)  # far tails overflow to NaN

    def cdf(self, x: ArrayLike) -> Any:
        return self._call("cdf", "cdf", np.floor(x) if self.discrete else x)

    def sf(self, x: ArrayLike) -> Any:
        return self._call("sf", "ccdf", np.floor(x) if self.discrete else x)

    def ppf(self, q: ArrayLike) -> Any:
        x = np.maximum(self._call("ppf", "icdf", q), self.support()[0])
        if self.discrete or not np.any(abs(self.cdf(x) - q) > 1e-7):
            return x
        return super().ppf(q)  # some of SciPy's inverses fail where its CDF holds

    def isf(self, q: ArrayLike) -> Any:
        x = self._call("isf", "iccdf", q)
        return x if self.discrete or not np.any(abs(self.sf(x) - q) > 1e-7) else super().isf(q)

    def landmarks(self) -> Array:
        parts = [SciPy(part).landmarks() for part in getattr(self.source, "components", [])]
        return np.unique(np.concatenate(parts)) if parts else super().landmarks()

    def breakpoints(self) -> Array:
        return np.ravel(
            [SciPy(p).ppf(BREAKPOINT_QUANTILES) for p in getattr(self.source, "components", [])]
        )

    def mean(self) -> Any:
        mean = self._call("mean", "mean")  # SciPy says inf for a t whose two tails cancel to NaN
        return super().mean() if mean == np.inf and self.support()[0] == -np.inf else mean

    def var(self) -> Any:
        return self._call("var", "variance")

    def __repr__(self) -> str:
        if not self._frozen:
            return str(self.source)
        given = [*map(str, self.source.args), *(f"{k}={v}" for k, v in self.source.kwds.items())]
        return f"{self.source.dist.name}({', '.join(given)})"


class SciPyArray(SciPy):
    """Many SciPy distributions at once, whose parameters are arrays. Only priors use it."""

    def support(self) -> Any:
        return self.source.support()

    def ppf(self, q: ArrayLike) -> Any:
        return self._call("ppf", "icdf", q)

    def isf(self, q: ArrayLike) -> Any:
        return self._call("isf", "iccdf", q)


def as_normal(distribution: Distribution) -> tuple[Any, Any] | None:
    """The mean and standard deviation, if this is one of SciPy's normal distributions."""
    if not isinstance(distribution, SciPy):
        return None
    source = distribution.source
    name = source.dist.name if hasattr(source, "dist") else type(source).__name__
    if name not in ("norm", "Normal", "StandardNormal"):
        return None
    return source.mean(), source.std() if name == "norm" else source.standard_deviation()


def is_distribution(thing: object) -> bool:
    """Whether `thing` is one of our distributions or of SciPy's."""
    return isinstance(thing, Distribution) or (hasattr(thing, "cdf") and hasattr(thing, "support"))


def adapt(source: Any, place: str = "The distribution", arrays: bool = False) -> Distribution:
    """Any of our distributions or SciPy's as a `Distribution`. A number is a point mass.

    Its parameters may be arrays only if `arrays` is set.

    >>> from scipy import stats
    >>> print(adapt(stats.expon()).region(0.95))
    95% in [0, 2.995732]
    """
    if isinstance(source, Distribution):
        return source
    if isinstance(source, Real) and np.isfinite(float(source)):
        return Finite([float(source)], [1])
    if not is_distribution(source) or isinstance(source, type):
        raise InputError(
            f"{place} is {source!r:.80}, which is no distribution of one number. "
            "Give one such as scipy.stats.norm(0, 1) or tw.flat(0, 1), or post[name]."
        )
    if hasattr(source, "freeze"):
        if source.numargs:
            raise InputError(f"{place} lacks its parameters: call {source.name}({source.shapes}).")
        source = source.freeze()
    ends = np.array(source.support(), float)
    if ends.shape != (2,):
        if arrays:
            return SciPyArray(source)
        raise InputError(f"{place} has arrays as parameters. Give one number for each.")
    if np.isnan(ends).any():
        raise InputError(f"{place}, {SciPy(source)}, has parameters outside their range.")
    if hasattr(listed := getattr(source, "dist", None), "xk"):
        return Finite(listed.xk + ends[0] - listed.xk[0], listed.pk)  # type: ignore[union-attr]
    return SciPy(source)
