"""What the one-parameter models share: any prior, and a closed form when it is conjugate."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from trialwise.stats.adapter import SciPy, adapt, as_normal
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.pipeline import with_priors
from trialwise.stats.bayes.families import Beta, Gamma, Normal
from trialwise.stats.bayes.likelihoods import Likelihood
from trialwise.stats.bayes.priors.scalar import PowerLaw
from trialwise.stats.bayes.priors.truncated import truncate
from trialwise.stats.bayes.results.posteriors import Posterior, following
from trialwise.stats.distributions import Distribution
from trialwise.stats.hdi import Region


class Update(Distribution):
    """The posterior of one parameter. It keeps its `prior`, and can serve as the next one."""

    name: ClassVar[str]
    bounds: ClassVar[tuple[float, float]]

    def __init__(self, data: tuple[Array, Array], prior: Any) -> None:
        if isinstance(prior, Posterior) and len(prior.names) == 1:
            prior = prior.marginal(prior.names[0])
        self.data, self.prior = data, truncate(adapt(prior, "The prior"), *self.bounds)
        self._closed = self._conjugate(_family(self.prior))
        self.law = self._closed or self.joint.marginal(self.name)
        """The distribution itself, such as a Beta."""
        self.discrete = self.law.discrete

    @property
    @abstractmethod
    def likelihood(self) -> Distribution:
        """The likelihood, scaled to a density."""

    @staticmethod
    @abstractmethod
    def _terms(data: tuple[Array, Array], x: Any) -> Any:
        """The log-likelihood of each observation."""

    @abstractmethod
    def _conjugate(self, prior: Distribution) -> Distribution | None:
        """The posterior in closed form, if there is one."""

    @property
    def pointwise(self) -> Likelihood:
        """The log-likelihood, one term for each observation."""
        terms, data, name = self._terms, self.data, self.name  # a closure on self would not pickle
        return Likelihood(lambda **x: terms(data, x[name]), (name,), len(data[0]))

    @cached_property
    def joint(self) -> Posterior:
        """The same model in the general engine, for `derive`, `laplace` or `to_arviz`."""
        curve, middle, name = self.likelihood, self.likelihood.mean(), self.name
        log_density = self._terms(self.data, middle).sum() - curve.logpdf(middle)
        total = Likelihood(lambda **x: log_density + curve.logpdf(x[name]), (name,), 1)
        if isinstance(self.prior, type(self)) and not self.prior._closed:
            model = following(self.prior.joint, total)
        else:
            model = with_priors({self.name: self.prior}, total, ({self.name: middle},))
        return Posterior(model, self.pointwise)

    @property
    def log_total(self) -> float:
        """The log integral of prior times likelihood, which exists under an improper prior too."""
        if not self._closed:
            return self.joint.log_total - (self.joint.model.log_norm or 0)
        x = self.mean()
        return float(
            self._terms(self.data, x).sum() + _family(self.prior).logpdf(x) - self.logpdf(x)
        )

    @property
    def log_evidence(self) -> float:
        """The log probability of the data, averaged over the prior."""
        return self.log_total if self.prior.proper else self.joint.log_evidence

    @property
    def log_evidence_error(self) -> float:
        """A bound on the numerical error of `log_evidence`."""
        return 0.0 if self._closed and self.prior.proper else self.joint.log_evidence_error

    def given(self, observations: Array) -> Self:
        """The posterior from only the observations at these positions."""
        return type(self)((self.data[0][observations], self.data[1][observations]), self.prior)

    def under(self, prior: Any) -> Self:
        """The posterior from the same data and another prior."""
        return type(self)(self.data, prior)

    def differs_in_data(self, other: Self) -> bool:
        """Whether another model of this kind has seen other outcomes, in any order."""
        return not np.array_equal(np.sort(self.data[0]), np.sort(other.data[0]))

    def _fine_nodes(self) -> tuple[Array, Array]:
        """Nodes close enough together to average a narrow predictive distribution over."""
        points, masses = self.law.nodes() if self.discrete else super().nodes()
        return points[masses > 1e-16], masses[masses > 1e-16]

    def support(self) -> tuple[float, float]:
        return self.law.support()

    def logpdf(self, x: ArrayLike) -> Any:
        return self.law.logpdf(x)

    def cdf(self, x: ArrayLike) -> Any:
        return self.law.cdf(x)

    def sf(self, x: ArrayLike) -> Any:
        return self.law.sf(x)

    def ppf(self, q: ArrayLike) -> Any:
        return self.law.ppf(q)

    def isf(self, q: ArrayLike) -> Any:
        return self.law.isf(q)

    def landmarks(self) -> Array:
        return self.law.landmarks()

    def breakpoints(self) -> Array:
        return self.prior.breakpoints()

    def nodes(self) -> tuple[Array, Array]:
        return self.law.nodes()

    def mean(self) -> float:
        return self.law.mean()

    def var(self) -> float:
        return self.law.var()

    def mode(self) -> float:
        return self.law.mode()

    def _hdi(self, level: float) -> Region:
        return self.law.region(level)

    def __repr__(self) -> str:
        return f"{self.name}: {self.summary()}"


def _family(prior: Distribution) -> Distribution:
    """A prior as one of the conjugate families, if it is one under another name."""
    if isinstance(prior, Update):
        return prior.law
    if prior == PowerLaw(0, 0, 1):
        return Beta(1.0, 1.0)
    if not isinstance(prior, SciPy):
        return prior
    frozen = getattr(prior.source, "dist", None)
    name = frozen.name if frozen else type(prior.source).__name__
    if normal := as_normal(prior):
        return Normal(*map(float, normal))
    if name in ("beta", "uniform", "Uniform") and prior.support() == (0, 1):
        given = dict(zip("ab", getattr(prior.source, "args", ()), strict=False))
        given = given | prior.source.kwds if name == "beta" else {"a": 1, "b": 1}
        return Beta(float(given["a"]), float(given["b"]))
    if name in ("gamma", "expon", "erlang", "chi2") and prior.support() == (0, np.inf):
        rate = float(prior.mean() / prior.var())
        return Gamma(float(f"{prior.mean() * rate:.15g}"), rate)  # keeps a shape of 1 exact
    return prior
