"""A smooth distribution through weighted draws."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from trialwise.stats.bayes.hdi import Array
from trialwise.stats.distributions import Distribution


class Sampled(Distribution):
    """A monotone cubic from value to normal score, with as few knots as the draws allow.

    A normal needs no inner knot, and separate modes get their own at any scale. `noise` is the
    misfit allowed, in standard errors of the empirical CDF. Moments come from the draws.
    """

    def __init__(
        self,
        draws: Array,
        weights: Array,
        bounds: tuple[float, float] = (-np.inf, np.inf),
        noise: float = 2.0,
    ) -> None:
        weights = weights / weights.sum()
        self._draws, position = np.unique(draws, return_inverse=True)
        self._masses = np.bincount(position, weights)
        size = min(1 / (weights @ weights), len(self._draws))
        below = self._masses.cumsum() - self._masses / 2
        reach = special.ndtri(1 - 1 / (size + 2))
        wanted = special.ndtr(np.linspace(-reach, reach, 801))
        at = np.unique(np.minimum(np.searchsorted(below, wanted), len(below) - 1))
        x, below = self._draws[at], np.clip(below[at], 0.1 / size, 1 - 0.1 / size)
        rising = np.diff(below, prepend=0) > 1e-12
        x, below = x[rising], below[rising]

        # Where the draws end abruptly, the scores are those of a normal cut at its middle.
        low = _edge(x, below, self._draws[0], bounds[0])
        high = _edge(-x[::-1], 1 - below[::-1], -self._draws[-1], -bounds[1])
        self._ends = (bounds[0] if low is None else low, bounds[1] if high is None else -high)
        start, stop = 0.0 if low is None else 0.49, 1.0 if high is None else 0.51
        scores = special.ndtri(start + (stop - start) * below)
        per_mass = (stop - start) * np.sqrt(2 * np.pi) * np.exp(scores**2 / 2)
        error = np.sqrt((below * (1 - below) + 4 / size) / size) * per_mass
        self._curve = _few_knots(x, scores, noise * error)
        self._cut = special.ndtr(self._score(self._ends)[0])

    def _score(self, x: ArrayLike) -> tuple[Array, Array]:
        """The normal score and its slope, continued straight past the outer knots."""
        knots = self._curve.x
        inner = np.clip(x, knots[0], knots[-1])
        slope = np.maximum(self._curve(inner, 1), 1e-300)
        with np.errstate(over="ignore"):
            return self._curve(inner) + slope * (x - inner), slope

    def support(self) -> tuple[float, float]:
        return float(self._ends[0]), float(self._ends[1])

    def logpdf(self, x: ArrayLike) -> Any:
        score, slope = self._score(x)
        with np.errstate(over="ignore"):
            height = np.log(slope / np.sqrt(2 * np.pi) / np.ptp(self._cut)) - score**2 / 2
        return np.where(np.clip(x, *self._ends) == x, height, -np.inf)[()]

    def cdf(self, x: ArrayLike) -> Any:
        return np.clip((special.ndtr(self._score(x)[0]) - self._cut[0]) / np.ptp(self._cut), 0, 1)

    def landmarks(self) -> Array:
        return np.union1d(super().landmarks(), self._curve.x)

    def expect(self, function: Any) -> float:
        return float(self._masses @ function(self._draws))


def _edge(x: Array, below: Array, least: float, bound: float) -> float | None:
    """Where the density starts, if it starts with a jump rather than a tail."""
    near, far = np.interp([0.04, 0.08], below, x)
    if near - least > 1.5 * (far - near):
        return None
    return bound if least - bound < 0.2 * (near - least) + 1e-300 else least


def _few_knots(x: Array, scores: Array, allowed: Array) -> Any:
    """Add a knot at the worst misfit until none is left, as Douglas and Peucker (1973) do."""
    from scipy.interpolate import CubicHermiteSpline

    knots = np.unique(np.searchsorted(scores, np.linspace(scores[0], scores[-1], 3)))
    while True:
        curve = CubicHermiteSpline(x[knots], scores[knots], _slopes(x[knots], scores[knots]))
        misfit = abs(curve(x) - scores) / allowed
        misfit[knots] = 0
        if misfit.max() < 1:
            return curve
        worst = int(misfit.argmax())
        left, right = knots[np.searchsorted(knots, worst) - 1 :][:2]
        # A knot close to another would turn noise into a spike of density.
        margin = (scores[right] - scores[left]) / 4
        inner = np.searchsorted(scores, [scores[left] + margin, scores[right] - margin])
        knots = np.union1d(knots, np.clip(np.clip(worst, *inner), left + 1, right - 1))


def _slopes(x: Array, y: Array) -> Array:
    """Slopes of parabolas through neighbours, limited so that the cubic rises (Hyman, 1983)."""
    secants = np.pad(np.diff(y) / np.diff(x), 1, "edge")
    gentle = np.minimum(secants[:-1], secants[1:])
    return np.asarray(
        np.clip(np.gradient(y, x, edge_order=min(2, len(x) - 1)), gentle / 3, 2.5 * gentle)
    )
