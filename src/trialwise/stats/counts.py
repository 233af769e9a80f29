"""What a count of events proves about its probability or rate, with no prior."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

import numpy as np

from trialwise.errors import InputError
from trialwise.showing import Reported
from trialwise.stats.quantiles import beta_ppf, gamma_ppf
from trialwise.storing import as_json


def exact_bound(events: float, size: float, alpha: float, *, upper: bool, rate: bool) -> float:
    """The one-sided bound that is wrong with probability at most `alpha`.

    Clopper and Pearson's for events in `size` trials, or Garwood's for events in an exposure of
    `size`. Effective counts need not be whole numbers.

    Examples
    --------
    >>> round(exact_bound(0, 299, 0.05, upper=True, rate=False), 5)
    0.00997
    """
    if not upper and events <= 0:
        return 0.0
    if upper and not rate and events >= size:
        return 1.0
    share, shape = (1 - alpha, events + 1) if upper else (alpha, events)
    if rate:
        return float(gamma_ppf(share, shape)) / size
    return float(beta_ppf(share, shape, size + 1 - shape))


@dataclass(frozen=True, repr=False)
class Bound(Reported):
    """A count, its exact bounds, and how it stands against a benchmark."""

    events: int
    size: float
    rate: bool
    level: float
    estimate: float
    lower: float
    upper: float
    """Each of `lower` and `upper` holds at `level` on its own."""
    low: float
    high: float
    """The two-sided interval, as published tables give it."""
    against: float | None
    """The benchmark; of an interval with no estimate, its middle."""
    against_low: float | None = None
    against_high: float | None = None
    """The benchmark's own interval. Both equal `against` if it is taken as exact."""

    @property
    def verdict(self) -> Literal["below", "above", "undecided"] | None:
        """`below` or `above` only if the bound clears the benchmark's whole interval."""
        if self.against_low is None or self.against_high is None:
            return None
        if self.upper < self.against_low:
            return "below"
        return "above" if self.lower > self.against_high else "undecided"

    @property
    def ratios(self) -> tuple[float, float, float] | None:
        """To the benchmark: the estimate, and each bound against the end that favours it least."""
        if not (self.against and self.against_high) or self.against_low is None:
            return None
        most = self.upper / self.against_low if self.against_low else math.inf
        return self.estimate / self.against, self.lower / self.against_high, most

    def to_json(self) -> str:
        """The fields and the verdict, with the estimate and its bounds as ratios to a benchmark."""
        stored = {**asdict(self), "verdict": self.verdict}
        names = "ratio", "ratio_lower", "ratio_upper"
        return as_json(stored | dict(zip(names, self.ratios or [None] * 3, strict=True)))


def bound(
    events: float,
    *,
    trials: float | None = None,
    exposure: float | None = None,
    against: float | Sequence[float] | None = None,
    level: float = 0.95,
) -> Bound:
    """Bound a probability (give `trials`) or a rate (give `exposure`) from a count of events.

    Assumes that trials, or events in time, are independent and that their number, or the exposure,
    was fixed beforehand.

    Parameters
    ----------
    events
        How many times it happened.
    trials, exposure
        In how many trials, or in how much exposure. Give one of them.
    against
        A benchmark: one number that is taken as exact, its own interval as (low, high), or
        (estimate, low, high).
    level
        Confidence of each one-sided bound.

    Returns
    -------
    Bound
        The estimate, its bounds and interval, and with a benchmark a `verdict`.

    Examples
    --------
    >>> bound(25, exposure=71.4, against=1.67).verdict
    'below'
    >>> bound(25, exposure=71.4, against=(0.4, 2.9)).verdict
    'undecided'

    References
    ----------
    Clopper and Pearson (1934), Biometrika 26, 404. Garwood (1936), Biometrika 28, 437.
    """
    size = exposure if trials is None else trials
    if size is None or None not in (trials, exposure):
        raise InputError("Give either `trials`, for a probability, or `exposure`, for a rate.")
    rate = trials is None
    _check(events, size, level, rate=rate)
    benchmark = (None,) * 3 if against is None else _benchmark(against, rate=rate)

    def ends(alpha: float) -> list[float]:
        return [exact_bound(events, size, alpha, upper=up, rate=rate) for up in (False, True)]

    (lower, upper), (low, high) = ends(1 - level), ends((1 - level) / 2)
    return Bound(int(events), size, rate, level, events / size, lower, upper, low, high, *benchmark)


def _check(events: float, size: float, level: float, *, rate: bool) -> None:
    if not (events >= 0 and float(events).is_integer()):
        raise InputError(f"events is {events:g}, but a count is a whole number, 0 or more.")
    if rate and not 0 < size < math.inf:
        raise InputError(f"`exposure` is {size:g}, but it must be a finite number above 0.")
    if not rate and not (size >= 1 and float(size).is_integer()):
        raise InputError(
            f"`trials` is {size:g}, but it must be a whole number, 1 or more. "
            "For miles or hours, give `exposure`."
        )
    if not rate and events > size:
        raise InputError(
            f"{events:g} events cannot happen in {size:g} trials. "
            "If a trial can hold several, give `exposure`."
        )
    if not 0.5 < level < 1:
        raise InputError(f"`level` is {level:g}, but it must lie between 0.5 and 1, as in 0.95.")


def _benchmark(against: float | Sequence[float], *, rate: bool) -> tuple[float, float, float]:
    """Its estimate and the ends of its interval."""
    given = np.ravel(against).astype(float).tolist()
    shown = ", ".join(f"{value:g}" for value in given)
    if len(given) == 2:
        given.insert(0, (given[0] + given[1]) / 2)
    values = given * 3 if len(given) == 1 else given
    if len(values) != 3 or values[1] > values[0] or values[0] > values[2]:
        raise InputError(
            f"`against` is {shown}, but it must be a number, an interval as low, high, or an "
            "estimate and its interval as estimate, low, high."
        )
    centre, low, high = values
    if not (low >= 0 and centre > 0 and high < (math.inf if rate else 1)):
        expected = "a finite rate above 0" if rate else "a probability between 0 and 1, as in 0.05"
        raise InputError(f"`against` is {shown}, but it must be {expected}.")
    return centre, low, high
