"""The five divergences, term by term, for masses or densities p and q.

Each term is zero where p = q and positive elsewhere, so a sum loses nothing to cancellation.
"""

import math
from collections.abc import Callable

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array

Term = Callable[[Array, Array], Array]

KINDS = ("kl", "js", "hellinger", "bhattacharyya", "tv")
IN_NATS = ("kl", "js", "bhattacharyya")
_TINY = 5e-324  # the least float: it turns 0 / 0 into 0, and changes nothing else


def kl_terms(p: Array, q: Array, log_ratio: Array | None = None) -> Array:
    """p log(p / q) - p + q. Give log(p / q) where q may have underflowed."""
    with np.errstate(all="ignore"):
        gap = (q - p) / p
        far = p * (np.log(p) - np.log(q) if log_ratio is None else log_ratio) - p + q
        return np.where(p == 0, q, np.where(abs(gap) < 0.5, p * (gap - np.log1p(gap)), far))


def js_terms(p: Array, q: Array) -> Array:
    """The mean of the KL terms of p and of q from their midpoint."""
    gap = abs(p - q) / (p + q + _TINY)
    direct = (1 + gap) * np.log1p(gap) + (1 - gap) * np.log1p(-np.minimum(gap, 1 - 2**-53))
    return np.asarray((p + q) / 4 * np.where(gap < 1e-5, gap**2, direct))


def hellinger_terms(p: Array, q: Array) -> Array:
    """(sqrt(p) - sqrt(q))^2 / 2, which sum to the square of the Hellinger distance."""
    return np.asarray(((p - q) / (np.sqrt(p) + np.sqrt(q) + _TINY)) ** 2 / 2)


def tv_terms(p: Array, q: Array) -> Array:
    """|p - q| / 2."""
    return np.asarray(abs(p - q) / 2)


def bhattacharyya_of(hellinger: float) -> float:
    """The Bhattacharyya distance that goes with a Hellinger distance."""
    return -math.log1p(-(hellinger**2)) if hellinger < 1 - 1e-12 else math.inf


def nats_per_unit(base: float | None) -> float:
    """What to divide nats by, for logarithms to this base."""
    if base is None:
        return 1.0
    if not 1 < base < math.inf:
        raise InputError(f"base is {base!r}. Give a number above 1, such as 2 for bits.")
    return math.log(base)
