"""Hashes of the files and folders that a run reads."""

import glob
import os
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import xxhash

from trialwise.errors import InputError
from trialwise.runs.settings import digest
from trialwise.tables.run_folder import MANIFEST

MOST_FILES = 1000
"""A folder with so many is taken for a place to work in, unless it is watched."""
SCRIPTS = {".py", ".sh", ".js", ".jl", ".m", ".r", ".rb", ".pl", ".lua", ".jar"}


class Contents:
    """Reads a file again only if it has been touched. The run's own folder never counts."""

    def __init__(self, run: Path) -> None:
        self._run = run.resolve()
        self._hashes: dict[Any, str] = {}
        self._sizes: dict[str, int] = {}

    def hash(self, path: Path) -> str:
        if path.is_dir():
            return digest([(str(it.relative_to(path)), self.hash(it)) for it in self._walk(path)])
        try:
            status = path.stat()
            stamp = path, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
            if stamp not in self._hashes:
                self._hashes[stamp] = _hash_start(path, status.st_size)
                self._sizes[self._hashes[stamp]] = status.st_size
        except OSError:
            return "unreadable"
        return self._hashes[stamp]

    def is_scratch(self, path: Path, old: str) -> bool:
        """Whether what had this hash is a folder, is gone, or has only grown as a log does."""
        return not path.is_file() or _hash_start(path, self._sizes.get(old, 0)) == old

    def first_files(self, folder: Path) -> list[Path]:
        return list(islice(self._walk(folder), MOST_FILES))

    def is_working_directory(self, path: Path) -> bool:
        """A text such as "." or "/tmp" names a folder to work in, rather than a model."""
        around = {*self._run.parents, Path.cwd(), *Path.cwd().parents}
        return path.resolve() in around or len(self.first_files(path)) == MOST_FILES

    def _walk(self, folder: Path) -> Iterator[Path]:
        """In a fixed order, without hidden files, Python's caches and the folders of runs."""
        for root, folders, names in os.walk(folder):
            if MANIFEST in names or Path(root).resolve() == self._run:
                folders.clear()
            else:
                folders[:] = sorted(filter(_is_content, folders))
                paths = (Path(root, name) for name in sorted(filter(_is_content, names)))
                yield from filter(Path.is_file, paths)


def is_program(path: Path) -> bool:
    """Whether a file is code, which no trial would write to."""
    return path.suffix.lower() in SCRIPTS


def watched_paths(watch: Any) -> list[Path]:
    """The files and folders that `watch` names, directly or by a pattern."""
    paths = []
    for given in [watch] if isinstance(watch, str | os.PathLike) else watch or ():
        path = Path(given).expanduser()
        found = [path] if path.exists() else sorted(glob.glob(str(path), recursive=True))  # noqa: PTH207
        if not found:
            raise InputError(f"watch names {given}, which is no file or folder. Check the path.")
        paths += [Path(os.path.abspath(it)) for it in found]  # noqa: PTH100
    return list(dict.fromkeys(paths))


def _hash_start(path: Path, size: int) -> str:
    content = xxhash.xxh3_64()
    with path.open("rb") as file:
        while chunk := file.read(min(size - file.tell(), 1 << 20)):
            content.update(chunk)
    return content.hexdigest()


def _is_content(name: str) -> bool:
    return not name.startswith(".") and name != "__pycache__"
