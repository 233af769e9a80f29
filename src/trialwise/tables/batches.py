"""Some rows of one source, and the values that formulas take on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.errors import InputError
from trialwise.stats.arrays import Floats, Mask
from trialwise.tables.read import numerals, times
from trialwise.tables.read.sources import Source
from trialwise.words import plural


@dataclass(frozen=True)
class Batch:
    """Consecutive rows of one source."""

    source: Source
    spelling: dict[str, str]
    """The source's own name for each column that it has."""
    cells: dict[str, pl.Series]
    lines: NDArray[np.integer]
    decimal: str | None = None
    _numbers: dict[str, tuple[Floats, Mask | None]] = field(default_factory=dict)
    _written: dict[str, tuple[pl.Series, pl.Series, NDArray[np.integer]]] = field(
        default_factory=dict
    )
    """For columns that are not plain numbers: the distinct cells, their values, and each row's."""

    def __len__(self) -> int:
        return len(self.lines)

    def only(self, kept: Mask) -> "Batch":
        if kept.all():
            return self
        mask = pl.Series(kept)
        cells = {name: column.filter(mask) for name, column in self.cells.items()}
        return Batch(self.source, self.spelling, cells, self.lines[kept], self.decimal)

    def select(self, columns: Sequence[str]) -> "Batch":
        """With only these columns, and what is already known of them."""
        cells = {name: self.cells[name] for name in columns}
        numbers = {name: known for name, known in self._numbers.items() if name in cells}
        written = {name: known for name, known in self._written.items() if name in cells}
        return replace(self, cells=cells, _numbers=numbers, _written=written)

    def with_cells(self, cells: dict[str, pl.Series]) -> "Batch":
        """With these columns replaced."""
        others = self.select([name for name in self.cells if name not in cells])
        return replace(others, cells=self.cells | cells)

    def take(self, rows: NDArray[np.integer], columns: Sequence[str]) -> "Batch":
        cells = {name: self.cells[name].gather(rows) for name in columns}
        return Batch(self.source, self.spelling, cells, self.lines[rows], self.decimal)

    def place(self, row: int, *columns: str) -> str:
        own = ", ".join(repr(self.spelling.get(name, name)) for name in dict.fromkeys(columns))
        named = f", {plural('column', len(set(columns)))} {own}" if columns else ""
        return self.source.place(int(self.lines[row])) + named

    def refuse(self, wrong: Mask, columns: tuple[str, ...], why: Callable[[int], str]) -> None:
        """Raise for the first wrong row, if there is one."""
        if wrong.any():
            row = int(wrong.argmax())
            raise InputError(f"{self.place(row, *columns)}: {why(row)}")

    def text(self, column: str) -> pl.Series:
        """Cells as text without surrounding spaces; '' where there is none."""
        return as_text(self._scalars(column))

    def numbers(self, column: str) -> Floats:
        """Cells as numbers, NaN where there is none. Text is refused."""
        values, unread = self.try_numbers(column)
        if unread is not None:
            self._refuse_text(column, unread)
        if self.cells[column].dtype == pl.String and column in self._written:
            self._note_durations(column)
        return values

    def try_numbers(self, column: str, lenient: bool = False) -> tuple[Floats, Mask | None]:
        """Cells as numbers, and which cells, if any, hold something else.

        Unless `lenient`, so does the rarer of two kinds that cannot be on one scale.
        """
        if column not in self._numbers:
            self._numbers[column] = self._parse(column)
        values, unread = self._numbers[column]
        if lenient or unread is not None or column not in self._written:
            return values, unread
        text, parsed, codes = self._written[column]
        if (kinds := numerals.clash(text, parsed)) is None:
            return values, None
        one, other = (np.append(kind.to_numpy(), False)[codes] for kind in kinds)
        rarer = one if one.sum() <= other.sum() else other
        return np.where(rarer, np.nan, values), rarer

    def is_plain(self, column: str) -> bool:
        """Whether the numbers that were read from a column needed no tidying."""
        return column not in self._written

    def fractions(self, column: str) -> tuple[Floats, Floats] | None:
        """The successes and the trials, if cells are written as 7/10; NaN for any other cell."""
        self.try_numbers(column, lenient=True)
        if column not in self._written:
            return None
        text, _, codes = self._written[column]
        parts = [text.str.extract(numerals.FRACTION, i).cast(pl.Float64) for i in (1, 2)]
        wins, tries = (np.append(part.to_numpy(), np.nan)[codes] for part in parts)
        return (wins, tries) if parts[0].count() else None

    def times(self, column: str) -> Floats:
        """Cells as seconds since 1970, NaN where there is none. Anything else is refused."""
        cells = self._scalars(column)
        if cells.dtype in (pl.Date, pl.Datetime):
            return (cells.dt.epoch("ms") / 1000).to_numpy()
        text, codes = _distinct(self.text(column).str.strip_suffix(".0"))
        given = np.append(numerals.tidy(text).is_not_null().to_numpy(), False)[codes]
        ways: list[Floats] = [
            np.array([*way, None], float)[codes] for way in times.readings(text.to_list())
        ]
        ways.sort(key=lambda way: np.isnan(way).sum())
        advice = "Write dates as 2026-03-01."
        self.refuse(
            given & np.isnan(ways[0]),
            (column,),
            lambda row: f"{self.text(column)[row][:80]!r} is not a date like the others. {advice}",
        )
        if not np.isnan(ways[1][given]).any():
            self.refuse(
                given & (ways[0] != ways[1]),
                (column,),
                lambda row: (
                    f"{self.text(column)[row]!r} could be {times.spell(ways[0][row])} or "
                    f"{times.spell(ways[1][row])}, and no other cell says which. {advice}"
                ),
            )
        return ways[0]

    def _parse(self, column: str) -> tuple[Floats, Mask | None]:
        cells = self._scalars(column)
        if cells.dtype in (pl.Duration, pl.Time):
            cells = cells.cast(pl.Duration("ns")).dt.total_nanoseconds() / 1e9
        if cells.dtype in (pl.Int32, pl.Int64) and cells.n_chunks() > 1:  # One copy, not two.
            return np.concatenate(
                [part.to_numpy() for part in cells.get_chunks()], dtype=float
            ), None
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64).to_numpy(), None
        cells = cells.cast(pl.String)
        if self.decimal == "." or (self.decimal is None and self.source.plain):
            values = cells.cast(pl.Float64, strict=False)
            if values.null_count() == cells.null_count():
                return values.to_numpy(), None
        distinct, codes = _distinct(cells)  # Columns of words hold few, so each is read once.
        text = numerals.tidy(distinct)
        values = numerals.parse(text, self._mark(column, text))
        self._written[column] = text, values, codes
        unread = np.append((values.is_null() & text.is_not_null()).to_numpy(), False)
        return np.append(values.to_numpy(), np.nan)[codes], unread[codes] if unread.any() else None

    def _note_durations(self, column: str) -> None:
        text = self._written[column][0]
        for cell in text.filter(text.str.contains(numerals.MINUTES_SECONDS)).sort().head(1):
            self.source.notes.append(
                f"Times such as {cell} in column {column!r} are read as minutes and seconds, and "
                f"given in seconds. If they are hours and minutes, write {cell}:00."
            )

    def _scalars(self, column: str) -> pl.Series:
        cells = self.cells[column]
        if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary):
            raise InputError(
                f"{self.source.name}, column {column!r}: cells hold {cells.dtype}, where one "
                "number or label is needed. Give each trial a row of its own."
            )
        return cells

    def _mark(self, column: str, text: pl.Series) -> str:
        if self.decimal or not text.str.contains(r"[.,][0-9]").any():
            return self.decimal or "."
        if column not in self.spelling:
            return "."
        if mark := self.source.mark(self.spelling[column], [self.cells[column]]):
            return mark
        unclear = text.filter(text.str.contains(numerals.EITHER_WAY))
        if not self.source.doubts_point:
            unclear = unclear.filter(unclear.str.contains(","))
        rows = numerals.tidy(self.cells[column]).is_in(unclear.to_list()).fill_null(False)

        def why(row: int) -> str:
            cell = self.text(column)[row]
            as_point, as_comma = (numerals.parse(pl.Series([cell]), mark)[0] for mark in ".,")
            return (
                f"{cell!r} could be {as_point:g} or {as_comma:g}, and nothing else in the table "
                f"says which. Give `decimal='.'` for {as_point:g}, or `decimal=','` for "
                f"{as_comma:g}."
            )

        self.refuse(rows.to_numpy(), (column,), why)
        return "."

    def _refuse_text(self, column: str, unread: Mask) -> NoReturn:
        row, text = int(unread.argmax()), self.text(column)
        cell, values = text[row], self._numbers[column][0]
        fault, remedy = "is not a number", "Correct the cell, or empty it if there is no value."
        if not np.isnan(values[row]) and cell.lower() not in numerals.TRUTH:
            others = ~unread & ~np.isnan(values)
            other = text[int(np.where(others, np.abs(values) + 1, 0).argmax())]
            fault, remedy = f"is not written like {other!r}", "Write the whole column one way."
        elif cell[:1].isalpha() and len(cell) < 40 and not cell[-1].isdigit():
            remedy += f' For how often a label occurs, write "{column} == {cell}".'
        raise InputError(f"{self.place(row, column)}: {cell[:80]!r} {fault}. {remedy}")


def stacked(batches: list[Batch]) -> list[Batch]:
    """One source's batches as one. Where their types differ, cells become text."""
    if len(batches) < 2:
        return batches
    first = batches[0]
    cells = {}
    for name in first.cells:
        parts = [batch.cells[name].alias("") for batch in batches]
        is_alike = len({part.dtype for part in parts}) == 1
        cells[name] = pl.concat(parts if is_alike else (part.cast(pl.String) for part in parts))
    lines = np.concatenate([batch.lines for batch in batches])
    return [Batch(first.source, first.spelling, cells, lines, first.decimal)]


def _distinct(cells: pl.Series) -> tuple[pl.Series, NDArray[np.integer]]:
    """The distinct texts, and each row's place among them; one past the last for a null."""
    distinct = cells.drop_nulls().unique()
    codes = cells.cast(pl.Enum(distinct)).to_physical().cast(pl.UInt32)
    return distinct, codes.fill_null(len(distinct)).to_numpy()


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_integer():
        cells = cells.cast(pl.String)
        return (cells.fill_null("") if cells.has_nulls() else cells).alias("")
    is_text = cells.dtype == pl.String and not cells.has_nulls()
    if is_text and not cells.str.contains(r"^\s|\s$|[^\x00-\x7f]").any():
        return cells.alias("")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    elif cells.dtype == pl.Duration:
        cells = cells.dt.to_string("polars")
    elif cells.dtype == pl.Datetime:  # A day is the same label as a date or as its midnight.
        cells = cells.dt.to_string("%F %T%.f").str.strip_suffix(" 00:00:00")
    text = cells.cast(pl.String).str.strip_chars().fill_null("").alias("")
    if text.str.len_bytes().equals(text.str.len_chars()):  # ASCII has but one spelling.
        return text
    return text.str.normalize("NFC").str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
