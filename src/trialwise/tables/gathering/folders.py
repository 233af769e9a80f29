"""The tables in a folder, and those in it that are passed over."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from trialwise.tables.read.text import COMPRESSED
from trialwise.tables.run_folder import MANIFEST

Discovery = Literal["named", "found", "unsure", "skipped"]
"""How a file came in: by its own name, or with a folder or a pattern.

An `unsure` one, such as notes.txt, is read if it has the table's columns.
"""
_TABLE = re.compile(
    rf"(?i)(\.(csv|tsv|jsonl|ndjson|json)(\.({COMPRESSED}))?|\.(parquet|pq|xls[xmb]?|ods)|evaluations\.npz)$"
    r"|\.tfevents\."
)
_TEXT = re.compile(rf"(?i)\.(txt|dat|tab|psv)(\.({COMPRESSED}))?$")
_OTHER_DATA = re.compile(
    rf"(?i)\.(arrow|feather|ipc|orc|avro|np[yz]|h5|hdf5|mat|pkl|db|sqlite3?|numbers|tar|7z|{COMPRESSED})$"
    r"|\.(csv|tsv|jsonl?|parquet|xlsx)[.~]"
)
_NEVER = {".git", ".venv", "__pycache__", "__MACOSX"}


def discovery_of(name: str, is_aside: bool, any_suffix: bool = False) -> Discovery | None:
    """None for a file that is no table. `is_aside`: it lies in a folder such as `_old`."""
    if name.startswith(("~$", "._")):  # Lock files and resource forks.
        return None
    discovery: Discovery | None = None
    if any_suffix or _TABLE.search(name):
        discovery = "found"
    elif _TEXT.search(name):
        discovery = "unsure"
    elif _OTHER_DATA.search(name) and not name.endswith(".crc"):
        discovery = "skipped"
    return "skipped" if discovery and (is_aside or is_set_aside(name)) else discovery


def is_set_aside(name: str) -> bool:
    return name.startswith(("_", ".")) and name not in (".", "..")


def walk(top: Path) -> Iterator[tuple[Path, Discovery]]:
    """Files at any depth, through links, each once. A run's manifest stands for its files."""
    seen: set[object] = set()
    links: list[tuple[Path, bool]] = []

    def visit(path: Path, is_aside: bool, is_folder: bool) -> Iterator[tuple[Path, Discovery]]:
        discovery = "found" if is_folder else discovery_of(path.name, is_aside)
        if discovery is None or (key := identity(path)) in seen:
            return
        seen.add(key)
        if not is_folder:
            yield path, discovery
        elif (path / MANIFEST).is_file() and not is_aside:
            yield path / MANIFEST, "found"
        else:
            with os.scandir(path) as found:
                items = sorted(found, key=lambda item: item.name)
            for item in (item for item in items if item.name not in _NEVER):
                inner = is_aside or (item.is_dir() and is_set_aside(item.name))
                if item.is_symlink():
                    links.append((path / item.name, inner))
                elif item.is_dir() or item.is_file():
                    yield from visit(path / item.name, inner, item.is_dir())

    yield from visit(top, False, True)
    for path, is_aside in links:  # Last, so that `latest` gives way to the folder it points to.
        if path.exists():
            yield from visit(path, is_aside, path.is_dir())


def identity(path: Path) -> object:
    """The same for every name of one file."""
    status = path.stat()
    return status.st_dev, status.st_ino or path.resolve()
