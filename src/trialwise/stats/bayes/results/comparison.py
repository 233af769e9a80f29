"""Which model do the data favour?"""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from numbers import Real
from typing import Any

import numpy as np
from scipy import special

from trialwise.errors import InputError, suggest
from trialwise.showing import Printed
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.engine.target import log_sum
from trialwise.stats.bayes.engine.transform import Transform
from trialwise.stats.bayes.likelihoods import Points, rows_of
from trialwise.stats.bayes.pooled import Pooled
from trialwise.stats.bayes.results.posteriors import Posterior
from trialwise.stats.bayes.updates import Update
from trialwise.stats.checks import numbers, require

Fitted = Posterior | Update


def as_fitted(model: Any) -> Fitted:
    """The fitted model itself, or for a hierarchy the posterior of its hyperparameters."""
    if isinstance(model, Pooled):
        return model.posterior
    if not isinstance(model, Posterior | Update):
        raise InputError(
            f"{model!r:.60} is no fitted model. Give a result of tw.posterior, tw.proportion, "
            "tw.rate, tw.gaussian, tw.gaussian_mean or a tw.pool_ function."
        )
    return model


def text_table(columns: Mapping[str, list[str]]) -> str:
    """Columns of text, aligned under their titles."""
    cells = [[title, *map(str, texts)] for title, texts in columns.items()]
    padded = [[text.ljust(max(map(len, column))) for text in column] for column in cells]
    return "\n".join("  ".join(row).rstrip() for row in zip(*padded, strict=True))


def leave_one_out(fit: Fitted) -> Array:
    """The log predictive density of each observation, given all the others.

    The posterior's nodes are reweighted (Gelfand, 1996). Where few of them would carry the
    weight, the model is fitted again without that observation.
    """
    if isinstance(fit, Update):
        values, weights = fit.nodes()
        points = {fit.name: values}
    else:
        points, weights = fit.nodes()
    points = rows_of(points, weights > 0)
    log_weights = np.log(weights[weights > 0])[:, None]
    first = second = np.array(-np.inf)
    for batch, terms in fit.pointwise.terms(points, len(log_weights)):
        first = np.logaddexp(first, log_sum(log_weights[batch] - terms.clip(-1e300), 0))
        second = np.logaddexp(second, log_sum(log_weights[batch] - 2 * terms.clip(-1e300), 0))
    # What one observation alone rules out has no node to be reweighted.
    ruled_out = _excluding_observations(fit, points)
    scores, everyone = -first, np.arange(len(first))
    for i in np.flatnonzero((second - 2 * first > np.log(2)) | ruled_out | (len(first) < 5)):
        scores[i] = fit.log_total - fit.given(np.delete(everyone, i)).log_total
    return scores


def _excluding_observations(fit: Fitted, points: Points) -> Any:
    """Which observations alone make some values impossible, near the posterior or in the prior."""
    rng, count = np.random.default_rng(0), 4096
    transform = Transform({fit.name: fit.prior}) if isinstance(fit, Update) else fit.transform
    z = transform.inverse(points) if transform.axes else np.empty((1, 0))
    here, there = rng.choice(z, (2, count))
    moved = here + (here - there) * rng.exponential(size=(count, 1))
    tried = transform.forward(moved, rng.integers(transform.choices, size=count))[0]
    alone = np.array(False)
    for _, terms in fit.pointwise.terms(tried, count):
        zero = terms == -np.inf
        alone = alone | zero[zero.sum(axis=1) == 1].any(axis=0)
    return alone


@dataclass(frozen=True)
class ModelComparison(Printed):
    """Models side by side. Each table is a dict by the models' names."""

    models: Mapping[str, Fitted | float]
    prior: Array

    @property
    def log_evidence(self) -> dict[str, float]:
        """The log probability of the data under each model."""
        found = {}
        for name, model in self.models.items():
            try:
                found[name] = model if isinstance(model, float) else model.log_evidence
            except InputError as error:
                raise InputError(f"Model {name!r}: {error}") from None
        return found

    @property
    def probabilities(self) -> dict[str, float]:
        """The probability of each model, if one of them is true."""
        shares = special.softmax(np.log(self.prior) + list(self.log_evidence.values()))
        return dict(zip(self.models, shares.tolist(), strict=True))

    @property
    def best(self) -> str:
        """The most probable model."""
        return max(probabilities := self.probabilities, key=probabilities.__getitem__)

    def log_bayes_factor(self, a: str, b: str) -> float:
        """The log of how many times more probable the data are under `a` than under `b`."""
        for name in {a, b} - self.models.keys():
            raise InputError(f"There is no model {name!r}. {suggest(name, self.models)}")
        return self.log_evidence[a] - self.log_evidence[b]

    def bayes_factor(self, a: str, b: str) -> float:
        """How many times more probable the data are under `a` than under `b`."""
        with np.errstate(over="ignore"):
            return float(np.exp(self.log_bayes_factor(a, b)))

    @cached_property
    def loo_pointwise(self) -> dict[str, Array]:
        """For each model, the log predictive density of each observation given the others."""
        fits = {name: m for name, m in self.models.items() if not isinstance(m, float)}
        counts = {name: fit.pointwise.observations for name, fit in fits.items()}
        if len(fits) < len(self.models) or len(set(counts.values())) > 1 or 1 in counts.values():
            raise InputError(
                "Leave-one-out scores need every model fitted to the same observations, with a "
                f"log-likelihood term for each, not their total. The terms number {counts}."
            )
        return {name: leave_one_out(fit) for name, fit in fits.items()}

    @property
    def loo(self) -> dict[str, float]:
        """Summed leave-one-out log predictive densities, which hardly depend on the priors."""
        return {name: float(scores.sum()) for name, scores in self.loo_pointwise.items()}

    @property
    def loo_error(self) -> dict[str, float]:
        """The standard error of each model's difference in `loo` from the highest."""
        top = self.loo_pointwise[max(self.loo, key=self.loo.__getitem__)]
        return {
            name: float(np.std(scores - top, ddof=1) * np.sqrt(len(top)))
            for name, scores in self.loo_pointwise.items()
        }

    def __repr__(self) -> str:
        columns, notes = {}, set()
        for title in ("log_evidence", "probabilities", "loo", "loo_error"):
            try:
                columns[title] = [f"{value:.6g}" for value in getattr(self, title).values()]
            except InputError as error:
                notes.add(str(error))
        table = text_table({"model": list(self.models)} | columns)
        return table if "log_evidence" in columns else "\n".join([table, *sorted(notes)])


def compare_models(
    models: Mapping[str, Any], prior: Mapping[str, float] | None = None
) -> ModelComparison:
    """Which of several models of the same data do those data favour?

    Parameters
    ----------
    models
        Fitted models by name. A number stands for a log evidence that is already known.
        Bayes factors need proper priors, and likelihoods that keep all their constants.
    prior
        The models' relative probabilities before the data. Equal by default.

    Returns
    -------
    ModelComparison
        The `log_evidence` and `probabilities` of the models, their Bayes factors, and their leave-
        one-out scores `loo`.

    Examples
    --------
    >>> import trialwise as tw
    >>> coins = {"fair": tw.proportion(3000, 5000, 0.5), "biased": tw.proportion(3000, 5000)}
    >>> round(compare_models(coins).log_bayes_factor("biased", "fair"), 5)
    96.6242

    References
    ----------
    Kass and Raftery (1995), Bayes factors.

    Vehtari, Gelman and Gabry (2017), Practical Bayesian model evaluation using leave-one-out cross-
    validation and WAIC.
    """
    if not isinstance(models, Mapping) or len(models) < 2:
        raise InputError("Give two models or more, as a dict: {'name': fitted model, ...}.")
    if prior is not None and set(prior) != set(models):
        raise InputError(f"prior names {list(prior)}, but the models are {list(models)}.")
    shares = numbers("prior", [prior[name] if prior else 1 for name in models])
    require("prior", shares, shares > 0, "a model's prior probability must be above zero")
    fits = {
        name: numbers(f"The log evidence of {name!r}", m).item()
        if isinstance(m, Real)
        else as_fitted(m)
        for name, m in models.items()
    }
    _refuse_other_data({name: fit for name, fit in fits.items() if not isinstance(fit, float)})
    return ModelComparison(fits, shares)


def _refuse_other_data(fits: Mapping[str, Fitted]) -> None:
    """Fewer data are more probable under any model. A total alone does not show their number."""
    for (a, one), (b, other) in combinations(fits.items(), 2):
        counts = [len(f.data[0]) if isinstance(f, Update) else f.observations for f in (one, other)]
        if min(counts) > 1 and counts[0] != counts[1]:
            gap = f"has {counts[0]} observations, and {b!r} has {counts[1]}"
        elif isinstance(one, Update) and type(other) is type(one) and one.differs_in_data(other):
            gap = f"was fitted to other values than {b!r}"
        else:
            continue
        raise InputError(
            f"Model {a!r} {gap}. Models can be compared only on the same observations: fit each "
            "to all of them. If they only group the same data differently, pass their log_evidence."
        )
