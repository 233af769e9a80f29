"""Read and write a run's files. A file appears whole or not at all, even if the power fails."""

import errno
import io
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl
from filelock import FileLock, Timeout

from trialwise.errors import InputError
from trialwise.tables.run_folder import SCENARIOS, read_manifest


class WriteError(InputError, OSError):
    """The folder cannot be written to."""


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Make the folder if need be, and be its only writer."""
    if folder.is_file() or (read_manifest(folder) is None and any(folder.glob("*.parquet"))):
        raise InputError(f"{folder} holds other data. Choose a new folder with `out`.")
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = FileLock(folder / "_lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another run is writing to {folder}. Wait for it to end.") from None
    except OSError as error:
        raise _explained(folder, error) from None
    with lock:
        yield


def read_trials(path: Path, **which: Any) -> pl.DataFrame:
    try:
        return pl.read_parquet(path, glob=False, **which)
    except pl.exceptions.PolarsError as error:
        raise InputError(f"{path} is damaged ({error}). Remove it and run again.") from None


def read_scenarios(folder: Path, count: int) -> pl.DataFrame:
    """The file is written before the manifest, so it may hold more than the manifest's count."""
    return pl.read_ipc((folder / SCENARIOS).read_bytes()).head(count)


def write(path: Path, content: pl.DataFrame | bytes) -> None:
    draft = path.with_name("_draft")  # The folder's lock allows one writer, so one name will do.
    try:
        # By way of memory, because Polars hides a full disk among its own errors.
        buffer = io.BytesIO(content if isinstance(content, bytes) else b"")
        if isinstance(content, pl.DataFrame) and path.suffix == ".parquet":
            content.write_parquet(buffer, compression="lz4")
        elif isinstance(content, pl.DataFrame):
            content.write_ipc(buffer)
        with draft.open("wb") as file:
            file.write(buffer.getbuffer())
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    except OSError as error:
        with suppress(OSError):
            draft.unlink()
        raise _explained(path.parent, error) from None


def _explained(folder: Path, error: OSError) -> WriteError:
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return WriteError(
        f"Cannot write to {folder}: {error.strerror or error}."
        f" {'The disk is full: free some space' if is_full else 'Mend that'}, then run the same"
        " command again. It goes on from the trials that were saved."
    )
