"""Tables for a spreadsheet: numbers unrounded, and users' text never taken for a formula."""

import csv
import io
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from trialwise.views.document import Cell, Table, visible
from trialwise.views.numbers import phrase

_FORMULA = re.compile(r"\s*[=+\-@\uff1d\uff0b\uff0d\uff20]")
"""The start of text that a spreadsheet would run, full-width signs included."""
_NUMBER = re.compile(r"[+-]?\d[\d,]*(\.\d+)?(e-?\d+)?%?")


def field(value: Any) -> Any:
    """A value as a spreadsheet may be given it. An apostrophe keeps text from being run.

    >>> field("=SUM(A1:A9)"), field("-1.5"), field(0.25)
    ("'=SUM(A1:A9)", '-1.5', 0.25)
    """
    if isinstance(value, float) and not math.isfinite(value):
        return None
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if _FORMULA.match(text) and not _NUMBER.fullmatch(text) else text


def columns(table: Table) -> list[list[list[Any]]]:
    """For each column of the table, the one or three that it becomes: value, low and high."""
    found = []
    for position, (heading, *cells) in enumerate(zip(*table.cells, strict=True)):
        names = [heading.text, f"{heading.text} low", f"{heading.text} high"]
        fields: list[list[Any]]
        if width := max((len(cell.values) for cell in cells), default=0):
            fields = [[*map(_shortened, cell.values), None, None, None] for cell in cells]
        else:
            width, fields = 1, [[_words(cell) if position else cell.text] for cell in cells]
        found.append([[field(row[i]) for row in [names, *fields]] for i in range(width)])
    return found


def rows(table: Table) -> Iterator[Sequence[Any]]:
    """The header and then each row."""
    return zip(*(column for group in columns(table) for column in group), strict=True)


def as_csv(lines: Iterable[Sequence[Any]]) -> str:
    """Comma-separated values."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(field, line) for line in lines)
    return text.getvalue()


def _shortened(value: float | None) -> float | None:
    """Twelve digits keep a page small."""
    return value and float(f"{value:.12g}")


def _words(cell: Cell) -> str:
    return " ".join(filter(None, [phrase(cell), *(link.text for link in cell.links)]))
