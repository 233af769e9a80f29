"""A trainer's folder holds the same run in several files. Choose one kind of them."""

from collections import defaultdict
from dataclasses import replace
from enum import IntEnum

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.gathering.paths import Entry
from trialwise.tables.native import tensorboard
from trialwise.tables.native.recognise import read_native
from trialwise.tables.native.record import Native
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.opening import open_file

Opened = tuple[Entry, Native | None]


class _Kind(IntEnum):
    """In order of preference."""

    RESULTS = 0
    PROGRESS = 1
    TABLE = 2
    EVENTS = 3


def recognise(
    entries: list[Entry], options: Options, fits: Fits | None
) -> tuple[list[Opened], list[Entry]]:
    """The entries to read, each with what an adapter makes of it; and those to pass over.

    Where folders hold training logs, the first kind of file that has the columns is read.
    """
    events = [entry for entry in entries if tensorboard.holds_events(entry.file)]
    opened = [(e, _native(e, options)) for e in entries if not tensorboard.holds_events(e.file)]
    found = [(_kind(*pair), pair) for pair in opened if pair[0].discovery != "named"]
    if not events and all(kind != _Kind.PROGRESS for kind, _ in found):
        return opened, []
    found.sort(key=lambda item: item[0])
    chosen = next((kind for kind, pair in found if _will_do(*pair, fits)), None)
    if chosen is None:
        chosen = _Kind.EVENTS if events else found[0][0]
    wanted = [entry for entry in events if chosen == _Kind.EVENTS or entry.discovery == "named"]
    runs, blank = _event_runs(wanted, options)
    passed = [pair[0] for kind, pair in found if kind != chosen]
    passed += blank + [entry for entry in events if not any(entry is e for e in wanted)]
    return [p for p in opened if p[0].discovery == "named" or _kind(*p) == chosen] + runs, passed


def _native(entry: Entry, options: Options) -> Native | None:
    return read_native(entry.file, options) if entry.file and not entry.run else None


def _kind(entry: Entry, native: Native | None) -> _Kind:
    if native is None:
        return _Kind.RESULTS if entry.run else _Kind.TABLE
    return _Kind.PROGRESS if native.source else _Kind.RESULTS


def _will_do(entry: Entry, native: Native | None, fits: Fits | None) -> bool:
    """With no metric named, a file will do if it has default metrics."""
    if entry.run or fits is None:
        return bool(entry.run or native)
    try:
        assert entry.file
        return fits(native.columns if native else open_file(entry.file, fits, None).columns)
    except InputError:
        return False


def _event_runs(entries: list[Entry], options: Options) -> tuple[list[Opened], list[Entry]]:
    """An entry for each folder, and the files of folders that hold no scalar."""
    folders: dict[object, list[Entry]] = defaultdict(list)
    for entry in entries:
        folders[entry.item.parent, entry.name, *entry.fields.values()].append(entry)
    runs: list[Opened] = []
    blank = []
    for first, *others in folders.values():
        files = [entry.file for entry in (first, *others) if entry.file]
        if native := tensorboard.read_run(files, options):
            # A file's own name holds a time and a host, which say nothing of the run.
            runs.append(
                (replace(first, rest=(first.rest or first.item).with_name("events")), native)
            )
        else:
            blank += [first, *others]
    return runs, blank
