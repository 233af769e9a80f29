"""Simulated and real trials in one frame, however they were given."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError, suggest
from trialwise.formulas import ColumnNames
from trialwise.grammar import EVERY_TRIAL, parse_condition
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.study.fidelity.side import (
    UNUSED,
    OneSidedError,
    Side,
    read,
    read_lacking,
    together,
)
from trialwise.tables.listing import NoMetricError
from trialwise.tables.table import Table

SIDES = {"sim": "simulated", "real": "real"}
# A column is a probability, or a rate, only if it is one on both sides.
_COMMON_KIND = {frozenset({"probability", "mean"}): "mean", frozenset({"rate", "ratio"}): "ratio"}


@dataclass(frozen=True)
class Sides:
    """`Table.rows` of both sides, told apart by a column `side`."""

    rows: pl.DataFrame
    measures: tuple[Measure, ...]
    options: Options
    tables: dict[str, Table]
    """By the side that each holds, or by "" for one that holds both."""
    given: dict[str, Any] = field(default_factory=dict)
    """What the user asked for, where the table was asked for something else."""
    caveats: tuple[str, ...] = ()
    tasks_are_scenarios: bool = False
    """Whether the column `scenario` was made from the tasks, for single scores."""


@dataclass(frozen=True)
class Sources:
    """The tables, each read once, and how to make `Sides` of them or of one experiment's parts."""

    read: dict[str, Side]
    """By the side that each holds, or by "" for one that holds both."""
    join: Callable[[dict[str, Side]], Sides]
    undirected: tuple[str, ...] = ()
    """Metrics that were read as to be minimized, though neither way is better."""

    def experiments(self) -> list[str]:
        """The values of `by` on either side."""
        split = (side.table.split() for side in self.read.values() if "by" not in side.lacks)
        return list(dict.fromkeys(name for parts in split for name in parts))

    def sides(self, experiment: str | None = None) -> Sides:
        parts = {}
        for name, side in self.read.items():
            with _naming_side(name):
                parts[name] = side.part(experiment)
        sides = self.join(parts)
        if sides.measures[0].text == EVERY_TRIAL:
            options, given = replace(sides.options, maximize=()), sides.given | {"maximize": None}
            sides = replace(sides, measures=(), options=options, given=given)
        if self.undirected:
            plain = [
                replace(m, maximize=None) if m.text in self.undirected else m
                for m in sides.measures
            ]
            lower = [text for text in sides.options.minimize if text not in self.undirected]
            sides = replace(sides, measures=tuple(plain), given=sides.given | {"minimize": lower})
        return _with_lone_tasks_as_scenarios(sides)


def read_sources(sim: Any, real: Any, columns: Sequence[str] | None, options: Options) -> Sources:
    """From two tables, from a condition that marks the real rows of one, or from two columns."""
    if (real is None) == (columns is None):
        raise InputError(
            "Say in one way which trials are real: a second table, a condition such as "
            '`real="domain == real"`, or two columns, as in `columns=("sim_score", "real_score")`.'
        )
    if options.conditions and columns is not None:
        raise InputError("With `columns`, both sides are the same rows. Leave out `conditions`.")
    if options.conditions and not options.maximize + options.minimize:
        options = replace(options, maximize=(EVERY_TRIAL,))
    if columns is None and not _is_condition(real):
        return Sources(_read_each((sim, real), _for_each_side(options)), _joined)
    if options.exposure is not None:
        raise InputError("With `exposure`, give the simulated and the real events as two tables.")
    if columns is None:
        return _read_marked(sim, real, options)
    if isinstance(columns, str) or len(set(columns)) != 2 or options.maximize + options.minimize:
        raise InputError(
            "`columns` takes two metrics, the simulated and then the real one, in place of "
            "`maximize` and `minimize`."
        )
    both = read(sim, replace(options, maximize=tuple(columns), given=options.given | {"columns"}))
    return Sources({"": both}, partial(_from_columns, columns))


def _is_condition(real: Any) -> bool:
    """A comparison, or the bare name of a true-or-false column; but no path, nor NAME=PATH."""
    looks_so = isinstance(real, str) and re.search(r"[=!]=|[<>]|^(\w+ *= *)?\w+$", real)
    return bool(looks_so) and not Path(real.rpartition("=")[2] or real).exists()


def _for_each_side(options: Options) -> list[Options]:
    """One table of exposure is that of the real events; two are one for each side."""
    given = options.exposure if isinstance(options.exposure, list | tuple) else [options.exposure]
    if len(given) > len(SIDES):
        raise InputError("`exposure` takes the real side's table, or the simulated and the real.")
    return [replace(options, exposure=table) for table in [None, None, *given][-2:]]


def _read_each(
    sources: Sequence[Any], options: Sequence[Options], condition: str | None = None
) -> dict[str, Side]:
    """`condition` marks the real rows, if both sources are one table."""
    sides, markers = {}, ([f"not ({condition})"], [condition]) if condition else ([], [])
    for side, source, own, marker in zip(SIDES, sources, options, markers, strict=True):
        with _naming_side(side):
            sides[side] = read_lacking(source, own, marker)
    known = [column for side in sides.values() for column in side.table.columns]
    for role in sorted(set(sides["sim"].lacks) & set(sides["real"].lacks)):
        name = options[0].cluster[0] if role == "cluster" else getattr(options[0], role)
        what = "a value of `by`" if role == "by" else f"a {role}"
        raise InputError(f"Neither side has {what} in {name!r}. {suggest(name, known)}")
    for text in sorted(set(sides["sim"].unfiltered) & set(sides["real"].unfiltered)):
        parse_condition(text, ColumnNames(known))  # An unknown column raises here.
        raise InputError(f"Neither side has a value to test {text!r} on. Check the filter.")
    return sides


def _joined(each: dict[str, Side]) -> Sides:
    sim, real = (side.table for side in each.values())
    if _layout(sim) != _layout(real):
        raise InputError(
            "The two sides come with different default metrics or roles. Name them with "
            "`maximize`, `minimize` and `scenario`."
        )
    measures = tuple(_common(a, b) for a, b in zip(sim.measures, real.measures, strict=True))
    roles = {role: getattr(sim.options, role) or getattr(real.options, role) for role in UNUSED}
    counts_as = {"weight": "count alike", "cluster": "count as independent"}
    caveats = tuple(
        f"The {SIDES[name]} trials have no {role}s, so they {counts_as[role]}. If they should "
        "have, give the column one name on both sides."
        for name, side in each.items()
        for role in side.lacks
        if role in counts_as
    )
    caveats += tuple(
        f"The {SIDES[name]} trials have no value to test {text!r} on, so all of them are kept."
        for name, side in each.items()
        for text in side.unfiltered
    )
    tables = {name: side.table for name, side in each.items()}
    return Sides(together(each), measures, replace(sim.options, **roles), tables, {}, caveats)


def _layout(table: Table) -> tuple[int, bool]:
    return len(table.measures), bool(table.options.scenario)


def _read_marked(source: Any, condition: str, options: Options) -> Sources:
    """One table with the condition as its last metric; read twice if a side lacks a column."""
    if not options.maximize + options.minimize:
        options = read(source, options).table.options  # Its default metrics, or its columns
    options = replace(options, minimize=(*options.minimize, condition))
    try:
        tables = {"": read(source, options)}
        may_differ = bool(options.where) and _is_one_sided(tables[""].table)
    except InputError:
        if not (
            may_differ := bool(options.weight or options.cluster or options.by or options.where)
        ):
            raise
    if may_differ:
        tables = _read_each((source, source), (options, options), condition)
    return Sources(tables, partial(_from_condition, condition, options.where))


def _is_one_sided(marked: Table) -> bool:
    parts = marked.split().values() if marked.options.by else [marked]
    marks = np.concatenate([part.trials.outcomes[-1].y for part in parts])
    return not ((marks == 0).any() and (marks == 1).any())


def _from_condition(condition: str, where: Sequence[str], each: dict[str, Side]) -> Sides:
    if "" in each:
        table = each[""].table
        marked = Sides(each[""].rows(), table.measures, table.options, {"": table})
    else:
        marked = replace(_joined(each), given={"where": list(where)})
    *measures, marker = marked.measures
    if marker.kind != "probability" or not measures:
        raise InputError(f"`real` is {condition!r}, but must be a condition that is not a metric.")
    rows, is_real = marked.rows, pl.col(f"y{len(measures)}")
    side = pl.when(is_real > 0).then(pl.lit("real")).when(is_real == 0).then(pl.lit("sim"))
    kept = rows.with_columns(side=side).drop_nulls("side")
    if kept["side"].n_unique() < 2:
        some = "every" if "real" in kept["side"] else "no"
        raise OneSidedError(
            f"{condition!r} holds for {some} row, so there is nothing to compare. "
            "Give a condition that holds for the real trials alone."
        )
    caveats = [
        f"Trials that are absent, or do not say whether {condition}, are on neither side and are "
        f"not compared: {rows.height - kept.height:,} of them. Run them, or fill in the column."
    ]
    options = replace(marked.options, minimize=marked.options.minimize[:-1])
    given = marked.given | {"minimize": list(options.minimize), "real": condition}
    unknown = tuple(caveats if kept.height < rows.height else ())
    return Sides(kept, tuple(measures), options, marked.tables, given, marked.caveats + unknown)


def _from_columns(columns: Sequence[str], each: dict[str, Side]) -> Sides:
    """A row holds both results of one test case, so it pairs them."""
    table = each[""].table
    rows = table.rows()
    if "scenario" not in rows.columns and rows.select("candidate", "task").is_duplicated().any():
        rows = rows.with_columns(scenario=pl.format("row {}", pl.int_range(1, pl.len() + 1)))
    # Most cases may be only simulated, but a real result that the simulator lacks is missing.
    kept = pl.col("y0").is_not_null() | pl.col("y1").is_not_null(), pl.col("y1").is_not_null()
    parts = [
        rows.filter(kept[index]).with_columns(
            y0=f"y{index}", x0=f"x{index}", empty0=f"empty{index}", side=pl.lit(side)
        )
        for index, side in enumerate(SIDES)
    ]
    measure = replace(_common(*table.measures[::-1]), maximize=None)
    tolerances = table.options.margin.values()  # under the name of either column
    margin = {measure.text: min(tolerances)} if tolerances else {}
    given = {"maximize": None, "columns": list(columns)}
    options = replace(table.options, margin=margin)
    return Sides(pl.concat(parts), (measure,), options, {"": table}, given)


def _common(a: Measure, b: Measure) -> Measure:
    kind: Any = a.kind if a.kind == b.kind else _COMMON_KIND.get(frozenset({a.kind, b.kind}))
    if kind is None:
        raise InputError(
            f"{a.text!r} is a {a.kind} but {b.text!r} is a {b.kind}. Measure both sides alike."
        )
    return replace(a, kind=kind, per_outcome=a.per_outcome or b.per_outcome)


def _with_lone_tasks_as_scenarios(sides: Sides) -> Sides:
    """With one score for most, tasks are the units, and remain so when candidates are pooled."""
    rows = sides.rows
    has_units = "scenario" in rows.columns or "cluster" in rows.columns
    counts = [m.shows_own_error(rows[f"x{i}"].to_numpy()) for i, m in enumerate(sides.measures)]
    if has_units or rows["task"].n_unique() == 1 or (counts and all(counts)):
        return sides
    repeats = rows.group_by("side", "candidate", "task").len()
    if repeats.select(pl.col("len").median().over("side", "candidate").max()).item() > 1:
        return sides
    return replace(sides, rows=rows.with_columns(scenario="task"), tasks_are_scenarios=True)


@contextmanager
def _naming_side(side: str) -> Iterator[None]:
    """Makes an error say in which side's trials it arose."""
    try:
        yield
    except NoMetricError:
        raise
    except InputError as error:
        if side not in SIDES:
            raise
        kind = OneSidedError if isinstance(error, OneSidedError) else InputError
        raise kind(f"In the {SIDES[side]} trials: {error}") from error
