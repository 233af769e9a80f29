"""Partial pooling: each of a candidate's tasks drawn towards the others, as its noise warrants."""

from dataclasses import dataclass
from itertools import compress

import numpy as np
from scipy import special

from trialwise.inference.counts import Count
from trialwise.inference.estimate import Estimate, Mean
from trialwise.inference.student import UNITS_FOR_SKEW, Variance
from trialwise.stats.arrays import Floats
from trialwise.stats.bayes.hierarchies import pool_means, pool_proportions, pool_rates

_FEWEST_TASKS = 3
"""Fewer say too little of how tasks differ."""
_CLEARLY_LIKELIER = 3.0
"""A log likelihood ratio."""


@dataclass(frozen=True)
class Pooling:
    """The partially pooled tasks. Each figure is a triple: low, estimate and high."""

    tasks: Floats
    new_task: Floats
    spread: float


def with_shared_skew(own: list[Estimate]) -> list[Estimate]:
    """Tasks with too few runs to show their skewness take the mean of all such tasks."""
    few = [isinstance(e, Mean) and 2 < e.units < UNITS_FOR_SKEW and e.error**3 > 0 for e in own]
    # Freed of its bias, and of its units: the skewness of one run.
    skews = [
        sum(part.third for part in e.components.values())
        / e.error**3
        * e.units
        * (e.units - 1) ** 0.5
        / (e.units - 2)
        for e in compress(own, few)
    ]
    if len(skews) < _FEWEST_TASKS:
        return own
    skew = float(np.mean(skews))
    return [
        e.as_a(Mean, skew=skew / e.units**0.5) if short else e
        for e, short in zip(own, few, strict=True)
    ]


def pool_tasks(own: list[Estimate], level: float) -> Pooling | None:
    """From each task's own estimate. None if they are too few, or scores that are all the same."""
    if len(own) < _FEWEST_TASKS:
        return None
    shares, values = 0.5 + np.array([-level, 0, level]) / 2, np.array([e.value for e in own])
    counts = [each for each in own if isinstance(each, Count)]
    if len(counts) < len(own):
        return _pool_scores(own, values, shares)
    sizes = np.array([each.size for each in counts])
    pooled = (pool_rates if counts[0].is_rate else pool_proportions)(values * sizes, sizes)
    low, high = pooled.intervals(level)
    return Pooling(
        np.column_stack([low, pooled.means, high]), pooled.new_group.ppf(shares), pooled.spread
    )


def _pool_scores(own: list[Estimate], values: Floats, shares: Floats) -> Pooling | None:
    """The normal hierarchy, guarded against errors that are estimated from a few skewed runs.

    There a task that came out low also looks precise, which drags the hierarchy down and hides
    the spread. So tasks are drawn to their plain mean, and the spread is at least what plain
    moments show.
    """
    noise = np.array([each.error for each in own])
    errors = noise * [Variance(1, each.variance.df).inflated(shares[0]) ** 0.5 for each in own]
    # A task that shows no spread still tells how tasks differ, so it takes the usual error.
    usual = np.median(errors[errors > 0]) if errors.any() else values.std() / 1000
    if usual <= 1e-14 * np.abs(values).max():
        return None
    errors[errors == 0] = usual
    pooled, scores, centre = pool_means(values, errors), special.ndtri(shares), values.mean()
    shown = max(values.var(ddof=1) - np.mean(noise**2), 0)
    reach = np.abs(pooled.new_group.ppf(shares) - centre).max()
    between = max((reach / scores[-1]) ** 2, shown)
    kept = between / (between + errors**2)
    tasks = (centre + kept * (values - centre))[:, None] + np.outer(errors * np.sqrt(kept), scores)
    new = _on_log_scale(values, errors, shares) if shown > 4 * np.mean(noise**2) else None
    new = centre + scores * between**0.5 if new is None else new
    return Pooling(tasks, new, max(pooled.spread, float(shown**0.5)))


def _on_log_scale(values: Floats, errors: Floats, shares: Floats) -> Floats | None:
    """A new task's score, if the tasks are clearly more bell-shaped on the arcsinh scale."""
    unit = np.quantile(np.abs(values[values != 0]), 0.1)
    logs, slopes = np.arcsinh(values / unit), 1 / np.hypot(values, unit)
    if np.log(slopes * values.std() / logs.std()).sum() < _CLEARLY_LIKELIER:
        return None
    return np.asarray(unit * np.sinh(pool_means(logs, errors * slopes).new_group.ppf(shares)))
