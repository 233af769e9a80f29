"""How much one more event could weigh, where trials count unequally.

The events that were seen show the variance only of trials as light as they are. A bound must also
allow for one in a heavier trial (Fay and Feuer, 1997, "Confidence intervals for directly
standardized rates"). The heaviest of all would waste an importance sample, whose heavy trials are
those that cannot fail, so the weight is that of the trials next in line.
"""

import math

import numpy as np

from trialwise.stats.estimator.arrays import Floats, is_constant, product, reciprocal, total
from trialwise.stats.estimator.footing import Sample

# So many events may be expected among trials in which none was seen: the rule of three.
_MISSED = 3


def next_event(sample: Sample) -> float:
    """The share of the estimate that one more of the rarer outcome could have."""
    sums = sample.sums
    if is_constant(sample.coefficients) and not sample.weighted:
        return 0.0
    y, wy, wwy = sums.y, sums.wy, sums.wwy
    if sample.measure.kind == "probability" and sample.value > 0.5:
        y, wy, wwy = sums.x - y, sums.wx - wy, sums.wwx - wwy
    failing = np.flatnonzero(y > 0)
    failing = failing[wy[failing] > 0]
    weights = sums.wwx * reciprocal(sums.wx)
    if total(sums.rows) > len(sample):
        # Sums hide a cell's rows. The more their weights vary, the heavier the next in line; the
        # lighter the events are than other trials, the less its heavy rows can fail.
        variation = weights * sums.x * reciprocal(sums.wx)
        lightness = total(wy) / (total(y) or 1) * total(sums.x) / total(sums.wx)
        weights *= np.where(variation > 1 + 1e-9, variation**0.5 * min(lightness, 1) ** 2, 1)
        weights[failing] = np.maximum(weights[failing], wwy[failing] / wy[failing])
    weights = product(sample.coefficients, weights)
    # Every task can fail, however few of its trials were run.
    starts = sample.tasks.starts
    least = float((weights if starts is None else np.minimum.reduceat(weights, starts)).max())
    if not len(failing):
        return least
    return max(least, _next_in_line(weights, weights[failing].max(), len(failing)))


def _next_in_line(weights: Floats, heaviest: float, failing: int) -> float:
    """Of the heavier cells, the lightest that could have stayed clear by luck alone."""
    heavier = weights[weights > heaviest]
    count = math.ceil(_MISSED * (len(weights) - len(heavier)) / failing)
    if count < len(heavier):
        heavier = np.partition(heavier, count)[:count]
    return float(heavier @ heavier / heavier.sum() if len(heavier) else heaviest)
