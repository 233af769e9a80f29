"""Numbers as a reader sees them: digits follow the uncertainty, and rounding never overclaims."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from trialwise.views.document import Cell
from trialwise.words import plural

NOTHING = "n/a"
_MULTIPLES = {1e3: "thousand", 1e6: "million", 1e9: "billion", 1e12: "trillion"}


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


def _percent(share: float, place: int) -> str:
    """Never with an exponent, and with as many digits as it takes to tell the share from 100%."""
    if share == 1:
        return "100%"
    if 0 < share < 2e-9:
        return "<0.0000002%"
    if 0 < share < 1:
        place = min(place, _exponent(2 * (1 - share)), -2)
        if place < -12 and share > 0.5:
            return ">99.9999999999%"
    text = _rounded(100 * share, place + 2, like=1)
    if 0 < share < 1 and float(text) == 100:
        text = _rounded(100 * share, place + 1)
    return f"{text}%"


@dataclass(frozen=True)
class Scale:
    """The one scale of a column of figures: per cent, per million, or the numbers as they are.

    >>> rates = Scale.of("rate", [5.78e-5, 0.0002], "miles")
    >>> rates.amount(5.78e-5), rates.cell(0.0002, 0.00005, 0.00052).note
    ('57.8 per million miles', '50 to 520')
    """

    factor: float = 1
    sign: str = ""
    """Written after every figure, as `%` is."""
    unit: str = ""
    """Written once, in a heading or after the figures of a sentence."""
    exponents: bool = False
    """Whether a very small or large figure may take an exponent of its own."""

    @classmethod
    def of(cls, kind: str, values: Iterable[float | None], exposure: str = "") -> "Scale":
        """The scale on which these values of a kind of metric read best."""
        sizes = [abs(value) for value in values if value and math.isfinite(value)] or [1]
        least, most = min(sizes), max(sizes)
        if kind == "probability" and (least >= 1e-3 or most >= 0.05):
            return PERCENT
        if kind in ("probability", "rate", "ratio") and 2e-13 < least < 0.1:
            # 0.3 per million reads well, and 300 per million better than 0.3 per thousand.
            factor = next(f for f in _MULTIPLES if least * f >= (1 if f == 1e3 else 0.1))
            return cls(factor, unit=_per(factor, exposure))
        if 1e-3 <= most < 1e12 or most < 1e-300:
            return cls()
        power = 3 * (_exponent(most) // 3)
        return cls(10.0**-power, f"e{power}")

    @property
    def differences(self) -> "Scale":
        """The scale of a difference between two figures."""
        return Scale(100, unit="points") if self.sign == "%" else self

    def number(self, value: float | None, digits: int = 3) -> str:
        """A figure with no interval, to so many significant digits."""
        if value is None:
            return NOTHING
        if not math.isfinite(value) or value == 0:
            return self._written(value, 0)
        scaled = value * self.factor
        place = _exponent(scaled) - digits + 1
        if self.factor == 1 and abs(scaled) < 1e12:
            place = min(place, 0)  # A count keeps its whole part.
        while place < 0 and math.isclose(round(scaled, -place), round(scaled, -place - 1)):
            place += 1
        return self._written(value, place)

    def cell(
        self, value: float | None, low: float | None = None, high: float | None = None
    ) -> Cell:
        """An estimate with its interval as the note, to two digits of the interval's width."""
        if low is None or high is None:
            return Cell(self.number(value, 4), values=(value,))
        if value is not None and math.isfinite(value) and 0 < high - low < math.inf:
            place = _exponent((high - low) * self.factor) - 1
            if value != 0:
                place = min(place, max(_exponent(value * self.factor) - 1, place - 1))
            text, start, end = (self._written(x, place, value or high) for x in (value, low, high))
        else:
            text, start, end = (self.number(x) for x in (value, low, high))
        return Cell(text, f"{start} to {end}", values=(value, low, high))

    def with_unit(self, figures: str) -> str:
        """Figures as a sentence has them."""
        if (figures, self.unit) == ("1", "points"):
            return "1 point"
        return f"{figures} {self.unit}" if self.unit and figures != NOTHING else figures

    def phrase(self, cell: Cell) -> str:
        """A cell in a sentence: `58 per million miles (50 to 66)`."""
        return self.with_unit(cell.text) + (cell.note and f" ({cell.note})")

    def amount(self, value: float | None, digits: int = 3) -> str:
        """One figure with its unit."""
        return self.with_unit(self.number(value, digits))

    def _written(self, value: float, place: int, like: float = 0) -> str:
        if not math.isfinite(value):
            return _rounded(value, 0)
        if self.sign == "%":
            return _percent(value, place - 2)
        text = _rounded(value * self.factor, place, like if self.exponents else 1)
        if self.sign and "e" in text:  # Too far from the others to share their exponent.
            return number(value)
        return text + self.sign if value else text


PERCENT = Scale(100, "%")
_ALONE = Scale(exponents=True)
"""The scale of a figure that is in no column."""


def _per(factor: float, exposure: str) -> str:
    """`per million miles`, also where the exposure is `100 km`."""
    if counted := re.fullmatch(r"(\d[\d,]*(?:\.\d+)?(?:e\d+)?) (.+)", exposure):
        factor, exposure = factor * float(counted[1].replace(",", "")), counted[2]
    return f"per {_MULTIPLES.get(factor) or number(factor)} {exposure}".rstrip()


def number(value: float | None, digits: int = 3, *, percent: bool = False) -> str:
    """A figure that stands alone, to so many significant digits and with its whole part in full.

    >>> number(3669962.4), number(0.41), number(5.7767e-5), number(0.99996, percent=True)
    ('3,669,962', '0.41', '5.78e-5', '99.996%')
    """
    return (PERCENT if percent else _ALONE).number(value, digits)


def estimate(
    value: float | None, low: float | None, high: float | None, *, percent: bool = False
) -> Cell:
    """An estimate that stands alone, with its interval as the note.

    >>> cell = estimate(0.126765, 0.0981, 0.1643)
    >>> cell.text, cell.note
    ('0.127', '0.098 to 0.164')
    >>> estimate(1, 0.9079, 1, percent=True).note
    '90.8% to 100%'
    """
    return (PERCENT if percent else _ALONE).cell(value, low, high)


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


def forecast(amount: float) -> str:
    """An amount of further testing, rounded up to two digits.

    >>> forecast(7), forecast(1234), forecast(31_200_000)
    ('7', '1,300', '32 million')
    """
    step = 10 ** (_exponent(amount) - 1)
    rounded = math.ceil(amount / step - 1e-9) * step
    factor = max((f for f in _MULTIPLES if 1e6 <= f <= rounded), default=1)
    return f"{number(rounded / factor)} {_MULTIPLES.get(factor, '')}".rstrip()


def ranks(low: int, high: int) -> str:
    """The places that a candidate could hold.

    >>> ranks(1, 1), ranks(2, 13)
    ('1st', '2nd-13th')
    """
    endings = {1: "st", 2: "nd", 3: "rd"}
    return "-".join(
        f"{place}{'th' if place % 100 // 10 == 1 else endings.get(place % 10, 'th')}"
        for place in sorted({low, high})
    )
