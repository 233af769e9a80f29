"""The one row form behind the terminal, Markdown and HTML.

Every string is plain text, which each renderer escapes in its own way. Figures are built only
when a page is drawn, so a report in a terminal never imports Altair.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal
from urllib.parse import quote

if TYPE_CHECKING:
    from trialwise.views.charts.theme import Chart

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
MARKS: dict[Tone, str] = {"plain": "•", "good": "✓", "bad": "✗", "open": "?", "alert": "!"}

_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def visible(text: str) -> str:
    r"""The text with control and reordering characters spelled out, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def code_spans(text: str) -> list[str]:
    """The pieces of a caveat or paragraph. Every second one stood between backticks."""
    return re.split("`([^`]+)`", text)


@dataclass(frozen=True)
class Finding:
    """A sentence that stands out, and the quieter ones that back it up."""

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
    """Group letters."""
    aside: str = ""
    """The counts behind the value."""


@dataclass(frozen=True)
class Table:
    """Rows under a header. The first column names the row; a terminal shows the first rows."""

    header: Sequence[str | Cell]
    rows: Sequence[Sequence[str | Cell]]
    caption: str = ""
    title: str = ""
    """A page folds a long table away under its title."""

    @property
    def cells(self) -> list[list[Cell]]:
        """The header and then the rows, with bare text wrapped."""
        lines = [self.header, *self.rows]
        return [[c if isinstance(c, Cell) else Cell(c) for c in line] for line in lines]


@dataclass(frozen=True)
class Figure:
    """A chart, for HTML alone. With `choices`, a menu offers those beside `build`."""

    build: Callable[[], Chart]
    caption: str = ""
    name: str = ""
    choices: Mapping[str, Callable[[], Chart]] = field(default_factory=dict)


Block = str | Finding | Table | Figure
"""A bare string is a paragraph."""


@dataclass(frozen=True)
class Section:
    """Blocks under a heading."""

    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True, kw_only=True)
class Document:
    """A report, in reading order. A terminal shows `digest` where a file has `sections`."""

    title: str
    subtitle: str = ""
    verdict: Sequence[Finding] = ()
    summary: Sequence[Block] = ()
    digest: Sequence[Block] = ()
    caveats: Sequence[str] = ()
    parts: Sequence[Document] = ()
    """Whole reports within this one."""
    sections: Sequence[Section] = ()
