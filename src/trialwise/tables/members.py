"""Open each file of a table, with what other tools' formats imply about it."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.formats import open_file, open_frame
from trialwise.tables.headers import Fits
from trialwise.tables.native.recognise import read_native
from trialwise.tables.native.record import Native
from trialwise.tables.paths import Entry, as_file
from trialwise.tables.sources import Frame, Source


@dataclass
class Members:
    """The files that hold trials, and what there is to say of the rest."""

    opened: list[tuple[Entry, Source]] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    one_system: bool = False
    """Whether the files divide one system's scenarios among them."""


def open_members(entries: list[Entry], options: Options, fits: Fits | None) -> Members:
    members = Members()
    natives = {
        entry.item: native
        for entry in entries
        if isinstance(entry.item, Path) and entry.item.is_file() and not entry.run
        if (native := read_native(entry.item, options))
    }
    skipped = _bystanders(entries, natives)
    natives = {path: native for path, native in natives.items() if path not in skipped}
    blank = [path for path, native in natives.items() if native.frame.is_empty()]
    passed_over = {*skipped, *blank}
    for i, entry in enumerate(entries, 1):
        if not isinstance(entry.item, Path) or entry.item not in passed_over:
            name = "the frame" if len(entries) == 1 else f"frame {entry.name or i}"
            members.opened.append((entry, _open(entry, natives, name, fits, options.sheet)))
    if not members.opened:
        raise InputError(f"No record in {_some(blank)}. Run those trials again.")

    filled = [native for native in natives.values() if not native.frame.is_empty()]
    runs = list({id(entry.run): entry.run for entry in entries if entry.run}.values())
    members.defaults = _common([origin.defaults for origin in (*filled, *runs)])  # type: ignore[attr-defined]
    members.one_system = len(filled) == len(members.opened) and _are_disjoint(filled)
    members.notes = [note for origin in (*natives.values(), *runs) for note in origin.notes]  # type: ignore[attr-defined]
    members.notes += [note for _, source in members.opened for note in source.notes]
    if blank:
        members.notes.append(f"No record in {_some(blank)}. Run those trials again.")
    if skipped:
        members.notes.append(
            f"Passed over {_some(skipped)} beside the results. To read one, give its own path."
        )
    return members


def _open(
    entry: Entry, natives: dict[Path, Native], name: str, fits: Fits | None, sheet: str | None
) -> Source:
    if not isinstance(entry.item, Path | str):
        return open_frame(entry.item, name)
    file = as_file(entry.item)
    if isinstance(entry.item, Path) and entry.item in natives:
        frame = natives[entry.item].frame
        source: Source = Frame(file.name, frame, range(1, frame.height + 1))
        source.unit, source.file, source.same_columns = "trial", file, False
        return source
    source = open_file(file, fits, sheet)
    source.same_columns &= entry.run is None
    return source


def _bystanders(entries: list[Entry], natives: dict[Path, Native]) -> list[Path]:
    """Files in a folder of native results that are no results, or that repeat them."""
    if not natives:
        return []
    evaluated = [path.parent for path in natives if path.suffix == ".npz"]

    def stands_by(path: Path) -> bool:
        if path.name == "merged.json":
            return sum(other.parent == path.parent for other in natives) > 1
        is_training_log = path.suffix == ".csv" and path.parent in evaluated
        return path not in natives or is_training_log

    return [entry.item for entry in entries if entry.swept and stands_by(entry.item)]


def _common(defaults: list[dict[str, Any]]) -> dict[str, Any]:
    """What all files agree on. Any one of them is enough to show that trials are clustered."""
    common: dict[str, Any] = {}
    for key, value in (defaults[0] if defaults else {}).items():
        if isinstance(value, list | tuple):
            common[key] = [v for v in value if all(v in other.get(key, ()) for other in defaults)]
        elif all(other.get(key) == value for other in defaults):
            common[key] = value
    return common | {"cluster": d["cluster"] for d in defaults if "cluster" in d}


def _are_disjoint(natives: list[Native]) -> bool:
    if not all("scenario" in native.defaults for native in natives):
        return False
    each = [set(n.frame.select(n.defaults["scenario"]).rows()) for n in natives]
    return sum(map(len, each)) == len(set().union(*each))


def _some(paths: list[Path]) -> str:
    shown = ", ".join(map(str, paths[:2])) + ", ..." * (len(paths) > 2)
    return f"{len(paths)} file{'s' * (len(paths) > 1)} ({shown})"
