"""Open each file of a table, with what other tools' formats imply about it."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from trialwise.errors import InputError
from trialwise.options import Options
from trialwise.tables.gathering.paths import Entry, as_file
from trialwise.tables.native.recognise import read_native
from trialwise.tables.native.record import Native
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.opening import open_file, open_frame
from trialwise.tables.read.sources import Frame, Source
from trialwise.tables.read.text import File
from trialwise.tables.run_folder import RunFolder
from trialwise.words import plural


@dataclass(frozen=True)
class Members:
    """The files that hold trials, and what there is to say of the rest."""

    entries: list[Entry]
    sources: list[Source]
    defaults: dict[str, Any]
    notes: list[str]
    one_system: bool
    """Whether the files divide one system's scenarios among them."""

    @property
    def are_files(self) -> bool:
        return all(isinstance(entry.item, Path) for entry in self.entries)


def open_members(entries: list[Entry], options: Options, fits: Fits | None) -> Members:
    files = {e.item: as_file(e.item) for e in entries if isinstance(e.item, Path | str)}
    foreign = [e.item for e in entries if isinstance(e.item, Path | str) and not e.run]
    natives = {Path(p): native for p in foreign if (native := read_native(files[p], options))}
    skipped = _bystanders(entries, natives)
    natives = {path: native for path, native in natives.items() if path not in skipped}
    blank = [path for path, native in natives.items() if native.frame.is_empty()]
    unread = {*skipped, *blank}
    kept = [e for e in entries if not isinstance(e.item, Path | str) or Path(e.item) not in unread]
    notes = [f"No record in {_some(blank)}. Run those trials again."] * bool(blank)
    if not kept:
        raise InputError(notes[0])
    if skipped:
        notes.append(f"Passed over {_some(skipped)} beside the results. To read one, name it.")

    names = [f"frame {entry.name or i}" for i, entry in enumerate(kept, 1)]
    sources = [
        _open(entry, files[entry.item], natives.get(Path(entry.item)), fits, options.sheet)
        if isinstance(entry.item, Path | str)
        else open_frame(entry.item, name if len(kept) > 1 else "the frame")
        for entry, name in zip(kept, names, strict=True)
    ]
    filled = [native for native in natives.values() if not native.frame.is_empty()]
    runs = {id(entry.run): entry.run for entry in kept if entry.run}.values()
    origins: list[Native | RunFolder | Source] = [*natives.values(), *runs, *sources]
    return Members(
        kept,
        sources,
        _common([native.defaults for native in filled] + [run.defaults for run in runs]),
        [note for origin in origins for note in origin.notes] + notes,
        len(filled) == len(kept) and _are_disjoint(filled),
    )


def _open(
    entry: Entry, file: File, native: Native | None, fits: Fits | None, sheet: str | None
) -> Source:
    if native is not None:
        source: Source = Frame(file.name, native.frame, range(1, native.frame.height + 1))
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
    clusters = [given["cluster"] for given in defaults if "cluster" in given]
    return common | {"cluster": clusters[0]} if clusters else common


def _are_disjoint(natives: list[Native]) -> bool:
    if not all("scenario" in native.defaults for native in natives):
        return False
    each = [set(n.frame.select(n.defaults["scenario"]).rows()) for n in natives]
    return sum(map(len, each)) == len(set().union(*each))


def _some(paths: list[Path]) -> str:
    shown = ", ".join(map(str, paths[:2])) + ", ..." * (len(paths) > 2)
    return f"{len(paths)} {plural('file', len(paths))} ({shown})"
