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
from urllib.parse import unquote

from trialwise.errors import InputError, suggest
from trialwise.tables.gathering.folders import Discovery, discovery_of, identity, is_set_aside, walk
from trialwise.tables.gathering.patterns import FIELD, split_paths
from trialwise.tables.read.frames import holds_cells
from trialwise.tables.read.text import File
from trialwise.tables.run_folder import MANIFEST, PART, RunFolder, read_run, run_of
from trialwise.tables.sharing import shareable_path
from trialwise.words import readable

_PARTITION = re.compile(r"([\w.%]+)=([^=]+)")
_OUR_REPORT = re.compile(rb'\{\s*"schema_version": \d+,\s*"made_by": "trialwise"')


@dataclass(frozen=True)
class Entry:
    """A file, or a frame."""

    item: Any
    file: File | None = None
    discovery: Discovery = "named"
    name: str | None = None
    """The candidate, if the user gave it."""
    fields: dict[str, str] = field(default_factory=dict)
    """Columns that its path holds."""
    rest: Path | None = None
    """Its path without the parts that are `fields`."""
    run: RunFolder | None = None

    @property
    def run_path(self) -> Path | None:
        """For a file of a run, a path that all of that run's files share."""
        return (self.rest or self.item).with_name("trials") if self.run else None


def locate(source: Any) -> list[Entry]:
    """Every file or frame in the source, once."""
    entries = _with_runs(list(_entries(source)))
    if not entries:
        raise InputError("No table was given. Name a file, a folder or a pattern such as *.csv.")
    if sum(isinstance(entry.item, str) for entry in entries) > 1:
        raise InputError("Standard input, -, is given twice. Give it once.")
    seen: dict[object, Entry] = {}
    for entry in entries:
        if isinstance(entry.item, Path) and entry.discovery != "skipped":
            earlier = seen.setdefault(identity(entry.item), entry)
            if earlier is not entry:
                alias = f" (also as {earlier.item})" * (earlier.item != entry.item)
                raise InputError(
                    f"{entry.item} is given twice{alias}, so its trials would count double. "
                    "Give it once."
                )
    return entries


def _with_runs(entries: list[Entry]) -> list[Entry]:
    """A run's files keep their weights and roles, by whatever path they were reached."""
    runs: dict[Path, RunFolder | None] = {}

    def with_run(entry: Entry) -> Entry:
        if not isinstance(entry.item, Path) or entry.item.suffix != ".parquet":
            return entry
        if not PART.fullmatch((real := entry.item.resolve()).name):
            return entry
        if real.parent not in runs:
            runs[real.parent] = run_of(real)
        return replace(entry, run=runs[real.parent])

    return list(map(with_run, entries))


@lru_cache(maxsize=1)
def _piped(stream: IO[bytes]) -> bytes:
    """A pipe can be read only once, but a table may be opened again."""
    return stream.read()


def _entries(source: Any) -> Iterator[Entry]:
    if isinstance(source, str | os.PathLike):
        yield from _from_text(os.fspath(source))
    elif holds_cells(source):
        yield Entry(source)
    elif isinstance(source, Mapping):
        for name, part in source.items():
            yield from (replace(entry, name=str(name)) for entry in _entries(part))
    elif isinstance(source, list | tuple | Iterator) and not hasattr(source, "read"):
        parts = list(source)
        entries = [entry for part in parts for entry in _entries(part)]
        yield from _named_apart(entries) if len(parts) > 1 else entries
    else:
        yield Entry(source)


def _named_apart(entries: list[Entry]) -> list[Entry]:
    """Files whose shortened names are the same get those from their common folder on."""
    files = [e.file for e in entries if e.file and isinstance(e.file.content, Path)]
    if len({file.name for file in files}) < len(files):
        paths = [Path(os.fsdecode(file.content)).absolute() for file in files]
        common = Path(os.path.commonpath([path.parent for path in paths]))
        for file, path in zip(files, paths, strict=True):
            file.name = readable(str(path.relative_to(common)))
    return entries


def _from_text(text: str) -> list[Entry]:
    if text == "-":
        return [Entry(text, File("standard input", _piped(sys.stdin.buffer)))]
    if entries := _find(os.path.expanduser(text)):  # noqa: PTH111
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
    if not os.path.exists(text):  # noqa: PTH110  (Path.exists raises on a name that is too long.)
        return _matching(text)
    if not (path := Path(text)).is_dir():
        name = readable(shareable_path(path))
        return [Entry(path, File(name, path if path.is_file() else path.read_bytes()))]
    entries = _in_folder(path, path)
    if all(entry.discovery == "skipped" for entry in entries):
        aside = f" To read {entries[0].item}, name it." if entries else " Check the path."
        raise InputError(f"{path} holds no CSV, TSV, Parquet, JSON or Excel file.{aside}")
    return entries


def _matching(pattern: str) -> list[Entry]:
    wildcards = FIELD.sub("*", pattern)
    matches = sorted(glob.glob(wildcards, recursive=True))  # noqa: PTH207
    root = Path(re.split(r"[*?[]", wildcards)[0] + "x").parent
    entries, spelled = [], set(Path(pattern).parts)
    for match, split in zip(matches, split_paths(pattern, matches), strict=True):
        path = Path(match)
        if split is None or not path.exists() or (path.is_dir() and "**" in pattern):
            continue
        is_aside = any(is_set_aside(part) and part not in spelled for part in path.parts)
        if path.is_dir():
            inside = _in_folder(path, root)
        elif path.name.startswith("_") and (path.parent / MANIFEST).is_file():
            continue
        else:
            discovery = discovery_of(path.name, False, any_suffix=not pattern.endswith("*"))
            inside = _if_table(path, root, discovery)
        for entry in inside:
            rest = Path(split[1]) / entry.item.relative_to(path) if split[0] else entry.item
            entry = _with_fields(entry, split[0], rest)
            entries.append(replace(entry, discovery="skipped") if is_aside else entry)
    return entries if any(entry.discovery != "skipped" for entry in entries) else []


def _in_folder(folder: Path, root: Path) -> list[Entry]:
    entries = []
    for path, discovery in sorted(walk(folder), key=lambda found: found[0].parts):
        run = read_run(path.parent) if path.name == MANIFEST else None
        entries += [
            e for file in (run.files if run else [path]) for e in _if_table(file, root, discovery)
        ]
    return [_with_fields(entry, {}, entry.item) for entry in entries]


def _if_table(path: Path, root: Path, discovery: Discovery | None) -> list[Entry]:
    """The file, unless it is no table or is one of our own reports."""
    file = File(readable(shareable_path(path, root)), path)
    is_ours = discovery == "found" and path.suffix == ".json" and _OUR_REPORT.match(file.start(64))
    return [] if discovery is None or is_ours else [Entry(path, file, discovery)]


def _with_fields(entry: Entry, fields: dict[str, str], rest: Path) -> Entry:
    """Folders named `column=value`, as Spark and Polars write them, are fields too."""
    if not fields and "=" not in str(rest):
        return entry
    found = filter(None, map(_PARTITION.fullmatch, entry.item.parts[:-1]))
    values = {unquote(m[1]): unquote(m[2]).replace("__HIVE_DEFAULT_PARTITION__", "") for m in found}
    folders = [part for part in rest.parts[:-1] if not _PARTITION.fullmatch(part)]
    return replace(entry, fields=values | fields, rest=Path(*folders, rest.name))
