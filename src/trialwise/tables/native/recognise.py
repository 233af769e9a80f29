"""The adapters of other tools' result files.

An adapter takes a file and the options, and gives a `Native`, or None if the file is not its own.
To add one, write such a function in a module for that tool and list it here.
"""

import zipfile
import zlib

import polars as pl

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.native import carla, lerobot, progress, sb3
from trialwise.tables.native.record import Native
from trialwise.tables.read.text import File

ADAPTERS = (sb3.read_evaluations, sb3.read_monitor, carla.read, lerobot.read, progress.read)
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
        return next(filter(None, (adapter(file, options) for adapter in ADAPTERS)), None)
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
