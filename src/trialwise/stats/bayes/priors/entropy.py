"""The distribution that assumes no more than its support and moments."""

from typing import Any

import numpy as np
from scipy import special

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.bayes.families import Gamma, Normal
from trialwise.stats.bayes.fitting import posterior
from trialwise.stats.bayes.priors.scalar import flat
from trialwise.stats.checks import numbers
from trialwise.stats.distributions import Distribution, Finite


def max_entropy(support: Any, mean: float | None = None, std: float | None = None) -> Distribution:
    """Which distribution on a support has these moments, and otherwise the most entropy?

    Its log density is linear in x, or quadratic if `std` is given (Jaynes, 1957).

    Parameters
    ----------
    support
        A tuple (low, high) for an interval, with None or inf for no end; or a list or range of
        the possible values.
    mean, std
        What is known. `std` needs `mean`.

    Returns
    -------
    Distribution
        To use as a prior or on its own.

    Examples
    --------
    >>> max_entropy(range(1, 7), mean=4.5).pmf([1, 6]).round(5)
    array([0.05435, 0.34749])

    References
    ----------
    Jaynes (1957), Information theory and statistical mechanics.
    """
    if mean is None and std is not None:
        raise InputError("std is given without mean. Give both, or the mean alone.")
    is_interval = len(support) == 2 and (
        isinstance(support, tuple) or any(end is None or np.isinf(end) for end in support)
    )
    if is_interval:
        return _on_interval(flat(*support), mean, std)
    values = np.unique(numbers("support", support))
    if mean is None:
        return Finite(values, np.ones(len(values)))
    if mean in values[[0, -1]] and not std:
        return Finite([mean], [1])
    _check(values[0], values[-1], mean, std, values)
    features = _features(values, mean, std or np.ptp(values), std is not None)
    return Finite(values, special.softmax(features @ _multipliers(features, np.zeros(len(values)))))


def _check(low: float, high: float, mean: float, std: float | None, values: Array | None) -> None:
    if not low < mean < high:
        raise InputError(
            f"A mean of {mean:g} is impossible: it must lie between {low:g} and {high:g}."
        )
    least, most = 0.0, np.sqrt((mean - low) * (high - mean))
    if values is not None:
        least = np.sqrt((mean - values[values <= mean][-1]) * (values[values >= mean][0] - mean))
    if std is not None and not least < std < most:
        raise InputError(
            f"A std of {std:g} is impossible: with a mean of {mean:g} on this support, it must "
            f"lie between {least:.6g} and {most:.6g}."
        )


def _on_interval(uniform: Distribution, mean: float | None, std: float | None) -> Distribution:
    low, high = uniform.support()
    if mean is None and uniform.proper:
        return uniform
    if mean is None or (std is None and np.isinf([low, high]).all()):
        raise InputError(
            f"On ({low:g}, {high:g}) the entropy has no maximum. Give a mean for a half line, "
            "and a mean and a std for the whole line."
        )
    _check(low, high, mean, std, None)
    room = min(mean - low, high - mean)
    if std is not None and np.isinf(room):
        return Normal(float(mean), float(std))
    if not uniform.proper and std is not None:
        if std > room * (1 + 1e-9):
            raise InputError(
                f"On a half line, no distribution has the most entropy once std, {std:g}, exceeds "
                f"the distance from the mean to the bound, {room:g}. Give a second bound."
            )
        std = std if std < room * (1 - 1e-9) else None
    if std is None and (low, high) == (0, np.inf):
        return Gamma(1.0, 1 / mean)
    scale = std or room
    reach = np.inf if uniform.proper else 100 * scale
    points, log_weights = _rule(max(low, mean - reach), min(high, mean + reach), mean, scale)
    multipliers = _multipliers(_features(points, mean, scale, std is not None), log_weights)

    def log_density(x: Array) -> Any:
        return _features(x[:, 0], mean, scale, std is not None) @ multipliers

    return posterior(log_density, {"x": uniform}, hints={"x": mean}).marginal("x")


def _rule(low: float, high: float, mean: float, scale: float) -> tuple[Array, Array]:
    """Quadrature nodes and log weights that are fine at both ends and around the mean."""
    steps = 2.0 ** np.arange(-40, 60, 0.5) * scale
    edges = np.concatenate([[low, high], low + steps, high - steps, mean - steps, mean + steps])
    edges = np.unique(edges.clip(low, high))
    unit, weights = np.polynomial.legendre.leggauss(8)
    widths = np.diff(edges)[:, None]
    return (edges[:-1, None] + widths * (unit + 1) / 2).ravel(), np.log(widths * weights).ravel()


def _features(x: Array, mean: float, scale: float, second: bool) -> Array:
    """Functions of x whose means must be zero."""
    standard = (x - mean) / scale
    return np.column_stack([standard, standard**2 - 1][: 1 + second])


def _multipliers(features: Array, log_weights: Array) -> Array:
    """Minimise the convex dual, the log of the normalising sum, by damped Newton steps."""
    multipliers = np.array([0, -0.5])[: features.shape[1]]
    for _ in range(500):
        masses = special.softmax(log_weights + features @ multipliers)
        misfit = masses @ features
        if abs(misfit).max() < 1e-12:
            break
        centred = features - misfit
        step = np.linalg.lstsq((centred.T * masses) @ centred, misfit, rcond=1e-30)[0]
        trials = multipliers - np.outer(2.0 ** -np.arange(50), step)
        duals = special.logsumexp(log_weights + trials @ features.T, axis=1)
        multipliers = trials[(duals <= duals.min() + 1e-14).argmax()]
    if abs(misfit).max() > 1e-8:
        raise InputError("These moments are too close to impossible to solve for. Ease them.")
    return np.asarray(multipliers)
