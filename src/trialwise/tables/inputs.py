"""Everything that a user gave as the table, as one set of columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import Names, fold
from trialwise.options import Options, readable
from trialwise.tables.batches import Batch
from trialwise.tables.headers import Fits
from trialwise.tables.members import Members, open_members
from trialwise.tables.naming import name_candidates, relative
from trialwise.tables.paths import Entry
from trialwise.tables.sources import UNNAMED, Source

CANDIDATE, FILE, ROW = "candidate", "file", "row"


@dataclass(frozen=True)
class Part:
    """A source as a part of the table."""

    source: Source
    spelling: dict[str, str]
    """The source's own name for each of the table's columns that it has."""
    constants: dict[str, str] = field(default_factory=dict)

    def batches(
        self, columns: Sequence[str], numeric: Sequence[str], decimal: str | None
    ) -> Iterator[Batch]:
        own = list(dict.fromkeys(self.spelling[name] for name in columns if name in self.spelling))
        numbers = [self.spelling[n] for n in numeric if n in self.spelling and decimal != ","]
        for cells, lines in self.source.read(own or self.source.columns[:1], numbers):
            named = {
                name: cells[self.spelling[name]]
                if name in self.spelling
                else self._fill(name, lines)
                for name in columns
            }
            if len(lines):
                yield Batch(self.source, self.spelling, named, lines, decimal)

    def _fill(self, name: str, lines: Any) -> pl.Series:
        if name == ROW and name not in self.constants:
            return (
                self.constants[FILE] + ":" + pl.Series(lines).cast(pl.String)
                if FILE in self.constants
                else pl.Series(lines)
            )
        return pl.Series([self.constants.get(name)], dtype=pl.String).new_from_index(0, len(lines))


@dataclass(frozen=True)
class Inputs:
    parts: list[Part]
    columns: tuple[str, ...]
    options: Options
    """The user's, with what the files imply filled in."""
    notes: tuple[str, ...] = ()
    error: str | None = None
    """The column that says why a trial raised."""

    @property
    def large(self) -> bool:
        return len(self.parts) > 200 or any(part.source.large for part in self.parts)

    @property
    def name(self) -> str:
        others = len({part.source.name for part in self.parts}) - 1
        return self.parts[0].source.name + f" and {others} more" * bool(others)

    def batches(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Batch]:
        for part in self.parts:
            yield from part.batches(columns, numeric, self.options.decimal)

    def require(self, columns: Sequence[str]) -> None:
        """Refuse a file that lacks one of these. Only a run's may, if all its trials raised."""
        for part in self.parts if self.error is None else ():
            for name in columns:
                if name not in (*part.spelling, *part.constants, ROW) and part.source.columns:
                    raise InputError(
                        f"{part.source.name} has no column {name!r}, though other files do. "
                        "Give them all the same columns, or leave this one out."
                    )


def open_inputs(entries: list[Entry], options: Options, fits: Fits | None) -> Inputs:
    """`fits` tells the header from the lines above it."""
    from_paths = list(dict.fromkeys(name for entry in entries for name in entry.fields))
    from_paths += [FILE] * (len(entries) > 1)
    if any(entry.name is not None for entry in entries):
        from_paths.append(options.candidate or CANDIDATE)

    def fits_with_paths(header: Sequence[str]) -> bool:
        assert fits
        own = Names(header)
        return fits([*header, *(name for name in from_paths if own.get(name) is None)])

    members = open_members(entries, options, fits and fits_with_paths)
    columns, spellings = _align([source for _, source in members.opened])
    options = _with_defaults(options, members.defaults)
    constants = [dict(entry.fields) for entry, _ in members.opened]
    options = _add_candidates(members, options, Names(columns), constants)
    if len(constants) > 1 and all(isinstance(entry.item, Path) for entry, _ in members.opened):
        for values, route in zip(
            constants, relative([e.item for e, _ in members.opened]), strict=True
        ):
            values.setdefault(FILE, "/".join(route))
    own = Names(columns)
    constants = [
        {k: readable(v) for k, v in values.items() if own.get(k) is None} for values in constants
    ]
    sources = [source for _, source in members.opened]
    return Inputs(
        list(map(Part, sources, spellings, constants)),
        (*dict.fromkeys(name for values in constants for name in values), *columns),
        options,
        tuple(dict.fromkeys(members.notes)),
        "error" if "error" in columns and any(entry.run for entry in entries) else None,
    )


def _align(sources: list[Source]) -> tuple[list[str], list[dict[str, str]]]:
    """The columns of all sources, matched whatever their order, spacing or letter case."""
    columns = list(sources[0].columns)
    spellings = [{name: name for name in columns}]
    for source in sources[1:]:
        known = Names(name for name in columns if name not in source.columns)
        spelling = {known.get(name) or name: name for name in source.columns}
        if source.same_columns and sources[0].same_columns:
            _refuse_different(sources[0], source, spelling)
        columns += [name for name in spelling if name not in columns]
        spellings.append(spelling)
    return columns, spellings


def _refuse_different(first: Source, other: Source, spelling: dict[str, str]) -> None:
    for name in sorted(set(first.columns) ^ set(spelling)):
        if not name.startswith(UNNAMED):
            has, lacks = (other, first) if name in spelling else (first, other)
            raise InputError(
                f"{lacks.name} has no column {name!r}, but {has.name} does. Files of one table "
                "need the same columns, in any order. Rename the column, or leave the file out."
            )


def _with_defaults(options: Options, defaults: dict[str, Any]) -> Options:
    if not defaults:
        return options
    given = {key: value for key, value in vars(options).items() if value is not None}
    given = {
        k: v for k, v in given.items() if k in ("normalize", "exposure") or v != getattr(_UNSET, k)
    }
    unwanted = set(given)
    if options.maximize or options.minimize:
        unwanted |= {"maximize", "minimize", "margin", "missing", "span", "pick"}
    if options.candidate and options.candidate != defaults.get("candidate"):
        unwanted.add("baseline")
    implied = Options.of(**{key: value for key, value in defaults.items() if key not in unwanted})
    # A column that the user has given one job is not given another.
    taken = {fold(name) for name in (options.candidate, options.by, options.weight) if name}
    measured = taken | set(map(fold, options.maximize + options.minimize))
    kept: dict[str, Any] = {
        key: tuple(name for name in getattr(implied, key) if fold(name) not in names)
        for key, names in (("task", taken), ("scenario", taken), ("conditions", measured))
    }
    return replace(implied, **(kept | given))


_UNSET = Options()


def _add_candidates(
    members: Members, options: Options, own: Names, constants: list[dict[str, str]]
) -> Options:
    """Where no column names the candidates, add one from given names, or else from the paths."""
    entries = [entry for entry, _ in members.opened]
    column = options.candidate or CANDIDATE
    if any(entry.name is not None for entry in entries):
        if own.get(column) is not None:
            if options.candidate:
                raise InputError(
                    f"Candidates are named both by column {column!r} and by NAME=PATH. Use one."
                )
            column = "given name"
        names = [entry.name or Path(source.name).stem for entry, source in members.opened]
    elif options.candidate or options.wide:
        return options
    else:
        roles = Names([*options.scenario, *options.cluster, *options.task, options.by or ""])
        fields = [name for name in constants[0] if len({c.get(name) for c in constants}) > 1]
        if fields or len(entries) == 1 or roles.get(FILE):
            return replace(options, candidate=next((f for f in fields if not roles.get(f)), None))
        if own.get(column) is not None:
            return replace(options, candidate=column)
        if not (found := _names_from_paths(members, options)):
            return options
        names = found
    for values, name in zip(constants, names, strict=True):
        values[column] = name
    return replace(options, candidate=column)


def _names_from_paths(members: Members, options: Options) -> list[str] | None:
    paths = [entry.item for entry, _ in members.opened]
    if not all(isinstance(path, Path) for path in paths):
        return None
    if members.one_system and len({path.parent for path in paths}) == 1:
        return None
    names = name_candidates(paths, options.baseline)
    if names and not members.defaults:
        members.notes.append(
            "Candidates are named after their files' paths. If a column names them, give "
            "--candidate; if the files are parts of one system's trials, give them as NAME=PATH."
        )
    if names and len(set(names)) < len(names) and not (options.cluster or options.scenario):
        members.notes.append(
            "A candidate has several files, whose trials are pooled as independent. If each file "
            "is its own training seed, vehicle or session, give --cluster file."
        )
    return names
