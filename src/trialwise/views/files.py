"""Saving without loss: never over an input, and never half a file."""

import uuid
from collections.abc import Collection, Iterable
from pathlib import Path

from trialwise.errors import InputError

SUFFIXES = (".html", ".json", ".md", ".txt", ".tex", ".csv", ".svg", ".pdf", ".png", ".xml")


def check_destination(
    path: Path, inputs: Iterable[Path] = (), hashes: Collection[str] = ()
) -> None:
    """Refuse a path that a report cannot be saved to, or that is an input by name or by content."""
    if path.is_file() and (
        any(source.exists() and path.samefile(source) for source in inputs)
        or (hashes and _hash(path) in hashes)
    ):
        raise InputError(f"{path} is an input of this report. Save the report under another name.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} names no report format. End it in {', '.join(SUFFIXES)}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'report.html'}.")


def _hash(path: Path) -> str:
    from trialwise.tables.read.text import File

    return File(str(path), path).digest()


def write(path: Path, content: str | bytes) -> None:
    """Replace the file in one step, keeping its permissions and any link that leads to it."""
    if isinstance(content, str):
        content = content.encode(errors="backslashreplace")
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
