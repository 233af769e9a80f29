"""Rows that sum up other rows, such as Total or average, and are no trials."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from trialwise.formulas import columns_of, fold
from trialwise.tables.batches import Batch, Mask, as_text
from trialwise.tables.gathering.inputs import Part
from trialwise.tables.labels import Codebook
from trialwise.tables.plan import Plan
from trialwise.tables.read.sources import UNNAMED

PLAIN = "totals?|subtotal|average|avg|overall|gesamt|summe|mittelwert|moyenne|promedio"
"""These hardly ever name a task or a candidate, though the following may."""
STATISTICS = "sum|summary|mean|median|std|stdev"
FAINT = r"(?i)^(all|min|max|minimum|maximum|count|n|sd|se|sem|var|variance|std.*|\d\d%|\u03a3):?$"
"""These mark a summary only in the company of another."""
SUMMARY = (
    rf"(?i)^[\s*_]*((grand |overall |weighted )?({PLAIN}|{STATISTICS})\.?"
    r"( ?\(.*\)| (of )?all\b.*|_all_\w+)?|.+ total|final[_ ]score|extended_pdm_score\w*)[\s*_:]*$"
)
ID = re.compile(r"(.* )?(id|token|uuid|trial|episode|run|seed|scenario|route|test|case|name|index)")
NUPLAN = ("log_name", "num_scenarios")
MOST_WATCHED = 40


def watched(part: Part, labels: Sequence[str]) -> list[str]:
    """The columns in which to look. A large file is not read in full for the sake of it."""
    texts = [name for name, own in part.spelling.items() if part.source.is_text(own)]
    first = part.source.columns[0]
    likely = [n for n in texts if n in labels or part.spelling[n] == first or ID.fullmatch(fold(n))]
    others = [] if part.source.large else texts[:MOST_WATCHED]
    return list(dict.fromkeys(likely + others + [n for n in NUPLAN if n in part.spelling]))


class Summaries:
    """Finds them, and remembers look-alikes that were counted, such as a candidate named mean."""

    def __init__(self, books: dict[str, Codebook], plan: Plan) -> None:
        self._books = {name: book for book in books.values() for name in book.columns}
        self._measured = {name for metric in plan.metrics for name in metric.columns}
        self._filtered = {name for test in plan.filters.values() for name in columns_of(test)}
        self._baseline = plan.options.baseline
        self._counted: set[tuple[str, str]] = set()

    def find(self, batch: Batch, columns: Sequence[str]) -> dict[str, Mask]:
        """Summary rows, by a description of what marks them."""
        found, alike = {}, {}
        for column in columns:
            for label in self._suspects(batch, column):
                rows = (batch.text(column) == label).to_numpy()
                if self._is_summary(batch, column, label, int(rows.sum())):
                    found[f"{label!r} in column {column!r}"] = rows
                elif column not in self._filtered:
                    alike[column, label] = rows
        if found:
            found |= _companions(batch, found)
        elif self._ends_in_total(batch):
            found["the sum or mean of the rest, at the end"] = (
                np.arange(len(batch)) == len(batch) - 1
            )
        if found and set(NUPLAN) <= set(batch.cells):
            # nuPlan adds a row for each type of scenario, and marks those by this count alone.
            types = ~np.isnan(batch.try_numbers("num_scenarios")[0])
            found["a count in column 'num_scenarios'"] = types
        counted = ~np.any([*found.values()], axis=0)
        self._counted |= {word for word, rows in alike.items() if (rows & counted).any()}
        return found

    def _ends_in_total(self, batch: Batch) -> bool:
        """A spreadsheet's last row may sum up the others without saying so."""
        first = batch.cells.get(batch.source.columns[0])
        if first is None or len(batch) < 4 or not _ends_oddly(first):
            return False
        for values, _ in map(batch.try_numbers, sorted(self._measured)):
            rest, last = values[:-1][np.isfinite(values[:-1])], values[-1]
            if len(set(rest)) > 1 and last not in rest:
                return bool(np.isclose([rest.sum(), rest.mean()], last, rtol=1e-3, atol=0).any())
        return False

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
        usual = _usual_rows(batch, column)
        is_rare = rows == 1 or rows < usual / 4
        role = self._books[column].role if column in self._books else None
        if role == "candidate":
            is_total = "total" in fold(label) and rows < usual
            return (is_rare or is_total) and label != self._baseline
        if role is not None or (ID.fullmatch(fold(column)) and column not in self._measured):
            candidates = [name for name, book in self._books.items() if book.role == "candidate"]
            once_each = rows <= (batch.text(candidates[0]).n_unique() if candidates else usual < 2)
            return is_rare or once_each or not re.fullmatch(f"{STATISTICS}|.+ total", fold(label))
        named = [name for name in batch.source.columns if not name.startswith(UNNAMED)]
        leads = batch.spelling[column] in (batch.source.columns[0], *named[:2])
        # Further right it may well be data, as in `damage == total`.
        return leads and column not in self._measured and (is_rare or usual < 2)

    def notes(self) -> list[str]:
        return [
            f"Rows with {label!r} in column {column!r} were counted as trials. If such "
            f"rows sum up others, leave them out with --where \"{column} != '{label}'\"."
            for column, label in sorted(self._counted)
        ]


def _ends_oddly(cells: pl.Series) -> bool:
    """Whether the last label alone is empty, a word such as All, or a word below numbers."""
    if cells[-1] is None or cells.dtype != pl.String:
        return cells[-1] is None and cells.null_count() == 1
    if re.match(FAINT, cells[-1]):
        return cells[-1] not in cells[:-1]
    return cells[-1][:1].isalpha() and str(cells[0]) < "A" and str(cells[:-1].max()) < "A"


def _companions(batch: Batch, found: dict[str, Mask]) -> dict[str, Mask]:
    """Rows such as Min, Max or 25% in the run of summaries that ends the table."""
    column = batch.source.columns[0]
    if column not in batch.cells or batch.cells[column].dtype != pl.String:
        return {}
    known = np.any([*found.values()], axis=0)
    faint = batch.text(column).str.contains(FAINT).to_numpy()
    closing = np.logical_and.accumulate((known | faint)[::-1])[::-1]
    rows = closing & ~known
    if not (closing & known).any() or not rows.any():
        return {}
    return {
        f"a statistic such as {batch.text(column)[int(rows.argmax())]!r} in column {column!r}": rows
    }


def _usual_rows(batch: Batch, column: str) -> float:
    """How many rows an ordinary label of this column has."""
    text = batch.text(column)
    ordinary = text.filter(~text.str.contains(SUMMARY) & (text != ""))
    return len(ordinary) / max(1, ordinary.n_unique())
