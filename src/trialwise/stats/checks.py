"""Checks of the numbers that users pass in."""

from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array


def numbers(name: str, given: Any) -> Array:
    """One finite number or several, as a vector."""
    try:
        values = np.atleast_1d(np.asarray(given, float))
    except (TypeError, ValueError):
        raise InputError(f"{name} is {given!r:.80}. Give a number or a list of numbers.") from None
    if values.ndim > 1 or not values.size:
        raise InputError(f"{name} has shape {values.shape}. Give a flat list of one or more.")
    require(name, values, np.isfinite(values), "it must be a finite number. Mend it or drop it")
    return values


def paired(**given: Any) -> tuple[Array, Array]:
    """Two vectors of one length. One number as the second stands for all."""
    (first, left), (second, right) = ((name, numbers(name, v)) for name, v in given.items())
    if len(right) not in (1, len(left)):
        raise InputError(
            f"{first} has {len(left)} entries but {second} has {len(right)}. "
            f"Give {second} as one number, or one for each."
        )
    return left, np.broadcast_to(right, left.shape)


def require(name: str, values: Array, holds: Array, rule: str) -> None:
    """Refuse the first value for which a rule does not hold."""
    if not holds.all():
        at = holds.argmin()
        place = f"{name}[{at}]" if len(values) > 1 else name
        raise InputError(f"{place} is {values[at]:.10g}, but {rule}.")


def counts_of_trials(successes: Any, trials: Any) -> tuple[Array, Array]:
    """Successes and trials, which need not be whole."""
    k, n = paired(successes=successes, trials=trials)
    require("trials", n, n >= 0, "a count cannot be negative")
    require("successes", k, k >= 0, "a count cannot be negative")
    require("successes", k, k <= n, "that exceeds its trials. Give successes first, then trials")
    return k, n


def counts_in_exposure(events: Any, exposure: Any) -> tuple[Array, Array]:
    """Events, which need not be whole, and their exposure."""
    k, t = paired(events=events, exposure=exposure)
    require("events", k, k >= 0, "a count cannot be negative")
    require("exposure", t, (t > 0) | ((t == 0) & (k == 0)), "exposure must be above zero")
    return k, t


def values_with_errors(values: Any, errors: Any) -> tuple[Array, Array]:
    """Measurements and their standard errors."""
    y, se = paired(values=values, errors=errors)
    require("errors", se, se > 0, "an error is a standard deviation and must be above zero")
    return y, se
