"""Formulas over columns, whose names may hold any character."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime

from trialwise.errors import InputError, suggest

NUMBER = re.compile(r"((?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)(\s*%)?(?![\w.])", re.ASCII)
"""A number without a sign, and any per cent sign after it."""
FUNCTIONS = "mean, median, iqm, quantile, cvar, task_median, final, auc, steps_to and abs"
"""As an error lists them."""


class UnknownColumnError(InputError):
    """A formula names a column that the table lacks."""

    def __init__(self, name: str, known: Iterable[str] = (), within: str = "") -> None:
        super().__init__(name)
        self.name, self._known, self._within = name, known, within

    def __str__(self) -> str:  # Lazy, since most are caught while looking for the header.
        place = f" (in {self._within!r})" if self._within not in ("", self.name) else ""
        is_call = f"{self.name}(" in self._within
        functions = f" The functions are {FUNCTIONS}." * is_call
        return (
            f"There is no column {self.name!r}{place}. {suggest(self.name, self._known)}{functions}"
        )


@dataclass(frozen=True)
class Column:
    """The values of a column."""

    name: str


@dataclass(frozen=True)
class Apply:
    """An operator on its operands: arithmetic, a comparison, `and`, `or`, `not` or `abs`."""

    operator: str
    operands: tuple["Formula", ...]


@dataclass(frozen=True)
class Match:
    """`column == label`. In `reason == collision` the label may name an `other` column too."""

    column: str
    label: str
    other: str | None = None


@dataclass(frozen=True)
class When:
    """`column > 2026-03-01`. With no time of day, the column is compared by its days."""

    column: str
    order: str
    moment: datetime
    by_day: bool


Formula = Column | Apply | Match | When | float


def columns_of(formula: Formula | None, within: type = object) -> Iterator[str]:
    """The columns that a formula names, or only those `within` one kind of term."""
    match formula:
        case Apply(_, operands):
            for operand in operands:
                yield from columns_of(operand, within)
        case Column(name) if isinstance(formula, within):
            yield name
        case When(column) if issubclass(Match, within):  # Its spelling matters, as a label's does.
            yield column
        case Match(column, _, other) if isinstance(formula, within):
            yield from filter(None, (column, other))


def fold(name: str) -> str:
    """A name without what people vary: letter case, spacing and the encoding of accents."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


class ColumnNames:
    """A table's column names, to be found however they are spaced or capitalised."""

    def __init__(self, names: Iterable[str]) -> None:
        self.all = tuple(dict.fromkeys(names))
        self._folded: dict[str, list[str]] = {}
        for name in self.all:
            self._folded.setdefault(fold(name), []).append(name)
        self.longest = max(map(len, self.all), default=0)

    def get(self, text: str) -> str | None:
        alike = self._folded.get(fold(text), [])
        if text.strip() in alike:
            return text.strip()
        if len(alike) > 1:
            raise InputError(f"{text!r} could be {alike[0]!r} or {alike[1]!r}. Spell it exactly.")
        return alike[0] if alike else None

    def __getitem__(self, text: str) -> str:
        if (name := self.get(text)) is None:
            raise UnknownColumnError(text, self.all)
        return name

    def several(self, text: str) -> list[str]:
        """The column of this name, or else those that it lists with commas."""
        parts = text.split(",")
        # A name may hold commas itself, so the longest that is a column comes first.
        size = next((n for n in range(len(parts), 1, -1) if self.get(",".join(parts[:n]))), 1)
        rest = self.several(",".join(parts[size:])) if parts[size:] else []
        return [self[",".join(parts[:size]).strip()], *rest]
