"""Tell other tools' result files by their content."""

import json
import re
import zipfile
import zlib

import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.native import carla, lerobot, sb3
from trialwise.tables.native.record import Native
from trialwise.tables.read.text import File

_HEAD = 1 << 20
_JSON_KEYS = re.compile(rb'"(_checkpoint|per_task|per_episode)"')
_MALFORMED = (
    ArithmeticError,
    AttributeError,
    EOFError,
    IndexError,
    TypeError,
    ValueError,
    pl.exceptions.PolarsError,
    zipfile.BadZipFile,
    zlib.error,
)


def read_native(file: File, options: Options) -> Native | None:
    """The trials in a file that one of the adapters knows; None for any other file."""
    try:
        return _adapt(file, options)
    except InputError:
        raise
    except KeyError as error:
        raise InputError(
            f"{file.name}: a record lacks the field {error}. Restore the file, or leave it out."
        ) from error
    except _MALFORMED as error:
        raise InputError(
            f"{file.name}: the results are cut short or corrupt ({str(error).splitlines()[0]}). "
            "Restore the file, or leave it out."
        ) from error


def _adapt(file: File, options: Options) -> Native | None:
    if file.name.lower().endswith(".npz"):
        return sb3.read_evaluations(file, options)
    start = _plain(file.peek(4096))
    if start.lstrip(b'"').startswith(b"#{") and b'"t_start"' in start:
        return sb3.read_monitor(file, options)
    if start.startswith(b"{") and _JSON_KEYS.search(_plain(file.peek(_HEAD))):
        try:
            results = json.loads(file.whole())
        except json.JSONDecodeError as error:
            if error.msg == "Extra data":  # JSON Lines
                return None
            raise
        return carla.read(results, options) or lerobot.read(results, options)
    return None


def _plain(start: bytes) -> bytes:
    """Without its zero bytes, UTF-16 shows the same keys."""
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
