"""Tell other tools' result files by their content."""

import csv
import json
import zipfile
import zlib
from pathlib import Path

import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.native import carla, lerobot, sb3
from trialwise.tables.native.record import Native

_HEAD = 1 << 20
_JSON_KEYS = (b'"_checkpoint"', b'"per_task"', b'"per_episode"')
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    EOFError,
    IndexError,
    TypeError,
    ValueError,
    csv.Error,
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_native(path: Path, options: Options | None = None) -> Native | None:
    """The trials in a file that one of the adapters knows; None for any other file."""
    try:
        return _adapt(path, options or Options())
    except InputError:
        raise
    except KeyError as error:
        raise InputError(
            f"{path}: a record lacks the field {error}. Restore the file, or leave it out."
        ) from error
    except _MALFORMED as error:
        raise InputError(
            f"{path}: the results are cut short or corrupt ({str(error).splitlines()[0]}). "
            "Restore the file, or leave it out."
        ) from error


def _adapt(path: Path, options: Options) -> Native | None:
    suffix = path.suffix.lower()
    if suffix == ".npz":
        return sb3.read_evaluations(path, options)
    if suffix not in (".csv", ".json"):
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD if suffix == ".json" else 4096)
    if head.startswith(b"#{") and b'"t_start"' in head:
        return sb3.read_monitor(path)
    # Without its zero bytes, UTF-16 shows the same keys.
    head = head.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    if head.startswith(b"{") and any(key in head for key in _JSON_KEYS):
        try:
            results = json.loads(path.read_bytes())
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":  # JSON Lines
                return None
            raise
        return carla.read(results, options) or lerobot.read(results, options)
    return None
