"""The document behind every format of a report.

Every string is plain text, which each renderer escapes in its own way. Charts are built only
when a file needs them, so a report in a terminal never pays for them.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal
from urllib.parse import quote

if TYPE_CHECKING:
    import polars as pl

Tone = Literal["plain", "good", "bad", "open", "alert"]
"""Colour follows verdicts, never point estimates. `open` is undecided; `alert` needs a look."""

TONES: dict[str | None, Tone] = {
    "better": "good",
    "met": "good",
    "matches": "good",
    "worse": "bad",
    "violated": "bad",
    "differs": "bad",
    "undecided": "open",
    "equivalent": "plain",
    None: "plain",
}
"""The tone of each verdict."""
MARKS: dict[Tone, str] = {"plain": "•", "good": "✓", "bad": "✗", "open": "?", "alert": "!"}
"""The sign before a finding, so that colour is not needed to read its tone."""

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def visible(text: str) -> str:
    r"""The text with control and reordering characters spelled out, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def code_spans(text: str) -> list[str]:
    """The pieces of a caveat or paragraph. Every second one stood between backticks."""
    return re.split("`([^`]+)`", text)


@dataclass(frozen=True)
class Finding:
    """A sentence, and any quieter ones that back it up."""

    text: str
    detail: str = ""
    tone: Tone = "plain"


@dataclass(frozen=True)
class Link:
    """A video, log or web page that a trial names."""

    text: str

    @property
    def address(self) -> str:
        """A web address as it is; anything else as a path, so that no scheme runs a script."""
        if re.match("(https?|s3|gs)://", self.text, re.IGNORECASE):
            return quote(self.text, safe=":/?#@!$&+,;=%")
        path = self.text.removeprefix("file://").replace("\\", "/")
        if re.match("[A-Za-z]:/", path):
            return f"file:///{quote(path, safe=':/')}"
        return quote(re.sub("^/+", "/", path))


@dataclass(frozen=True)
class Cell:
    """A value, and in quieter type a note such as its interval."""

    text: str
    note: str = ""
    tone: Tone = "plain"
    links: Sequence[Link] = ()
    tag: str = ""
    """The range of ranks."""
    aside: str = ""
    """The counts behind the value."""
    bar: tuple[float, float, float] | None = None
    """The interval's start, the value and the interval's end, from 0 to 1 across the column."""
    values: tuple[float | None, ...] = ()
    """The unrounded value, or that and its interval, for sorting and for spreadsheets."""

    def bar_text(self, width: int = 12) -> str:
        """The bar in characters.

        >>> Cell("", bar=(0.2, 0.5, 0.7)).bar_text(11)
        '··───●──···'
        """
        if self.bar is None:
            return ""
        start, dot, end = (round(place * (width - 1)) for place in self.bar)
        return "".join(
            "●" if at == dot else "─" if start <= at <= end else "·" for at in range(width)
        )


@dataclass(frozen=True)
class Table:
    """Rows under a header. The first column names the row."""

    header: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    title: str = ""
    """A page folds a long table away under its title."""
    matrix: bool = False
    """Whether its cells are single marks, to be set close together."""

    @property
    def cells(self) -> list[list[Cell]]:
        """The header and then the rows, with bare text wrapped."""
        lines = [self.header, *self.rows]
        return [[c if isinstance(c, Cell) else Cell(c) for c in line] for line in lines]


@dataclass(frozen=True)
class Figure:
    """A chart. With `choices`, a menu offers those beside `build`, which is listed as `name`."""

    build: Callable[[], Any]
    """Returns an Altair chart, or Vega-Lite as a dictionary."""
    caption: str = ""
    name: str = ""
    choices: Mapping[str, Callable[[], Any]] = field(default_factory=dict)


Block = str | Finding | Table | Figure
"""A bare string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """Blocks under a heading."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Check:
    """One requirement of one candidate, as a test case for a CI server."""

    subject: str
    name: str
    verdict: str
    evidence: str = ""


@dataclass(frozen=True, kw_only=True)
class Document:
    """A report, in reading order. A terminal shows `sections` only on request."""

    title: str
    subtitle: str = ""
    verdict: Sequence[Finding] = ()
    """The decision in one sentence, then at most three reasons."""
    figure: Figure | None = None
    """The one chart that shows the decision."""
    summary: Sequence[Block] = ()
    caveats: Sequence[str] = ()
    parts: Sequence[Document] = ()
    """Whole reports within this one."""
    sections: Sequence[Section] = ()
    frame: pl.DataFrame | None = None
    """What a CSV file holds, if not the first table."""
    checks: Callable[[], Iterator[Check]] | None = None
