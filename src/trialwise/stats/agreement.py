"""Whether a simulator ranks candidates as reality does.

Li et al., "Evaluating Real-World Robot Manipulation Policies in Simulation" (2024). Candidates lie
along the last axis, so one call scores many posterior draws.
"""

from collections.abc import Callable

import numpy as np

from trialwise.stats.arrays import Floats, Indices


def pearson(sim: Floats, real: Floats) -> Floats:
    """The correlation of the candidates' scores; NaN where either side scores all alike."""
    varies = (np.ptp(sim, axis=-1) > 0) & (np.ptp(real, axis=-1) > 0)
    a, b = (side - side.mean(-1, keepdims=True) for side in (sim, real))
    scale = np.linalg.norm(a, axis=-1) * np.linalg.norm(b, axis=-1)
    return np.asarray(np.clip((a * b).sum(-1) / np.where(varies, scale, np.nan), -1, 1))


def mean_maximum_rank_violation(sim: Floats, real: Floats) -> Floats:
    """The real difference to each candidate's furthest wrongly ordered rival, averaged.

    Examples
    --------
    >>> float(mean_maximum_rank_violation(np.array([1.0, 3, 2]), np.array([1.0, 2, 5])))
    2.0
    """

    def shortfall(scores: Floats, order: Indices) -> Floats:
        """How far each lies below the highest score that precedes it in this order."""
        ordered = np.take_along_axis(scores, order, -1)
        gaps = np.empty(ordered.shape)
        np.put_along_axis(gaps, order, np.maximum.accumulate(ordered, -1) - ordered, -1)
        return gaps

    # A tie in simulation counts against the candidate that is really higher.
    overrated = shortfall(real, np.lexsort([real, sim]))
    underrated = shortfall(-real, np.lexsort([real, -sim]))
    return np.asarray(np.maximum(overrated, underrated).mean(-1))


def interval(
    score: Callable[[Floats, Floats], Floats],
    values: tuple[Floats, Floats],
    draws: tuple[Floats, Floats],
    level: float,
) -> tuple[float, float]:
    """An interval for a score of agreement, from draws of each side's true values.

    Noise makes any two rankings look less alike, and the draws add it a second time. So the range
    of the draws is joined to its mirror image about the estimate, which undoes that bias.
    """
    estimate = float(score(*values))
    ends = np.quantile(score(*draws), [(1 - level) / 2, (1 + level) / 2])
    reach = np.concatenate([ends, 2 * estimate - ends])
    return float(reach.min()), float(reach.max())
