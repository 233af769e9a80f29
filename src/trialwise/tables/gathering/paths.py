"""From what a user typed to the files that it stands for."""

import glob
import os
import re
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import IO, Any

import numpy as np
import polars as pl

from trialwise.errors import InputError, suggest
from trialwise.tables.read.text import File
from trialwise.tables.run_folder import RunFolder, read_run
from trialwise.words import readable

TABLE_FILE = re.compile(
    r"(\.(csv|tsv|jsonl|ndjson|json)(\.gz)?|\.(parquet|pq|xlsx|xlsm|xls|ods)|evaluations\.npz)$",
    re.I,
)
FIELD = re.compile(r"\{([^{}/]+)\}")
PARTITION = re.compile(r"([\w.]+)=([^=]+)")


@dataclass(frozen=True)
class Entry:
    """A file, or a frame."""

    item: Any
    name: str | None = None
    """The candidate, if the user gave it."""
    fields: dict[str, str] = field(default_factory=dict)
    """Columns that its path holds."""
    swept: bool = False
    """Whether a folder or a pattern took it in, rather than its own name."""
    run: RunFolder | None = None
    rest: Path | None = None
    """Its path without the parts that are `fields`."""


def locate(source: Any) -> list[Entry]:
    """Every file or frame in the source, once."""
    entries = list(_entries(source))
    if not entries:
        raise InputError("No table was given. Name a file, a folder or a pattern such as *.csv.")
    if sum(isinstance(entry.item, str) for entry in entries) > 1:
        raise InputError("Standard input, -, is given twice. Give it once.")
    seen: dict[object, Entry] = {}
    for entry in entries:
        if isinstance(entry.item, Path):
            status = entry.item.stat()
            identity = (status.st_dev, status.st_ino or entry.item.resolve())
            if (earlier := seen.setdefault(identity, entry)) is not entry:
                alias = f" (also as {earlier.item})" * (earlier.item != entry.item)
                raise InputError(
                    f"{entry.item} is given twice{alias}, so its trials would count double. "
                    "Give it once."
                )
    return entries


def as_file(item: Path | str) -> File:
    if isinstance(item, str):
        return File("standard input", _piped(sys.stdin.buffer))
    return File(readable(str(item)), item if item.is_file() else item.read_bytes())


@lru_cache(maxsize=1)
def _piped(stream: IO[bytes]) -> bytes:
    """A pipe can be read only once, but a table may be opened again."""
    return stream.read()


def _entries(source: Any) -> Iterator[Entry]:
    if isinstance(source, str | os.PathLike):
        yield from _from_text(os.fspath(source))
    elif _holds_cells(source):
        try:
            yield Entry(pl.DataFrame(source, strict=False, infer_schema_length=None))
        except (pl.exceptions.PolarsError, TypeError, ValueError) as error:
            raise InputError(f"These values make no table: {error}") from None
    elif isinstance(source, Mapping):
        for name, part in source.items():
            yield from (replace(entry, name=str(name)) for entry in _entries(part))
    elif isinstance(source, list | tuple | Iterator) and not hasattr(source, "read"):
        for part in source:
            yield from _entries(part)
    else:
        yield Entry(source)


def _holds_cells(source: Any) -> bool:
    """Columns or records, as against paths and frames: they have a number among them."""
    if isinstance(source, Mapping):
        columns = (c for c in source.values() if isinstance(c, list | tuple | np.ndarray))
        cells = (cell for column in columns for cell in column)
    elif isinstance(source, list | tuple):
        cells = (cell for row in source if isinstance(row, Mapping) for cell in row.values())
    else:
        return False
    return any(isinstance(cell, int | float | np.number | np.bool_) for cell in cells)


def _from_text(text: str) -> list[Entry]:
    if text == "-":
        return [Entry(text)]
    if entries := _find(text):
        return entries
    name, _, rest = text.partition("=")
    if name and rest and "/" not in name:
        return [replace(entry, name=name) for entry in _from_text(rest)]
    if re.search(r"[*?]|\{.+\}", text):
        raise InputError(f"No file matches the pattern {text}. Check it, and the working folder.")
    folder = Path(text).parent
    nearby = sorted(p.name for p in folder.iterdir()) if os.path.isdir(folder) else []  # noqa: PTH112
    near = suggest(Path(text).name, nearby)
    stray = " If it is a further value of an option, repeat the flag." * text.isidentifier()
    advice = near if near.startswith("Did") else f"Check the path.{stray}"
    raise InputError(f"{text[:300]}: no such file or folder. {advice}")


def _find(text: str) -> list[Entry]:
    text = os.path.expanduser(text)  # noqa: PTH111
    if os.path.exists(text):  # noqa: PTH110  (Path.exists raises on a name that is too long.)
        return _in_folder(Path(text)) if Path(text).is_dir() else [Entry(Path(text))]
    entries = []
    for match in sorted(glob.glob(FIELD.sub("*", text), recursive=True)):  # noqa: PTH207
        path, found = Path(match), _fields(text, match)
        if found is None or (path.is_dir() and "**" in text):
            continue
        fields, rest = found
        if path.is_dir():
            inside = _in_folder(path, may_be_empty=True)
        else:
            is_table = path.exists() and _is_table(path, any_suffix=not text.endswith("*"))
            inside = [Entry(path, swept=True)] * is_table
        for entry in inside:
            entries.append(_with_fields(entry, fields, rest / entry.item.relative_to(path)))
    return entries


def _in_folder(folder: Path, may_be_empty: bool = False) -> list[Entry]:
    if run := read_run(folder):
        return [Entry(path, run=run) for path in run.files]
    paths = [
        path
        for path in sorted(folder.rglob("*"))
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and path.is_file()
        and _is_table(path)
    ]
    if not paths and not may_be_empty:
        raise InputError(
            f"{folder} holds no CSV, TSV, Parquet, JSON or Excel file. Check the path."
        )
    return [_with_fields(Entry(path, swept=True), {}, path) for path in paths]


def _is_table(path: Path, any_suffix: bool = False) -> bool:
    """Not a lock file, a manifest or one of our own reports."""
    if path.name.startswith(("~$", "_")) or not (any_suffix or TABLE_FILE.search(path.name)):
        return False
    start = File(str(path), path).start(64) if path.suffix == ".json" else b""
    return not re.match(rb'\{\s*"schema_version": \d+,\s*"made_by": "trialwise"', start)


def _with_fields(entry: Entry, fields: dict[str, str], rest: Path) -> Entry:
    """Folders named `column=value`, as Spark and Polars write them, are fields too."""
    partitions = (PARTITION.fullmatch(part) for part in entry.item.parts[:-1])
    fields = {found[1]: found[2] for found in partitions if found} | fields
    folders = [part for part in rest.parts[:-1] if not PARTITION.fullmatch(part)]
    return replace(entry, fields=fields, rest=Path(*folders, rest.name))


def _fields(pattern: str, path: str) -> tuple[dict[str, str], Path] | None:
    """What each {field} stands for, and the path without them; None if they do not fit it."""
    if not (names := FIELD.findall(pattern)):
        return {}, Path(path)
    parts = re.findall(r"\{[^{}/]+\}|\[[^]/]+\]|\*\*/?|.", Path(pattern).as_posix())
    rest = Path(path).as_posix()
    if not (match := re.fullmatch("".join(map(_as_regex, parts)), rest)):
        return None
    pairs = list(zip(names, match.groups(), strict=True))
    for group in range(len(names), 0, -1):
        rest = f"{rest[: match.start(group)]}_{rest[match.end(group) :]}"
    return (dict(pairs), Path(rest)) if len(set(pairs)) == len(set(names)) else None


def _as_regex(part: str) -> str:
    if FIELD.match(part):
        return "([^/]+)"
    if part == "?" or part[1:].endswith("]"):
        return "[^/]"
    return {"**/": "(?:.*/)?", "**": ".*", "*": "[^/]*"}.get(part, re.escape(part))
