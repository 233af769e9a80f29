"""Dates and times of day as seconds since 1970, in UTC if they name a zone."""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

DAY = 86_400
_YEAR_FIRST = re.compile(r"\d{4}-\d\d-\d\d|(19|20)\d{6}([T ]|$)")
_HAS_DAY = re.compile(
    r"(?i)\d{1,4}([-/.]) ?\d\d?\1 ?\d|\d\W*(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w*\W+\d"
    r"|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec)\w*\W+\d\d?\w*\W+\d"
)


def seconds(moment: datetime) -> float:
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def readings(cells: Sequence[str]) -> tuple[list[float | None], list[float | None]]:
    """The cells read with the day first, and with the month first; None where that is no date.

    >>> [[time is not None for time in way] for way in readings(["13/01/2026", "20260113"])]
    [[True, True], [False, True]]
    """
    day_first = [_parse(cell, True) for cell in cells]
    pairs = zip(cells, day_first, strict=True)
    return day_first, [time if _YEAR_FIRST.match(c) else _parse(c, False) for c, time in pairs]


def _parse(cell: str, day_first: bool) -> float | None:
    with suppress(ValueError, OverflowError):
        if _YEAR_FIRST.match(cell):
            return seconds(datetime.fromisoformat(cell.removesuffix(" UTC")))
        if _HAS_DAY.search(cell):
            from dateutil.parser import parse

            # Nobody writes the month first with dots, nor the day first after a year.
            numeric = re.match(r"(\d\d?)([-/.]) ?(\d\d?)\2", cell)
            day_first = bool(numeric) and (day_first or "." in cell[:3])
            moment = parse(cell, dayfirst=day_first)
            if not numeric or int(numeric[1]) == (moment.day if day_first else moment.month):
                return seconds(moment)
    return None


def spell(time: float) -> str:
    """In ISO form, which a condition can read."""
    moment = datetime.fromtimestamp(time, UTC).replace(tzinfo=None)
    return moment.isoformat(timespec="seconds").removesuffix("T00:00:00")
