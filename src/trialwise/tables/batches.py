"""Some rows of one source, and the values that formulas take on them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NoReturn

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.errors import InputError
from trialwise.tables.read import numerals
from trialwise.tables.read.sources import Source
from trialwise.words import plural

Floats = NDArray[np.float64]
Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Batch:
    source: Source
    spelling: dict[str, str]
    """The source's own name for each column that it has."""
    cells: dict[str, pl.Series]
    lines: NDArray[np.integer]
    decimal: str | None = None
    _numbers: dict[str, Floats] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.lines)

    def only(self, kept: Mask) -> "Batch":
        if kept.all():
            return self
        mask = pl.Series(kept)
        cells = {name: column.filter(mask) for name, column in self.cells.items()}
        return Batch(self.source, self.spelling, cells, self.lines[kept], self.decimal)

    def take(self, rows: NDArray[np.integer], columns: Sequence[str]) -> "Batch":
        cells = {name: self.cells[name].gather(rows) for name in columns}
        return Batch(self.source, self.spelling, cells, self.lines[rows], self.decimal)

    def place(self, row: int, *columns: str) -> str:
        own = ", ".join(repr(self.spelling.get(name, name)) for name in dict.fromkeys(columns))
        named = f", {plural('column', len(set(columns)))} {own}" if columns else ""
        return f"{self.source.name}, {self.source.unit} {self.lines[row]}{named}"

    def places(self) -> pl.Series:
        prefix = f"{self.source.name}:" if self.source.file else "row "
        return prefix + pl.Series(self.lines).cast(pl.String)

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
        if column not in self._numbers:
            values, unread = self.try_numbers(column)
            if unread is not None:
                self._refuse_text(column, int(unread.argmax()))
            self._numbers[column] = values
        return self._numbers[column]

    def try_numbers(self, column: str) -> tuple[Floats, Mask | None]:
        """Cells as numbers, and which cells, if any, hold something else."""
        cells = self._scalars(column)
        if cells.dtype == pl.Duration:
            cells = cells.dt.total_nanoseconds() / 1e9
        if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
            return cells.cast(pl.Float64).to_numpy(), None
        cells = cells.cast(pl.String)
        if self.decimal == "." or (self.decimal is None and self.source.plain):
            values = cells.cast(pl.Float64, strict=False)
            if values.null_count() == cells.null_count():
                return values.to_numpy(), None
        # Columns of words hold few distinct ones, so each is read once.
        coded = cells.cast(pl.Categorical(pl.Categories.random()))
        distinct = coded.drop_nulls().unique()
        text = numerals.tidy(distinct)
        values = numerals.parse(text, self._mark(column, text))
        table = np.full((2, len(distinct) + 1), [[np.nan], [0.0]])
        unread = values.is_null() & text.is_not_null()
        table[:, distinct.to_physical().to_numpy()] = values.to_numpy(), unread.to_numpy()
        codes = coded.to_physical().fill_null(len(distinct)).to_numpy()
        return table[0, codes], table[1, codes] > 0 if unread.any() else None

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
        if mark := self.source.mark(self.spelling[column]) if column in self.spelling else ".":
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
                f"says which. Give --decimal . for {as_point:g}, or --decimal , for {as_comma:g}."
            )

        self.refuse(rows.to_numpy(), (column,), why)
        return "."

    def _refuse_text(self, column: str, row: int) -> NoReturn:
        cell = self.text(column)[row]
        remedy = "Correct the cell, or empty it if there is no value."
        if cell[:1].isalpha() and len(cell) < 40 and not cell[-1].isdigit():
            remedy += f' For how often a label occurs, write "{column} == {cell}".'
        raise InputError(f"{self.place(row, column)}: {cell[:80]!r} is not a number. {remedy}")


def as_text(cells: pl.Series) -> pl.Series:
    if cells.dtype.is_integer():
        return cells.cast(pl.String).fill_null("").alias("")
    if cells.dtype.is_float():
        cells = cells.fill_nan(None)
    elif cells.dtype == pl.Duration:
        cells = cells.dt.to_string("polars")
    text = cells.cast(pl.String).str.strip_chars().fill_null("").alias("")
    if text.str.len_bytes().equals(text.str.len_chars()):  # ASCII has but one spelling.
        return text
    return text.str.normalize("NFC").str.replace_all("\N{NO-BREAK SPACE}", " ", literal=True)
