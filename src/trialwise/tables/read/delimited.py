"""CSV and its dialects. Every row's width is checked."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError, NoTrials
from trialwise.formulas import NUMBER
from trialwise.tables.read.headers import HEAD_ROWS, Fits, first_fit, likeliest, named
from trialwise.tables.read.sources import Piece, Source
from trialwise.tables.read.text import BLOCK_BYTES, MOST_LINE_BYTES, File
from trialwise.words import plural

SEPARATORS = ",\t;|"
_CACHED_BYTES = 1 << 19
"""So many stay in the cache between passes."""
Types = dict[str, type[pl.DataType]]


class Delimited(Source):
    """A text file. Its cells are text, but for the plain numbers of a large file."""

    unit = "line"

    def __init__(self, file: File, fits: Fits | None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MOST_LINE_BYTES))
        head = [line.decode() + "\n" for line in file.head().split(b"\n", HEAD_ROWS)[:HEAD_ROWS]]
        if not any(line.strip() for line in head):
            raise NoTrials(f"{file.name} is empty. Give a table with a header and rows.")
        self._separator, self._skip, (header, *rows) = _find_header(head, fits)
        fitted = named(header, fits) if fits and header else None
        super().__init__(file.name, _as_wide_as(rows, list(fitted or header)))
        self._file, self._first_rows = file, [row for row in rows if "".join(row).strip()]
        self.height = len(self._first_rows) if len(head) < HEAD_ROWS else None
        self._comment = _comment_pattern(self._first_rows)
        self._header_line = head[self._skip - 1]
        self._padded = any(f'{self._separator} "' in line for line in head)
        self.large = file.size > BLOCK_BYTES
        self.doubts_point = self._separator == ";"
        commas = (re.search(r"\d,\d", cell) for row in rows for cell in row if "," in cell)
        self.plain = not self.doubts_point and not any(commas)

    def preview(self, column: str) -> pl.Series:
        at = self.columns.index(column)
        return pl.Series([row[at] for row in self._first_rows if at < len(row)], dtype=pl.String)

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        line = self._skip + 1
        guesses = self._guess_types(numeric)
        for block in self._body():
            self.progress = self._file.progress
            while not (cells := self._read_regular(block, columns, guesses[0])) and guesses[0]:
                del guesses[0]
            if cells:
                height = len(cells[columns[0]])
                yield cells, np.arange(line, line + height)
            else:
                height = block.count(b"\n")
                yield self._read_by_row(block, line, columns)
            line += height

    def _guess_types(self, numeric: Sequence[str]) -> list[Types]:
        """Ways to parse a large file, the quickest first. The last reads every cell as text."""
        types: Types = {}
        for name in numeric if self.large and self.plain else ():
            first = self.preview(name)
            if len(first) and NUMBER.fullmatch(first[0].lstrip("-")):
                types[name] = pl.Int32 if first.str.contains(r"^-?\d*$").all() else pl.Float64
        return [types, dict.fromkeys(types, pl.Float64), {}]

    def _body(self) -> Iterator[bytes]:
        """Blocks below the header that do not end inside quotes."""
        held = b""
        for i, block in enumerate(self._file.blocks()):
            block = held + (block if i else block.split(b"\n", self._skip)[-1])
            is_open = b'"' in block and block.count(b'"') % 2
            may_continue = is_open or block.endswith(b"\n\n")
            held = block if may_continue and len(block) <= 2 * MOST_LINE_BYTES else b""
            if block and not held:
                yield block
        if held.strip():
            yield held.rstrip(b"\n") + b"\n"

    def _read_regular(
        self, block: bytes, columns: Sequence[str], types: Types
    ) -> dict[str, pl.Series] | None:
        """The fast way, if each line is one row of the right width. Polars does not check that."""
        if self._padded or (not types and self._header_line.encode() in block):
            return None
        if b"#" in block and self._comment and re.search(f"(?m)^{self._comment}".encode(), block):
            return None
        mark, width, is_quoted = self._separator.encode(), len(self.columns), b'"' in block
        marks, height = _count(block, mark + b"\n")

        def has_even_rows() -> bool:
            return _skeleton(block, mark) == (mark * (width - 1) + b"\n") * height

        if not (has_even_rows() if is_quoted else marks == (width - 1) * height):
            return None
        schema = {str(i): types.get(name, pl.String) for i, name in enumerate(self.columns)}
        scan = pl.scan_csv(block, has_header=False, separator=self._separator, schema=schema)
        try:
            frame = scan.select(str(self.columns.index(name)) for name in columns).collect()
        except pl.exceptions.PolarsError:
            return None
        cells = dict(zip(columns, frame, strict=True))
        # If every row reaches the last column, no separator is left over for a long row.
        last = cells.get(self.columns[-1])
        if not is_quoted and (last is None or last.has_nulls()) and not has_even_rows():
            return None
        may_be_blank = width > 1 and (is_quoted or frame[:, 0].has_nulls())
        if may_be_blank and b"\n\n" in b"\n" + block.translate(None, mark + b'" '):
            return None
        return cells if frame.height == height else None

    def _read_by_row(self, block: bytes, first: int, columns: Sequence[str]) -> Piece:
        reader = _reader(io.StringIO(block.decode()), self._separator, strict=True)
        header = next(_reader([self._header_line], self._separator))
        rows, lines, line = [], [], first
        try:
            for row in reader:
                is_blank = not "".join(row).strip()
                if len(self.columns) == 1 and is_blank:  # That is how an empty cell looks here.
                    row, is_blank = [""], False
                if not is_blank and not self._is_comment(row, line):
                    self._check(row, line, header)
                    rows.append(row)
                    lines.append(line)
                line = first + reader.line_num
        except csv.Error:
            raise InputError(
                f"{self.name}, line {line}: a quoted cell is not closed where it should be. "
                "The file may be cut short. Close the quote, and double any quote inside a cell."
            ) from None
        positions = {name: self.columns.index(name) for name in columns}
        cells = {name: [row[i] or None for row in rows] for name, i in positions.items()}
        series = {name: pl.Series(values, dtype=pl.String) for name, values in cells.items()}
        return series, np.array(lines, np.int64)

    def _is_comment(self, row: list[str], line: int) -> bool:
        if len(row) != len(self.columns):
            return row[0].startswith("#" if len(row) == 1 else "# ")
        if not self._comment or not re.match(self._comment, row[0]):
            return False
        if not self.notes:
            self.notes.append(
                f"{self.place(line)} starts with #, so it is a comment, as is any like it. If it "
                "is a trial, remove the #."
            )
        return True

    def _check(self, row: list[str], line: int, header: list[str]) -> None:
        if row == header:
            raise InputError(
                f"{self.name}, line {line}: the header appears again. Delete that line, or give "
                "the parts as separate files."
            )
        if len(row) != len(self.columns):
            short = "Complete or delete the line; the file may be cut short."
            long = "Quote cells that hold the separator."
            raise InputError(
                f"{self.name}, line {line}: {len(row)} {plural('cell', len(row))}, but the header "
                f"has {len(self.columns)}. {short if len(row) < len(self.columns) else long}"
            )


def _count(block: bytes, characters: bytes) -> list[int]:
    """How often each occurs. `bytes.count` takes ten times as long, and stalls other threads."""
    pieces = np.array_split(np.frombuffer(block, np.uint8), len(block) // _CACHED_BYTES + 1)
    counts = [[np.count_nonzero(piece == code) for code in characters] for piece in pieces]
    return [int(total) for total in np.sum(counts, axis=0)]


def _skeleton(block: bytes, separator: bytes) -> bytes:
    """The separators and line feeds that stand outside quotes."""
    kept = block.translate(None, bytes(range(256)).translate(None, separator + b'\n"'))
    return b"".join(kept.replace(b'""', b"").split(b'"')[::2]) if b'"' in kept else kept


def _comment_pattern(rows: list[list[str]]) -> str | None:
    """How a row that was commented out starts. None if most rows start with #, as labels may."""
    firsts = [row[0] for row in rows]
    if 2 * sum(cell.startswith("#") for cell in firsts) > len(firsts) and len(rows[0]) > 1:
        return None
    plain = [cell for cell in firsts if not cell.startswith("#")]
    is_numbered = bool(plain) and all(cell[:1].isdigit() for cell in plain)
    # Without a space, as in #ppo or #17, only before what starts the other rows.
    repeats = {re.escape(cell) for cell in plain if plain.count(cell) > 1 and cell}
    return f"#(?:{'|'.join([' ', *(['[0-9]'] if is_numbered else sorted(repeats))])})"


def _reader(lines: Iterable[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(head: list[str], fits: Fits | None) -> tuple[str, int, list[list[str]]]:
    """The separator, the header's last line, and the first rows from the header on."""
    present = [mark for mark in SEPARATORS if any(mark in line for line in head)]
    # Under a separator that does not occur, the file is one column, decimal commas and all.
    marks = [mark for mark in SEPARATORS if mark not in present][:1] + present
    tables = {mark: list(_reader(head, mark)) for mark in marks}
    for mark in present:  # The usual file spares a search of every row.
        header, *below = tables[mark]
        if (
            fits
            and {len(header)} == set(map(len, filter(None, below))) != {1}
            and named(header, fits)
        ):
            tables = {mark: tables[mark]}
            break
    found = {mark: first_fit(rows, fits) for mark, rows in tables.items()} if fits else {}
    starts = {mark: at for mark, at in found.items() if at is not None}
    starts = starts or {mark: likeliest(rows) for mark, rows in tables.items()}

    def merit(mark: str) -> tuple[bool, int, int]:
        header, *below = tables[mark][starts[mark] :]
        widths = [len(row) for row in below if row]
        divides = len(header) > 1 and 2 * sum(width > 1 for width in widths) >= len(widths)
        return divides, -starts[mark], len(header)

    separator = max(starts, key=merit)
    reader = _reader(head, separator)
    list(islice(reader, starts[separator] + 1))
    return separator, reader.line_num, tables[separator][starts[separator] :]


def _as_wide_as(rows: list[list[str]], header: list[str]) -> list[str]:
    """Allow for a separator that ends every row but not the header, or the other way round."""
    filled = [row for row in rows if "".join(row).strip()]
    if len(widths := set(map(len, filled))) != 1:
        return header
    width = widths.pop()
    surplus = header[width:] + [cell for row in filled for cell in row[len(header) :]]
    return header if "".join(surplus).strip() else (header + [""] * width)[:width]
