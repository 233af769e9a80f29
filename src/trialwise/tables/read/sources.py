"""One file or frame, read in batches of only the columns asked for."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.errors import InputError
from trialwise.tables.read.numerals import decimal_mark
from trialwise.tables.read.text import File, damaged

BATCH_ROWS = 250_000
UNNAMED = "unnamed "
POLARS_ERRORS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)
Piece = tuple[dict[str, pl.Series], NDArray[np.integer]]
"""Cells by column, and the number of each row's line."""


class Source(ABC):
    """Cells are text, unless the format itself says what type they have."""

    unit = "row"
    """What a position in it is called."""
    same_columns = True
    """Whether its siblings must have just the same columns."""
    plain = True
    """Whether 1.234 may be taken at face value."""
    doubts_point = False
    """Whether 1.234 is ambiguous when nothing else shows the decimal mark."""
    large = False

    def __init__(self, name: str, columns: Iterable[str]) -> None:
        self.name = name
        self.columns = column_names(columns, name)
        self.file: File | None = None
        self.notes: list[str] = []
        self.progress = 0.0
        self._marks: dict[str, str | None] = {}

    @abstractmethod
    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        """These columns, of which the `numeric` ones may come as numbers where that is faster."""

    def is_text(self, column: str) -> bool:
        return True

    def digest(self, columns: Sequence[str]) -> str:
        """A hash of the file; or of these columns of a frame, in any row order."""
        if self.file is not None:
            return self.file.digest()
        total = 0
        for cells, _ in self.read(columns):
            hashes = pl.DataFrame({str(i): c for i, c in enumerate(cells.values())}).hash_rows()
            total += int(hashes.to_numpy().sum())
        return f"polars-rows:{total % 2**64:016x}"

    def mark(self, column: str) -> str | None:
        """The decimal mark that this column shows, or else the other columns."""
        if column not in self._marks:
            texts = [name for name in self.columns if self.is_text(name)]
            pieces = (cells for names in ([column], texts) for cells, _ in self.read(names))
            marks = (decimal_mark(cells.values()) for cells in pieces)
            self._marks[column] = next(filter(None, marks), None)
        return self._marks[column]


def column_names(header: Iterable[str], place: str) -> tuple[str, ...]:
    """Names without stray spaces. A column without one is called by its position."""
    names = tuple(" ".join(name.split()) or f"{UNNAMED}{i}" for i, name in enumerate(header, 1))
    if len(set(names)) < len(names):
        name, times = Counter(names).most_common(1)[0]
        raise InputError(f"{place}: the header has {name!r} {times} times. Rename all but one.")
    return names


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


class Frame(Typed):
    """A Polars frame in memory."""

    def __init__(self, name: str, frame: pl.DataFrame, lines: Sequence[int] | None = None) -> None:
        super().__init__(name, frame.schema)
        self._frame = frame
        self._lines = np.arange(frame.height) if lines is None else np.asarray(lines, np.int64)
        self.large = frame.height > BATCH_ROWS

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
        self._scan, self._height = scan, height
        self.large = height is None or height > BATCH_ROWS

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        query = self._scan.select(self._column(name) for name in columns)
        done = 0
        try:
            for frame in (
                query.collect_batches(chunk_size=BATCH_ROWS) if self.large else [query.collect()]
            ):
                start, done = done, done + frame.height
                self.progress = done / self._height if self._height else 0.0
                yield dict(zip(columns, frame, strict=True)), np.arange(start + 1, done + 1)
        except POLARS_ERRORS as error:
            raise damaged(self.name, error) from None

    def _column(self, name: str) -> pl.Expr:
        first, *inner = self._routes[name]
        column = pl.nth(first)
        for i in inner:
            column = column.struct[i]
        return column.alias(str(self.columns.index(name)))


class Pandas(Source):
    """A pandas frame, of which only the columns in use are converted."""

    def __init__(self, name: str, frame: Any) -> None:
        if levels := [level for level in frame.index.names if level not in (None, *frame.columns)]:
            frame = frame.reset_index(levels)
        dotted = (".".join(filter(None, map(str, c))) if isinstance(c, tuple) else c for c in frame)
        super().__init__(name, map(str, dotted))
        self._frame = frame
        self._kinds = {c: dtype.kind for c, dtype in zip(self.columns, frame.dtypes, strict=True)}
        self.large = len(frame) > BATCH_ROWS

    def is_text(self, column: str) -> bool:
        return self._kinds[column] not in "biufm"

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        cells = {name: self._column(name) for name in columns}
        return in_batches(cells, np.arange(len(self._frame)))

    def _column(self, name: str) -> pl.Series:
        cells = self._frame.iloc[:, self.columns.index(name)]
        if self._kinds[name] == "m":
            cells = cells.dt.total_seconds()
        if self._kinds[name] in "fm":
            return pl.Series(cells.to_numpy(na_value=np.nan), nan_to_null=True)
        if not self.is_text(name) and not cells.hasnans:
            return pl.Series(cells.to_numpy())
        # This needs no pyarrow, and takes columns of mixed types.
        codes, values = (cells.astype("string") if cells.dtype == object else cells).factorize()
        return pl.Series([*map(str, values), None], dtype=pl.String).gather(codes)


def in_batches(cells: dict[str, pl.Series], lines: NDArray[np.integer]) -> Iterator[Piece]:
    for start in range(0, len(lines), BATCH_ROWS):
        rows = slice(start, start + BATCH_ROWS)
        yield {name: column.slice(start, BATCH_ROWS) for name, column in cells.items()}, lines[rows]
