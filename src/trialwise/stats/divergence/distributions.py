"""`divergence`: how far apart two distributions are."""

import math
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from trialwise.errors import InputError, suggest
from trialwise.stats.adapter import adapt, is_distribution
from trialwise.stats.arrays import Array
from trialwise.stats.checks import numbers, require
from trialwise.stats.distributions import MOST_VALUES, Distribution
from trialwise.stats.divergence import masses
from trialwise.stats.divergence.circles import on_one_turn
from trialwise.stats.divergence.generators import terms_of
from trialwise.stats.divergence.integrals import Integrand, Pair, integral, series, whole_numbers
from trialwise.stats.divergence.joint import is_joint, log_shares
from trialwise.stats.divergence.normals import NormalPair, moments_if_normal
from trialwise.stats.divergence.trends import LogDensity
from trialwise.stats.hdi import highest_point, subdivide

Divergence = str | Callable[[float], float]

_TERMS: dict[str, masses.Term] = {
    "kl": masses.kl_terms,
    "js": masses.js_terms,
    "hellinger": masses.hellinger_terms,
    "bhattacharyya": masses.hellinger_terms,
    "tv": masses.tv_terms,
}
_UPPER_LIMITS = {"js": math.log(2), "hellinger": 1.0, "tv": 1.0}
"""The greatest value of each divergence that has one."""


def divergence(p: Any, q: Any, kind: Divergence = "kl", *, base: float | None = None) -> float:
    """Measure how far the distribution p is from q. Infinity is a possible answer.

    Normals have closed forms; other distributions are integrated or summed to about 1e-7,
    and joint distributions are sampled, to about 1%.
    A discrete and a continuous distribution share no mass, so they are as far apart as can be.

    Parameters
    ----------
    p, q
        Two distributions of one number (SciPy's, priors, posteriors, fitted densities); two
        of several (multivariate normals, whole posteriors, kernel densities); or two vectors of
        masses that each sum to 1. Two dicts or pandas series are matched by label.
    kind
        "kl", the integral of p log(p / q); "js", the mean KL of p and q from their midpoint;
        "hellinger", sqrt(1 - B), where B is the integral of sqrt(p q); "bhattacharyya", -log(B);
        "tv", half the integral of |p - q|; or a convex function f with f(1) = 0, for the integral
        of q f(p / q).
    base
        Of the logarithms in "kl", "js" and "bhattacharyya". The default gives nats.

    Returns
    -------
    float
        The divergence of p from q: 0 if they are the same.

    Notes
    -----
    For normals, "js" and "tv" take one integral along a line, in any dimension. Your own f works
    for multivariate normals only if their covariances are equal. A label that one of two dicts
    lacks has no mass there, and joint distributions are matched by their parameters' names.

    Where a density underflows, its tail is continued as a power or an exponential of a power. A von
    Mises distribution is taken over the turn that holds the other distribution, or else the one
    around its `loc`.

    Examples
    --------
    >>> from scipy import stats
    >>> divergence(stats.norm(0, 1), stats.norm(2, 1))
    2.0
    >>> divergence([0.5, 0.5, 0], [0, 0.5, 0.5], "js", base=2)
    0.5
    >>> round(divergence([0.5, 0.5], [0.25, 0.75], lambda t: (t - 1) ** 2), 6)
    0.333333

    References
    ----------
    Ali and Silvey (1966), A general class of coefficients of divergence of one distribution from
    another.
    """
    if not callable(kind) and kind not in masses.KINDS:
        raise InputError(f"There is no divergence {kind!r}. {suggest(str(kind), masses.KINDS)}")
    if callable(kind) and base is not None:
        raise InputError("base cannot apply to an f of your own. Put the base into f.")
    unit = masses.nats_per_unit(base)
    with np.errstate(all="ignore"):
        value = max(0.0, _in_nats(p, q, kind))
    if callable(kind):
        return value
    return min(value, _UPPER_LIMITS.get(kind, math.inf)) / (unit if kind in masses.IN_NATS else 1)


def _in_nats(p: Any, q: Any, kind: Divergence) -> float:
    left, right = moments_if_normal(p), moments_if_normal(q)
    if left and right:
        normals = NormalPair.of(left, right)
        if callable(kind):
            return _between_distributions(*normals.on_a_line(), kind)
        return normals.divergence(kind)
    if is_joint(p) or is_joint(q):
        return _between_joints(*log_shares(p, q), kind)
    if is_distribution(p) != is_distribution(q):
        raise InputError(
            "One of p and q is a distribution and the other is not. Give two distributions or two "
            "vectors of masses. Of a sample, give tw.fit_kde(sample)."
        )
    if is_distribution(p):
        return _between_distributions(*on_one_turn(adapt(p, "p"), adapt(q, "q")), kind)
    p, q = _aligned(p, q)
    p, q = _masses("p", p), _masses("q", q)
    if len(p) != len(q):
        raise InputError(
            f"p has {len(p)} masses and q has {len(q)}. Give vectors of equal length, "
            "with 0 for a cell that one of them lacks."
        )
    return _between_masses(p, q, kind)


def _aligned(p: Any, q: Any) -> tuple[Any, Any]:
    """Labelled masses in one order, since `value_counts` puts each side's commonest first."""
    if not all(isinstance(side, Mapping) or hasattr(side, "reindex") for side in (p, q)):
        return p, q
    left, right = dict(p.items()), dict(q.items())
    for name, given, unique in (("p", p, left), ("q", q, right)):
        if len(unique) != len(given):
            raise InputError(f"{name} repeats a label. Give each once, or give plain lists.")
    labels = left | right
    return [left.get(label, 0) for label in labels], [right.get(label, 0) for label in labels]


def _masses(name: str, given: Any) -> Array:
    vector = numbers(name, given)
    rule = "a mass cannot be negative. For samples, use tw.compare_samples"
    require(name, vector, vector >= 0, rule)
    if abs(vector.sum() - 1) > 1e-6:
        raise InputError(
            f"{name} sums to {vector.sum():.8g}, but masses must sum to 1. Divide counts by their "
            "total; for samples, use tw.compare_samples."
        )
    return np.asarray(vector / vector.sum())


def _between_masses(p: Array, q: Array, kind: Divergence) -> float:
    if callable(kind):
        return float(terms_of(kind)(np.log(p), np.log(q)).sum())
    total = float(_TERMS[kind](p, q).sum())
    return _from_total(kind, total, lambda: float(np.log(np.sqrt(p) @ np.sqrt(q))))


def _between_joints(log_p: Array, log_q: Array, kind: Divergence) -> float:
    if kind == "kl" and np.isinf(log_q).any():
        return math.inf
    total = float((terms_of(kind) if callable(kind) else _in_logs(kind))(log_p, log_q).sum())
    return _from_total(kind, total, lambda: float(np.logaddexp.reduce((log_p + log_q) / 2)))


def _between_distributions(p: Distribution, q: Distribution, kind: Divergence) -> float:
    for side in (p, q):
        side.cdf(0.0)  # an improper prior refuses, and says why
    if p.discrete != q.discrete:
        return _between_masses(np.array([1.0, 0]), np.array([0, 1.0]), kind)
    pair = LogDensity(p), LogDensity(q)
    points = whole_numbers(pair) if p.discrete else np.empty(0)
    integrand = terms_of(kind) if callable(kind) else _in_logs(kind)
    total = (series if p.discrete else integral)(integrand, pair, points)
    if math.isnan(total):
        raise InputError(
            f"The divergence of {p} from {q} is undefined in floating point. "
            "Compare draws with tw.compare_samples."
        )
    return _from_total(kind, total, lambda: _log_overlap(pair, points))


def _in_logs(kind: str) -> Integrand:
    if kind == "kl":
        return lambda p, q: masses.kl_terms(np.exp(p), np.exp(q), p - q)
    return lambda p, q: _TERMS[kind](np.exp(p), np.exp(q))


def _from_total(kind: Divergence, total: float, log_overlap: Callable[[], float]) -> float:
    if kind == "bhattacharyya":
        return -math.log1p(-total) if total < 0.5 else -log_overlap()
    return math.sqrt(total) if kind == "hellinger" else total


def _log_overlap(pair: Pair, values: Array) -> float:
    """The log of the total of sqrt(p q), scaled by its peak so that it cannot underflow."""

    def height(x: Array) -> Array:
        return np.asarray((pair[0](x) + pair[1](x)) / 2)

    if values.size:
        if np.ptp(values) >= MOST_VALUES:  # the overlap may peak far from the values of either
            coarse = np.linspace(values[0], values[-1], 2**16).round()
            values = np.union1d(
                values, coarse[height(coarse).argmax()] + np.arange(-(2**18), 2**18)
            )
        return float(np.logaddexp.reduce(height(values)))
    grid = subdivide(np.union1d(pair[0].landmarks, pair[1].landmarks), 4)
    peak = np.nan_to_num(height((grid[1:] + grid[:-1]) / 2) + np.log(np.diff(grid)), nan=-np.inf)
    if peak.max() < -1e300:
        return -math.inf
    cell = grid[max(peak.argmax() - 1, 0) : peak.argmax() + 3]
    top = highest_point(height, subdivide(cell, 8)[1:-1])
    marks = top + np.ptp(cell) * np.outer([-1, 1], 2.0 ** -np.arange(40)).ravel()
    shift = float(height(np.array(top))) + math.log(np.ptp(cell))
    return shift + float(np.log(integral(lambda p, q: np.exp((p + q) / 2 - shift), pair, marks)))
