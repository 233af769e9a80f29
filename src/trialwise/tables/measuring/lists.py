"""A list of outcomes in one cell, read as a row for each."""

import re
from collections.abc import Sequence

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.tables.batches import Batch
from trialwise.tables.read.numerals import TRUTH

_BRACKETED = r"^\[[^\[\]]*\]$"
_OUTCOME = "|".join(["0", "1", *TRUTH])
_BARE = re.compile(rf"(?i)({_OUTCOME})((\s*[,;|]\s*|\s+)({_OUTCOME})){{2,}}")
"""Three or more outcomes, since 1,0 may be a number."""
_FIRST_CELLS = 20
"""So many cells of a column are searched for a list."""


def with_lists_as_rows(batch: Batch, measured: Sequence[str]) -> Batch:
    """Each item is a trial, with the labels of its row."""
    lists = {n: items for n in measured if (items := _items(batch, n)) is not None}
    if not lists:
        return batch
    first = next(iter(lists))
    for name in set(measured) - set(lists):
        raise InputError(
            f"{batch.source.name}: column {first!r} holds lists but {name!r} does not, so each of "
            "its values would count several times. Analyse the two apart."
        )
    lengths = {name: items.list.len().fill_null(0).to_numpy() for name, items in lists.items()}
    longest = np.max(list(lengths.values()), axis=0)
    for name, own in lengths.items():
        batch.refuse(
            own != longest,
            (name,),
            lambda _: "its list is shorter than another in this row. Give them one length.",
        )
    note = (
        f"Each item of the lists in column {first!r} counts as a trial. If they are steps of one "
        "trial, or episodes of one seed, give a column that names it as `cluster`."
    )
    batch.source.notes.append(note)
    # An empty list stays as one empty cell.
    longer = batch.take(np.repeat(np.arange(len(batch)), np.maximum(longest, 1)), list(batch.cells))
    rows = {name: cells.explode(empty_as_null=True) for name, cells in lists.items()}
    return longer.with_cells(rows)


def _items(batch: Batch, column: str) -> pl.Series | None:
    """The column as lists, if it holds them."""
    cells = batch.cells[column]
    if cells.dtype in (pl.List, pl.Array):
        return cells.arr.to_list() if cells.dtype == pl.Array else cells
    if cells.dtype != pl.String:
        return None
    first = [cell.strip() for cell in cells.drop_nulls().head(_FIRST_CELLS)]
    if not any(re.match(_BRACKETED, cell) or _BARE.fullmatch(cell) for cell in first):
        return None
    text = batch.text(column).str.strip_chars("[] ").str.replace_all("[\"']", "")
    return text.str.extract_all(r"[^\s,;|]+")
