"""JSON Lines and JSON records. Numbers stay as they were written, so 1.10 is not 1.1."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from trialwise.errors import InputError, NoTrials
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.nesting import LONGEST_PREFIX, trials_in
from trialwise.tables.read.sources import POLARS_ERRORS, PREVIEW_ROWS, Piece, Source, in_batches
from trialwise.tables.read.text import BLOCK_BYTES, File

DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
ESCAPE = re.compile(r"\\(?:(\\|ud[89ab]..\\ud[c-f]..)|ud[89a-f][0-9a-f]{2})", re.I)
DECIMAL = re.compile(r"-?\d+(\.\d+)?[.eE][-+]?\d+$")
Record = dict[str, str | None]


def read_json(file: File, fits: Fits | None) -> Source:
    head = file.head()
    first, _, rest = head.lstrip().partition(b"\n")
    if not first:
        raise NoTrials(f"{file.name} is empty. Give a list of records, or one to a line.")
    is_one_line = first.startswith(b"{") and first.rstrip().endswith(b"}")
    is_lines = rest.lstrip()[:1] == b"{" or re.search(r"\.(jsonl|ndjson)", file.name)
    if is_one_line and is_lines and rest.strip():
        return Lines(file, fits)
    document = _decode(_text(head if len(head) < 1 << 19 else file.whole()), file.name, 1)
    trials, notes = trials_in(document, file.name, fits)
    records = [_flatten(trial, f"{file.name}, record {i}") for i, trial in enumerate(trials, 1)]
    source = Records(file.name, records)
    source.notes = notes
    return source


class Records(Source):
    """The records of one JSON document."""

    unit = "record"

    def __init__(self, name: str, records: list[Record]) -> None:
        keys = _keys(records)
        super().__init__(name, keys)
        self.records, self.height = records, len(records)
        self.keys = dict(zip(self.columns, keys, strict=True))

    def preview(self, column: str) -> pl.Series:
        return _column(self.records[:PREVIEW_ROWS], self.keys[column])

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        cells = {name: _column(self.records, self.keys[name]) for name in columns}
        return in_batches(cells, np.arange(1, len(self.records) + 1))


class Bundle(Records):
    """The records of many tiny files. Checking each file by itself would take far longer."""

    def __init__(self, members: Sequence[Records], records: list[Record]) -> None:
        super().__init__(members[0].name, records)
        self.files = [member.files[0] for member in members]
        self.notes = [note for member in members for note in member.notes][:1]
        self._heights = [len(member.records) for member in members]
        self._owner = np.repeat(np.arange(len(members)), self._heights)
        self._start = np.cumsum(self._heights) - self._heights

    def place(self, line: int) -> str:
        names, lines = self.origins(np.array([line]))
        return f"{names[0]}, {self.unit} {lines[0]}"

    def origins(self, lines: NDArray[np.integer]) -> tuple[pl.Series, NDArray[np.integer]]:
        owner = self._owner[lines - 1]
        names = pl.Series([file.name for file in self.files])
        return names.gather(owner), lines - self._start[owner]

    def rows_by_file(self, rows: int) -> Sequence[int]:
        return self._heights


class Lines(Source):
    """The records of a JSON Lines file."""

    unit = "line"

    def __init__(self, file: File, fits: Fits | None) -> None:
        self._file, self.name = file, file.name
        self.large = file.size > BLOCK_BYTES
        keys: dict[str, None] = {}
        for block, first in self._blocks():
            records, lines = self._parse(block, first)
            keys |= dict.fromkeys(_keys(records))
            if first == 1:
                self._opening = records, lines
            if fits and fits(list(keys)):  # Later keys matter only if one is asked for.
                break
        super().__init__(file.name, keys)
        self._keys = dict(zip(self.columns, keys, strict=True))

    def preview(self, column: str) -> pl.Series:
        return _column(self._opening[0][:PREVIEW_ROWS], self._keys[column])

    def read(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Piece]:
        keys = [self._keys[name] for name in columns]
        labels = [self._keys[name] for name in columns if name not in numeric]
        # Polars is ten times as fast, but it rewrites 1.10 as 1.1 and does not follow dots.
        opening = (record.get(key) or "" for record in self._opening[0] for key in labels)
        is_simple = not any("." in key for key in keys) and not any(map(DECIMAL.match, opening))
        for block, first in self._blocks():
            self.progress = self._file.progress
            if first > 1 and is_simple and (frame := _parse_flat(block, keys)) is not None:
                yield dict(zip(columns, frame, strict=True)), np.arange(first, first + len(frame))
                continue
            records, lines = self._opening if first == 1 else self._parse(block, first)
            cells = (_column(records, key) for key in keys)
            yield dict(zip(columns, cells, strict=True)), np.array(lines, np.int64)

    def _blocks(self) -> Iterator[tuple[bytes, int]]:
        line = 1
        for block in self._file.blocks():
            yield block, line
            line += block.count(b"\n")

    def _parse(self, block: bytes, first: int) -> tuple[list[Record], list[int]]:
        lines = {i: text for i, text in enumerate(_text(block).split("\n"), first) if text.strip()}
        records = [
            _flatten(_decode(text, self.name, i), f"{self.name}, line {i}")
            for i, text in lines.items()
        ]
        return records, list(lines)


def _parse_flat(block: bytes, keys: list[str]) -> pl.DataFrame | None:
    """These keys as text, if every line is a record that Polars can read."""
    try:
        frame = pl.read_ndjson(block, schema=dict.fromkeys(keys, pl.String))
    except POLARS_ERRORS:
        return None
    is_whole = frame.height == block.count(b"\n") == block.count(b"\n{") + block.startswith(b"{")
    return frame if is_whole else None


def _text(data: bytes) -> str:
    """JSON may escape half of a surrogate pair, which no text can hold."""
    if b"\\" not in data:
        return data.decode()
    return ESCAPE.sub(lambda found: found[0] if found[1] else "\ufffd", data.decode())


def _decode(text: str, name: str, first: int) -> Any:
    try:
        return DECODER.decode(text)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{name}, line {first + error.lineno - 1}: not valid JSON ({error.msg} at character "
            f"{error.colno}). The file may be cut short, or hold a comment or a stray comma. "
            "Correct or delete the line."
        ) from None
    except RecursionError:
        raise InputError(f"{name}, line {first}: nested too deeply. Flatten it.") from None


def _flatten(record: Any, place: str, prefix: str = "") -> Record:
    if not isinstance(record, dict):
        raise InputError(f'{place}: expected an object, such as {{"success": 1}}, for each trial.')
    flat: Record = {}
    for key, value in record.items():
        if value is None or isinstance(value, str):
            flat[prefix + key] = value
        elif isinstance(value, dict) and len(prefix) < LONGEST_PREFIX:
            flat |= _flatten(value, place, f"{prefix}{key}.")
        else:
            flat[prefix + key] = "true" if value is True else json.dumps(value)
    return flat


def _keys(records: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for keys in dict.fromkeys(map(tuple, records)) for key in keys))


def _column(records: Sequence[Record], key: str) -> pl.Series:
    return pl.Series([record.get(key) for record in records], dtype=pl.String)
