"""The terms q f(p / q) of an f-divergence, from a user's f."""

from collections.abc import Callable

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array
from trialwise.stats.divergence.integrals import Integrand
from trialwise.stats.divergence.trends import Trend

_EXTREME = 60.0  # the log ratio beyond which f is not called: its trend stands in for it


def terms_of(generator: Callable[[float], float]) -> Integrand:
    """Terms as a function of log p and log q, with the limits of f where either is zero."""
    f = np.vectorize(generator, otypes=[float])
    if not abs(at_one := float(f(1.0))) < 1e-12:
        raise InputError(f"f(1) is {at_one:g}, but a divergence needs f(1) = 0. Subtract f(1).")
    if np.isnan(probe := f(np.exp(np.linspace(-_EXTREME, _EXTREME, 25)))).any():
        raise InputError("f returned NaN. It must give a number for every positive ratio p / q.")
    if f(0.5) + f(1.5) < -1e-12 or probe[0] + probe[-1] == -np.inf:
        raise InputError("f is concave, but a divergence needs a convex f. Check its sign.")

    def per_mass(log_ratio: Array) -> Array:
        """A term over the larger of its two masses."""
        return np.asarray(f(np.exp(log_ratio)) * np.exp(-np.maximum(log_ratio, 0)))

    # Rounded, so that noise in a function that has settled is not taken for a slope.
    steps = _EXTREME * np.array([0.5, 0.75, 1])
    trends = [Trend.through(per_mass(way * steps).round(12), _EXTREME / 4) for way in (1, -1)]

    def terms(log_p: Array, log_q: Array) -> Array:
        larger, log_ratio = np.maximum(log_p, log_q), log_p - log_q
        found = np.zeros(larger.shape)
        usual = (abs(log_ratio) <= _EXTREME) & (larger > -745)
        found[usual] = np.exp(larger[usual]) * per_mass(log_ratio[usual])
        for way, trend in zip((1, -1), trends, strict=True):
            far = way * log_ratio > _EXTREME
            found[far] = _times_trend(larger[far], way * log_ratio[far] - _EXTREME, trend)
        return found

    return terms


def _times_trend(log_mass: Array, t: Array, trend: Trend) -> Array:
    """exp(log_mass) * trend(t), where one may underflow as the other overflows."""
    mass = np.exp(log_mass)
    if trend.growth > 0:
        scale = trend.slope / trend.growth
        return np.asarray(
            mass * (trend.start - scale) + scale * np.exp(log_mass + trend.growth * t)
        )
    return np.where(mass > 0, mass * (trend(t) if trend.slope else trend.start), 0)
