"""Open a file or a frame as the kind of source that it is."""

from pathlib import Path
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.tables.read.delimited import Delimited
from trialwise.tables.read.excel import read_workbook
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.records import read_json
from trialwise.tables.read.sources import POLARS_ERRORS, Frame, Pandas, Scan, Source
from trialwise.tables.read.text import File, damaged

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_file(file: File, fits: Fits | None, sheet: str | None) -> Source:
    """Content decides, since a pipe has no suffix and a '.xls' export is often text."""
    start, suffixes = file.start(4), {s.lower() for s in Path(file.name).suffixes[-2:]}
    source: Source
    if start == b"PAR1" or Path(file.name).suffix.lower() == ".parquet":
        source = _open_parquet(file)
    elif start in WORKBOOKS:
        source = read_workbook(file, fits, sheet)
    elif suffixes & {".json", ".jsonl", ".ndjson"} or (
        not suffixes & {".csv", ".tsv"} and file.head().lstrip().startswith((b"{", b"["))
    ):
        source = read_json(file, fits)
    else:
        source = Delimited(file, fits)
    source.file = file
    return source


def _open_parquet(file: File) -> Source:
    content = file.content.absolute() if isinstance(file.content, Path) else file.content
    try:
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        return Scan(file.name, scan, scan.select(pl.len()).collect().item())
    except POLARS_ERRORS as error:
        raise damaged(file.name, error) from None


def open_frame(frame: Any, name: str) -> Source:
    if isinstance(frame, pl.DataFrame):
        return Frame(name, frame)
    if isinstance(frame, pl.LazyFrame):
        try:
            return Scan(name, frame)
        except POLARS_ERRORS as error:
            raise InputError(f"The query behind {name} fails: {error}") from None
    if hasattr(frame, "iloc"):
        return Pandas(name, frame if frame.ndim == 2 else frame.to_frame())
    if hasattr(frame, "__arrow_c_stream__"):
        return Frame(name, pl.DataFrame(frame))
    raise InputError(
        f"Cannot read trials from the {type(frame).__name__} {str(frame)[:40]!r}. Give a path, a "
        "pattern, or a pandas, Polars or Arrow frame."
    )
