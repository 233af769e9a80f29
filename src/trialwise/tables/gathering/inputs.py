"""Everything that a user gave as the table, as one set of columns."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import groupby
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames, fold
from trialwise.options import TABLES, TYPES, Options
from trialwise.stats.arrays import Codes
from trialwise.tables.batches import Batch
from trialwise.tables.gathering.facets import FACETS
from trialwise.tables.gathering.layout import CANDIDATE, FILE, lay_out
from trialwise.tables.gathering.members import open_members
from trialwise.tables.gathering.paths import Entry
from trialwise.tables.read.headers import Fits
from trialwise.tables.read.records import Bundle, Records
from trialwise.tables.read.sources import Source
from trialwise.tables.run_folder import RunFolder
from trialwise.words import readable

ROW = "row"
"""A column that every table has on request: each row's position."""
ROLES = ("candidate", "task", "scenario", "cluster")
"""In the order that trials and cells are sorted by."""
MANY_PARTS = 200
"""More files take long enough for a progress bar, and a list of columns reads no more."""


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
        constant = pl.Series([self.constants.get(name) or None], dtype=pl.String)
        return constant.new_from_index(0, len(lines))


@dataclass(frozen=True)
class Inputs:
    """The sources of one table, and what their paths and formats imply."""

    parts: list[Part]
    columns: tuple[str, ...]
    options: Options
    """The user's, with what the files imply filled in."""
    notes: tuple[str, ...] = ()
    error: str | None = None
    """The column that says why a trial raised."""
    roles: tuple[str, ...] = ()
    """What was taken for what, such as "seed as cluster"."""
    incomplete: tuple[str, ...] = ()
    no_result: tuple[str, ...] = ()
    """Further reasons for being incomplete, unless `missing` fills empty cells."""
    run: RunFolder | None = None
    """The run that all files belong to, if there is one."""

    @property
    def large(self) -> bool:
        return len(self.parts) > MANY_PARTS or any(part.source.large for part in self.parts)

    @cached_property
    def name(self) -> str:
        sources = {part.source for part in self.parts}
        others = sum(max(len(source.files), 1) for source in sources) - 1
        return self.parts[0].source.name + f" and {others} more" * bool(others)

    def batches(self, columns: Sequence[str], numeric: Sequence[str] = ()) -> Iterator[Batch]:
        for part in self.parts:
            yield from part.batches(columns, numeric, self.options.decimal)

    def is_scalar(self, column: str) -> bool:
        parts = (part for part in self.parts if column in part.spelling)
        return all(part.source.is_scalar(part.spelling[column]) for part in parts)

    def require(self, columns: Sequence[str], measured: Sequence[str] = ()) -> None:
        """Refuse a file in which one of these is absent or unclear. Other columns do not matter."""
        for part in self.parts:
            source = part.source
            for name in columns:
                if (own := part.spelling.get(name)) is None:
                    # A run's file lacks the metrics if all its trials raised.
                    if name in part.constants or name == ROW or self.error or not source.columns:
                        continue
                    other = next((p.source for p in self.parts if name in p.spelling), source)
                    raise InputError(
                        f"{source.name} has no column {name!r}, but {other.name} does. Rename the "
                        "column, or leave the file out."
                    )
                if own in source.repeated:
                    raise InputError(
                        f"{source.name}: the header has {own!r} {source.repeated[own]} times. "
                        "Rename all but one."
                    )
                if own in source.merged and name in measured:
                    raise InputError(
                        f"{source.place(source.merged[own])}, column {own!r}: a merged cell cannot "
                        "be measured, as it would count once for each row. Unmerge it."
                    )

    def bundled(self) -> "Inputs":
        """With each run of tiny JSON files as one part."""
        parts: list[Part] = []
        for is_tiny, run in groupby(self.parts, lambda part: _tiny_records(part) is not None):
            alike = list(run)
            parts += [_bundle(alike)] if is_tiny and len(alike) > 1 else alike
        return replace(self, parts=parts)


def _tiny_records(part: Part) -> Records | None:
    """Too few rows to hold a summary of the others."""
    source = part.source
    return source if isinstance(source, Records) and len(source.records) < 3 else None


def _bundle(parts: list[Part]) -> Part:
    sources = list(filter(None, map(_tiny_records, parts)))
    records = [
        part.constants | {name: record.get(source.keys[own]) for name, own in part.spelling.items()}
        for part, source in zip(parts, sources, strict=True)
        for record in source.records
    ]
    bundle = Bundle(sources, records)
    return Part(bundle, {key: name for name, key in bundle.keys.items()})


def open_inputs(entries: list[Entry], options: Options, fits: Fits | None) -> Inputs:
    """`fits` tells the header from the lines above it."""
    from_paths = list(dict.fromkeys(name for entry in entries for name in entry.fields))
    from_paths += [FILE] * (len(entries) > 1)
    if any(entry.name is not None for entry in entries):
        from_paths.append(options.candidate or CANDIDATE)

    from_paths += [kind for kind in FACETS if len(entries) > 1 and kind in _named_roles(options)]

    @cache
    def fits_with_paths(header: tuple[str, ...]) -> bool:
        assert fits
        own = set(map(fold, header))
        return fits([*header, *(name for name in from_paths if fold(name) not in own)])

    members = open_members(entries, options, fits and (lambda row: fits_with_paths(tuple(row))))
    columns, spellings = _align(members.sources)
    implied = _with_defaults(options, members.defaults)
    layout = lay_out(members, implied, ColumnNames(columns))
    # A file's own column wins over its path's, except another tool's, which the user did not name.
    spelled = {fold(name): name for name in columns}
    added = {spelled.get(fold(name), name): values for name, values in layout.columns.items()}
    parts = []
    for i, (source, spelling) in enumerate(zip(members.sources, spellings, strict=True)):
        if members.natives:
            spelling = {name: own for name, own in spelling.items() if name not in added}
        parts.append(Part(source, spelling, {k: readable(v[i]) for k, v in added.items()}))
    roles = [
        f"{' and '.join(getattr(implied, role))} as {role}"
        for role in ("task", "scenario", "cluster")
        if members.natives and getattr(implied, role) not in (getattr(options, role), (role,))
    ]
    is_one_run = len(members.runs) == 1 and all(entry.run for entry in members.entries)
    return Inputs(
        parts,
        tuple(dict.fromkeys([*(name for name in added if name not in columns), *columns])),
        replace(layout.options, candidate=layout.options.candidate or None),
        tuple(dict.fromkeys(members.notes)),
        "error" if "error" in columns and members.runs else None,
        (*layout.roles, *roles),
        tuple(members.incomplete),
        tuple(reason for native in members.natives for reason in native.no_result),
        members.runs[0] if is_one_run else None,
    )


def _named_roles(options: Options) -> str:
    texts = (
        *options.scenario,
        *options.cluster,
        *options.task,
        *options.where,
        *options.conditions,
    )
    return " ".join(filter(None, (*texts, options.candidate, options.by))).lower()


def _align(sources: list[Source]) -> tuple[list[str], list[dict[str, str]]]:
    """The columns of all sources, matched whatever their order, spacing or letter case."""
    columns: dict[str, None] = {}
    spellings: dict[tuple[str, ...], dict[str, str]] = {}
    for header in dict.fromkeys(source.columns for source in sources):
        known = {fold(name): name for name in columns if name not in header}
        spellings[header] = {
            name if name in columns else known.pop(fold(name), name): name for name in header
        }
        columns |= dict.fromkeys(spellings[header])
    return list(columns), [spellings[source.columns] for source in sources]


def _with_defaults(options: Options, defaults: dict[str, Any]) -> Options:
    """The options, and for those that were not given, the ones that the source stores."""
    if not defaults:
        return options
    blank, values = Options(), {name: getattr(options, name) for name in TYPES}
    given = {
        name: value
        for name, value in values.items()
        if name in options.given
        or (value is not None if name in TABLES else value != getattr(blank, name))
    }
    given |= {role: getattr(options, role) for role in ROLES if not options.leaves_open(role)}
    unwanted = {*given, *TABLES}  # A folder may come from anyone: it names no file to read.
    if options.maximize or options.minimize:
        unwanted |= {"maximize", "minimize", "margin", "missing", "span", "label", "pick"}
    if options.weight or options.likelihood_ratio:
        unwanted |= {"weight", "likelihood_ratio"}
    if options.candidate is not None and options.candidate != defaults.get("candidate"):
        unwanted.add("baseline")
    implied = Options.of(**{key: value for key, value in defaults.items() if key not in unwanted})
    if implied.budget:  # Trials that stopped early have no verdict of a single look.
        given["sequential"] = True
    # A column that the user has given one job is not given another.
    jobs = (*(options.candidate or "").split(","), options.by, options.weight)
    taken = {fold(name) for name in jobs if name}
    measured = taken | set(map(fold, options.maximize + options.minimize))
    kept: dict[str, Any] = {
        key: tuple(name for name in getattr(implied, key) if fold(name) not in names)
        for key, names in (("task", taken), ("scenario", taken), ("conditions", measured))
    }
    return replace(implied, **(kept | given), given=options.given)
