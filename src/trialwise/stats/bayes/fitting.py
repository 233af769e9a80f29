"""`posterior`: fit any model with up to a hundred parameters."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.stats.bayes.engine.modes import Hint
from trialwise.stats.bayes.engine.pipeline import with_priors
from trialwise.stats.bayes.likelihoods import checked
from trialwise.stats.bayes.priors.dependent import (
    Dependent,
    Prior,
    adapt_priors,
    block_of,
    typical_values,
)
from trialwise.stats.bayes.results.posteriors import Posterior, following, whole_posterior
from trialwise.stats.checks import numbers
from trialwise.stats.distributions import Seed


def posterior(
    log_likelihood: Callable[..., Any],
    priors: Any,
    *,
    hints: Mapping[str, Any] | Sequence[Mapping[str, Any]] = (),
    vectorized: bool = True,
    workers: int = 1,
    max_evaluations: int | None = None,
    progress: bool | None = None,
    rng: Seed = 0,
) -> Posterior:
    """What do the data say about the parameters of a model, and how well does it explain them?

    It finds the modes, scanning any axis along which the likelihood oscillates. It then
    integrates one or two continuous parameters by adaptive quadrature, and up to a hundred by
    importance sampling, which Markov chains cross-check. Discrete parameters are summed.

    Parameters
    ----------
    log_likelihood
        Takes each parameter by name as a column, shape (draws, 1), or (draws, n) for a vector.
        Returns a term for each observation, (draws, observations), or their total, (draws,). It
        leaves the prior out, and need not take a parameter on which another's prior depends.
    priors
        For each parameter a distribution, a number to fix it, a `tw.vector`, `tw.ordered` or
        `tw.simplex`, or a function from earlier parameters to one of those. Or a whole posterior.
    hints
        Where to look besides, as {name: value or values}, or a list of those. An isolated spike
        whose slope none of some thousands of points spread over the prior feels needs one.
    vectorized
        If False, `log_likelihood` gets one draw at a time: floats, and 1-D arrays for vectors.
    workers
        The number of processes that share the evaluations. It does not change the answer.
    max_evaluations
        The most points at which to evaluate the likelihood. The result states the precision that
        they bought. Some hundreds to thousands suit a few parameters with one mode.
    progress
        Whether to show a bar. By default a terminal or notebook shows one after two seconds.
    rng
        A seed or a Generator, for the sampler.

    Returns
    -------
    Posterior
        Index it by name, or see its `summary`, `log_evidence`, `predict` and `check`.

    Raises
    ------
    Refusal
        An `InputError`, if the result cannot be vouched for. It says what to try, and carries the
        `peaks` and `draws` found so far.

    Notes
    -----
    The search for modes tries 4,096 or 8,192 points spread evenly over the prior's probability, or
    up to a million while the likelihood is zero at all of them, and ascends from the best 64, or 8
    beyond 14 parameters. A peak whose slope reaches those points is found however narrow it is. If
    there are several, fresh searches follow until one finds nothing new. Up to 262,144 further
    points go out around the peaks found, to see where the density is unexpectedly high. There are
    fewer with many observations, and with under 6 or over 14 parameters.

    A scan takes up to about 260,000 cells, three for each turn, and fewer beside many parameters.

    After sampling, quantiles and densities come from a smooth fit to some 10,000 effective draws,
    so expect two to three digits. Such a fit serves as a prior only between its 0.05% tails; data
    that pull further out are refused. A mean or sd that heavy tails leave undefined, or beyond the
    draws' reach, is infinite or NaN, and the summary says so. `.derive` resolves the probability of
    a condition down to about 1e-5 after quadrature, and 1e-3 after sampling.

    NaN from the likelihood is an error, with one exception: overflow far beyond the posterior's
    mass, when a prior is improper or in a prior's extreme tail. Return `-inf` for impossible
    values. With `vectorized=False` the same exception covers `ArithmeticError` and `ValueError`.
    Otherwise an error in your function comes back as itself.

    A formula that subtracts large terms, such as two `betaln`, turns to noise when a scale
    parameter nears 1e13. The integral stops there if the posterior has died out, and quadrature
    adds what may lie beyond to the stated error.

    `max_evaluations` shortens the search for modes too. `map`, `laplace`, `logpdf` and `loo` call
    the likelihood again, outside that limit. Discrete parameters arrive as floats. SciPy's
    `multivariate_normal` and `dirichlet` serve as priors, but are slow inside a dependent prior.
    The result pickles, with any lambdas.

    Examples
    --------
    >>> from scipy.stats import norm
    >>> import trialwise as tw
    >>> post = posterior(lambda mu: norm.logpdf(4321, mu, 0.01), {"mu": tw.flat(-1e4, 1e4)})
    >>> print(f"{post['mu'].mean():.4f} {post['mu'].std():.4f} {post.log_evidence:.7f}")
    4321.0000 0.0100 -9.9034876

    References
    ----------
    Cappé et al. (2008), Adaptive importance sampling in general mixture classes.
    Meng and Wong (1996), Simulating ratios of normalizing constants via a simple identity.
    """
    _require_count("workers", workers, 1)
    if max_evaluations is not None:
        max_evaluations = _require_count("max_evaluations", max_evaluations, 100)
    before = whole_posterior(priors)
    if not (before or isinstance(priors, Mapping)):
        raise InputError(f"priors is {priors!r:.60}. Give a dict: {{'mu': tw.flat(0, 1), ...}}.")
    adapted = before.model.priors if before else adapt_priors(priors)
    parents = {name for p in adapted.values() if isinstance(p, Dependent) for name in p.parents}
    likelihood = checked(log_likelihood, typical_values(adapted), parents, vectorized)
    likelihood = replace(likelihood, workers=int(workers))
    found = Posterior(
        replace(
            following(before, likelihood) if before else with_priors(adapted, likelihood),
            hints=tuple(_hints(hints, adapted)),
            seed=int(np.random.default_rng(rng).integers(2**63)),
            max_evaluations=max_evaluations,
            progress=progress,
        )
    )
    _ = found.solution  # so that a refusal comes from this call
    return found


def _require_count(name: str, given: Any, least: int) -> int:
    value = numbers(name, given)[0]
    if value < least or value % 1:
        raise InputError(f"{name} is {given}. Give a whole number, {least} or more.")
    return int(value)


def _hints(hints: Any, priors: Mapping[str, Prior]) -> Iterator[Hint]:
    for hint in [hints] if isinstance(hints, Mapping) else hints:
        if not isinstance(hint, Mapping):
            raise InputError(f"A hint is {hint!r:.60}. Name its parameter: hints={{name: value}}.")
        columns = {}
        for name, values in hint.items():
            if name not in priors:
                raise InputError(f"The hint {name!r} is no parameter. {suggest(name, priors)}")
            listed, shape = (
                numbers(f"hints[{name!r}]", np.ravel(values)),
                block_of(priors[name]).shape,
            )
            if shape and np.shape(values)[-1:] != shape:
                raise InputError(
                    f"The hint for {name} needs {shape[0]} values, one for each element."
                )
            columns[name] = listed.reshape(-1, *shape)
        if len(lengths := {len(column) for column in columns.values()} - {1}) > 1:
            raise InputError("The lists in a hint differ in length. Give a list of dicts instead.")
        for i in range(max(lengths, default=1) if hint else 0):
            yield {name: column[i % len(column)] for name, column in columns.items()}
