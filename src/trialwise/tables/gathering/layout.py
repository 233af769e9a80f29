"""What the paths of a table's files say: which parts are candidates, seeds, tasks or dates."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import zip_longest
from pathlib import Path

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames
from trialwise.options import Options
from trialwise.tables.gathering.facets import (
    ROLE_OF_KIND,
    facets_of,
    is_date,
    kind_of_field,
    shared_start,
    trim,
)
from trialwise.tables.gathering.members import Members
from trialwise.tables.read.text import COMPRESSED
from trialwise.words import listing

CANDIDATE, FILE = "candidate", "file"
_SUFFIX = re.compile(rf"((?<!^\d)(?<!^\d\d)\.monitor)?\.[a-z][a-z0-9]*(\.({COMPRESSED}))?$", re.I)
_MANY_FILES = 20
"""More numbered files of one row each are trials, not candidates."""
Values = Sequence[str]
"""One for each file."""


@dataclass
class Layout:
    options: Options
    """With the roles that the paths imply."""
    columns: dict[str, Values] = field(default_factory=dict)
    roles: list[str] = field(default_factory=list)
    """What was taken for what, in words."""


def lay_out(members: Members, options: Options, own: ColumnNames) -> Layout:
    """Columns from the files' paths. Whatever differs among them gets a role, or is announced."""
    return _Reader(members, options, own).read()


class _Reader:
    def __init__(self, members: Members, options: Options, own: ColumnNames) -> None:
        self._members, self._entries, self._own = members, members.entries, own
        self._layout = Layout(options)
        given = (*options.scenario, *options.cluster, *options.task, options.by, options.candidate)
        self._busy = ColumnNames(",".join(filter(None, given)).split(","))
        self._needs_candidate = options.leaves_open("candidate") and not options.wide
        self._is_one_row_each = all(source.height == 1 for source in members.sources)
        self._kinds: dict[str, str] = {}
        """The kind of each column that waits for a role."""

    def read(self) -> Layout:
        entries, columns = self._entries, self._layout.columns
        for name in dict.fromkeys(name for entry in entries for name in entry.fields):
            columns[name] = [entry.fields.get(name, "") for entry in entries]
        fields = [name for name in columns if _varies(columns[name]) and not self._busy.get(name)]
        if any(entry.name is not None for entry in entries):
            self._take_given_names()
        elif len(entries) > 1 and self._own.get(CANDIDATE) and not fields and self._needs_candidate:
            self._name_candidates(CANDIDATE)
        for name in fields:
            kind = kind_of_field(name) or ("date" if all(map(is_date, columns[name])) else None)
            if self._needs_candidate and (kind is None or self._holds_baseline(columns[name])):
                self._name_candidates(name)
            else:
                self._kinds[name] = kind or "other"
        if len(entries) > 1 and self._members.are_files:
            columns.setdefault(FILE, ["/".join(r) for r in _routes([e.item for e in entries])])
            self._read_levels()
        for name, kind in self._kinds.items():
            self._give_role(name, kind)
        return self._layout

    def _take_given_names(self) -> None:
        column = self._layout.options.candidate or CANDIDATE
        if self._layout.options.candidate and self._own.get(column) and not self._members.runs:
            raise InputError(f"Both column {column!r} and NAME=PATH name candidates. Use one.")
        column = "given name" if self._own.get(column) else column
        pairs = zip(self._entries, self._members.sources, strict=True)
        self._layout.columns[column] = [e.name or Path(source.name).stem for e, source in pairs]
        if any(len(run.manifest.candidates) > 1 for run in self._members.runs):
            column += f",{self._layout.options.candidate}"
        self._layout.options = replace(self._layout.options, candidate=column)
        self._needs_candidate = False

    def _read_levels(self) -> None:
        """The parts of the paths that no field stands for, from the top folder down."""
        routes = _routes([e.run_path or e.rest or e.item for e in self._entries])
        routes = [(*route[:-1], _SUFFIX.sub("", route[-1]) or route[-1]) for route in routes]
        levels: list[Values] = list(zip_longest(*routes, fillvalue=""))
        names: dict[int, Values] = {}
        for depth, parts in enumerate(levels):
            if not _varies(parts):
                continue
            if self._needs_candidate and self._holds_baseline(parts):
                self._name_candidates(CANDIDATE, parts)
            elif _varies(left := self._take_facets(parts, is_last=depth == len(levels) - 1)):
                names[depth] = left
        if self._needs_candidate and not names:
            self._fall_back_on_environments()
        inferred = None
        for depth, left in sorted(names.items(), key=lambda item: _are_numbers(item[1])):
            if self._is_settled(left, is_last=depth == len(levels) - 1):
                continue
            if not self._needs_candidate and (kind := _kind_beside_candidates(left)):
                self._add_facet(kind, left)
            elif self._needs_candidate and all(left) and not _are_numbers(left):
                self._name_candidates(CANDIDATE, trim(left))
                inferred = depth
            elif self._needs_candidate or inferred is not None:
                raise self._doubt(levels, inferred, depth)
            else:
                self._announce(left, "parts of one table")

    def _take_facets(self, parts: Values, is_last: bool) -> Values:
        """Make columns of the recognised pieces at one level, and give the rest of its names."""
        found = [facets_of(part) for part in parts]
        environments = {facets.get("env") for facets, _ in found}
        families = {env and env.partition("-v")[0] for env in environments}
        if None in environments or len(families) < min(len(environments), 2):
            found = [facets_of(part, with_env=False) for part in parts]  # Model-v1, Model-v2
        for kind in dict.fromkeys(kind for facets, _ in found for kind in facets):
            values = [facets.get(kind, "none") for facets, _ in found]
            if kind != "shard" and _varies(values):
                self._add_facet(kind, values)
        return [name for _, name in found]

    def _add_facet(self, kind: str, values: Values) -> None:
        columns = self._layout.columns
        name = f"{kind} in path" if self._own.get(kind) else kind
        if name in columns:  # As in a folder for the day with one for the time inside it.
            values = [f"{a} {b}" for a, b in zip(columns[name], values, strict=True)]
        columns[name] = values
        if not self._busy.get(name):
            self._kinds[name] = kind

    def _fall_back_on_environments(self) -> None:
        """Plain files that differ in nothing but names like Alpha-v1 are candidates after all."""
        values = self._layout.columns.get("env", ())
        if "env" in self._kinds and not self._members.natives and "-v" in values[0]:
            del self._kinds["env"]
            self._name_candidates(CANDIDATE, self._layout.columns.pop("env"))

    def _is_settled(self, names: Values, is_last: bool) -> bool:
        """Whether a level says nothing new, or merely numbers the pieces of one table."""
        candidates = self._candidates
        known = any(candidates)
        if known and not _varies_within(names, candidates):
            return True
        if self._busy.get(FILE) and (known or len(set(names)) == len(names)):
            return True
        is_numbered = len({re.sub(r"\d+", "", name) for name in names}) == 1
        is_padded = _are_numbers(names) and any(re.match(r"0\d\d", name) for name in names)
        are_trials = self._is_one_row_each and (known or len(set(names)) > _MANY_FILES)
        are_trials |= self._is_one_row_each and _kind_beside_candidates(names) == "seed"
        if (is_numbered and are_trials) or (is_padded and is_last):
            return True
        groups = candidates if known else [str(entry.item.parent) for entry in self._entries]
        if _are_numbers(names) and not known:
            groups = [""] * len(names)
        may_divide = is_last or known or _are_numbers(names)
        return may_divide and _varies_within(names, groups) and self._members.divide(groups)

    def _name_candidates(self, column: str, values: Values = ()) -> None:
        self._layout.options = replace(self._layout.options, candidate=column)
        self._needs_candidate = False
        if values:
            self._layout.columns[column] = values
            self._announce(values, "candidates")
        else:
            self._layout.roles.append(f"{column} as candidate")

    def _give_role(self, name: str, kind: str) -> None:
        options, values, role = (
            self._layout.options,
            self._layout.columns[name],
            ROLE_OF_KIND.get(kind),
        )
        is_implied = role in self._members.defaults and kind != "seed"
        if is_implied or (role == "cluster" and self._is_one_row_each and self._tells_apart(name)):
            return
        if role and options.leaves_open(role) and not (role == "cluster" and self._busy.get(FILE)):
            is_episode = kind == "episode"  # Episodes of one number have nothing in common.
            self._layout.options = replace(options, **{role: (FILE if is_episode else name,)})  # type: ignore[arg-type]
            self._layout.roles.append(f"{'each file' if is_episode else name} as {role}")
        elif not self._busy.get(FILE) and _varies_within(values, self._candidates):
            self._announce(
                [f"{name} {v}" if kind != "date" and v.isdecimal() else v for v in values],
                "parts of one table",
            )

    def _tells_apart(self, name: str) -> bool:
        """Whether no value of the column repeats within a candidate."""
        pairs = set(zip(self._candidates, self._layout.columns[name], strict=True))
        return len(pairs) == len(self._entries)

    @property
    def _candidates(self) -> Values:
        """Each file's candidate, as far as its path says."""
        names = (self._layout.options.candidate or "").split(",")
        known = [self._layout.columns[name] for name in names if name in self._layout.columns]
        return list(map("\n".join, zip(*known, strict=True))) or [""] * len(self._entries)

    def _announce(self, values: Values, meaning: str) -> None:
        names = sorted({value or "the rest" for value in values})
        self._layout.roles.append(f"{listing(names, most=3)} in the paths as {meaning}")

    def _holds_baseline(self, values: Values) -> bool:
        return self._layout.options.baseline in values

    def _doubt(self, levels: list[Values], candidate: int | None, doubted: int) -> InputError:
        paths = [entry.item for entry in self._entries]
        deepest = max(range(len(paths)), key=lambda i: len(paths[i].parts))
        parts = list(paths[deepest].parts)
        start = len(parts) - len(levels)
        for depth, values in enumerate(levels):
            name = {
                doubted: "{candidate}" if candidate is None else "{task}",
                candidate: "{candidate}",
            }
            if _varies(values):
                suffix = _SUFFIX.search(parts[-1]) if depth == len(levels) - 1 else None
                parts[start + depth] = name.get(depth, "*") + (suffix[0] if suffix else "")
        shown = listing(sorted({repr(value) for value in levels[doubted] if value}), most=3)
        return InputError(
            f"The paths differ in {shown}, and nothing says what those are. Type a pattern that "
            f'does, in quotes, such as "{Path(*parts)}". A field may be {{candidate}}, {{task}}, '
            "{scenario} or {seed}, or {part} for pieces of one table. Or name fewer files."
        )


def _varies(values: Values) -> bool:
    return len(set(values)) > 1


def _varies_within(values: Values, groups: Values) -> bool:
    return len(set(zip(values, groups, strict=True))) > len(set(groups))


def _are_numbers(values: Values) -> bool:
    return all(value.isdecimal() for value in values)


def _kind_beside_candidates(names: Values) -> str | None:
    """What names are that could pass for candidates, if they were the only ones."""
    if all(re.fullmatch(r"s?\d+", name) for name in names):
        return None if all(name.endswith("000") for name in names) else "seed"  # Or checkpoints.
    families = {re.sub(r"-v\d+$", "", name) for name in names}
    return "env" if len(families) > 1 and not families & set(names) else None


def _routes(paths: Sequence[Path]) -> list[tuple[str, ...]]:
    """Each path below the deepest folder that holds them all. Links keep their own names."""
    full = [os.path.abspath(path).split(os.sep) for path in paths]  # noqa: PTH100, PTH206
    depth = shared_start([parts[:-1] for parts in full])
    return [tuple(parts[depth:]) for parts in full]
