"""SciPy's von Mises density repeats along the whole line, so a divergence takes one turn of it."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from trialwise.stats.adapter import SciPy
from trialwise.stats.distributions import Distribution


class Turn(Distribution):
    """A distribution of angles, on the turn around `middle`."""

    def __init__(self, angles: Distribution, middle: float, period: float) -> None:
        self._angles, self._ends = angles, (middle - period / 2, middle + period / 2)

    def support(self) -> tuple[float, float]:
        return self._ends

    def logpdf(self, x: ArrayLike) -> Any:
        return np.where(np.clip(x, *self._ends) == x, self._angles.logpdf(x), -np.inf)

    def cdf(self, x: ArrayLike) -> Any:
        return self._angles.cdf(np.clip(x, *self._ends)) - self._angles.cdf(self._ends[0])


def on_one_turn(p: Distribution, q: Distribution) -> tuple[Distribution, Distribution]:
    """The two, with any von Mises cut to the turn on which the other lies, or else its own."""
    p = _cut(p, q)
    return p, _cut(q, p)


def _cut(angles: Distribution, other: Distribution) -> Distribution:
    if not isinstance(angles, SciPy):
        return angles
    if type(getattr(angles.source, "dist", None)).__name__ != "vonmises_gen":
        return angles
    if np.isfinite(angles.support()).all():  # vonmises_line
        return angles
    given = dict(zip(("kappa", "loc", "scale"), angles.source.args, strict=False))
    given |= angles.source.kwds
    period, (low, high) = 2 * np.pi * given.get("scale", 1), other.support()
    fits = high - low <= period * (1 + 1e-12)
    return Turn(angles, (low + high) / 2 if fits else given.get("loc", 0), period)
