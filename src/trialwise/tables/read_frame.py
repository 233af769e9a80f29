"""Read a small table whole, with each column typed once."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.inputs import open_inputs
from trialwise.tables.gathering.layout import FILE
from trialwise.tables.gathering.paths import locate
from trialwise.tables.read.numerals import YES_NO, tidy
from trialwise.tables.read.sources import UNNAMED
from trialwise.tables.read.times import readings

_NO_NUMERAL = r"[/:]|[^0-9%.,f]$"
"""Such as 1/2, 1:30, 5 s or pass, which have a value as a metric but are labels elsewhere."""


def read_frame(source: Any) -> pl.DataFrame:
    """All named columns of any source that `open_table` takes."""
    inputs = open_inputs(locate(source), Options(), None)
    own = {name for part in inputs.parts for name in part.spelling}
    columns = [c for c in inputs.columns if not c.startswith(UNNAMED) and (c in own or c != FILE)]
    if not (batches := list(inputs.batches(columns or inputs.columns))):
        raise InputError(f"{inputs.name} is an empty table: it has no rows.")
    return pl.DataFrame({name: typed(batches, name) for name in columns})


def typed(batches: Sequence[Batch], column: str) -> pl.Series:
    """Booleans, whole numbers, numbers or else text. Labels such as 007 stay text."""
    given = [batch.cells[column] for batch in batches]
    dtype = given[0].dtype
    if dtype not in (pl.String, pl.Categorical, pl.Enum) and all(c.dtype == dtype for c in given):
        return pl.concat(cells.alias("") for cells in given)
    numbers = _numbers(batches, column)
    is_plain = all(batch.is_plain(column) for batch in batches)
    if numbers is not None and is_plain and (numbers != numbers.round()).any():
        return numbers
    if numbers is not None and numbers.count():
        cells = pl.concat(cells.cast(pl.String).alias("") for cells in given)
        written = tidy(cells.filter(numbers.is_not_null()).unique())
        if written.is_in(list(YES_NO)).all():
            return numbers.cast(pl.Boolean)
        if (written.str.contains(_NO_NUMERAL) & ~written.is_in(list(YES_NO))).any():
            return text_of(batches, column)
        if not written.str.contains(r"^[-+]?[0-9]+$").all():
            return numbers
        if not written.str.contains(r"^0[0-9]").any() and (numbers.abs() < 2**53).all():
            return numbers.cast(pl.Int64)
    return text_of(batches, column)


def as_condition(batches: Sequence[Batch], column: str) -> pl.Series:
    """Numbers, dates or else text."""
    cells = typed(batches, column)
    first = batches[0].with_cells({column: cells.drop_nulls().head(1)}).text(column).to_list()
    if any(time is not None for way in readings(first) for time in way):
        with suppress(InputError):
            times = pl.Series(np.concatenate([b.times(column) for b in batches]), nan_to_null=True)
            return (times * 1000).cast(pl.Int64).cast(pl.Datetime("ms"))
    if cells.dtype.is_numeric() or cells.dtype == pl.Boolean:
        return cells.cast(pl.Float64).fill_nan(None)
    text = text_of(batches, column) if cells.dtype != pl.String else cells
    is_duration = any(re.search(r":\d\d|\d ?[dhms\u00b5]", cell) for cell in first)
    numbers = _numbers(batches, column) if is_duration else None
    return text if numbers is None else numbers


def text_of(batches: Sequence[Batch], column: str) -> pl.Series:
    return pl.concat(batch.text(column) for batch in batches).replace("", None)


def _numbers(batches: Sequence[Batch], column: str) -> pl.Series | None:
    parts = []
    for batch in batches:
        values, unread = batch.try_numbers(column)
        if unread is not None:
            return None
        parts.append(values)
    return pl.Series(np.concatenate(parts), nan_to_null=True)
