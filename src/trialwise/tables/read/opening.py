"""Open a file as the kind of source that it is."""

from pathlib import Path

import polars as pl

from trialwise.tables.read.delimited import Delimited
from trialwise.tables.read.excel import read_workbook
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.records import read_json
from trialwise.tables.read.sources import POLARS_ERRORS, Scan, Source
from trialwise.tables.read.text import File, damaged

WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def open_file(file: File, fits: Fits | None, sheet: str | None) -> Source:
    """Content decides, since a pipe has no suffix and a '.xls' export is often text."""
    start, suffixes = file.start(4), {f".{part}" for part in file.name.lower().split(".")[1:][-2:]}
    source: Source
    if start == b"PAR1" or file.name.lower().endswith(".parquet"):
        source = _open_parquet(file)
    elif start in WORKBOOKS:
        source = read_workbook(file, fits, sheet)
    elif suffixes & {".json", ".jsonl", ".ndjson"} or (
        not suffixes & {".csv", ".tsv"} and file.head().lstrip().startswith((b"{", b"["))
    ):
        source = read_json(file, fits)
    else:
        source = Delimited(file, fits)
    source.files = [file]
    return source


def _open_parquet(file: File) -> Source:
    content = file.content.absolute() if isinstance(file.content, Path) else file.content
    try:
        scan = pl.scan_parquet(content, glob=False, hive_partitioning=False)
        return Scan(file.name, scan, scan.select(pl.len()).collect().item())
    except POLARS_ERRORS as error:
        raise damaged(file.name, error) from None
