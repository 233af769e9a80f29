"""The mean of normal measurements, with known errors or with an unknown spread."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special, stats

from trialwise.errors import InputError
from trialwise.stats.adapter import SciPy
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.compounds import Compound
from trialwise.stats.bayes.engine.pipeline import Model, with_priors
from trialwise.stats.bayes.families import Gamma, Normal
from trialwise.stats.bayes.likelihoods import Likelihood
from trialwise.stats.bayes.priors.scalar import flat, log_flat
from trialwise.stats.bayes.priors.truncated import named_priors
from trialwise.stats.bayes.results.posteriors import Posterior, following
from trialwise.stats.bayes.updates import Update
from trialwise.stats.checks import numbers, values_with_errors
from trialwise.stats.distributions import Distribution

_JEFFREYS = {"mu": flat(), "sigma": log_flat()}
"""The default priors, under which the posterior has a closed form."""
_NAMES = ("mu", "sigma")


class GaussianMean(Update):
    """The posterior of a quantity measured with known errors."""

    name, bounds = "mu", (-np.inf, np.inf)

    @cached_property
    def likelihood(self) -> Normal:
        return _weighted_mean(*self.data)

    @staticmethod
    def _terms(data: tuple[Array, Array], x: Any) -> Any:
        return Normal(*data).logpdf(x)

    def _conjugate(self, prior: Distribution) -> Distribution | None:
        if isinstance(prior, Normal):
            values, errors = self.data
            return _weighted_mean(np.append(values, prior.centre), np.append(errors, prior.scale))
        return self.likelihood if prior == flat() else None

    def predictive(self, error: float) -> Distribution:
        """The next measurement, made with this error."""
        values_with_errors(0, error)
        if isinstance(self.law, Normal):
            return Normal(self.law.centre, float(np.hypot(self.law.scale, error)))
        mu, masses = self._fine_nodes()
        return Compound(Normal(mu, error), masses)


def _weighted_mean(values: Array, errors: Array) -> Normal:
    weights = (errors.min() / errors) ** 2
    scale = errors.min() / np.sqrt(weights.sum())
    return Normal(float(np.average(values, weights=weights)), float(scale))


def gaussian_mean(values: ArrayLike, errors: ArrayLike, prior: Any = None) -> GaussianMean:
    """What is a quantity's true value, given independent measurements with known normal errors?

    Parameters
    ----------
    values, errors
        The measurements, and one standard deviation for all or one for each.
    prior
        Any distribution. Under the flat default, or a normal, the posterior is the normal around
        the mean weighted by 1 / error².

    Returns
    -------
    GaussianMean
        The posterior of the true value, as a distribution.

    Examples
    --------
    >>> post = gaussian_mean([1.1, 0.9, 1.3], [0.1, 0.2, 0.4])
    >>> print(f"{post.mean():.7f} {post.std():.7f}")
    1.0714286 0.0872872

    References
    ----------
    Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 2.5.
    """
    return GaussianMean(values_with_errors(values, errors), flat() if prior is None else prior)


@dataclass(frozen=True)
class SufficientStatistics:
    """The sufficient statistics of normal values. Calling them gives the log-likelihood."""

    n: float
    mean: float
    squares: float
    """The sum of squared deviations from the mean."""

    def __call__(self, mu: Array, sigma: Array) -> Any:
        misfit = (np.sqrt(self.squares) / sigma) ** 2 + self.n * ((mu - self.mean) / sigma) ** 2
        return -misfit / 2 - self.n * np.log(np.sqrt(2 * np.pi) * sigma)

    def __add__(self, other: "SufficientStatistics") -> "SufficientStatistics":
        n, gap = self.n + other.n, other.mean - self.mean
        squares = self.squares + other.squares + gap**2 * self.n * other.n / n
        return SufficientStatistics(n, self.mean + gap * other.n / n, squares)


class InverseRootGamma(Distribution):
    """A standard deviation whose inverse square is a Gamma."""

    def __init__(self, shape: float, scale: float) -> None:
        self._unit, self._scale = Gamma(shape, 1), scale

    def _inverse(self, x: ArrayLike) -> Any:
        with np.errstate(divide="ignore", over="ignore"):
            return (self._scale / np.maximum(x, 0.0)) ** 2

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def logpdf(self, x: ArrayLike) -> Any:
        inverse = self._inverse(x)
        with np.errstate(divide="ignore", invalid="ignore"):
            log_density = (
                self._unit.logpdf(inverse) + 1.5 * np.log(inverse) + np.log(2 / self._scale)
            )
        return np.fmax(log_density, -np.inf)

    def cdf(self, x: ArrayLike) -> Any:
        return self._unit.sf(self._inverse(x))

    def sf(self, x: ArrayLike) -> Any:
        return self._unit.cdf(self._inverse(x))

    def ppf(self, q: ArrayLike) -> Any:
        with np.errstate(divide="ignore"):
            return self._scale / np.sqrt(self._unit.isf(q))

    def mode(self) -> float:
        return float(self._scale / np.sqrt(self._unit.shape + 0.5))


class Gaussian(Posterior):
    """The posterior of "mu" and "sigma", in closed form while the first prior is the default."""

    def __init__(self, summary: SufficientStatistics, values: Array | None, prior: Any) -> None:
        self._summary, self._values, self._prior = summary, values, prior
        self._all: SufficientStatistics | None = None
        total = Likelihood(summary, _NAMES, 1)
        if isinstance(prior, Gaussian) and prior._all:
            self._all = prior._all + summary
            earlier = (Likelihood(prior._all, _NAMES, 1),)
            model = Model(_JEFFREYS, total, earlier, prior.log_total)
        else:
            model = _model(prior, total)
            if model.priors == _JEFFREYS and not model.earlier:
                self._all = summary
        seen = self._all or summary
        if self._all and not seen.squares > 0:
            raise InputError(
                "The posterior is improper: values that do not differ put no lower limit on sigma. "
                "Give more values, or prior={'sigma': tw.log_flat(low, high)}; or, if the error "
                "is known, use tw.gaussian_mean."
            )
        hint = {"mu": seen.mean, "sigma": np.sqrt(seen.squares / seen.n) or np.nan}
        pointwise = None
        if values is not None:
            pointwise = Likelihood(
                lambda mu, sigma: Normal(mu, sigma).logpdf(values), _NAMES, len(values)
            )
        super().__init__(replace(model, starts=(*model.starts, hint)), pointwise)
        if self._all:
            self.map = {"mu": seen.mean, "sigma": float(np.sqrt(seen.squares / (seen.n + 1)))}
            self.max_likelihood = {"mu": seen.mean, "sigma": float(np.sqrt(seen.squares / seen.n))}
        else:
            _ = self.solution

    def _marginal(self, label: str) -> Distribution:
        if not (seen := self._all):
            return super()._marginal(label)
        if label == "sigma":
            return InverseRootGamma((seen.n - 1) / 2, np.sqrt(seen.squares / 2))
        return _student(seen, 1 / seen.n)

    @property
    def log_total(self) -> float:
        if not (seen := self._all):
            return super().log_total
        half = (seen.n - 1) / 2
        return float(
            special.gammaln(half) - half * np.log(np.pi * seen.squares) - np.log(4 * seen.n) / 2
        )

    @property
    def observations(self) -> int:
        return int(self._summary.n)

    def predictive(self) -> Distribution:
        """The next value."""
        if self._all:
            return _student(self._all, 1 + 1 / self._all.n)
        points, weights = self.nodes()
        kept = weights > 1e-11
        return Compound(Normal(points["mu"][kept], points["sigma"][kept]), weights[kept])

    def given(self, observations: Array) -> "Gaussian":
        return (
            self
            if self._values is None
            else gaussian(self._values[observations], prior=self._prior)
        )

    def under(self, priors: Any) -> "Gaussian":
        if isinstance(priors, Mapping) and isinstance(self._prior, Mapping):
            priors = {**self._prior, **priors}
        return Gaussian(self._summary, self._values, priors)


def _student(seen: SufficientStatistics, share: float) -> Distribution:
    return SciPy(stats.t(seen.n - 1, seen.mean, np.sqrt(share * seen.squares / (seen.n - 1))))


def _model(prior: Any, likelihood: Likelihood) -> Model:
    if isinstance(prior, Posterior) and set(prior.names) == set(_NAMES):
        return following(prior, likelihood)
    if type(prior).__name__ == "normal_inverse_gamma_frozen":
        joint = Likelihood(
            lambda mu, sigma: prior.logpdf(mu, sigma**2) + np.log(2 * sigma), _NAMES, 1
        )
        return Model({"mu": flat(), "sigma": flat(0)}, likelihood, (joint,), 0.0)
    ranges = {"mu": (-np.inf, np.inf), "sigma": (0, np.inf)}
    return with_priors(named_priors({} if prior is None else prior, _JEFFREYS, ranges), likelihood)


def gaussian(
    values: ArrayLike | None = None,
    *,
    n: int | None = None,
    mean: float | None = None,
    variance: float | None = None,
    ddof: int | None = None,
    prior: Any = None,
) -> Gaussian:
    """What are the mean "mu" and standard deviation "sigma" behind independent normal values?

    Parameters
    ----------
    values
        The values; or else give the next four.
    n, mean, variance, ddof
        Their summary, where `variance` is the sum of squared deviations over `n - ddof`.
    prior
        {"mu": ..., "sigma": ...}, a `scipy.stats.normal_inverse_gamma`, or an earlier result.
        The default is flat in mu and 1 / sigma, which makes mu a t with n - 1 degrees of freedom.

    Returns
    -------
    Gaussian
        The joint posterior. Index it by "mu" or "sigma" for a marginal.

    Examples
    --------
    >>> print(gaussian(n=10, mean=1, variance=4, ddof=0)["mu"].region(0.95))
    95% in [-0.5081048, 2.508105]

    References
    ----------
    Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, sections 3.2 and 3.3.
    """
    summary = {"n": n, "mean": mean, "variance": variance, "ddof": ddof}
    lacking = [name for name, given in summary.items() if given is None]
    if values is not None:
        if len(lacking) < len(summary):
            raise InputError("Give either the values, or n, mean, variance and ddof; not both.")
        x = numbers("values", values)
        return Gaussian(
            SufficientStatistics(len(x), float(x.mean()), float(len(x) * np.var(x - x[0]))),
            x,
            prior,
        )
    if lacking:
        raise InputError(
            f"Without values, {' and '.join(lacking)} must be given. ddof is 0 if the variance "
            "was divided by n, and 1 if by n - 1."
        )
    count, centre, spread, lost = (numbers(name, given).item() for name, given in summary.items())
    if not (0 <= lost < count and count >= 1 and spread >= 0 and (count > 1 or spread == 0)):
        raise InputError(
            f"No values have n={n}, variance={variance} and ddof={ddof}. n must exceed ddof, "
            "and a variance is not negative."
        )
    return Gaussian(SufficientStatistics(count, centre, spread * (count - lost)), None, prior)
