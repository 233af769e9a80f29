"""A fitted model, and the questions that it answers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.errors import InputError, suggest
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.checks import Solution
from trialwise.stats.bayes.engine.discrete import choice_masses
from trialwise.stats.bayes.engine.modes import Hint
from trialwise.stats.bayes.engine.pipeline import Model, solve, with_priors
from trialwise.stats.bayes.engine.transform import Transform
from trialwise.stats.bayes.likelihoods import Likelihood, Points, each_draw
from trialwise.stats.bayes.priors.dependent import adapt_priors, labels_of
from trialwise.stats.bayes.results import optima, predictive, summaries
from trialwise.stats.bayes.results.marginals import KNOT_PENALTY, Marginals, marginal_of
from trialwise.stats.bayes.results.predictive import Prediction, PredictiveCheck
from trialwise.stats.bayes.results.sampled import Sampled
from trialwise.stats.distributions import Distribution, Finite, Seed

if TYPE_CHECKING:
    import polars as pl

    from trialwise.stats.bayes.results.contours import Contour


class Posterior:
    """What a model says after the data.

    `post["mu"]` is the distribution of a parameter. For a vector, `post["theta"]` is a sequence
    of distributions, and "theta[2]" is the label of one of them.
    """

    def __init__(self, model: Model, pointwise: Likelihood | None = None) -> None:
        self.model, self.names = model, tuple(model.priors)
        self.pointwise = pointwise or model.likelihood
        """The log-likelihood by observation, where the model's own is a faster total."""
        self._marginals: dict[str, Distribution] = {}

    @cached_property
    def solution(self) -> Solution:
        """The numerical integral behind the answers."""
        return solve(self.model)

    @property
    def transform(self) -> Transform:
        """The map from the solution's coordinates to the parameters."""
        return self.solution.target.transform

    @cached_property
    def labels(self) -> dict[str, tuple[str, int]]:
        """The label of every number, with its parameter and its position in that."""
        each = {name: labels_of(name, prior) for name, prior in self.model.priors.items()}
        return {label: (name, i) for name in each for i, label in enumerate(each[name])}

    @property
    def observations(self) -> int:
        """The number of terms in the log-likelihood."""
        return self.pointwise.observations

    @property
    def evaluations(self) -> int:
        """At how many points the fit evaluated the likelihood."""
        return self.solution.target.meter.count

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> Any:
        if name in self.labels or name not in self.names:
            return self.marginal(name)
        labels = labels_of(name, self.model.priors[name])
        return Marginals(lambda i: self.marginal(labels[i]), len(labels))

    def marginal(self, label: str) -> Distribution:
        """The distribution of one number."""
        if label not in self._marginals:
            self._marginals[label] = self._marginal(self._known(label))
        return self._marginals[label]

    def marginals(self) -> dict[str, Distribution]:
        """The distribution of every number, by label."""
        return {label: self.marginal(label) for label in self.labels}

    def _known(self, label: str) -> str:
        if label in self.names and label not in self.labels:
            raise InputError(f"{label} is a vector. Name one element, such as '{label}[0]'.")
        if label not in self.labels:
            raise InputError(f"There is no parameter {label!r}. {suggest(str(label), self.labels)}")
        return label

    def _marginal(self, label: str) -> Distribution:
        name, transform = self.labels[label][0], self.transform
        if name in transform.lattice:
            return Finite(self.element(transform.lattice, label), choice_masses(self.solution))
        if (axis := transform.axis_of(label)) is not None:
            return marginal_of(self.solution, axis)
        (points, weights), bounds = self.cloud, transform.blocks[name].outer_bounds()
        return Sampled(self.element(points, label), weights, bounds, self._penalty)

    def element(self, points: Points, label: str) -> Array:
        """The draws of one number, from those of all parameters."""
        name, position = self.labels[self._known(label)]
        return points[name].reshape(len(points[name]), -1)[:, position]

    @property
    def _penalty(self) -> float:
        """What a spline's knot must gain. The stratified points of quadrature have little noise."""
        return 0.5 if self.solution.size == np.inf else KNOT_PENALTY

    @property
    def log_total(self) -> float:
        """The log integral of all the model's factors, which exists under improper priors too."""
        return self.solution.log_total

    @property
    def log_evidence(self) -> float:
        """The log probability of the data under the model, averaged over the prior."""
        return self.log_total - self._log_norm()

    @property
    def log_evidence_error(self) -> float:
        """The error of `log_evidence`: a bound for quadrature, a standard error for sampling."""
        self._log_norm()
        return self.solution.error + self.model.norm_error

    def _log_norm(self) -> float:
        if self.model.log_norm is None:
            names = [name for name, prior in self.model.priors.items() if not prior.proper]
            raise InputError(
                f"There is no evidence, because the prior of {', '.join(names)} is improper: its "
                "height is arbitrary, and the evidence would scale with it. Give it both bounds, "
                "or compare models by their leave-one-out scores."
            )
        return self.model.log_norm

    @cached_property
    def map(self) -> dict[str, Any]:
        """The joint mode, in the parameters as given, which may lie on a bound."""
        return optima.highest(self.solution, prior=True)

    @cached_property
    def max_likelihood(self) -> dict[str, Any]:
        """Where the likelihood of all data so far is highest, within the priors' bounds."""
        return optima.highest(self.solution, prior=False)

    @cached_property
    def laplace(self) -> optima.Laplace:
        """The Gaussian approximation at the mode, to set beside the exact answer."""
        return optima.laplace(self.solution, self.map)

    def logpdf(self, point: Mapping[str, ArrayLike] | None = None, /, **values: ArrayLike) -> Any:
        """The normalised joint log density. Give every parameter by name; arrays broadcast."""
        points, shape = self.transform.broadcast({**(point or {}), **values})
        return (self.solution.target.joint(points) - self.log_total).reshape(shape)[()]

    def _points(self, z: Array, rng: np.random.Generator) -> dict[str, Array]:
        """All parameters at `z`, the discrete ones drawn given the others."""
        target = self.solution.target
        if target.size:
            below = (
                target.given(z[rows]).cumsum(axis=1)[:, :-1] for rows in target.batches(len(z))
            )
            picked = np.concatenate([(b < rng.random((len(b), 1))).sum(axis=1) for b in below])
        else:
            picked = rng.choice(target.choices, len(z), p=choice_masses(self.solution))
        return self.transform.forward(z, picked)[0]

    def draws(self, count: int = 4000, rng: Seed = 0) -> dict[str, Array]:
        """Joint draws of equal weight, in random order. A vector has a row for each draw."""
        if count < 1:
            raise InputError(f"count is {count}. Ask for one draw or more.")
        generator = np.random.default_rng(rng)
        return self._points(self.solution.draws(int(count), generator), generator)

    def nodes(self) -> tuple[dict[str, Array], Array]:
        """Points and weights that turn the mean of a smooth function into a sum."""
        target, (z, weights) = self.solution.target, self.solution.nodes()
        if len(z) * target.choices > 2**23:
            return self.cloud
        weights = weights[:, None] * target.given(z)
        rows, choices = np.nonzero(weights)
        return self.transform.forward(z[rows], choices)[0], weights[rows, choices]

    @cached_property
    def cloud(self) -> tuple[dict[str, Array], Array]:
        """Many weighted points, for quantiles and the probabilities of conditions."""
        if not self.solution.target.size:
            return self.nodes()
        z, weights = self.solution.cloud()
        return self._points(z, np.random.default_rng(0)), weights

    def derive(self, function: Callable[..., Any]) -> Any:
        """The distribution of a vectorised function of some parameters, taken by name.

        A number arrives with shape (draws,), and a vector with (draws, n). For a condition such
        as `lambda a, b: a > b`, the mean is the probability. A vector gives a sequence.
        """
        penalty = self._penalty if self.solution.target.size else None
        return predictive.derive(function, *self.cloud, penalty)

    def predict(
        self,
        function: Callable[..., Any],
        x: ArrayLike | None = None,
        *,
        level: float = 0.95,
        count: int = 4000,
        rng: Seed = 0,
    ) -> Prediction:
        """A curve, or future data, with its uncertainty. `tw.plot` draws the bands.

        Parameters
        ----------
        function
            Takes parameters by name, as the likelihood does, and returns a value for each point.
            It also gets `x` and a Generator `rng`, if it has arguments of those names.
        x
            The position of each point. By default they are numbered.
        level, count, rng
            The probability within the band, the number of draws, and their seed.
        """
        generator = np.random.default_rng(rng)
        return predictive.predict(function, self.draws(count, generator), x, level, generator)

    def check(
        self,
        simulate: Callable[..., Any],
        statistic: Callable[..., Any],
        observed: ArrayLike | None = None,
        *,
        count: int = 4000,
        rng: Seed = 0,
    ) -> PredictiveCheck:
        """Could the fitted model have produced the data? A posterior predictive check.

        Parameters
        ----------
        simulate
            Takes parameters by name, and a Generator `rng` if it wants one. Returns new data.
        statistic
            Turns one data set into a number, as `np.max` does. After the data, it may take
            parameters by name.
        observed
            The real data. Without them there is no p-value, only the simulated statistics.
        count, rng
            The number of simulated data sets, and their seed.

        References
        ----------
        Gelman, Meng and Stern (1996), Posterior predictive assessment of model fitness.
        """
        generator = np.random.default_rng(rng)
        draws = self.draws(count, generator)
        return predictive.check(simulate, statistic, observed, draws, generator)

    def contours(
        self, x: str, y: str, levels: Sequence[float] = (0.683, 0.955, 0.997)
    ) -> list["Contour"]:
        """Outlines of the smallest joint regions of two continuous parameters."""
        from trialwise.stats.bayes.results.contours import JointDensity

        return JointDensity(self, x, y).contours(levels)

    def summary(self, level: float = 0.95, kind: str = "hdi") -> "pl.DataFrame":
        """A row for each number: parameter, mean, sd, median, low, high and note.

        `low` and `high` are the outer ends of its region. `note` tells if that has several
        pieces, or if heavy tails leave a moment undefined.
        """
        return summaries.table(self.marginals(), level, kind)

    def to_json(self) -> str:
        """The summary and the log evidence, as JSON."""
        return summaries.to_json(self)

    def to_arviz(self, count: int = 4000, rng: Seed = 0) -> Any:
        """Draws for ArviZ, with the log-likelihood of each observation.

        They are one sample, and so one chain, which has no R-hat. ArviZ keeps the names "chain"
        and "draw" for itself, so such a parameter gains an underscore.
        """
        return summaries.to_arviz(self, self.draws(count, rng), count)

    def given(self, observations: Array) -> "Posterior":
        """The posterior from only the observations at these positions."""
        starts = (*self.model.starts, *_modes(self)[:1])
        likelihood = self.pointwise.of(observations)
        return Posterior(replace(self.model, likelihood=likelihood, starts=starts))

    def under(self, priors: Any) -> "Posterior":
        """The posterior from the same data, with the priors of some parameters replaced."""
        if not isinstance(priors, Mapping):
            if len(self.names) > 1:
                raise InputError(f"Name the parameter of each prior: {{{self.names[0]!r}: ...}}.")
            priors = {self.names[0]: priors}
        for name in priors.keys() - self.names:
            raise InputError(f"There is no parameter {name!r}. {suggest(str(name), self.names)}")
        changed = with_priors(adapt_priors({**self.model.priors, **priors}), self.model.likelihood)
        if self.model.earlier:
            *earlier, last = self.model.earlier
            before = Posterior(replace(changed, likelihood=last, earlier=tuple(earlier)))
            changed = following(before, self.model.likelihood)
        model = replace(self.model, priors=changed.priors, starts=_modes(self), is_smooth=False)
        model = replace(model, log_norm=changed.log_norm, norm_error=changed.norm_error)
        return Posterior(model, self.pointwise)

    def __repr__(self) -> str:
        return summaries.text(self)

    def _repr_html_(self) -> str:
        return summaries.html(self)


def whole_posterior(result: Any) -> Posterior | None:
    """The posterior that a closed form or a hierarchy holds, or that is given as it is."""
    found = getattr(result, "joint", getattr(result, "posterior", result))
    return found if isinstance(found, Posterior) else None


def following(before: Posterior, likelihood: Likelihood) -> Model:
    """A model whose prior is a whole posterior, kept exact by keeping its likelihood."""
    earlier, error = (*before.model.earlier, before.model.likelihood), before.solution.error
    return Model(before.model.priors, likelihood, earlier, before.log_total, error, _modes(before))


def _modes(found: Posterior) -> tuple[Hint, ...]:
    points = found.transform.points(found.solution.modes.centres[:8])
    return tuple(each_draw({name: points[name] for name in found.transform.columns}))
