"""Frames and plain Python values, all taken through Polars."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date, time, timedelta
from decimal import Decimal
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.tables.read.sources import (
    BATCH_ROWS,
    POLARS_ERRORS,
    PREVIEW_ROWS,
    Frame,
    Piece,
    Scan,
    Source,
    in_batches,
)

_PLAIN = (str, int, float, Decimal, date, time, timedelta, list, dict, type(None))
_TYPED_VALUE = re.compile(r"(?i)[\d.,]+ ?%|\d+ ?/ ?\d+|\d+(:\d\d)+|pass|fail|yes|no|true|false")


def open_frame(frame: Any, name: str) -> Source:
    if isinstance(frame, pl.LazyFrame):
        try:
            return Scan(name, frame)
        except POLARS_ERRORS as error:
            raise InputError(f"The query behind {name} fails: {error}") from None
    if hasattr(frame, "iloc"):
        return Pandas(name, frame)
    if hasattr(frame, "__arrow_c_stream__") or holds_cells(frame):
        return Frame(name, as_polars(frame))
    raise InputError(
        f"Cannot read trials from the {type(frame).__name__} {str(frame)[:40]!r}. Give a path, a "
        "pattern, a pandas, Polars or Arrow frame, or a NumPy array with named fields."
    )


def holds_cells(source: Any) -> bool:
    """Columns or records, as against paths and frames: they have a value among them."""
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    if isinstance(source, Mapping):
        columns = (c for c in source.values() if isinstance(c, list | tuple | range | np.ndarray))
        cells = (cell for column in columns for cell in column)
    elif isinstance(source, list | tuple):
        cells = (cell for row in source if isinstance(row, Mapping) for cell in row.values())
    else:
        return False
    cells = (cell[0] if isinstance(cell, list) and cell else cell for cell in cells)
    return any(
        _TYPED_VALUE.fullmatch(cell) if isinstance(cell, str) else np.isscalar(cell)
        for cell in cells
    )


def as_polars(given: Any) -> pl.DataFrame:
    """A pandas or Arrow frame, a record array, a mapping of columns or a list of records.

    >>> as_polars({"x": [np.int64(0), 0.5]})["x"].to_list()
    [0.0, 0.5]
    """
    try:
        if isinstance(given, pl.DataFrame):
            return given
        if hasattr(given, "iloc"):
            source = Pandas("the frame", given)
            return pl.DataFrame({name: source.column(name) for name in source.columns})
        if hasattr(given, "__arrow_c_stream__"):
            return pl.DataFrame(given)
        if isinstance(given, np.ndarray):
            given = {name: given[name] for name in given.dtype.names or ()}
        elif not isinstance(given, Mapping):
            keys = dict.fromkeys(key for record in given for key in record)
            given = {key: [record.get(key) for record in given] for key in keys}
        return pl.DataFrame({str(name): _column(cells) for name, cells in given.items()})
    except (*POLARS_ERRORS, AttributeError, TypeError, ValueError) as error:
        raise InputError(f"These values make no table: {error}") from None


def _column(cells: Any) -> Any:
    """Polars takes its type from a first NumPy scalar, and would cut 0.5 to fit an integer."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in "biuf" and cells.dtype != np.float16:
        return pl.Series(np.ascontiguousarray(cells, cells.dtype.newbyteorder("=")))
    if isinstance(cells, pl.Series | str) or not hasattr(cells, "__iter__"):
        return cells
    values = [_plain(cell) for cell in cells]
    kinds = set(map(type, values))
    is_mixed = len(kinds - {type(None)}) > 1 and kinds & {list, dict}
    if is_mixed or not all(issubclass(kind, _PLAIN) for kind in kinds):
        return pl.Series(values, dtype=pl.Object)
    return pl.Series(values, strict=False)


def _plain(cell: Any) -> Any:
    if isinstance(cell, np.datetime64 | np.timedelta64):
        return cell.astype(f"{cell.dtype.kind}8[us]").item()
    if isinstance(cell, np.generic | np.ndarray):
        cell = cell.tolist()
    if isinstance(cell, list | tuple):
        return [_plain(item) for item in cell]
    if isinstance(cell, dict):
        return {key: _plain(item) for key, item in cell.items()}
    return cell.decode(errors="replace") if isinstance(cell, bytes) else cell


class Pandas(Source):
    """A pandas frame, of which only the columns in use are converted. It needs no PyArrow."""

    def __init__(self, name: str, frame: Any) -> None:
        frame = frame if frame.ndim == 2 else frame.to_frame()
        if levels := [level for level in frame.index.names if level not in (None, *frame.columns)]:
            frame = frame.reset_index(levels)
        dotted = (".".join(filter(None, map(str, c))) if isinstance(c, tuple) else c for c in frame)
        super().__init__(name, map(str, dotted))
        self._frame, self.height, self.large = frame, len(frame), len(frame) > BATCH_ROWS
        self._kinds = {c: dtype.kind for c, dtype in zip(self.columns, frame.dtypes, strict=True)}

    def is_text(self, column: str) -> bool:
        return self._kinds[column] not in "biufmM"

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        cells = {name: self.column(name) for name in columns}
        # Lists and objects are read as they print, as they would be from a saved CSV file.
        for name in (name for name, column in cells.items() if column.dtype == pl.Object):
            text = [None if cell is None else str(cell) for cell in cells[name]]
            cells[name] = pl.Series(text, dtype=pl.String)
        return in_batches(cells, np.arange(len(self._frame)))

    def preview(self, column: str) -> pl.Series:
        cells = self._frame.iloc[:PREVIEW_ROWS, self.columns.index(column)].dropna()
        return pl.Series([cell for cell in cells if isinstance(cell, str)], dtype=pl.String)

    def column(self, name: str) -> pl.Series:
        cells, kind = self._frame.iloc[:, self.columns.index(name)], self._kinds[name]
        if kind == "M":
            cells = cells.dt.tz_convert(None) if getattr(cells.dtype, "tz", None) else cells
            return pl.Series(cells.to_numpy("datetime64[us]"))
        if kind == "m":
            return pl.Series(cells.to_numpy("timedelta64[us]"))
        if kind == "f":
            return pl.Series(cells.to_numpy(na_value=np.nan), nan_to_null=True)
        if kind in "biu" and not cells.hasnans:
            return pl.Series(cells.to_numpy())
        try:
            codes, values = cells.factorize()
        except (TypeError, NotImplementedError):  # Lists and the like cannot be hashed.
            values, codes = cells, np.where(cells.isna(), -1, np.arange(len(cells)))
            values = [None if code < 0 else cell for code, cell in zip(codes, cells, strict=True)]
        distinct: pl.Series = _column([*values, None])
        if distinct.dtype == pl.Object:
            return pl.Series([distinct[int(code)] for code in codes], dtype=pl.Object)
        return distinct.gather(codes)
