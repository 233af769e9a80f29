"""How much one more event could weigh, where trials count unequally.

The events that were seen show the variance only of trials as light as they are. A bound must also
allow for one in a heavier trial (Fay and Feuer, 1997, "Confidence intervals for directly
standardized rates"). The heaviest of all would waste an importance sample, whose heavy trials are
those that cannot fail, so the weight is that of the trials next in line.
"""

import math

import numpy as np

from trialwise.stats.arrays import Codes, Floats
from trialwise.stats.estimator.arithmetic import is_constant, product, reciprocal, total
from trialwise.stats.estimator.footing import CellSample

# So many events may be expected among trials in which none was seen: the rule of three.
_MISSED = 3


def next_event(sample: CellSample) -> float:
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
    return next_in_line(product(sample.coefficients, weights), failing, sample.task)


def next_in_line(weights: Floats, failing: Codes, task: Codes) -> float:
    """The weight of the cells just heavier than any that failed, which may have been lucky."""
    # Every task can fail, however few of its trials were run.
    least = 0.0
    if not is_constant(task):
        lightest = np.full(task.max() + 1, np.inf)
        np.minimum.at(lightest, task, weights)
        least = float(lightest[np.isfinite(lightest)].max())
    if not len(failing):
        return least
    heaviest = weights[failing].max()
    heavier = weights[weights > heaviest]
    count = math.ceil(_MISSED * (len(weights) - len(heavier)) / len(failing))
    if count < len(heavier):
        heavier = np.partition(heavier, count)[:count]
    return max(least, float(heavier @ heavier / heavier.sum() if len(heavier) else heaviest))
