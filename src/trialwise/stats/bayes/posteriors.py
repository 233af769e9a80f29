"""The posterior of any model with a few parameters."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.stats.adapter import adapt
from trialwise.stats.arrays import Array
from trialwise.stats.bayes import optima
from trialwise.stats.bayes.engine import Model, Solution, choice_masses, solve, with_priors
from trialwise.stats.bayes.likelihoods import Likelihood
from trialwise.stats.bayes.sampled import Sampled
from trialwise.stats.checks import numbers
from trialwise.stats.distributions import Distribution, Finite, Seed

if TYPE_CHECKING:
    from trialwise.stats.bayes.contours import Contour


class Posterior:
    """What a model says after the data. `post[name]` is the distribution of one parameter."""

    def __init__(self, model: Model, pointwise: Likelihood | None = None) -> None:
        self.model, self.names = model, tuple(model.priors)
        self.pointwise = pointwise or model.likelihood
        """The log-likelihood by observation, where the model's own is a faster total."""
        self._marginals: dict[str, Distribution] = {}

    @cached_property
    def solution(self) -> Solution:
        """The numerical integral behind the answers."""
        return solve(self.model)

    def __iter__(self) -> Iterator[str]:
        return iter(self.names)

    def __getitem__(self, name: str) -> Distribution:
        if self._known(name) not in self._marginals:
            self._marginals[name] = self._marginal(name)
        return self._marginals[name]

    def _known(self, name: str) -> str:
        if name not in self.names:
            raise InputError(f"There is no parameter {name!r}. {suggest(str(name), self.names)}")
        return name

    def _marginal(self, name: str) -> Distribution:
        target = self.solution.target
        if name in target.lattice:
            return Finite(target.lattice[name], choice_masses(self.solution))
        return self.solution.marginal([axis.name for axis in target.axes].index(name))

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
    def map(self) -> dict[str, float]:
        """The joint mode, in the parameters as given, which may lie on a bound."""
        return optima.highest(self.solution, prior=True)

    @cached_property
    def max_likelihood(self) -> dict[str, float]:
        """Where the likelihood of all data so far is highest, within the priors' bounds."""
        return optima.highest(self.solution, prior=False)

    @cached_property
    def laplace(self) -> optima.Laplace:
        """The Gaussian approximation at the mode, to set beside the exact answer."""
        return optima.laplace(self.solution, self.map)

    def _points(self, z: Array, rng: np.random.Generator) -> dict[str, Array]:
        """All parameters at `z`, the discrete ones drawn given the others."""
        target = self.solution.target
        if target.axes:
            blocks = np.array_split(z, 1 + len(z) * target.choices // 2**20)
            below = (target.given(block).cumsum(axis=1)[:, :-1] for block in blocks)
            picked = np.concatenate([(b < rng.random((len(b), 1))).sum(axis=1) for b in below])
        else:
            picked = rng.choice(target.choices, len(z), p=choice_masses(self.solution))
        points = target.points(z) | {name: x[picked] for name, x in target.lattice.items()}
        return {name: points[name] for name in self.names}

    def draws(self, count: int = 4000, rng: Seed = 0) -> dict[str, Array]:
        """Joint draws of equal weight, in random order."""
        if count < 1:
            raise InputError(f"count is {count}. Ask for one draw or more.")
        generator = np.random.default_rng(rng)
        return self._points(self.solution.draws(int(count), generator), generator)

    def nodes(self) -> tuple[dict[str, Array], Array]:
        """Points and weights that turn the mean of a smooth function into a sum."""
        target, (z, weights) = self.solution.target, self.solution.nodes()
        if len(z) * target.choices > 2**23:
            return self._cloud
        weights = weights[:, None] * target.given(z)
        rows, choices = np.nonzero(weights)
        points = target.points(z[rows]) | {n: x[choices] for n, x in target.lattice.items()}
        return points, weights[rows, choices]

    @cached_property
    def _cloud(self) -> tuple[dict[str, Array], Array]:
        if not self.solution.target.axes:
            return self.nodes()
        z, weights = self.solution.cloud()
        return self._points(z, np.random.default_rng(0)), weights

    def derive(self, function: Callable[..., Any]) -> Distribution:
        """The distribution of a vectorised function of some parameters, taken by name.

        For a condition such as `lambda a, b: a > b`, its mean is the probability.
        """
        points, weights = self._cloud
        taken = inspect.signature(function).parameters.values()
        names = [self._known(p.name) for p in taken if p.name in self.names or _required(p)]
        names = list(self.names) if any(p.kind is p.VAR_KEYWORD for p in taken) else names
        with np.errstate(all="ignore"):
            values = np.asarray(function(**{name: points[name] for name in names}), float)
        if values.shape != weights.shape or not np.isfinite(values).all():
            raise InputError(
                "The derived quantity must be one finite number for each draw, but for "
                f"{len(weights)} draws it has shape {values.shape}, with "
                f"{np.sum(~np.isfinite(values))} values NaN or infinite."
            )
        listed, size = Finite(values, weights), len(self.solution.target.axes)
        if not size or listed.masses.max() > 0.01 or np.array_equal(values, values.round()):
            return listed
        return Sampled(values, weights, penalty=0.5 if size < 3 else 2)

    def contours(
        self, x: str, y: str, levels: Sequence[float] = (0.683, 0.955, 0.997)
    ) -> list["Contour"]:
        """Outlines of the smallest joint regions of two continuous parameters."""
        from trialwise.stats.bayes.contours import outline

        priors = [self.model.priors[self._known(name)] for name in (x, y)]
        if x == y or any(prior.discrete for prior in priors):
            raise InputError(f"Contours need two continuous parameters, not {x} and {y}.")
        (points, weights), target = self._cloud, self.solution.target

        def exact(grid: Array) -> Array:
            table = target.table({x: grid[:, 0], y: grid[:, 1]}, len(grid))
            return np.asarray(np.logaddexp.reduce(np.fmax(table, -np.inf), axis=1))

        pair = np.column_stack([points[x], points[y]])
        bounds = np.array([prior.support() for prior in priors]).T
        return outline(pair, weights, levels, bounds, exact if len(target.axes) == 2 else None)

    def to_arviz(self, count: int = 4000, rng: Seed = 0) -> Any:
        """Draws as four chains for ArviZ, with the log-likelihood of each observation."""
        import arviz

        count = -(-count // 4) * 4
        draws = self.draws(count, rng)
        terms = np.vstack([batch for _, batch in self.pointwise.terms(draws, count)])
        groups = {
            "posterior": {name: x.reshape(4, -1) for name, x in draws.items()},
            "log_likelihood": {"data": terms.reshape(4, count // 4, -1)},
        }
        old = arviz.__version__.startswith("0.")
        return arviz.from_dict(**groups) if old else arviz.from_dict(groups)

    def given(self, observations: Array) -> "Posterior":
        """The posterior from only the observations at these positions."""
        hints = (*self.model.hints, *_peaks(self)[:1])
        return Posterior(
            replace(self.model, likelihood=self.pointwise.of(observations), hints=hints)
        )

    def under(self, priors: Any) -> "Posterior":
        """The posterior from the same data, with the priors of some parameters replaced."""
        if not isinstance(priors, Mapping):
            if len(self.names) > 1:
                raise InputError(f"Name the parameter of each prior: {{{self.names[0]!r}: ...}}.")
            priors = {self.names[0]: priors}
        changed = {self._known(n): adapt(p, f"The prior of {n}") for n, p in priors.items()}
        model = with_priors({**self.model.priors, **changed}, self.model.likelihood)
        if self.model.earlier:
            *earlier, last = self.model.earlier
            before = Posterior(replace(model, likelihood=last, earlier=tuple(earlier)))
            model = following(before, self.model.likelihood)
        hints = (*self.model.hints, *_peaks(self))
        return Posterior(replace(model, hints=hints, seed=self.model.seed), self.pointwise)

    def __repr__(self) -> str:
        width = max(map(len, self.names), default=0)
        lines = [f"{name:{width}}  {self[name].summary()}" for name in self.names]
        if self.model.log_norm is not None:
            lines += [f"log evidence {self.log_evidence:.8g} ± {self.log_evidence_error:.1g}"]
        return "\n".join(lines)


def _required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD


def whole_posterior(result: Any) -> Posterior | None:
    """The posterior that a closed form or a hierarchy holds, or that is given as it is."""
    found = getattr(result, "joint", getattr(result, "posterior", result))
    return found if isinstance(found, Posterior) else None


def following(before: Posterior, likelihood: Likelihood) -> Model:
    """A model whose prior is a whole posterior, kept exact by keeping its likelihood."""
    earlier, error = (*before.model.earlier, before.model.likelihood), before.solution.error
    return Model(before.model.priors, likelihood, earlier, before.log_total, error, _peaks(before))


def _peaks(found: Posterior) -> tuple[dict[str, float], ...]:
    peaks = found.solution.target.points(found.solution.peaks.centres[:8])
    return tuple(dict(zip(peaks, x, strict=True)) for x in zip(*peaks.values(), strict=True))


def posterior(
    log_likelihood: Callable[..., Any],
    priors: Any,
    *,
    hints: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    rng: int = 0,
) -> Posterior:
    """What do the data say about the parameters of a model, and how well does it explain them?

    One or two continuous parameters are integrated by adaptive quadrature, up to fourteen by
    adaptive importance sampling, and discrete ones are summed. If the result cannot be vouched
    for, an `InputError` says what to try.

    Parameters
    ----------
    log_likelihood
        Takes each parameter by name as a column, shape (draws, 1). Returns a term for each
        observation, (draws, observations), or their total, (draws,). It leaves the prior out.
    priors
        A distribution for each parameter, or a number to fix it; or an earlier posterior.
    hints
        Where to look besides, as {name: value or values}, or a list of those. An isolated spike
        whose slope none of some thousands of points spread over the prior feels needs one.
    rng
        The seed, used from three continuous parameters on.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> import trialwise as tw
    >>> post = posterior(lambda mu: norm.logpdf(4321, mu, 0.01), {"mu": tw.flat(-1e4, 1e4)})
    >>> print(f"{post['mu'].mean():.4f} {post['mu'].std():.4f} {post.log_evidence:.7f}")
    4321.0000 0.0100 -9.9034876
    """
    before = whole_posterior(priors)
    given = before.model.priors if before else priors
    if not isinstance(given, Mapping):
        raise InputError(f"priors is {given!r:.60}. Give a dict: {{'mu': tw.flat(0, 1), ...}}.")
    adapted = {name: adapt(prior, f"The prior of {name}") for name, prior in given.items()}
    likelihood = Likelihood.checked(log_likelihood, typical_values(adapted))
    model = following(before, likelihood) if before else with_priors(adapted, likelihood)
    found = Posterior(replace(model, hints=(*model.hints, *_hints(hints, adapted)), seed=rng))
    _ = found.solution  # so that a refusal comes from this call
    return found


def typical_values(priors: Mapping[str, Distribution]) -> dict[str, Array]:
    """Three ordinary values of each parameter, to try a function on."""
    return {name: _typical(prior) for name, prior in priors.items()}


def _typical(prior: Distribution) -> Array:
    if prior.proper:
        return np.asarray(prior.ppf([0.5, 0.4, 0.7]))
    low, high = prior.support()
    middle = (low + high) / 2 if np.isfinite(high - low) else np.clip(1, low + 1, high - 1)
    return np.asarray(middle + min(high - low, 1) * np.array([0, -0.1, 0.2]))


def _hints(hints: Any, priors: Mapping[str, Distribution]) -> Iterator[dict[str, float]]:
    for hint in [hints] if isinstance(hints, Mapping) else hints:
        if not isinstance(hint, Mapping):
            raise InputError(f"A hint is {hint!r:.60}. Name its parameter: hints={{name: value}}.")
        if unknown := [name for name in hint if name not in priors]:
            raise InputError(
                f"The hint {unknown[0]!r} is no parameter. {suggest(unknown[0], priors)}"
            )
        columns = [numbers(f"hints[{name!r}]", values) for name, values in hint.items()]
        if len({len(column) for column in columns} - {1}) > 1:
            raise InputError("The lists in a hint differ in length. Give a list of dicts instead.")
        for values in zip(*np.broadcast_arrays(*columns), strict=True):
            yield dict(zip(hint, values, strict=True))
