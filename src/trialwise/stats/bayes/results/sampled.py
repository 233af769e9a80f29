"""A smooth distribution through weighted draws."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.stats.arrays import Array
from trialwise.stats.distributions import Distribution, Finite


class Sampled(Distribution):
    """The most likely rising cubic spline from value to normal score (Hothorn et al., 2018).

    A normal needs no knot, and separate modes get their own at any scale. A knot must gain
    `penalty` in log-likelihood. Moments come from the draws themselves, and are infinite if the
    tails are too heavy for them.
    """

    def __init__(
        self,
        draws: Array,
        weights: Array,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        penalty: float = 4.0,
    ) -> None:
        self._draws = listed = Finite(draws[weights > 0], weights[weights > 0])
        size = 1 / (listed.masses @ listed.masses)
        reach = special.ndtri(1 - 0.5 / (size + 1))
        x = np.unique(listed.ppf(special.ndtr(np.linspace(-reach, reach, 1601))))
        below = listed.cdf(x) - listed.pdf(x) / 2
        low, first = _edge(x, below, listed.values[0], bounds[0])
        high, last = _edge(-x[::-1], 1 - below[::-1], -listed.values[-1], -bounds[1])
        self._span, edges = (low, -high), np.array([first, -last])
        self._ends = np.where(np.isfinite(edges), self._span, bounds)
        points = _Quantiles((x - low) / np.ptp(self._span), below, listed.pdf(x), edges, size)
        self._spline = _best_spline(points, penalty)
        self._cut = special.ndtr(self._score(self._ends)[0])

    def _score(self, x: ArrayLike) -> tuple[Array, Array]:
        """The normal score and its slope, continued straight past the outer draws."""
        inner, width = np.clip(x, *self._span), np.ptp(self._span)
        unit = (inner - self._span[0]) / width
        slope = np.maximum(self._spline(unit, 1), 1e-100) / width
        with np.errstate(over="ignore"):
            return self._spline(unit) + slope * (x - inner), slope

    def support(self) -> tuple[float, float]:
        return float(self._ends[0]), float(self._ends[1])

    def logpdf(self, x: ArrayLike) -> Any:
        score, slope = self._score(x)
        with np.errstate(over="ignore"):
            log_density = np.log(slope / np.sqrt(2 * np.pi) / np.ptp(self._cut)) - score**2 / 2
        return np.where(np.clip(x, *self._ends) == x, log_density, -np.inf)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return np.clip((special.ndtr(self._score(x)[0]) - self._cut[0]) / np.ptp(self._cut), 0, 1)

    def landmarks(self) -> Array:
        return np.union1d(super().landmarks(), self._span[0] + np.ptp(self._span) * self._spline.t)

    def known_range(self) -> tuple[float, float]:
        low, high = np.where(self._cut == [0, 1], self._draws.ppf([5e-4, 1 - 5e-4]), self._ends)
        return float(low), float(high)

    def expect(self, function: Any) -> float:
        return float(self._draws.masses @ function(self._draws.values))

    def _is_infinite(self, order: int) -> Array:
        """For each side, whether this moment is infinite as far as the draws can tell.

        It is if a few draws carry it, and the tail falls hardly faster than that power.
        """
        gaps, masses = self._draws.values - self._draws.median(), self._draws.masses
        terms = masses * abs(gaps) ** order
        unsettled = np.linalg.norm(terms) > 0.05 * terms.sum()
        indices = np.array([_tail_index(-gaps, masses), _tail_index(gaps[::-1], masses[::-1])])
        return np.asarray(np.isinf(self._ends) & unsettled & (indices < order + 0.5))

    def mean(self) -> float:
        endless = self._ends[self._is_infinite(1)].tolist()
        return float(sum(endless)) if endless else super().mean()

    def var(self) -> float:
        return np.inf if self._is_infinite(2).any() else super().var()


def _tail_index(gaps: Array, masses: Array) -> float:
    """Hill's (1975) estimate from falling gaps, as far out as 150 effective draws reach."""
    beyond = masses.cumsum()
    last = int((beyond**2 >= 150 * (masses**2).cumsum()).argmax())
    if not last or beyond[last] > 0.1 or gaps[last] <= 0:
        return np.inf
    return float(beyond[last] / max(masses[:last] @ np.log(gaps[:last] / gaps[last]), 1e-300))


def _edge(x: Array, below: Array, least: float, bound: float) -> tuple[float, float]:
    """Where the draws start, and the score at which a normal cut there would look like them.

    The score is -inf if they start with a tail, and not at a bound or with a jump.
    """
    near, far = np.interp([0.04, 0.08], below, x)
    if near - bound < 4 * (far - near):
        least = bound
    elif near - least >= 1.3 * (far - near) or len(x) < 500:
        return x[0], -np.inf
    cuts = np.linspace(-0.2, -3.2, 31)
    inner, outer = (special.ndtri(1 - share * special.ndtr(-cuts)) for share in (0.96, 0.92))
    return least, float(
        np.interp((near - least) / (far - near), (inner - cuts) / (outer - inner), cuts)
    )


@dataclass(frozen=True)
class _Quantiles:
    """Draws at many quantiles, scaled to [0, 1]."""

    x: Array
    below: Array
    own: Array
    """The weight of that one draw."""
    edges: Array
    """The scores at 0 and 1, where they are fixed."""
    size: float


def _best_spline(points: _Quantiles, penalty: float) -> Any:
    """Add knots where the CDF fits worst, until several in a row no longer improve the fit."""
    fits: list[tuple[float, Any]] = []
    knots, cut = np.array([0, len(points.x) - 1]), special.ndtr(points.edges)
    while len(fits) < 60:
        spline, log_density = _fit(points, points.x[knots[1:-1]])
        fits.append((points.size * log_density - penalty * len(knots), spline))
        best = int(np.argmax([merit for merit, _ in fits]))
        misfit = (special.ndtr(spline(points.x)) - cut[0]) / np.ptp(cut) - points.below
        promise, new = max(_split(points, misfit, *ends) for ends in pairwise(knots))
        if promise * points.size < penalty / 4 or len(fits) - best > 6:
            break
        knots = np.union1d(knots, new)
    return fits[best][1]


def _split(points: _Quantiles, misfit: Array, left: int, right: int) -> tuple[float, list[int]]:
    """The chi-square of the misfit between two knots, and where to add one, or two at a gap."""
    x, below = points.x[left : right + 1], points.below[left : right + 1]
    if len(x) < 3 or np.ptp(below) < 12 * points.own[left : right + 1].max():
        return 0, []  # a knot among a few draws would turn them into a spike
    quarters = np.unique(np.linspace(left, right, 5).astype(int))
    promise = float((np.diff(misfit[quarters]) ** 2 / np.diff(points.below[quarters])).sum())
    gap = int(np.diff(x).argmax())
    if x[gap + 1] - x[gap] > 0.5 * np.ptp(x) and 0 < gap < len(x) - 2:
        return promise, [left + gap, left + gap + 1]
    scores = special.ndtri(below)
    return promise, [left + int(np.searchsorted(scores[:-2], scores[[0, -1]].mean()))]


def _fit(points: _Quantiles, knots: Array) -> tuple[Any, float]:
    """The most likely spline and its mean log-likelihood, which is concave in the rises."""
    from scipy.interpolate import BSpline

    t, fixed = np.concatenate([np.zeros(4), knots, np.ones(4)]), np.isfinite(points.edges)
    steps = np.tri(len(t) - 4, len(t) - 5, -1)
    basis, barrier = BSpline(t, steps, 3), 0.1 / points.size
    slopes = np.maximum(basis.derivative()(points.x), 0)
    weights = np.diff(np.concatenate([[0], (points.below[1:] + points.below[:-1]) / 2, [1]]))
    # Scores are drawn towards zero, and a fixed edge with great weight towards its own.
    values = basis(np.append(points.x, [0, 1]))
    pull = np.append(weights, 1e5 * fixed)
    goals = np.append(0 * weights, np.where(fixed, points.edges, 0))
    origin, level = np.average(values, 0, pull), np.average(goals, 0, pull)
    values, goals = values - origin, goals - level
    gram, aim = (values.T * pull) @ values, (values.T * pull) @ goals
    rises = np.full(len(gram), np.ptp(points.edges.clip(-3, 3)) / len(gram))
    for _ in range(200):
        shares = slopes * rises / (slopes @ rises)[:, None]
        gradient = weights @ shares + barrier + rises * (aim - gram @ rises)
        hessian = (shares.T * weights) @ shares + gram * np.outer(rises, rises)
        hessian += np.diag(np.maximum(barrier - gradient, barrier))  # lets a rise near zero settle
        step = np.linalg.solve(hessian, gradient)
        rises *= 1 + step / max(1, -step.min() / 0.8)
        if step @ gradient < 0.001 * barrier:
            break
    log_density = weights @ np.log(slopes @ rises) - pull @ (values @ rises - goals) ** 2 / 2
    return BSpline(t, (steps - origin) @ rises + level, 3), float(log_density)
