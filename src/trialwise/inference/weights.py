"""What unequal weights can hide: a heavy event not yet seen, and a total that rests on few rows."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from trialwise.inference.design import Design
from trialwise.stats.arrays import Codes, Floats

MOST_PARETO_K = 0.7
"""Above this tail shape, a weighted total is unreliable (Vehtari et al., 2024)."""
_MISSED = 3
"""So many events may be expected among trials in which none was seen: the rule of three."""
_FEWEST_FOR_A_TAIL = 25
"""Rows. The tail is at most a fifth of them, and its fit needs five."""
_FEWEST_EVENTS = 10
"""For Hill's estimate, which needs two in the tail."""
_SELDOM = 0.25
"""Of the trials as heavy as the heaviest events, more than this share fail at a sharp boundary."""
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


def tail_event_weight(weights: Floats, trials: Floats, events: Floats) -> float:
    """The weight of an event that is too rare to have been seen, or 0 if none is to be expected.

    Where chance decides a failure, an importance sample's heavy trials can fail too, only seldom.
    The events' own weights then have a long tail, which is extended to one in three times their
    number: Weissman (1978), "Estimation of parameters and large quantiles based on the k largest
    observations", with Hill's estimate of the shape. Above a shape of 1 the tail has no mean, and
    nothing less than the heaviest trial will do.
    """
    seen = (events > 0) & (weights > 0)
    if events[seen].sum() < _FEWEST_EVENTS:
        return 0.0
    tail, threshold = _largest(weights[seen], events[seen])
    if len(tail) > _SELDOM * trials[(threshold < weights) & (weights <= tail[-1])].sum():
        return 0.0
    shape = np.log(tail / threshold).mean()
    reach = threshold * (_MISSED * len(tail)) ** shape if shape <= 1 else math.inf
    return float(min(reach, weights.max()))


def _largest(weights: Floats, counts: Floats) -> tuple[Floats, float]:
    """The upper tail in ascending order, as long as Vehtari et al. advise, and the weight below."""
    order, rows = np.argsort(-weights), counts.sum()
    length = int(min(rows / 5, 3 * math.sqrt(rows)))
    ranks = np.searchsorted(np.cumsum(counts[order]), np.arange(length + 1), "right")
    largest = weights[order[ranks]]
    return largest[:-1][::-1], float(largest[-1])


def rests_on_few_rows(design: Design, counts: Callable[[Floats], Any] = np.asarray) -> bool:
    """Whether the weights' total is unsteady, and the estimate depends on it.

    One from likelihood ratios does not, if none of the heaviest rows has a value that `counts`.
    """
    tally = design.tally
    if tally is None or design.equal_weights:
        return False
    # Tasks are normalised apart, so a weight counts against the others of its task.
    means = np.bincount(tally.group, tally.weight * tally.count)[tally.group]
    weights = tally.weight / means * np.bincount(tally.group, tally.count)[tally.group]
    rows = tally.count.sum()
    if rows < _FEWEST_FOR_A_TAIL or rows / (tally.count @ weights**2) >= _FEW_ROWS:
        return False
    tail, threshold = _largest(weights, tally.count)
    if design.absolute and not counts(tally.y[weights > threshold]).any():
        return False
    return pareto_k(tail - threshold) > MOST_PARETO_K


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
