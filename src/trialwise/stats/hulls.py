"""Which points of a Pareto front no mixture of the others beats."""

import numpy as np

from trialwise.stats.arrays import Floats, Indices, Mask

_ROUNDING = 4 * np.finfo(float).eps
"""The relative error of the few float operations that place a point against an edge."""
_TOLERANCE = 1e-9  # of a metric's spread: a smaller gain is rounding
_WEIGHTINGS = 512
"""Random weighted sums of the metrics. A point that is best on one lies on the hull."""
_AT_ONCE = 16
"""Points whose linear programmes are solved together."""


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
    doubtful = np.flatnonzero(~unbeaten)
    for start in range(0, len(doubtful), _AT_ONCE):
        rows = doubtful[start : start + _AT_ONCE]
        unbeaten[rows] = ~_beaten(rows, points, useful)
    return unbeaten


def _in_usual_units(gaps: Floats) -> Floats:
    """Each column over its median size. Over its range, one huge gap would hide all others."""
    usual = [np.quantile(size[size > 0], 0.5, method="lower") for size in abs(gaps).T]
    return np.asarray(gaps / usual)


def _beaten(rows: Indices, points: Floats, useful: Mask) -> Mask:
    """For each row, seek the mixture with the lowest total cost among those no worse than it.

    Only the points marked `useful` are mixed, and more are marked while the prices of the linear
    programme show one that would help.
    """
    steps = np.array([_in_usual_units(points - points[row]) for row in rows])
    steps /= np.maximum(abs(steps).max(axis=2, keepdims=True), 1)  # only their directions matter
    beaten, unsettled = np.zeros(len(rows), dtype=bool), np.arange(len(rows))
    while len(unsettled):
        totals, prices = _best_mixtures(steps[unsettled][:, useful])
        beaten[unsettled] = totals < -_TOLERANCE
        priced = np.where(useful, 0, np.einsum("rpm,rm->rp", steps[unsettled], prices))
        may_improve = ~beaten[unsettled] & (priced.min(axis=1) < -_TOLERANCE)
        useful[priced.argmin(axis=1)[may_improve]] = True
        unsettled = unsettled[may_improve]
    return beaten


def _best_mixtures(steps: Floats) -> tuple[Floats, Floats]:
    """Each problem's least total and its prices, from steps of shape (problems, points, metrics).

    The problems are the blocks of one programme, since setting one up costs more than solving it.
    """
    from scipy.optimize import linprog
    from scipy.sparse import block_diag

    steps = np.pad(steps, ((0, 0), (0, 1), (0, 0)))  # staying put is always possible
    problems, points, metrics = steps.shape
    costs = steps.sum(axis=2)
    best = linprog(
        costs.ravel(),
        A_ub=block_diag([block.T for block in steps]),
        b_ub=np.zeros(problems * metrics),
        A_eq=block_diag([np.ones((1, points))] * problems),
        b_eq=np.ones(problems),
    )
    totals = (costs * best.x.reshape(costs.shape)).sum(axis=1)
    return totals, 1 - best.ineqlin.marginals.reshape(problems, metrics)
