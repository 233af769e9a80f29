"""Quantiles and shortest intervals of the Beta and Gamma distributions.

Arguments broadcast, and scalars give scalars. Only `scipy.special` is imported, which keeps
start-up short.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

_NEWTON_STEPS = 30
"""A limit that convergence, usually in a few steps, does not reach."""
_SYMMETRIC = 1e10
"""Above this shape, skew moves an interval by less than rounding does, so tails are equal."""


def beta_ppf(q: ArrayLike, a: ArrayLike, b: ArrayLike) -> Any:
    """The value below which Beta(a, b) has mass `q`.

    SciPy's inverse fails for some large shapes where its CDF holds, so each answer is checked
    against the CDF, and found by bisection if it is off.

    >>> print(f"{beta_ppf(0.025, 1000, 1e9):.7e}")
    9.3897211e-07
    """
    x = special.betaincinv(a, b, q)
    tolerance = 1e-7 * np.minimum(q, np.subtract(1, q)) + 1e-15
    right = abs(special.betainc(a, b, x) - q) <= tolerance
    if right.all():
        return x
    x, wrong = np.array(x), ~right
    x[wrong] = _bisect_beta(*(np.broadcast_to(v, x.shape)[wrong] for v in (q, a, b)))
    return x[()]


def _bisect_beta(q: Any, a: Any, b: Any) -> Any:
    log_odds, step = np.zeros(q.shape), 372.0
    for _ in range(62):
        log_odds += step * np.sign(q - special.betainc(a, b, special.expit(log_odds)))
        step /= 2
    return special.expit(log_odds)


def gamma_ppf(q: ArrayLike, shape: ArrayLike) -> Any:
    """The value below which a Gamma of rate 1 has mass `q`."""
    return special.gammaincinv(shape, q)


def beta_hdi(level: ArrayLike, a: ArrayLike, b: ArrayLike) -> tuple[Any, Any]:
    """The shortest interval that holds `level` of Beta(a, b).

    It starts on a bound if the mode lies there. The uniform gets its central interval.

    >>> print(np.round(beta_hdi(0.95, 1, 41), 7))
    [0.        0.0704611]
    """
    mass: Any = np.asarray(level, float)[()]
    small, large = np.minimum(a, b) * 1.0, np.maximum(a, b) * 1.0  # mirrored to lean on zero
    # Past these sizes SciPy's CDF gives out, and the limits hold: a normal, and a scaled Gamma.
    normal, shrink = small > _SYMMETRIC, np.minimum(np.maximum(small, 1) * 1e12 / large, 1)
    centre = small / (small + large)
    reach = special.ndtri((1 + mass) / 2) * centre * np.sqrt((1 - centre) / small)
    small, large = np.where(normal, 2, small), np.where(normal, 2, large * shrink)
    peaked = small > 1
    p, q = np.where(peaked, small, 2)[()], np.where(peaked, large, 2)[()]

    def balance(log_low: Any) -> tuple[Any, Any, Any]:
        low = np.exp(log_low)
        high = beta_ppf(special.betainc(p, q, low) + mass, p, q)
        gap = (p - 1) * (log_low - np.log(high)) + (q - 1) * np.log1p((high - low) / (1 - high))
        at_low = p - 1 - (q - 1) * low / (1 - low)
        at_high = (p - 1) / high - (q - 1) / (1 - high)
        return high, gap, at_low - at_high * np.exp(gap) * low

    low, high = _equal_density_ends(balance, beta_ppf((1 - mass) / 2, p, q))
    if not peaked.all():
        start = np.where((small == 1) & (large == 1), (1 - mass) / 2, 0)
        low = np.where(peaked, low, start)
        high = np.where(peaked, high, beta_ppf(start + mass, small, large))
    low, high = np.where(normal, (centre - reach, centre + reach), (low * shrink, high * shrink))
    mirrored = np.greater(a, b)
    return np.where(mirrored, 1 - high, low)[()], np.where(mirrored, 1 - low, high)[()]


def gamma_hdi(level: ArrayLike, shape: ArrayLike) -> tuple[Any, Any]:
    """The shortest interval that holds `level` of a Gamma of rate 1.

    >>> print(np.round(gamma_hdi(0.95, 11), 6))
    [ 4.978931 17.61335 ]
    """
    mass: Any = np.asarray(level, float)[()]
    symmetric = np.greater(shape, _SYMMETRIC)
    peaked = np.greater(shape, 1) & ~symmetric
    k = np.where(peaked, shape, 2.0)[()]

    def balance(log_low: Any) -> tuple[Any, Any, Any]:
        low = np.exp(log_low)
        high = gamma_ppf(special.gammainc(k, low) + mass, k)
        gap = (k - 1) * (log_low - np.log(high)) + high - low
        return high, gap, k - 1 - low - ((k - 1) / high - 1) * np.exp(gap) * low

    low, high = _equal_density_ends(balance, gamma_ppf((1 - mass) / 2, k))
    start = symmetric * (1 - mass) / 2
    low = np.where(peaked, low, gamma_ppf(start, shape))
    return low[()], np.where(peaked, high, gamma_ppf(start + mass, shape))[()]


def _equal_density_ends(
    balance: Callable[[Any], tuple[Any, Any, Any]], start: Any
) -> tuple[Any, Any]:
    """Slide an interval left from equal tails until both ends have the same density.

    For the log of a lower end, `balance` gives the upper end, the difference of the two log
    densities, and its derivative. Logs keep Newton's method near linear close to zero.
    """
    log_low = ceiling = np.log(start)
    for _ in range(_NEWTON_STEPS):
        high, gap, slope = balance(log_low)
        low, log_low = np.exp(log_low), np.minimum(log_low - gap / slope, ceiling)
        if not (abs(np.exp(log_low) - low) > 1e-10 * (high - low) + 1e-14 * low).any():
            break
    return low, high
