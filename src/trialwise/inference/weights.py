"""What unequal weights can hide: a heavy event not yet seen, and a total that rests on few rows."""

import math

import numpy as np

from trialwise.inference.design import Design
from trialwise.stats.arrays import Codes, Floats

MOST_PARETO_K = 0.7
"""Above this tail shape, a weighted total is unreliable (Vehtari et al., 2024)."""
_MISSED = 3
"""So many events may be expected among trials in which none was seen: the rule of three."""
_FEWEST_FOR_A_TAIL = 25
"""Rows. The tail is at most a fifth of them, and its fit needs five."""
_FEW_ROWS = 0.1
"""A total rests on few rows only if Kish's effective size is under this share of them."""


def next_event_weight(weights: Floats, trials: Floats, events: Floats, task: Codes) -> float:
    """How much one more event could weigh, for Fay and Feuer's bound.

    They take the heaviest trial of all. That would waste an importance sample, whose heavy trials
    are those that cannot fail. So, as a correction of our own, the weight is that of the trials
    just heavier than any event: as many as could have stayed clear by luck, at the overall rate.
    """
    seen = events > 0
    heaviest = float(weights[seen].max(initial=0))
    heavier = np.flatnonzero(weights > heaviest)
    if not len(heavier):
        return heaviest
    heavier = heavier[np.argsort(weights[heavier])]
    lucky = _MISSED * trials.sum() / events.sum() if seen.any() else math.inf
    mass = np.diff(np.minimum(np.cumsum(trials[heavier]), lucky), prepend=0) * weights[heavier]
    # Every task can fail, however few of its trials were run.
    lightest = np.full(task.max() + 1, np.inf)
    np.minimum.at(lightest, task, weights)
    return float(max(mass @ weights[heavier] / mass.sum(), lightest[np.isfinite(lightest)].max()))


def rests_on_few_rows(design: Design) -> bool:
    """Whether the total of relative weights is too unsteady to divide by."""
    tally = design.tally
    if design.absolute or tally is None or design.equal_weights:
        return False
    # Tasks are normalised apart, so a weight counts against the others of its task.
    means = np.bincount(tally.group, tally.weight * tally.count)[tally.group]
    weights = tally.weight / means * np.bincount(tally.group, tally.count)[tally.group]
    rows = tally.count.sum()
    if rows < _FEWEST_FOR_A_TAIL or rows / (tally.count @ weights**2) >= _FEW_ROWS:
        return False
    order = np.argsort(-weights)
    length = int(min(rows / 5, 3 * math.sqrt(rows)))
    ranks = np.searchsorted(np.cumsum(tally.count[order]), np.arange(length + 1), "right")
    largest = weights[order[ranks]]
    return pareto_k(largest[:-1][::-1] - largest[-1]) > MOST_PARETO_K


def pareto_k(excesses: Floats) -> float:
    """The shape of a generalised Pareto tail, from its excesses in ascending order.

    This is the estimator of Zhang and Stephens (2009), with the weak prior of Vehtari et al.
    (2024), "Pareto smoothed importance sampling". Weights that take a few values have no tail.
    """
    n = len(excesses)
    quartile = excesses[int(n / 4 + 0.5) - 1]
    if quartile <= 1e-9 * excesses[-1]:
        return -math.inf
    points = 30 + int(math.sqrt(n))
    theta = 1 / excesses[-1] + (1 - np.sqrt(points / (np.arange(points) + 0.5))) / (3 * quartile)
    shapes = np.log1p(-theta[:, None] * excesses).mean(axis=1)
    likelihood = n * (np.log(-theta / shapes) - shapes - 1)
    best = np.average(theta, weights=np.exp(likelihood - likelihood.max()))
    return float((np.log1p(-best * excesses).sum() + 5) / (n + 10))
