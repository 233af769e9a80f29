"""Rows that sum up other rows, such as Total or average, and are no trials."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from trialwise.formulas import fold
from trialwise.tables.batches import Batch, Mask, as_text
from trialwise.tables.inputs import Part
from trialwise.tables.labels import Codebook

WORDS = "totals?|subtotal|sum|summary|average|avg|mean|median|std|stdev|overall|gesamt|summe"
SUMMARY = (
    rf"(?i)^[\s*_]*((grand |overall |weighted )?({WORDS})\.?( ?\(.*\)| (of )?all\b.*|_all_\w+)?"
    r"|.+ total|final[_ ]score|extended_pdm_score\w*)[\s*_:]*$"
)
ID = re.compile(r"(.* )?(id|token|uuid|trial|episode|run|seed|scenario|route|test|case|name|index)")
MAX_WATCHED = 40


def watched(part: Part, used: Sequence[str]) -> list[str]:
    """The columns in which to look. A large file is not read in full for the sake of it."""
    texts = [name for name, own in part.spelling.items() if part.source.is_text(own)]
    likely = [
        name
        for name in texts
        if name in used or _names_rows(name, part.spelling[name], part.source.columns)
    ]
    return likely if part.source.large else list(dict.fromkeys(likely + texts[:MAX_WATCHED]))


def _names_rows(name: str, own: str, columns: Sequence[str]) -> bool:
    return own == columns[0] or bool(ID.fullmatch(fold(name)))


class Summaries:
    """Finds them, and remembers look-alikes that were counted, such as a candidate named mean."""

    def __init__(self, books: dict[str, Codebook], measured: Sequence[str]) -> None:
        self._books = {name: book for book in books.values() for name in book.columns}
        self._units = [name for name, book in self._books.items() if book.role != "candidate"]
        self._measured = measured
        self._counted: set[tuple[str, str]] = set()

    def find(self, batch: Batch, columns: Sequence[str]) -> dict[str, Mask]:
        """Summary rows, by a description of what marks them."""
        found = {}
        for column in columns:
            for label in self._suspects(batch, column):
                rows = (batch.text(column) == label).to_numpy()
                if self._is_summary(batch, column, label, int(rows.sum())):
                    found[f"{label!r} in column {column!r}"] = rows
                else:
                    self._counted.add((column, label))
        if found and {"log_name", "num_scenarios"} <= set(batch.cells):
            # nuPlan adds a row for each type of scenario, and marks those by this count alone.
            types = ~np.isnan(batch.try_numbers("num_scenarios")[0])
            found["a count in column 'num_scenarios'"] = types
        return found

    def _suspects(self, batch: Batch, column: str) -> list[str]:
        cells = batch.cells[column]
        if cells.dtype.is_numeric():
            return []
        if column in self._books and self._books[column].size:
            if not (new := self._books[column].is_new(batch)).any():
                return []
            cells = cells.filter(pl.Series(new))
        cells = cells.cast(pl.String)
        if batch.source.large and str(cells.max()) < "A":  # All digits, which is quick to see.
            return []
        if not (hits := cells.str.contains(SUMMARY)).any():
            return []
        return as_text(cells.filter(hits)).unique().sort().to_list()

    def _is_summary(self, batch: Batch, column: str, label: str, rows: int) -> bool:
        if column in self._units:
            return (
                not fold(label).endswith(" total")
                or rows < _usual_rows(batch, column) / 4
                or rows == 1
            )
        if column in self._books:
            is_total = "total" in fold(label) or "final" in fold(label)
            return (
                rows < _usual_rows(batch, column) / 4
                or rows == 1
                or (is_total and rows < _usual_rows(batch, column))
            )
        if column in self._measured:  # As in `damage == total`.
            return False
        few = rows == 1 or rows < _usual_rows(batch, column) / 4
        distinct = _usual_rows(batch, column) < 2
        first = batch.spelling[column] == batch.source.columns[0]
        return distinct or bool(ID.fullmatch(fold(column))) or (first and few)

    def notes(self) -> list[str]:
        return [
            f"Rows with {label!r} in column {column!r} were counted as trials. If such "
            f"rows sum up others, leave them out with --where \"{column} != '{label}'\"."
            for column, label in sorted(self._counted)
        ]


def _usual_rows(batch: Batch, column: str) -> float:
    """How many rows an ordinary label of this column has."""
    text = batch.text(column)
    ordinary = text.filter(~text.str.contains(SUMMARY) & (text != ""))
    return len(ordinary) / max(1, ordinary.n_unique())
