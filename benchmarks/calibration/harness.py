"""A design is a function `(repeats, rng) -> list[Finding]`, listed in its module's `DESIGNS`.

`make calibrate` runs each at full size; the tests run the same functions with few repeats.
"""

import math
from dataclasses import dataclass


@dataclass(frozen=True)
class Finding:
    """One measured figure, its limits, and the same figure for the method in common use."""

    design: str
    measure: str
    value: float
    repeats: int
    at_least: float = -math.inf
    at_most: float = math.inf
    usual_method: str = ""
    usual_value: float = math.nan
    error: float | None = None
    """Simulation error. Left out, the value is a share and its error is binomial."""

    def holds(self, value: float | None = None, errors: float = 2) -> bool:
        """Whether our value, or a control's, is within the limits, give or take some errors."""
        value = self.value if value is None else value
        low, high = self.at_least, self.at_most
        return low - errors * self._error(low) <= value <= high + errors * self._error(high)

    def _error(self, limit: float) -> float:
        if self.error is not None:
            return self.error
        return math.sqrt(limit * (1 - limit) / self.repeats) if 0 < limit < 1 else 0.0
