"""Groups that resemble each other, integrated in closed form given their population."""

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.errors import InputError
from trialwise.stats import checks
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.pipeline import with_priors
from trialwise.stats.bayes.families import Beta, Gamma, Normal
from trialwise.stats.bayes.likelihoods import Likelihood, checked
from trialwise.stats.bayes.pooled import Hierarchy, Pooled
from trialwise.stats.bayes.priors.dependent import typical_values
from trialwise.stats.bayes.priors.scalar import PowerLaw, flat
from trialwise.stats.bayes.priors.truncated import named_priors
from trialwise.stats.bayes.results.posteriors import Posterior, following, whole_posterior
from trialwise.stats.distributions import Distribution


@dataclass(frozen=True)
class _Parametrisation:
    """One way to name a population's parameters, with their ranges and default priors."""

    population: Callable[..., Any]
    ranges: Mapping[str, tuple[float, float]]
    defaults: Mapping[str, Distribution]


def _positive(*names: str) -> dict[str, tuple[float, float]]:
    return dict.fromkeys(names, (0.0, np.inf))


# Below this shape nearly all of a population sits at zero, and groups with no event would get
# bounds far tighter than all their trials together can support.
_SHAPE = PowerLaw(-1.5, 0.1, np.inf)
_BETA_FORMS = (
    _Parametrisation(
        lambda shape, mean: Beta(shape / (1 - mean), shape / mean),
        _positive("shape") | {"mean": (0, 1)},
        {"shape": _SHAPE, "mean": Beta(1.5, 1.5)},
    ),
    _Parametrisation(
        lambda concentration, mean: Beta(mean * concentration, (1 - mean) * concentration),
        _positive("concentration") | {"mean": (0, 1)},
        {"mean": flat(0, 1)},
    ),
    _Parametrisation(Beta, _positive("a", "b"), {}),
)
"""The ways to name a Beta population's parameters. The first is the default."""


@dataclass(frozen=True)
class HalfCauchy(Distribution):
    """The absolute value of a Cauchy variable: nearly flat up to its scale, with a heavy tail."""

    scale: float

    def support(self) -> tuple[float, float]:
        return 0.0, np.inf

    def logpdf(self, x: ArrayLike) -> Any:
        log_density = np.log(2 * self.scale / np.pi) - 2 * np.log(np.hypot(x, self.scale))
        return np.where(np.less(x, 0), -np.inf, log_density)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return np.arctan(np.maximum(x, 0) / self.scale) * 2 / np.pi

    def ppf(self, q: ArrayLike) -> Any:
        return self.scale * np.tan(np.multiply(q, np.pi / 2))


class _LogRisingFactorial:
    """log Gamma(a + k) - log Gamma(a), for a column of a and fixed counts k."""

    def __init__(self, counts: Array) -> None:
        self._k, self._position = np.unique(counts, return_inverse=True)

    def __call__(self, a: Array) -> Array:
        k, large = self._k, a[:, 0] > 1e3
        logs = np.empty((len(a), len(k)))
        logs[~large] = special.gammaln(a[~large] + k) - special.gammaln(a[~large])
        a = a[large]  # by Stirling's series, where the difference would lose its digits
        logs[large] = (a + k - 0.5) * np.log1p(k / a) + k * (np.log(a) - 1 - 1 / (12 * a * (a + k)))
        return logs.take(self._position, axis=1)


def pool_proportions(successes: ArrayLike, trials: ArrayLike, prior: Any = None) -> Pooled:
    """What is each group's probability of success, if all come from one Beta(a, b)?

    Parameters
    ----------
    successes, trials
        A count for each group.
    prior
        Priors for "a" and "b"; or for the "mean" a / (a + b) and either the "concentration" a + b
        or the "shape" ab / (a + b); or a function of such a pair that gives a log density. The
        default is (a + b) ** -2.5 (Gelman et al., Bayesian Data Analysis, 5.3) where the shape is
        at least 0.1, which makes it proper.

    Returns
    -------
    Pooled
        The partially pooled `means` of the groups, the `population`, and what to expect of a
        `new_group`.

    Examples
    --------
    >>> pool_proportions([0, 3, 5, 4], [10, 10, 12, 9]).means.round(2)
    array([0.12, 0.3 , 0.38, 0.39])

    References
    ----------
    Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 5.3.
    """
    k, n = checks.counts_of_trials(successes, trials)
    wins, losses, tries = _LogRisingFactorial(k), _LogRisingFactorial(n - k), _LogRisingFactorial(n)
    log_choose = special.gammaln(n + 1) - special.gammaln(k + 1) - special.gammaln(n - k + 1)

    mean = (k.sum() + 1) / (n.sum() + 2)
    posterior, population = _fit(
        lambda p: wins(p.a) + losses(p.b) - tries(p.a + p.b) + log_choose,
        len(k),
        _BETA_FORMS,
        prior,
        {"mean": mean, "shape": 2, "concentration": 10, "a": 10 * mean, "b": 10 - 10 * mean},
    )
    hierarchy = Hierarchy(population, lambda p: Beta(p.a + k, p.b + (n - k)), lambda p: p.a + p.b)
    return Pooled(posterior, hierarchy, k / np.where(n > 0, n, np.nan))


def pool_rates(events: ArrayLike, exposure: ArrayLike, prior: Any = None) -> Pooled:
    """What is each group's rate of events, if all come from one Gamma(alpha, rate beta)?

    Parameters
    ----------
    events, exposure
        A count and its exposure for each group.
    prior
        Priors for "alpha" and "beta", or for "alpha" and the "mean" alpha / beta; or a function of
        either pair that gives a log density. By default the coefficient of variation is flat up to
        3.2, and the mean up to ten times the highest raw rate, or ten events in the mean exposure.

    Returns
    -------
    Pooled
        The partially pooled `means` of the groups, the `population`, and what to expect of a
        `new_group`.

    Examples
    --------
    >>> pool_rates([0, 4, 9], [10, 20, 25]).means.round(2)
    array([0.06, 0.21, 0.35])

    References
    ----------
    Gaver and O'Muircheartaigh (1987), Robust empirical Bayes analyses of event rates.
    """
    k, t = checks.counts_in_exposure(events, exposure)
    if not t.any():
        raise InputError("The exposure is 0 in every group, which says nothing about a rate.")
    rising, observed = _LogRisingFactorial(k), k / np.where(t > 0, t, np.nan)
    constant = special.xlogy(k, t) - special.gammaln(k + 1)

    def terms(p: Gamma) -> Any:
        return (
            rising(p.shape) - (p.shape + k) * np.log1p(t / p.rate) - k * np.log(p.rate) + constant
        )

    most = 10 * max(np.nanmax(observed), 1 / t.mean())
    forms = (
        _Parametrisation(
            lambda alpha, mean: Gamma(alpha, alpha / mean),
            _positive("alpha", "mean"),
            {"alpha": _SHAPE, "mean": flat(0, most)},
        ),
        _Parametrisation(lambda alpha, beta: Gamma(alpha, beta), _positive("alpha", "beta"), {}),
    )
    mean = (k.sum() + 1) / t.sum()
    posterior, population = _fit(
        terms, len(k), forms, prior, {"alpha": 2, "mean": mean, "beta": 2 / mean}
    )
    hierarchy = Hierarchy(population, lambda p: Gamma(p.shape + k, p.rate + t), lambda p: p.shape)
    return Pooled(posterior, hierarchy, observed)


def pool_means(values: ArrayLike, errors: ArrayLike, prior: Any = None) -> Pooled:
    """What is each group's true mean, if all come from one normal, N(mu, tau)?

    Parameters
    ----------
    values, errors
        Each group's estimate and its standard error, which is taken as known.
    prior
        Priors for "mu" and "tau", or a function of the two that gives a log density. By default mu
        is flat, and tau is half-Cauchy on the scale of the values' spread and median error.

    Returns
    -------
    Pooled
        The partially pooled `means` of the groups, the `population`, and what to expect of a
        `new_group`.

    Examples
    --------
    >>> pool_means([28, 8, -3, 7], [15, 10, 16, 11]).means.round()
    array([14.,  9.,  7.,  9.])

    References
    ----------
    Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 5.4.
    """
    y, se = checks.values_with_errors(values, errors)

    def update(p: Normal) -> Normal:
        own = p.scale**2 / (p.scale**2 + se**2)
        return Normal(p.centre + own * (y - p.centre), se * np.sqrt(own))

    scale = float(np.hypot(y.std(), np.median(se)))
    form = _Parametrisation(
        lambda tau, mu: Normal(mu, tau),
        _positive("tau") | {"mu": (-np.inf, np.inf)},
        {"tau": HalfCauchy(scale), "mu": flat()},
    )
    posterior, population = _fit(
        lambda p: Normal(p.centre, np.sqrt(p.scale**2 + se**2)).logpdf(y),
        len(y),
        (form,),
        prior,
        {"tau": scale / 2, "mu": np.median(y)},
    )
    hierarchy = Hierarchy(population, update, lambda p: p.scale)
    return Pooled(posterior, hierarchy, y)


def _fit(
    terms: Callable[[Any], Array],
    groups: int,
    forms: tuple[_Parametrisation, ...],
    prior: Any,
    start: Mapping[str, float],
) -> tuple[Posterior, Callable[..., Any]]:
    """The posterior of the hyperparameters, in the form that the prior names."""
    if groups < 2:
        raise InputError("There is one group, and pooling needs two or more.")
    is_function, before = inspect.isfunction(prior), whole_posterior(prior)
    given = {} if prior is None else before.model.priors if before else prior
    if is_function:
        given = dict.fromkeys(inspect.signature(prior).parameters, flat())
    form = next(
        (f for f in forms if isinstance(given, Mapping) and given.keys() <= f.ranges.keys()), None
    )
    if form is None:
        choices = ", or for ".join(" and ".join(map(repr, f.ranges)) for f in forms)
        raise InputError(f"prior is {given!r:.100}. Give a dict with priors for {choices}.")
    priors = named_priors(given, form.defaults, form.ranges)
    likelihood = Likelihood(lambda **x: terms(form.population(**x)), tuple(priors), groups)
    model = following(before, likelihood) if before else with_priors(priors, likelihood, (start,))
    if is_function:
        density = checked(prior, typical_values({n: priors[n] for n in given}))
        model = replace(model, earlier=(density,), log_norm=None)
    return Posterior(replace(model, is_smooth=prior is None)), form.population
