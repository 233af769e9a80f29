"""A probability from successes in trials, and a rate from events in an exposure."""

from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.stats.adapter import SciPy
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.compounds import compound_counts
from trialwise.stats.bayes.families import Beta, Gamma
from trialwise.stats.bayes.priors.scalar import PowerLaw, flat
from trialwise.stats.bayes.updates import Update
from trialwise.stats.checks import counts_in_exposure, counts_of_trials
from trialwise.stats.distributions import Distribution, Finite


class Proportion(Update):
    """The posterior of a probability of success."""

    name, bounds = "p", (0.0, 1.0)

    @cached_property
    def likelihood(self) -> Beta:
        return self._conjugate(Beta(1.0, 1.0))  # type: ignore[return-value]

    @staticmethod
    def _terms(data: tuple[Array, Array], x: Any) -> Any:
        k, n = data
        return Beta(k + 1, n - k + 1).logpdf(x) - np.log1p(n)

    def _conjugate(self, prior: Distribution) -> Distribution | None:
        k, n = (float(counts.sum()) for counts in self.data)
        return Beta(prior.a + k, prior.b + (n - k)) if isinstance(prior, Beta) else None

    def differs_in_data(self, other: Self) -> bool:
        return super().differs_in_data(other) or self.data[1].sum() != other.data[1].sum()

    def predictive(self, trials: int = 1) -> Distribution:
        """The number of successes in further trials."""
        from scipy import stats

        if not (trials >= 1 and trials == int(trials)):
            raise InputError(f"trials is {trials}. Give a whole number, one or more.")
        if not isinstance(self.law, Beta):
            p, masses = self._fine_nodes()
            return compound_counts(stats.binom(int(trials), p[:, None]), masses)
        counts = np.arange(int(trials) + 1)
        return Finite(counts, stats.betabinom.pmf(counts, int(trials), self.law.a, self.law.b))


class Rate(Update):
    """The posterior of a rate of events."""

    name, bounds = "rate", (0.0, np.inf)

    @cached_property
    def likelihood(self) -> Gamma:
        events, exposure = (float(column.sum()) for column in self.data)
        if not exposure:
            raise InputError("The exposure is 0, which says nothing about a rate. Give some.")
        return Gamma(events + 1, exposure)

    @staticmethod
    def _terms(data: tuple[Array, Array], x: Any) -> Any:
        return Gamma(data[0] + 1, 1).logpdf(x * data[1])

    def _conjugate(self, prior: Distribution) -> Distribution | None:
        events, exposure = float(self.data[0].sum()), self.likelihood.rate
        if isinstance(prior, PowerLaw) and prior.support() == self.bounds:
            prior = Gamma(prior.power + 1, 0)
            if prior.shape + events <= 0:
                raise InputError(
                    f"The posterior is improper: with no events, {self.prior} piles up without "
                    "end at zero. Give that prior a lower bound, or use the flat one."
                )
        if not isinstance(prior, Gamma):
            return None
        return Gamma(prior.shape + events, prior.rate + exposure)

    def predictive(self, exposure: float = 1.0) -> Distribution:
        """The number of events in further exposure."""
        from scipy import stats

        if not 0 < exposure < np.inf:
            raise InputError(f"exposure is {exposure}, but must be above zero.")
        if not isinstance(self.law, Gamma):
            rates, masses = self._fine_nodes()
            return compound_counts(stats.poisson(rates[:, None] * exposure), masses)
        return SciPy(stats.nbinom(self.law.shape, self.law.rate / (self.law.rate + exposure)))


def proportion(successes: ArrayLike, trials: ArrayLike, prior: Any = None) -> Proportion:
    """What is the probability of success, given independent trials?

    Parameters
    ----------
    successes, trials
        Counts, or lists of counts in batches. For a list of 0 and 1, `trials` is 1.
    prior
        Any distribution, of which the part in [0, 1] counts; a number fixes the probability.
        Flat by default. A Beta(a, b) gives Beta(a + successes, b + failures).

    Returns
    -------
    Proportion
        The posterior of the probability, as a distribution.

    Examples
    --------
    >>> print(proportion(34, 50).region(0.95))
    95% in [0.5458989, 0.7965698]

    References
    ----------
    Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 2.4.
    """
    return Proportion(counts_of_trials(successes, trials), flat(0, 1) if prior is None else prior)


def rate(events: ArrayLike, exposure: ArrayLike, prior: Any = None) -> Rate:
    """How many events happen per unit of exposure, if they are independent (Poisson)?

    Parameters
    ----------
    events, exposure
        A count and its miles, hours or the like; or lists of those.
    prior
        Any distribution, of which the positive part counts. Flat by default, which is improper.
        A Gamma(shape, rate) gives Gamma(shape + events, rate + exposure).

    Returns
    -------
    Rate
        The posterior of the rate, as a distribution.

    Examples
    --------
    >>> print(rate(0, 2.75e8).region(0.95))
    95% in [0, 1.089357e-08]

    References
    ----------
    Gelman et al. (2013), Bayesian Data Analysis, 3rd edition, section 2.6.
    """
    return Rate(counts_in_exposure(events, exposure), flat(0) if prior is None else prior)
