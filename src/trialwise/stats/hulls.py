"""Which points of a Pareto front no mixture of the others beats."""

import numpy as np

from trialwise.stats.arrays import Floats, Mask

_ROUNDING = 4 * np.finfo(float).eps
"""The relative error of the few float operations that place a point against an edge."""
_TOLERANCE = 1e-9  # of a metric's spread: a smaller gain is rounding
_WEIGHTINGS = 512
"""Random weighted sums of the metrics. A point that is best on one lies on the hull."""


def unbeaten_by_mixtures(costs: Floats) -> Mask:
    """For finite points of which none dominates another, lower being better."""
    distinct, position = np.unique(costs, axis=0, return_inverse=True)
    if len(distinct) <= 2:
        return np.ones(len(costs), dtype=bool)
    varying = distinct[:, np.ptp(distinct, axis=0) > 0]
    unbeaten = _on_chain(varying) if varying.shape[1] == 2 else _on_surface(varying)
    return unbeaten[position.ravel()]


def _on_chain(points: Floats) -> Mask:
    """Andrew's monotone chain over points sorted by their first metric. Edges keep their points."""
    x, y = points.T.tolist()
    chain: list[int] = []
    for c in range(len(x)):
        while len(chain) > 1:
            a, b = chain[-2:]
            width, drop = x[c] - x[a], y[a] - y[c]
            on_edge = y[c] + drop * ((x[c] - x[b]) / width)
            rounding = _ROUNDING * (abs(y[b]) + abs(x[b]) / width * drop)
            if y[b] - on_edge <= _TOLERANCE * (on_edge - y[c]) + rounding:
                break
            chain.pop()
        chain.append(c)
    return np.isin(np.arange(len(x)), chain)


def _on_surface(points: Floats) -> Mask:
    """For three metrics or more: random weightings settle most points, and `_beaten` the rest."""
    scaled = _in_usual_units(points - points.min(axis=0))
    # The best point under any positive weighting is unbeaten, which settles most small fronts.
    weightings = np.random.default_rng(0).lognormal(0, 2, (_WEIGHTINGS, points.shape[1]))
    unbeaten = np.zeros(len(points), dtype=bool)
    unbeaten[[(scaled @ weights).argmin() for weights in weightings]] = True
    useful = unbeaten.copy()
    for row in np.flatnonzero(~unbeaten).tolist():
        unbeaten[row] = not _beaten(row, points, useful)
    return unbeaten


def _in_usual_units(gaps: Floats) -> Floats:
    """Each column over its median size. Over its range, one huge gap would hide all others."""
    usual = [np.quantile(size[size > 0], 0.5, method="lower") for size in abs(gaps).T]
    return np.asarray(gaps / usual)


def _beaten(row: int, points: Floats, useful: Mask) -> bool:
    """Seek the mixture with the lowest total cost among those no worse than this point.

    Only the points marked `useful` are mixed, and more are marked while the prices of the linear
    programme show one that would help.
    """
    from scipy.optimize import linprog

    steps = _in_usual_units(points - points[row])
    steps /= np.maximum(abs(steps).max(axis=1, keepdims=True), 1)  # only their directions matter
    while True:
        gaps = np.vstack([steps[useful], steps[row]])
        best = linprog(
            gaps.sum(axis=1),
            A_ub=gaps.T,
            b_ub=np.zeros(gaps.shape[1]),
            A_eq=np.ones((1, len(gaps))),
            b_eq=[1],
        )
        if best.fun < -_TOLERANCE:
            return True
        priced = np.where(useful, 0, steps @ (1 - best.ineqlin.marginals))
        if priced.min() >= -_TOLERANCE:
            return False
        useful[priced.argmin()] = True
