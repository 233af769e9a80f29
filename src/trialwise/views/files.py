"""Saving without loss: never over an input, and never half a file."""

import uuid
from collections.abc import Iterable
from pathlib import Path

from trialwise.errors import InputError

SUFFIXES = (".html", ".json", ".md", ".txt")


def check_destination(path: Path, inputs: Iterable[Path]) -> None:
    """Refuse a path that a report cannot be saved to, or that is one of the inputs."""
    if path.exists() and any(source.exists() and path.samefile(source) for source in inputs):
        raise InputError(f"{path} is an input of this report. Save the report under another name.")
    if path.suffix.lower() not in SUFFIXES:
        raise InputError(f"{path} names no report format. End it in {', '.join(SUFFIXES)}.")
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a file, such as {path / 'report.html'}.")


def write(path: Path, text: str) -> None:
    """Replace the file in one step, keeping its permissions and any link that leads to it."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", errors="backslashreplace", newline="\n")
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
