"""What an adapter makes of another tool's results."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import polars as pl

from trialwise.tables.read.sources import Source
from trialwise.tables.read.text import File


@dataclass(frozen=True)
class Native:
    """One file's trials, and how such results are usually analysed."""

    frame: pl.DataFrame
    """A row per trial. Empty for a file that holds no record."""
    defaults: dict[str, Any]
    """Keywords of `Options`, for whatever the user leaves unsaid."""
    notes: tuple[str, ...] = ()
    incomplete: tuple[str, ...] = ()
    """Why trials that the file should hold are not in it."""
    no_result: tuple[str, ...] = ()
    """Why some of its rows have no values, which is incomplete unless `missing` fills them."""
    gives_way: Callable[[Sequence[str]], bool] = lambda _: False
    """Given the names of the results in its folder, whether it only repeats or precedes them."""
    source: Source | None = None
    """A training log's rows, which are then not taken from `frame`."""

    @property
    def columns(self) -> Sequence[str]:
        return self.source.columns if self.source else self.frame.columns

    @property
    def is_blank(self) -> bool:
        return self.source is None and self.frame.is_empty()


def opening(file: File, size: int) -> bytes:
    """The first bytes, for a look at their keys. Without its zero bytes, UTF-16 shows the same."""
    return file.peek(size).replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def json_with(file: File, *keys: str) -> dict[str, Any] | None:
    """The file as a JSON object, if it is one and has one of these keys."""
    if not opening(file, 256).startswith(b"{"):
        return None
    start = opening(file, 1 << 20)
    if not any(f'"{key}"'.encode() in start for key in keys):
        return None
    try:
        results: dict[str, Any] = json.loads(file.whole())
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":  # JSON Lines
            return None
        raise
    return results if results.keys() & set(keys) else None
