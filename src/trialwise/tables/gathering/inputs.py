"""Everything that a user gave as the table, as one set of columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import Names, fold
from trialwise.options import Options
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.members import open_members
from trialwise.tables.gathering.naming import CANDIDATE, FILE, path_columns
from trialwise.tables.gathering.paths import Entry
from trialwise.tables.numbering import Codes
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.sources import UNNAMED, Source
from trialwise.words import readable

ROW = "row"
"""A column that every table has on request: each row's position."""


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

    def _fill(self, name: str, lines: Codes) -> pl.Series:
        if name == ROW and name not in self.constants:
            return f"{self.constants.get(FILE, ROW)} " + pl.Series(lines).cast(pl.String)
        constant = pl.Series([self.constants.get(name)], dtype=pl.String)
        return constant.new_from_index(0, len(lines))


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
    columns, spellings = _align(members.sources)
    options = _with_defaults(options, members.defaults)
    own = Names(columns)
    options, from_each = path_columns(members, options, own)
    constants = [{k: readable(v) for k, v in c.items() if own.get(k) is None} for c in from_each]
    return Inputs(
        list(map(Part, members.sources, spellings, constants)),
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
    blank, tables = vars(Options()), ("normalize", "exposure")
    given = {k: v for k, v in vars(options).items() if k in tables or v != blank[k]}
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
