"""Cross-validate the rule "take the best of those that qualify".

Arrays have a row for each candidate and a column for each split of the units into a part to choose
on and a part to score on.
"""

import math
from dataclasses import dataclass

import numpy as np

from trialwise.stats.arrays import Floats, Mask

_ROUNDING = 1e-13
"""Scores this close, beside their size, are tied."""


@dataclass(frozen=True)
class Folded:
    """A metric on both parts of each split. NaN where a part holds no trials."""

    chosen_on: Floats
    scored_on: Floats
    weight: Floats
    """How much of the candidate's trials or exposure the scoring part holds."""


def leaders(scores: Floats, allowed: Mask) -> Mask:
    """Along the first axis, the allowed candidates that tie for the highest score."""
    allowed = allowed & ~np.isnan(scores)
    # Each has its own rounding, or one huge score would make all the small ones tie.
    sizes = np.where(np.isfinite(scores), np.abs(scores), 0)
    slack = _ROUNDING * sizes.max(axis=tuple(range(1, scores.ndim)), keepdims=True)
    best = np.where(allowed, scores - slack, -np.inf).max(axis=0)
    return np.asarray(allowed & (scores + slack >= best))


def votes(scores: Floats, allowed: Mask, sizes: Floats) -> Floats:
    """Each split's choice. A tie goes to the most tested candidate, and else is shared."""
    chosen = leaders(np.broadcast_to(sizes[:, None], scores.shape), leaders(scores, allowed))
    return np.asarray(chosen / np.maximum(chosen.sum(axis=0), 1))


def held_out(vote: Floats, folded: Folded) -> float:
    """The metric of whoever each split chose, on the units that had no part in the choice."""
    weight = np.where(np.isnan(folded.scored_on), 0, vote * folded.weight)
    counted = weight > 0
    if not counted.any():
        return math.nan
    return float(np.average(folded.scored_on[counted], weights=weight[counted]))
