"""What a count of events proves about its probability or rate, with no prior."""

import math
from dataclasses import asdict, dataclass
from typing import Literal

from trialwise.errors import InputError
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


@dataclass(frozen=True)
class Bound:
    """A count, its exact bounds, and how it stands against a benchmark that is taken as known."""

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

    @property
    def verdict(self) -> Literal["below", "above", "undecided"] | None:
        if self.against is None:
            return None
        if self.upper < self.against:
            return "below"
        return "above" if self.lower > self.against else "undecided"

    def to_json(self) -> str:
        """The fields and the verdict, with the estimate and its bounds as ratios to a benchmark."""
        stored = {**asdict(self), "verdict": self.verdict}
        ends = {"ratio": self.estimate, "ratio_lower": self.lower, "ratio_upper": self.upper}
        ratios = {name: self.against and end / self.against for name, end in ends.items()}
        return as_json(stored | ratios)


def bound(
    events: float,
    *,
    trials: float | None = None,
    exposure: float | None = None,
    against: float | None = None,
    level: float = 0.95,
) -> Bound:
    """Bound a probability (give `trials`) or a rate (give `exposure`) from a count of events.

    Assumes that trials, or events in time, are independent and that their number, or the exposure,
    was fixed beforehand.

    Examples
    --------
    >>> bound(25, exposure=71.4, against=1.67).verdict
    'below'
    """
    size = exposure if trials is None else trials
    if size is None or None not in (trials, exposure):
        raise InputError("Give either trials, for a probability, or exposure, for a rate.")
    rate = trials is None
    _check(events, size, against, level, rate=rate)

    def ends(alpha: float) -> list[float]:
        return [exact_bound(events, size, alpha, upper=up, rate=rate) for up in (False, True)]

    (lower, upper), (low, high) = ends(1 - level), ends((1 - level) / 2)
    return Bound(int(events), size, rate, level, events / size, lower, upper, low, high, against)


def _check(events: float, size: float, against: float | None, level: float, *, rate: bool) -> None:
    if not (events >= 0 and float(events).is_integer()):
        raise InputError(f"events is {events:g}, but a count is a whole number, 0 or more.")
    if rate and not 0 < size < math.inf:
        raise InputError(f"exposure is {size:g}, but it must be a finite number above 0.")
    if not rate and not (size >= 1 and float(size).is_integer()):
        raise InputError(
            f"trials is {size:g}, but it must be a whole number, 1 or more. "
            "For miles or hours, give exposure."
        )
    if not rate and events > size:
        raise InputError(
            f"{events:g} events cannot happen in {size:g} trials. "
            "If a trial can hold several, give exposure."
        )
    if against is not None and not 0 < against < (math.inf if rate else 1):
        expected = "a finite rate above 0" if rate else "a probability between 0 and 1, as in 0.05"
        raise InputError(f"against is {against:g}, but it must be {expected}.")
    if not 0.5 < level < 1:
        raise InputError(f"level is {level:g}, but it must lie between 0.5 and 1, as in 0.95.")
