"""CSV and its dialects. Every cell is read as text, and every row's width is checked."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from itertools import islice

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.tables.headers import HEAD_ROWS, Fits, first_fit, likeliest, usual_width
from trialwise.tables.sources import UNNAMED, Piece, Source
from trialwise.tables.text import BLOCK_BYTES, MAX_LINE_BYTES, File

SEPARATORS = ",\t;|"


class Delimited(Source):
    unit = "line"

    def __init__(self, file: File, fits: Fits | None) -> None:
        csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_BYTES))
        lines = file.head().split(b"\n", HEAD_ROWS)[:HEAD_ROWS]
        head = [line.decode() + "\n" for line in lines]
        if not any(line.strip() for line in head):
            raise InputError(f"{file.name} is empty. Give a table with a header and rows.")
        self._separator, self._skip, rows = _find_header(head, fits)
        header = list(rows[0])
        header[0] = header[0].removeprefix("# ") if len(header) > 1 else header[0]
        super().__init__(file.name, header)
        self._file = file
        self._header_line = lines[self._skip - 1]
        self.large = file.size > BLOCK_BYTES
        self.doubts_point = self._separator == ";" and len(header) > 1
        commas = (re.search(r"\d,\d", cell) for row in rows[1:] for cell in row if "," in cell)
        self.plain = not self.doubts_point and not any(commas)

    def read(self, columns: Sequence[str], labels: Sequence[str] = ()) -> Iterator[Piece]:
        line = self._skip + 1
        for block in self._body():
            skeleton = block.translate(None, _all_but(self._separator + '\n"'))
            height = skeleton.count(b"\n")
            cells = self._read_regular(block, skeleton, height, columns)
            self.progress = self._file.progress
            if cells is None:
                yield self._read_by_row(block, line, columns)
            else:
                yield cells, np.arange(line, line + height)
            line += height

    def _body(self) -> Iterator[bytes]:
        """Blocks below the header that do not end inside quotes."""
        held = b""
        for i, block in enumerate(self._file.blocks()):
            block = held + (block if i else block.split(b"\n", self._skip)[-1])
            is_open = b'"' in block and block.count(b'"') % 2 and len(block) <= 2 * MAX_LINE_BYTES
            held = block if is_open else b""
            if block.strip() and not held:
                yield block.rstrip(b"\n") + b"\n" if self._file.progress == 1 else block
        if held:
            yield held

    def _read_regular(
        self, block: bytes, skeleton: bytes, height: int, columns: Sequence[str]
    ) -> dict[str, pl.Series] | None:
        """The fast way, if each line is one row of the right width. Polars does not check that."""
        if b'"' in skeleton:
            if re.search(rb'^ +"|%b +"' % re.escape(self._separator.encode()), block[:4096]):
                return None
            skeleton = b"".join(skeleton.replace(b'""', b"").split(b'"')[::2])
        row = (self._separator * (len(self.columns) - 1) + "\n").encode()
        if skeleton != row * height or self._header_line + b"\n" in block:
            return None
        if len(row) > 1 and (block.startswith(row) or b"\n" + row in block):
            return None
        schema = {str(i): pl.String for i in range(len(self.columns))}
        scan = pl.scan_csv(block, has_header=False, separator=self._separator, schema=schema)
        try:
            frame = scan.select(str(self.columns.index(name)) for name in columns).collect()
        except pl.exceptions.PolarsError:
            return None
        return dict(zip(columns, frame, strict=True)) if frame.height == height else None

    def _read_by_row(self, block: bytes, first: int, columns: Sequence[str]) -> Piece:
        text = io.StringIO(block.decode())
        reader = _reader(text, self._separator, strict=True)
        header = next(_reader([self._header_line.decode()], self._separator))
        rows, lines, line = [], [], first
        try:
            for row in reader:
                if len(row) == len(self.columns) and row != header and "".join(row).strip():
                    rows.append(row)
                    lines.append(line)
                elif fitted := self._fit(row, line, header):
                    rows.append(fitted)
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

    def _fit(self, row: list[str], line: int, header: list[str]) -> list[str] | None:
        """An odd row at the header's width, or None if it is blank or a comment."""
        if row == header:
            raise InputError(
                f"{self.name}, line {line}: the header appears again. Delete that line, or give "
                "the parts as separate files."
            )
        if len(self.columns) == 1 and not "".join(row).strip():
            return [""]
        if not "".join(row).strip() or (len(row) == 1 and row[0].startswith("#")):
            return None
        width = len(self.columns)
        if len(row) < width and all(name.startswith(UNNAMED) for name in self.columns[len(row) :]):
            return row + [""] * (width - len(row))
        remedy = "Quote cells that hold the separator."
        if len(row) < width:
            remedy = "The file may be cut short. Complete or delete the line."
        raise InputError(
            f"{self.name}, line {line}: {len(row)} cell{'s' * (len(row) > 1)}, but the header has "
            f"{width}. {remedy}"
        )


def _all_but(kept: str) -> bytes:
    return bytes(range(256)).translate(None, kept.encode())


def _reader(
    lines: Sequence[str] | io.StringIO, separator: str, strict: bool = False
) -> "csv.Reader":
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _find_header(head: list[str], fits: Fits | None) -> tuple[str, int, list[list[str]]]:
    """The separator, the header's last line, and the first rows from the header on."""
    present = [mark for mark in SEPARATORS if any(mark in line for line in head)]
    absent = [mark for mark in SEPARATORS if mark not in present]
    tables = {mark: list(_reader(head, mark)) for mark in present + absent[:1]}
    found = {mark: first_fit(rows, fits) for mark, rows in tables.items()} if fits else {}
    starts = {mark: at for mark, at in found.items() if at is not None}
    starts = starts or {mark: likeliest(rows) for mark, rows in tables.items()}

    def merit(mark: str) -> tuple[bool, bool, int, int]:
        header, *below = tables[mark][starts[mark] :]
        widths = [len(row) for row in below if row]
        regular = 2 * widths.count(len(header)) >= len(widths)
        splits = len(header) > 1 and usual_width(below or [header]) > 1
        # Decimal commas make a comma look like the separator, but never a semicolon or a tab.
        return (
            splits and (mark != "," or starts[mark] <= min(starts.values()) or regular),
            regular,
            -starts[mark],
            len(header),
        )

    separator = max(starts, key=merit)
    reader = _reader(head, separator)
    list(islice(reader, starts[separator] + 1))
    return separator, reader.line_num, tables[separator][starts[separator] :]
