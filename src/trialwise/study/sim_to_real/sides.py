"""Simulated and real trials in one frame, however they were given."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.metrics import Measure
from trialwise.options import Options
from trialwise.tables.table import Table, open_table

SIDES = {"sim": "simulated", "real": "real"}
# A column is a probability, or a rate, only if it is one on both sides.
_LOOSER = {frozenset({"probability", "mean"}): "mean", frozenset({"rate", "ratio"}): "ratio"}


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


def read_sides(sim: Any, real: Any, columns: Sequence[str] | None, options: Options) -> Sides:
    """From two tables, from a condition that marks the real rows of one, or from two columns."""
    if (real is None) == (columns is None):
        raise InputError(
            "Say in one way which trials are real: a second table, a condition such as "
            '--real "domain == real", or two columns, as in --columns sim_score real_score.'
        )
    if columns is not None:
        sides = _from_columns(sim, columns, options)
    elif _is_condition(real):
        sides = _from_condition(sim, real, options)
    else:
        sides = _from_tables(sim, real, options)
    return replace(sides, rows=_with_lone_tasks_as_scenarios(sides.rows))


def _is_condition(real: Any) -> bool:
    """A comparison, or the bare name of a true-or-false column."""
    looks_so = isinstance(real, str) and re.search(r"[=!]=|[<>]|^\w+$", real)
    return bool(looks_so) and not Path(real).exists()


def _from_tables(sim: Any, real: Any, options: Options) -> Sides:
    tables, parts, measured = {}, [], []
    for side, source in zip(SIDES, (sim, real), strict=True):
        with _blaming(side):
            tables[side] = table = open_table(source, options)
            measured.append(table.measures)
            parts.append(table.rows().with_columns(side=pl.lit(side)))
    if parts[0].columns != parts[1].columns:
        raise InputError(
            "The two sides come with different default metrics or roles. Name them with "
            "--maximize, --minimize and --scenario."
        )
    measures = tuple(_common(a, b) for a, b in zip(*measured, strict=True))
    return Sides(pl.concat(parts), measures, tables["sim"].options, tables)


def _from_condition(source: Any, condition: str, options: Options) -> Sides:
    if not options.maximize + options.minimize:
        options = open_table(source, options).options  # its default metrics, or the list of columns
    table = open_table(source, replace(options, minimize=(*options.minimize, condition)))
    *measures, marker = table.measures
    if marker.kind != "probability" or not measures:
        raise InputError(f"`real` is {condition!r}, but must be a condition that is not a metric.")
    rows, is_real = table.rows(), pl.col(f"y{len(measures)}")
    side = pl.when(is_real > 0).then(pl.lit("real")).when(is_real == 0).then(pl.lit("sim"))
    kept = rows.with_columns(side=side).drop_nulls("side")
    if kept["side"].n_unique() < 2:
        some = "every" if "real" in kept["side"] else "no"
        raise InputError(
            f"{condition!r} holds for {some} row, so there is nothing to compare. "
            "Give a condition that holds for the real trials alone."
        )
    caveats = [
        f"Trials that are absent, or do not say whether {condition}, are on neither side and are "
        f"not compared: {rows.height - kept.height:,} of them. Run them, or fill in the column."
    ]
    options = replace(table.options, minimize=table.options.minimize[:-1])
    given = {"minimize": list(options.minimize), "real": condition}
    unknown = tuple(caveats if kept.height < rows.height else ())
    return Sides(kept, tuple(measures), options, {"": table}, given, unknown)


def _from_columns(source: Any, columns: Sequence[str], options: Options) -> Sides:
    """A row holds both results of one test case, so it pairs them."""
    if isinstance(columns, str) or len(set(columns)) != 2 or options.maximize + options.minimize:
        raise InputError(
            "`columns` takes two metrics, the simulated and then the real one, in place of "
            "--maximize and --minimize."
        )
    table = open_table(source, replace(options, maximize=tuple(columns)))
    rows = table.rows()
    if "scenario" not in rows.columns and rows.select("candidate", "task").is_duplicated().any():
        rows = rows.with_columns(scenario=pl.format("row {}", pl.int_range(1, pl.len() + 1)))
    parts = [
        rows.with_columns(y0=f"y{index}", x0=f"x{index}", side=pl.lit(side)).drop_nulls("y0")
        for index, side in enumerate(SIDES)
    ]
    measure = replace(_common(*table.measures[::-1]), maximize=None)
    tolerances = table.options.margin.values()  # under the name of either column
    margin = {measure.text: min(tolerances)} if tolerances else {}
    given = {"maximize": None, "columns": list(columns)}
    options = replace(table.options, margin=margin)
    return Sides(pl.concat(parts), (measure,), options, {"": table}, given)


def _common(a: Measure, b: Measure) -> Measure:
    kind: Any = a.kind if a.kind == b.kind else _LOOSER.get(frozenset({a.kind, b.kind}))
    if kind is None:
        raise InputError(
            f"{a.text!r} is a {a.kind} but {b.text!r} is a {b.kind}. Measure both sides alike."
        )
    return replace(a, kind=kind)


def _with_lone_tasks_as_scenarios(rows: pl.DataFrame) -> pl.DataFrame:
    """With one row for each, tasks are the units, and remain so when candidates are pooled."""
    has_units = "scenario" in rows.columns or "cluster" in rows.columns
    if has_units or rows["task"].n_unique() == 1:
        return rows
    repeated = rows.select(pl.len().over("side", "candidate", "task").max()).item() > 1
    return rows if repeated else rows.with_columns(scenario="task")


@contextmanager
def _blaming(side: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"In the {SIDES[side]} trials: {error}") from error
