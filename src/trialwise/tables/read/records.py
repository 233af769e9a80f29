"""JSON Lines and JSON records. Numbers stay as they were written, so 1.10 is not 1.1."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.nesting import trials_in
from trialwise.tables.read.sources import POLARS_ERRORS, Frame, Piece, Source
from trialwise.tables.read.text import BLOCK_BYTES, File

DECODER = json.JSONDecoder(parse_float=str, parse_int=str, parse_constant=str, strict=False)
ESCAPE = re.compile(r"\\(?:(\\|ud[89ab]..\\ud[c-f]..)|ud[89a-f][0-9a-f]{2})", re.I)
DECIMAL = re.compile(r"-?\d+(\.\d+)?[.eE][-+]?\d+$")
Record = dict[str, str | None]


def read_json(file: File, fits: Fits | None) -> Source:
    first, _, rest = file.head().lstrip().partition(b"\n")
    if not first:
        raise InputError(f"{file.name} is empty. Give a list of records, or one to a line.")
    source: Source
    is_one_line = first.startswith(b"{") and first.rstrip().endswith(b"}")
    if is_one_line and (rest.lstrip()[:1] == b"{" or re.search(r"\.(jsonl|ndjson)", file.name)):
        source = Lines(file, fits)
    else:
        document = _decode(_text(file.whole()), file.name, 1)
        trials, notes = trials_in(document, file.name, fits)
        records = [_flatten(trial, f"{file.name}, record {i}") for i, trial in enumerate(trials, 1)]
        frame = pl.DataFrame(_columns(records, _keys(records)))
        source = Frame(file.name, frame, range(1, len(records) + 1))
        source.unit, source.notes = "record", notes
    source.same_columns = False
    return source


class Lines(Source):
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
            cells = _columns(records, keys).values()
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
        elif isinstance(value, dict) and len(prefix) < 500:
            flat |= _flatten(value, place, f"{prefix}{key}.")
        else:
            flat[prefix + key] = "true" if value is True else json.dumps(value)
    return flat


def _keys(records: Iterable[dict[str, Any]]) -> list[str]:
    return list(dict.fromkeys(key for keys in dict.fromkeys(map(tuple, records)) for key in keys))


def _columns(records: Sequence[Record], keys: Iterable[str]) -> dict[str, pl.Series]:
    return {key: pl.Series([r.get(key) for r in records], dtype=pl.String) for key in keys}
