"""Numbers as a reader sees them: digits follow the uncertainty, and rounding never overclaims."""

import math

from trialwise.views.document import Cell
from trialwise.words import plural

NOTHING = "n/a"


def _exponent(value: float) -> int:
    return math.floor(math.log10(abs(value)))


def _rounded(value: float, place: int, like: float = 0) -> str:
    """The value to the digit worth 10 ** place, in the notation that suits `like`, or else itself.

    What is not zero never prints as zero.
    """
    if not math.isfinite(value):
        return NOTHING if math.isnan(value) else f"{value}".replace("inf", "∞")
    if value == 0:
        return "0"
    place = max(min(place, _exponent(value)), _exponent(value) - 14)
    if 1e-4 <= abs(like or value) < 1e12 and 1e-7 <= abs(value) < 1e15:
        return f"{round(value, -place):,.{max(-place, 0)}f}"
    mantissa, exponent = f"{value:.{_exponent(value) - place}e}".split("e")
    return f"{mantissa}e{int(exponent)}"


def _percent(share: float, place: int, like: float = 0) -> str:
    """Like `_rounded`, with as many more digits as it takes to tell the share from 100%."""
    if share == 1:
        return "100%"
    if 0 < share < 1:
        place = min(place, _exponent(2 * (1 - share)), -2)
        if place < -12 and share > 0.5:
            return ">99.9999999999%"
    text = _rounded(100 * share, place + 2, 100 * like)
    if 0 < share < 1 and float(text) == 100:
        text = _rounded(100 * share, place + 1)
    return f"{text}%"


def number(value: float | None, digits: int = 3, *, percent: bool = False) -> str:
    """A figure with no interval, to so many significant digits and with its whole part in full.

    >>> number(3669962.4), number(0.41), number(5.7767e-5), number(0.99996, percent=True)
    ('3,669,962', '0.41', '5.78e-5', '99.996%')
    """
    if value is None or not math.isfinite(value) or value == 0:
        return NOTHING if value is None else _rounded(value, 0) + "%" * (percent and value == 0)
    place = _exponent(value) - digits + 1
    if abs(value) < 1e12:
        place = min(place, 0)
    while place < 0 and math.isclose(round(value, -place), round(value, -place - 1)):
        place += 1
    return _percent(value, place) if percent else _rounded(value, place)


def estimate(
    value: float | None, low: float | None, high: float | None, *, percent: bool = False
) -> Cell:
    """An estimate with its interval as the note, to two digits of the interval's width.

    >>> cell = estimate(0.126765, 0.0981, 0.1643)
    >>> cell.text, cell.note
    ('0.127', '0.098 to 0.164')
    >>> estimate(1, 0.9079, 1, percent=True).note
    '90.8% to 100%'
    """
    if low is None or high is None:
        return Cell(number(value, 4, percent=percent))
    if value is not None and math.isfinite(value) and 0 < high - low < math.inf:
        place = _exponent(high - low) - 1
        if value != 0:
            place = min(place, max(_exponent(value) - 1, place - 1))
        show = _percent if percent else _rounded
        text, start, end = (show(x, place, value or high) for x in (value, low, high))
    else:
        text, start, end = (number(x, percent=percent) for x in (value, low, high))
    return Cell(text, f"{start} to {end}")


def phrase(cell: Cell) -> str:
    """A cell as part of a sentence: `0.127 (0.098 to 0.164)`."""
    return f"{cell.text} ({cell.note})" if cell.text and cell.note else cell.text or cell.note


def chance(probability: float | None) -> str:
    """A probability from draws or a model, which is never certain either way.

    >>> chance(1.0), chance(0.953), chance(0.0004)
    ('>99%', '95%', '<1%')
    """
    if probability is None or math.isnan(probability):
        return NOTHING
    return ">99%" if probability > 0.99 else "<1%" if probability < 0.01 else f"{probability:.0%}"


def confidence(level: float) -> str:
    """A level with every digit that was asked for: `99.9%`."""
    return number(level, 6, percent=True)


def count(value: float, noun: str) -> str:
    """So many things: `1 trial`, `2,000 trials`."""
    return f"{number(value)} {plural(noun, value)}"
