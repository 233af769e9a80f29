"""Totals of a divergence's terms over two distributions: integrals, sums, and the tails beyond.

An integrand takes the logarithms of two densities. It scales as they do, so a panel's width can be
added to both logarithms first, and neither a pole nor a far tail overflows.
"""

import math
from collections.abc import Callable
from itertools import pairwise

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.distributions import MOST_VALUES, Finite
from trialwise.stats.divergence.trends import Ladder, LogDensity, Trend

Integrand = Callable[[Array, Array], Array]
Pair = tuple[LogDensity, LogDensity]

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(7)
_CUTS = np.array([0, 0.4, 1])  # off centre, so that two rules cannot miss a kink alike
_MOST_PANELS = 100_000
"""Splitting stops here, as it must for a density that is noisy at every scale."""
_LEAST_LOG_MASS = -700.0  # the log of a mass that stands in for a smaller one


def adaptive_quadrature(function: Callable[[Array, Array], Array], edges: Array) -> Array:
    """Integrate, splitting each panel until its parts agree with it.

    `function(x, width)` returns a stack of integrands at x, times the width.
    """

    def panels(low: Array, high: Array) -> Array:
        half = (high - low)[..., None] / 2
        return np.asarray(function(low[..., None] + half * (1 + _NODES), half) @ _WEIGHTS)

    low, high = edges[:-1], edges[1:]
    whole = panels(low, high)
    total = np.zeros(len(whole))
    while low.size:
        cuts = low + (high - low) * _CUTS[:, None]
        parts = panels(cuts[:-1], cuts[1:])
        finer = parts.sum(axis=1)
        rough = (abs(finer - whole) > 1e-13 + 1e-11 * abs(finer)).any(axis=0)
        rough &= (high - low > 256 * np.spacing(abs(high))) & (len(low) < _MOST_PANELS)
        total += finer[:, ~rough].sum(axis=1)
        low, high = cuts[:-1, rough].ravel(), cuts[1:, rough].ravel()
        whole = parts[..., rough].reshape(len(total), -1)
    return total


def integral(integrand: Integrand, pair: Pair, marks: Array) -> float:
    """The total over two continuous distributions, with panels that also end at `marks`."""

    def with_masses(log_p: Array, log_q: Array) -> Array:
        return np.stack([integrand(log_p, log_q), np.exp(log_p), np.exp(log_q)])

    ends = np.unique([support for density in pair for support in density.supports]).tolist()
    value, *masses = np.sum([_piece(with_masses, pair, *it, marks) for it in pairwise(ends)], 0)
    for density, mass in zip(pair, masses, strict=True):
        if not abs(mass - 1) < 1e-5:
            raise InputError(
                f"The density of {density.distribution} integrates to {mass:.7g}, not 1, so a "
                "divergence from it would be wrong. If it is very narrow for its location, shift "
                "both distributions towards 0; or compare draws with tw.compare_samples."
            )
    return float(value)


def _piece(integrand: Integrand, pair: Pair, low: float, high: float, marks: Array) -> Array:
    """The total between neighbouring ends of supports."""
    present = [any(a <= low and high <= b for a, b in density.supports) for density in pair]
    landmarks = [density.landmarks for density in pair]
    inner = np.concatenate([*landmarks, marks])
    inner = np.sort(inner[(inner > low) & (inner < high)])
    middle = _middle(low, high, inner, landmarks)
    ladders = [Ladder.towards(end, middle, landmarks) for end in (low, high)]
    edges = np.unique(np.concatenate([inner, *(ladder.points for ladder in ladders)]))
    edges = edges[(edges >= ladders[0].points[-1]) & (edges <= ladders[1].points[-1])]

    def logs(x: Array) -> list[Array]:
        pairs = zip(pair, present, strict=True)
        return [density(x) if here else np.full(x.shape, -np.inf) for density, here in pairs]

    def function(x: Array, width: Array) -> Array:
        masses = [heights + np.log(width) for heights in logs(x)]
        return integrand(*(masses if all(present) else map(_without_underflow, masses)))

    # Far rungs that add nothing need no panels, which matters where a density is slow to compute.
    rungs = np.concatenate([ladder.points for ladder in ladders])
    widths = abs(np.concatenate([ladder.distances for ladder in ladders]))
    live = np.concatenate([inner, [middle], rungs[function(rungs, widths).any(axis=0)]])
    first, last = edges.searchsorted([live.min(), live.max()])
    body = adaptive_quadrature(function, edges[max(first - 1, 0) : last + 2])
    tails = [_extrapolated_tail(integrand, logs(ladder.points[-3:]), ladder) for ladder in ladders]
    return np.asarray(body + tails[0] + tails[1])


def _middle(low: float, high: float, inner: Array, landmarks: list[Array]) -> float:
    if math.isfinite(high - low):
        return low / 2 + high / 2
    if math.isinf(low) and math.isinf(high):
        return float(inner[len(inner) // 2])
    end, way = (low, 1) if math.isfinite(low) else (high, -1)
    return end + way * float(max(np.quantile(abs(points - end), 0.75) for points in landmarks))


def _without_underflow(logs: Array) -> Array:
    """Keep tiny masses from underflowing: where the other has none, they make it infinite."""
    return np.where(logs > -np.inf, np.maximum(logs, _LEAST_LOG_MASS), -np.inf)


def _extrapolated_tail(integrand: Integrand, logs: list[Array], ladder: Ladder) -> Array:
    """The integral past the last point of a `Ladder`, extrapolated from its last three."""
    trends = [Trend.through(heights, math.log(2)) for heights in logs]
    offset = math.log(abs(ladder.distances[-1]))

    def function(t: Array, width: Array) -> Array:
        stretch = offset + ladder.direction * t + np.log(width)
        return integrand(trends[0](t) + stretch, trends[1](t) + stretch)

    # Go as far as floats allow, and take the rest as a geometric series.
    far = 60 / max(trends[0].growth, trends[1].growth, 1e-3)
    near = adaptive_quadrature(function, np.append(0, far * 2.0 ** np.arange(-20, 1)))
    before, last = function(far * np.array([0.9, 1]), np.ones(1)).T
    decay = np.log(before / last) / (0.1 * far)
    rest = np.where(decay > 1e-9, last / decay, np.inf)
    return np.asarray(near + np.where(abs(last) > 0, rest, 0))


def whole_numbers(pair: Pair) -> Array:
    """The values that two discrete distributions take, with all that lie between if feasible."""
    values = np.union1d(*(density.landmarks for density in pair))
    if not all(isinstance(density.distribution, Finite) for density in pair):
        ends = np.array([density.distribution.support() for density in pair])
        values = np.union1d(values, ends[np.isfinite(ends)][:, None] + [-1, 0, 1])
        if np.ptp(values) < MOST_VALUES:
            values = np.union1d(values, np.arange(np.ceil(values[0]), values[-1]))
    return values


def series(integrand: Integrand, pair: Pair, values: Array) -> float:
    """The total over two discrete distributions."""
    logs = [density(values) for density in pair]
    absent = [_cannot_take(density, values) for density in pair]
    for side in (0, 1):
        logs[side] = np.where(absent[1 - side], _without_underflow(logs[side]), logs[side])
    terms = integrand(*logs)
    total = float(terms.sum())
    for side in (0, -1):
        origin = values[-1 - side]
        reach = values[side] - origin
        endless = any(math.isinf(density.distribution.support()[side]) for density in pair)
        if endless and abs(terms[side] * reach) > 1e-12:
            ladder = Ladder(origin, reach * np.array([0.25, 0.5, 1]))
            heights = [density(ladder.points.round()) for density in pair]
            total += float(
                _extrapolated_tail(lambda p, q: integrand(p, q)[None], heights, ladder)[0]
            )
    return total


def _cannot_take(density: LogDensity, values: Array) -> Array:
    if isinstance(density.distribution, Finite):
        return np.asarray(density.distribution.pdf(values) == 0)
    low, high = density.distribution.support()
    return np.asarray((values < low) | (values > high))
