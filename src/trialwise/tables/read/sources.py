"""One file or frame, read in batches of only the columns asked for."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.tables.read.numerals import decimal_mark
from trialwise.tables.read.text import File, damaged

BATCH_ROWS = 250_000
"""Rows that are checked at once: enough to hide the cost of Python, in a few megabytes."""
PREVIEW_ROWS = 200
UNNAMED = "unnamed "
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
Piece = tuple[dict[str, pl.Series], NDArray[np.integer]]
"""Cells by column, and the number of each row's line."""


class Source(ABC):
    """Cells are text, unless the format itself says what type they have."""

    unit = "row"
    """What a position in it is called."""
    may_hold_summaries = True
    plain = True
    """Whether 1.234 may be taken at face value."""
    doubts_point = False
    """Whether 1.234 is ambiguous when nothing else shows the decimal mark."""
    large = False
    height: int | None = None
    """The number of rows, if that is known before they are read."""

    def __init__(self, name: str, columns: Iterable[str]) -> None:
        self.name = name
        self.columns, self.repeated = _read_header(tuple(columns))
        self.merged: dict[str, int] = {}
        """The columns that have merged cells, and the line of the first."""
        self.files: list[File] = []
        self.notes: list[str] = []
        self.progress = 0.0
        self._marks: dict[str, str | None] = {}

    @abstractmethod
    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        """These columns, of which the `numeric` ones may come as numbers where that is faster."""

    @abstractmethod
    def preview(self, column: str) -> pl.Series | None:
        """The first cells of a column of text; None if looking would take a pass of its own."""

    def is_text(self, column: str) -> bool:
        return True

    def is_scalar(self, column: str) -> bool:
        return True

    def place(self, line: int) -> str:
        return f"{self.name}, {self.unit} {line}"

    def origins(self, lines: NDArray[np.integer]) -> tuple[pl.Series, NDArray[np.integer]]:
        """The file of each of these rows, or null in a frame, and its position there."""
        name = pl.Series([self.name if self.files else None], dtype=pl.String)
        return name.new_from_index(0, len(lines)), lines

    def rows_by_file(self, rows: int) -> Sequence[int]:
        return [rows]

    def mark(self, column: str, at_hand: Sequence[pl.Series]) -> str | None:
        """The decimal mark that the cells at hand show; or the whole column, or else the others."""
        if column not in self._marks:
            texts = [name for name in self.columns if self.is_text(name)]
            rest = (cells.values() for names in ([column], texts) for cells, _ in self.read(names))
            marks = map(decimal_mark, chain([at_hand], rest))
            self._marks[column] = next(filter(None, marks), None)
        return self._marks[column]


@lru_cache(maxsize=16)
def _read_header(header: tuple[str, ...]) -> tuple[tuple[str, ...], dict[str, int]]:
    return column_names(header), repeated(header)


def column_names(header: Iterable[str]) -> tuple[str, ...]:
    """Names without stray spaces. A column without a name of its own is called by its position."""
    names: dict[str, None] = {}
    for i, cell in enumerate(header, 1):
        name = " ".join(cell.split())
        names[name if name and name not in names else f"{UNNAMED}{i}"] = None
    return tuple(names)


def repeated(header: Sequence[str]) -> dict[str, int]:
    """The names that a header has more than once, which matters only if they are used."""
    counts = Counter(" ".join(cell.split()) for cell in header)
    return {name: times for name, times in counts.items() if times > 1}


def _leaves(schema: Iterable[tuple[str, Any]]) -> Iterator[tuple[str, tuple[int, ...], Any]]:
    """The dotted name, the positions that lead to it and the type of each nested column."""
    for i, (name, dtype) in enumerate(schema):
        if isinstance(dtype, pl.Struct):
            for inner, route, leaf in _leaves(dtype):
                yield f"{name}.{inner}", (i, *route), leaf
        else:
            yield name, (i,), dtype


class Typed(Source):
    """Columns that Polars has the types of."""

    def __init__(self, name: str, schema: pl.Schema) -> None:
        leaves = list(_leaves(schema.items()))
        super().__init__(name, [name for name, _, _ in leaves])
        self._routes = {c: route for c, (_, route, _) in zip(self.columns, leaves, strict=True)}
        self._types = {c: dtype for c, (_, _, dtype) in zip(self.columns, leaves, strict=True)}

    def is_text(self, column: str) -> bool:
        return self._types[column] in (pl.String, pl.Categorical, pl.Enum)

    def is_scalar(self, column: str) -> bool:
        dtype = self._types[column]
        return not dtype.is_nested() and dtype not in (pl.Object, pl.Binary)


class Frame(Typed):
    """A Polars frame in memory."""

    def __init__(self, name: str, frame: pl.DataFrame, lines: Sequence[int] | None = None) -> None:
        super().__init__(name, frame.schema)
        self._frame = frame
        self._lines = np.arange(frame.height) if lines is None else np.asarray(lines, np.int64)
        self.height, self.large = frame.height, frame.height > BATCH_ROWS

    def preview(self, column: str) -> pl.Series:
        return self._column(column).head(PREVIEW_ROWS).cast(pl.String)

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        return in_batches({name: self._column(name) for name in columns}, self._lines)

    def _column(self, name: str) -> pl.Series:
        first, *inner = self._routes[name]
        cells = self._frame.to_series(first)
        for i in inner:
            cells = cells.struct[i]
        return cells


class Scan(Typed):
    """A Parquet file or a lazy frame."""

    def __init__(self, name: str, scan: pl.LazyFrame, height: int | None = None) -> None:
        super().__init__(name, scan.collect_schema())
        self._scan, self.height = scan, height
        self.large = height is None or height > BATCH_ROWS

    def preview(self, column: str) -> pl.Series | None:
        if self.height is None:
            return None
        try:
            first = self._scan.select(self._column(column)).head(PREVIEW_ROWS).collect()
        except POLARS_ERRORS as error:
            raise damaged(self.name, error) from None
        return first.to_series().cast(pl.String)

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        query = self._scan.select(self._column(name) for name in columns)
        try:
            with self._sliceable(query) as (query, height):
                # A row group at the end of a slice is unpacked twice, so slices are long.
                step = 2 * BATCH_ROWS
                for start in range(0, max(height, 1), step):
                    frame = (query.slice(start, step) if self.large else query).collect()
                    done = start + frame.height
                    self.progress = done / height if height else 0.0
                    yield dict(zip(columns, frame, strict=True)), np.arange(start + 1, done + 1)
        except POLARS_ERRORS as error:
            raise damaged(self.name, error) from None

    @contextmanager
    def _sliceable(self, query: pl.LazyFrame) -> Iterator[tuple[pl.LazyFrame, int]]:
        """A scan and its height. A user's query would run anew for each slice, so it is stored."""
        if self.height is not None:
            yield query, self.height
            return
        with TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            query.sink_ipc(path := Path(folder, "rows.arrow"))
            stored = pl.scan_ipc(path)
            yield stored, stored.select(pl.len()).collect().item()

    def _column(self, name: str) -> pl.Expr:
        first, *inner = self._routes[name]
        column = pl.nth(first)
        for i in inner:
            column = column.struct[i]
        return column.alias(str(self.columns.index(name)))


def in_batches(cells: dict[str, pl.Series], lines: NDArray[np.integer]) -> Iterator[Piece]:
    for start in range(0, len(lines), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        yield {name: column.slice(start, BATCH_ROWS) for name, column in cells.items()}, lines[rows]
