"""Open each file of a table, with what other tools' formats and a run's manifest imply."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from trialwise.errors import InputError
from trialwise.formulas import fold
from trialwise.options import Options
from trialwise.tables.gathering.logs import recognise
from trialwise.tables.gathering.paths import Entry
from trialwise.tables.native.record import Native
from trialwise.tables.read.frames import open_frame
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.opening import open_file
from trialwise.tables.read.sources import Frame, Source
from trialwise.tables.run_folder import RunFolder, list_parts
from trialwise.words import listing, plural

_COPY = re.compile(r"(?i)( ?\(\d+\)|[-_ ]+(copy|kopie|copie|copia)( \d+)?)(?=$|\.|/)|copy of ")


@dataclass
class Members:
    """The files that hold trials, and what there is to say of the rest."""

    entries: list[Entry] = field(default_factory=list)
    sources: list[Source] = field(default_factory=list)
    natives: list[Native] = field(default_factory=list)
    runs: list[RunFolder] = field(default_factory=list)
    defaults: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    incomplete: list[str] = field(default_factory=list)

    @property
    def are_files(self) -> bool:
        return all(isinstance(entry.item, Path) for entry in self.entries)

    def divide(self, groups: Sequence[str]) -> bool:
        """Whether the files of each group have no scenario in common, as one system's would not."""
        if len(self.natives) < len(self.entries) or "scenario" not in self.defaults:
            return False
        pairs = zip(groups, self.natives, strict=True)
        each = [
            {(g, row) for row in n.frame.select(n.defaults["scenario"]).rows()} for g, n in pairs
        ]
        return sum(map(len, each)) == len(set().union(*each))


def open_members(entries: list[Entry], options: Options, fits: Fits | None) -> Members:
    members, blank = Members(), []
    passed = [entry for entry in entries if entry.discovery == "skipped"]
    opened, spare = recognise([e for e in entries if e.discovery != "skipped"], options, fits)
    entries, natives = [entry for entry, _ in opened], [native for _, native in opened]
    passed += spare
    is_bystander = _bystanders(entries, natives)
    for i, (entry, native) in enumerate(zip(entries, natives, strict=True)):
        members.incomplete += native.incomplete if native else ()
        if is_bystander[i]:
            passed.append(entry)
        elif native and native.is_blank:
            blank.append(entry)
        elif entry.discovery == "unsure" and not _has_columns(entry, entries, fits):
            passed.append(entry)
        else:
            name = f"frame {entry.name or i + 1}" if len(entries) > 1 else "the frame"
            members.entries.append(entry)
            members.sources.append(_open(entry, native, name, fits, options.sheet))
            members.natives += filter(None, [native])
    if blank:
        lack = f"No record in {_some(blank)}. Run those trials again."
        (members.notes if options.planned else members.incomplete).append(lack)
    if passed:
        members.notes.append(f"Passed over {_some(passed)}. To read one, name it.")
    if not members.entries:
        raise InputError(" ".join([*members.incomplete, *members.notes]))
    _refuse_copies(members.entries)
    members.runs = list({id(entry.run): entry.run for entry in entries if entry.run}.values())
    members.notes += [note for native in members.natives for note in native.notes]
    _read_runs(members, options)
    implied = [native.defaults for native in members.natives]
    members.defaults = _common(implied + [run.defaults for run in members.runs])
    return members


def _open(
    entry: Entry, native: Native | None, name: str, fits: Fits | None, sheet: str | None
) -> Source:
    if entry.file is None:
        return open_frame(entry.item, name)
    source: Source
    if native is None:
        source = open_file(entry.file, fits, sheet)
    elif native.source is not None:
        source = native.source
    else:
        source = Frame(entry.file.name, native.frame, range(1, native.frame.height + 1))
        source.unit, source.files = "trial", [entry.file]
    source.may_hold_summaries = native is None and entry.run is None
    return source


def _bystanders(entries: list[Entry], natives: list[Native | None]) -> list[bool]:
    """Files in a folder of a tool's results that are no results, or that repeat them."""
    if not any(natives) and not any(entry.run for entry in entries):
        return [False] * len(entries)
    beside: dict[Path, list[str]] = defaultdict(list)
    for entry, native in zip(entries, natives, strict=True):
        if native and isinstance(entry.item, Path):
            beside[entry.item.parent].append(entry.item.name)
    return [
        entry.discovery != "named"
        and not entry.run
        and (native is None or native.gives_way(beside[entry.item.parent]))
        for entry, native in zip(entries, natives, strict=True)
    ]


def _has_columns(entry: Entry, entries: list[Entry], fits: Fits | None) -> bool:
    """Whether a text file is a part of the table, as against notes beside it."""
    assert entry.file
    sure = next((e.file for e in entries if e.discovery != "unsure" and e.file), None)
    try:
        columns = open_file(entry.file, fits, None).columns
        if fits or sure is None:
            return fits(columns) if fits else len(columns) > 1
        return set(map(fold, columns)) == set(map(fold, open_file(sure, None, None).columns))
    except InputError:
        return False


def _refuse_copies(entries: list[Entry]) -> None:
    """Short files, and those of a flawless candidate, are alike by chance; so the name decides."""
    files = {entry.file.name: entry.file for entry in entries if entry.file}
    for name, file in files.items():
        original = files.get(_COPY.sub("", name), file)
        if original is not file and original.digest() == file.digest():
            raise InputError(
                f"{name} is a copy of {original.name}, so its trials would count double. Remove "
                "it; or rename it, if these are further trials."
            )


def _read_runs(members: Members, options: Options) -> None:
    """What the runs' manifests add, and whether all of their trials are here."""
    for role in ("weight", "likelihood_ratio"):
        given = {run.defaults.get(role) for run in members.runs}
        if len(given) > 1 and not (options.weight or options.likelihood_ratio):
            raise InputError(
                "These runs weight their trials in different ways, so they make no single table. "
                "Analyse each by itself."
            )
    for run in members.runs:
        members.notes += run.notes
        members.incomplete += run.incomplete
        named = {entry.item.resolve().name for entry in members.entries if entry.run is run}
        parts = list_parts(run.folder)
        candidates = {part.candidate for part in parts if part.name in named}
        if absent := [p for p in parts if p.candidate in candidates and p.name not in named]:
            members.incomplete.append(
                f"{len(absent):,} more {plural('file', len(absent))} of this run, such as "
                f"{absent[0].name}, went unread. Name the run's folder to read them all."
            )


def _common(defaults: list[dict[str, Any]]) -> dict[str, Any]:
    """What all files agree on. Any one of them is enough to show that trials are clustered."""
    common: dict[str, Any] = {}
    for key, value in (defaults[0] if defaults else {}).items():
        if isinstance(value, list | tuple):
            if shared := [v for v in value if all(v in other.get(key, ()) for other in defaults)]:
                common[key] = shared
        elif all(other.get(key) == value for other in defaults):
            common[key] = value
    clusters = [given["cluster"] for given in defaults if "cluster" in given]
    return common | {"cluster": clusters[0]} if clusters else common


def _some(entries: list[Entry]) -> str:
    names = [entry.file.name for entry in entries if entry.file]
    return f"{len(names)} {plural('file', len(names))} ({listing(names, most=2)})"
