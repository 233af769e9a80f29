"""Columns that come from files' paths, above all the one that names the candidates."""

import os
import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from pathlib import Path

from trialwise.errors import InputError
from trialwise.formulas import Names
from trialwise.options import Options
from trialwise.tables.gathering.members import Members

CANDIDATE, FILE = "candidate", "file"
SUFFIX = re.compile(r"(\.monitor)?\.[a-z][a-z0-9]*(\.gz)?$", re.I)
REPEAT = re.compile(r"(seed|run|rep|fold)[-_ =]?\d*", re.I)
SHARD = re.compile(r"(part|shard|chunk)[-_. ]?\d+\b|\d+\.monitor\.|0{5}|[0-9a-f-]{32}", re.I)


def path_columns(
    members: Members, options: Options, own: Names
) -> tuple[Options, list[dict[str, str]]]:
    """Each file's further columns, and the options with the candidate among them if need be."""
    columns = [dict(entry.fields) for entry in members.entries]
    candidate, names = _candidates(members, options, own)
    for values, name in zip(columns, names, strict=False):
        values[candidate or CANDIDATE] = name
    if len(columns) > 1 and members.are_files:
        routes = _relative([entry.item for entry in members.entries])
        for values, route in zip(columns, routes, strict=True):
            values.setdefault(FILE, "/".join(route))
    return replace(options, candidate=candidate), columns


def _candidates(members: Members, options: Options, own: Names) -> tuple[str | None, list[str]]:
    """The candidate column, and each file's value in it if the column is a new one."""
    entries, column = members.entries, options.candidate or CANDIDATE
    if any(entry.name is not None for entry in entries):
        if options.candidate and own.get(column):
            raise InputError(f"Both column {column!r} and NAME=PATH name candidates. Use one.")
        pairs = zip(entries, members.sources, strict=True)
        names = [entry.name or Path(source.name).stem for entry, source in pairs]
        return "given name" if own.get(column) else column, names
    if options.candidate or options.wide or len(entries) == 1:
        return options.candidate, []
    given = [*options.scenario, *options.cluster, *options.task, options.by or ""]
    roles = Names(",".join(given).split(","))
    for field in entries[0].fields:
        varies = len({entry.fields.get(field) for entry in entries}) > 1
        if varies and not roles.get(field) and not REPEAT.fullmatch(field):
            return field, []
    names = [] if own.get(column) else _from_paths(members, options, bool(roles.get(FILE)))
    return column if names or own.get(column) else None, names


def _from_paths(members: Members, options: Options, files_are_units: bool) -> list[str]:
    if not members.are_files:
        return []
    paths = [entry.rest or entry.item for entry in members.entries]
    if (members.one_system or files_are_units) and len({path.parent for path in paths}) == 1:
        return []
    names = name_candidates(paths, options.baseline)
    if files_are_units and len(set(names)) == len(names):
        return []
    if names and not members.defaults:
        members.notes.append(
            "Candidates are named after their files' paths. If a column names them, give "
            "--candidate; if the files are parts of one system's trials, give them as NAME=PATH."
        )
    if len(set(names)) < len(paths) and not (options.cluster or options.scenario):
        members.notes.append(
            "Trials from several files are pooled as independent. If each file is its own "
            "training seed, vehicle or session, give --cluster file."
        )
    return names


def name_candidates(paths: Sequence[Path], baseline: str | None) -> list[str]:
    """The part of each path that differs; nothing if they are numbered parts of one table.

    >>> name_candidates([Path("seed1/eval_ppo.csv"), Path("seed2/eval_dqn.csv")], None)
    ['ppo', 'dqn']
    """
    routes = _relative(paths)
    if len(set(routes)) == 1 or all(len(route) == 1 and SHARD.match(route[0]) for route in routes):
        return []
    routes = [(*route[:-1], SUFFIX.sub("", route[-1])) for route in routes]
    levels = [names for names in zip(*routes, strict=False) if len(set(names)) > 1]
    if not levels:
        return [path.name for path in paths]
    names = next((names for names in levels if not all(map(REPEAT.fullmatch, names))), levels[0])
    return list(names) if baseline in names else _trim(names)


def _relative(paths: Sequence[Path]) -> list[tuple[str, ...]]:
    """Each path below the deepest folder that holds them all. Links keep their own names."""
    full = [Path(os.path.normpath(path.absolute())).parts for path in paths]
    depth = _shared([parts[:-1] for parts in full])
    return [parts[depth:] for parts in full]


def _trim(names: Sequence[str]) -> list[str]:
    """Without the words that all begin or end with, as long as each still starts with a letter."""
    words = [re.split(r"(?<=[-_ ])|(?=[-_ ])", name) for name in names]
    start, end = _shared(words), _shared([parts[::-1] for parts in words])
    short = ["".join(parts[start : len(parts) - end]) for parts in words]
    return short if all(name[:1].isalpha() for name in short) else list(names)


def _shared(sequences: Sequence[Sequence[str]]) -> int:
    """How many items they all start with."""
    return len(list(takewhile(lambda items: len(set(items)) == 1, zip(*sequences, strict=False))))
