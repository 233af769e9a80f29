"""How much more testing would probably settle an open question."""

import math

from trialwise.stats.estimator.contrast import POWER_SCORE, Contrast
from trialwise.stats.estimator.estimate import Estimate

_MOST_GROWTH = 1e12


def needed(
    result: Estimate | Contrast, value: float, limit: float, alpha: float, size: float
) -> float:
    """The trials or exposure, beyond `size`, for a bound on `value` to clear `limit`.

    If the value is the truth, that happens four times in five. NaN where no amount would do.
    """
    upper = value < limit

    def clears(more: float) -> bool:
        factor = 1 + more / size
        grown = result.grown(factor)
        luck = POWER_SCORE * grown.error * math.sqrt(1 - 1 / factor)
        return abs(grown.bound(alpha, upper) - value) + luck < abs(limit - value)

    low, high = 0.0, size
    if not (result.known and size > 0 and clears(size * _MOST_GROWTH)):
        return math.nan
    while not clears(high):
        low, high = high, 4 * high
    step = 1 if float(size).is_integer() else 0
    while high - low > max(step, 1e-4 * high, 1e-9 * size):
        middle = (low + high) // 2 if step else (low + high) / 2
        low, high = (low, middle) if clears(middle) else (middle, high)
    return high
