"""Divergences between distributions of several numbers, by importance sampling.

Equally many draws of p and of q are a sample of their midpoint m, and each divergence is the mean
of its terms over m. Those ratios are bounded, or grow as a logarithm, so the mean settles quickly.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.columns import columns_of
from trialwise.stats.density.joint import JointKde
from trialwise.stats.divergence.normals import is_multivariate, moments_if_normal

_DRAWS = 2**15
"""Of each distribution, for an error of about 1%."""


class _Joint(NamedTuple):
    names: tuple[str, ...] | None
    draws: Array
    """Shape (draws, numbers)."""
    logpdf: Callable[[Array], Array]


def is_joint(given: Any) -> bool:
    """Whether it is a posterior, a multivariate normal or a density of several columns."""
    return _is_posterior(given) or isinstance(given, JointKde) or is_multivariate(given)


def _is_posterior(given: Any) -> bool:
    return all(hasattr(given, name) for name in ("draws", "logpdf", "labels"))


def log_shares(p: Any, q: Any) -> tuple[Array, Array]:
    """The log masses of p and q on the draws of both, which stand in for the whole space."""
    rng = np.random.default_rng(0)
    # A kernel density costs a term for each of its rows, and is far less exact than the mean.
    count = _DRAWS // 8 if isinstance(p, JointKde) or isinstance(q, JointKde) else _DRAWS
    left, right = _adapt("p", p, count, rng), _adapt("q", q, count, rng)
    order = np.arange(left.draws.shape[1])
    names = {frozenset(side.names) for side in (left, right) if side.names}
    if len(order) != right.draws.shape[1] or len(names) > 1:
        ours, theirs = (side.names or f"{side.draws.shape[1]} numbers" for side in (left, right))
        raise InputError(f"p is over {ours} and q over {theirs}. Give two over the same.")
    if left.names and right.names:
        order = np.array([left.names.index(name) for name in right.names])
    points = np.vstack([left.draws, right.draws[:, np.argsort(order)]])
    logs = np.array([left.logpdf(points), right.logpdf(points[:, order])])
    logs -= np.logaddexp(*logs)
    log_p, log_q = logs - np.logaddexp.reduce(logs, axis=1, keepdims=True)
    return log_p, log_q


def _adapt(name: str, given: Any, count: int, rng: np.random.Generator) -> _Joint:
    if isinstance(given, JointKde):
        return _Joint(given.columns, given.rvs(count, rng), given.logpdf)
    if _is_posterior(given):
        draws = given.draws(count, rng)
        columns = columns_of(name, draws)
        assert columns is not None
        edges = np.cumsum([values[0].size for values in draws.values()])[:-1]

        def logpdf(points: Array) -> Array:
            parts = zip(draws.items(), np.split(points, edges, axis=1), strict=True)
            named = {key: part.reshape(-1, *own.shape[1:]) for (key, own), part in parts}
            return np.asarray(given.logpdf(named))

        return _Joint(tuple(map(str, columns)), np.column_stack(list(columns.values())), logpdf)
    if (moments := moments_if_normal(given)) is None:
        raise InputError(
            f"{name} is no joint distribution, but the other is. Give two posteriors, multivariate "
            "normals or densities of several columns. For one parameter, give post[name]."
        )
    from scipy import stats

    mean, root = moments
    normal = stats.multivariate_normal(mean, stats.Covariance.from_cholesky(root))
    draws = stats.qmc.MultivariateNormalQMC(mean, cov_root=root.T, rng=rng).random(count)
    return _Joint(None, draws, normal.logpdf)
