"""Whether a figure sums up others, and how often a trial's own would do so by chance."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from trialwise.stats.arrays import Floats

_MOST_ROUNDING = 0.05
"""A figure further than this share from a statistic is not that statistic, rounded."""
_COMMON = 0.25
"""A value that this share of the trials have is no rounded statistic, but one more of them."""


@dataclass(frozen=True)
class FigureMatch:
    """One or more figures that equal a statistic of other rows."""

    chance: float
    """Roughly how often a trial's would. A rule of thumb, which only ranks the evidence."""
    stands_out: bool
    """Whether counting it would matter: it lies beyond the others, or off their grid."""

    def __and__(self, other: "FigureMatch") -> "FigureMatch":
        return FigureMatch(self.chance * other.chance, self.stands_out or other.stands_out)


def match(
    value: float, others: Floats, label: str | None = None, weights: Sequence[Floats] = ()
) -> FigureMatch | None:
    """Whether the value is the total or the mean of the others.

    A row with a `label`, if only an empty one, is under suspicion already. Then a spread or a
    weighted mean will do too, or a quantile or count that the label names.
    """
    known = np.isfinite(others)
    if not math.isfinite(value) or not known.any():
        return None
    values, unit = others[known], last_digit(value)
    for statistic in _statistics(values, label, [w[known] for w in weights]):
        error = abs(value - statistic)
        is_exact = error <= 1e-9 * abs(value)
        if not is_exact and error > min(0.5001 * unit, _MOST_ROUNDING * abs(statistic)):
            continue
        if is_exact or np.mean(values == value) < _COMMON:
            return _weigh(value, values, unit)
    return None


def _statistics(values: Floats, label: str | None, weights: list[Floats]) -> Iterator[float]:
    size, total = len(values), float(values.sum())
    yield from (total, total / size)
    if label is None:
        return
    # Beside a flawless record, an unnamed 0 is more likely a failure than a spread.
    may_be_spread = not re.search(r"(?i)total|sum|all|mean|av|med|min|max", label)
    if size > 1 and may_be_spread and (label.strip() or np.ptp(values)):
        variances = np.square(values - total / size).sum() / np.array([size - 1, size])
        yield from (*np.sqrt(variances), *variances, math.sqrt(variances[0] / size))
    if values.min() >= 0 and values.max() <= 1:
        yield 100 * total / size
    yield from (float(w @ values / w.sum()) for w in weights if w.min() >= 0 and w.sum() > 0)
    if re.search(r"(?i)\b(count|n)\b", label):
        yield size
    percentiles = {"min": 0, "median": 50, "max": 100}
    for word in re.findall(r"min|median|max|\d\d(?=%)", label.lower()):
        yield float(np.percentile(values, percentiles[word] if word.isalpha() else int(word)))


def _weigh(value: float, values: Floats, unit: float) -> FigureMatch:
    """The chance is that of falling among the others at all, times that of so close a hit."""
    distinct = np.unique(values)
    width, ties = float(distinct[-1] - distinct[0]), float(np.mean(values == value))
    step = _grid_step(np.union1d(distinct, [value])) or unit
    if (beyond := max(value - distinct[-1], distinct[0] - value)) > 0:
        rank = 1 / (np.count_nonzero(values) + 1)
        return FigureMatch(rank * min(1, max(width, step) / beyond) * min(1, step / beyond), True)
    # With one other value that is not 0, as when events are rare, the total proves nothing.
    if width == 0 or (np.count_nonzero(values) < 2 and ties):
        return FigureMatch(1.0, False)
    if 1e-7 < unit < 1 and _is_whole(distinct / (10 * unit)):  # It has more decimals than any.
        return FigureMatch(min(1, unit / width) / (len(values) + 1), True)
    return FigureMatch(max(ties, min(1, max(step, unit) / width)), False)


def _grid_step(distinct: Floats) -> float | None:
    """The step of the coarsest grid that holds all these sorted values, if they are on one."""
    if len(distinct) < 2:
        return None
    gaps = np.diff(distinct)
    for scale in 10.0 ** np.arange(7):
        if np.abs(distinct).max() * scale < 1e9 and _is_whole(distinct * scale):
            return float(np.gcd.reduce((gaps * scale).round().astype(np.int64)) / scale) or None
    return float(gaps.min()) if len(gaps) > 1 and _is_whole(gaps / gaps.min()) else None


def _is_whole(values: Floats | float) -> bool:
    return bool(np.all(np.abs(values - np.round(values)) < 1e-6))


def last_digit(value: float) -> float:
    """What the last digit of a number counts, such as 0.01 for 0.75.

    >>> last_digit(14.5), last_digit(1500.0)
    (0.1, 1.0)
    """
    digits, _, exponent = f"{value:.11e}".partition("e")
    return 10.0 ** min(int(exponent) - len(digits.rstrip("0").partition(".")[2]), 0)
