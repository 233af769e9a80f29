"""One side's table, which need not have every column that the other has."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import ColumnNames, columns_of
from trialwise.grammar import parse_condition, unknown_names
from trialwise.options import Options
from trialwise.tables.details import CONDITION
from trialwise.tables.table import Table, open_table

UNUSED: dict[str, Any] = {"weight": None, "cluster": (), "by": None}
"""The roles that one side may have alone, each as it is when not given."""


class OneSidedError(InputError):
    """Simulation and reality have nothing in common."""


@dataclass(frozen=True)
class Side:
    """The simulated or the real trials, as read."""

    table: Table
    lacks: tuple[str, ...] = ()
    """The roles for which it has no column, or only an empty one."""
    unfiltered: tuple[str, ...] = ()
    """The filters whose columns it has not."""

    def part(self, experiment: str | None) -> "Side":
        """The part that `by` calls `experiment`; with None or without that column, the whole."""
        if experiment is None or "by" in self.lacks:
            return self
        if experiment not in (parts := self.table.split()):
            raise OneSidedError(f"No trial has the {self.table.options.by} {experiment!r}.")
        return replace(self, table=parts[experiment])

    def rows(self) -> pl.DataFrame:
        """`Table.rows`, with the conditions."""
        details = self.table.trials.details
        assert details is not None
        names = [CONDITION + name for name in self.table.options.conditions]
        return self.table.rows().with_columns(map(details.get_column, names))


def read(source: Any, options: Options) -> Side:
    table = open_table(source, options, may_stream=False)
    if not options.conditions:  # A run's own are for its failure search.
        table = replace(table, options=replace(table.options, conditions=()))
    return Side(table)


def read_lacking(source: Any, options: Options, marker: Sequence[str] = ()) -> Side:
    """The same, without the roles and filters whose columns have no value at all.

    A gap in a role is still refused. `marker` is the filter that picks this side's rows.
    """
    named = {role: getattr(options, role) for role in UNUSED}
    roles = {role: ",".join(v) if role == "cluster" else v for role, v in named.items() if v}
    try:
        return read(source, replace(options, where=(*options.where, *marker)))
    except InputError:
        if not (roles or options.where):
            raise
        bare = replace(options, where=tuple(marker), conditions=(), **UNUSED)
        known = ColumnNames(open_table(source, bare).columns)
        by_role = {role: _columns_in(known, text) for role, text in roles.items()}
        by_filter = {text: _filtered_by(text, known) for text in options.where}
        wanted = {n for names in (*by_role.values(), *by_filter.values()) for n in names}
        present = tuple(name for name in known.all if name in wanted)
        cells = open_table(source, replace(bare, conditions=present)).trials.details
        assert cells is not None
        filled = {name for name in present if cells[CONDITION + name].count()}
        lacks = tuple(role for role, names in by_role.items() if filled.isdisjoint(names))
        unfiltered = tuple(text for text, names in by_filter.items() if filled.isdisjoint(names))
        for text, names in by_filter.items():
            if text not in unfiltered and (absent := [n for n in names if n not in filled]):
                raise InputError(
                    f"The filter {text!r} names {absent[0]!r}, which has no value here, beside "
                    "columns that have. Check the name, or give each part as a filter of its own."
                ) from None
        if not (lacks or unfiltered):
            raise
    where = tuple(text for text in options.where if text not in unfiltered)
    fewer = replace(options, where=(*where, *marker), **{role: UNUSED[role] for role in lacks})
    return Side(read(source, fewer).table, lacks, unfiltered)


def _columns_in(known: ColumnNames, text: str) -> list[str]:
    return list(filter(None, map(known.get, {text, *text.split(",")})))


def _filtered_by(text: str, known: ColumnNames) -> list[str]:
    names = ColumnNames([*known.all, *unknown_names([text], [], known.all)])
    return list(columns_of(parse_condition(text, names)))


def together(sides: dict[str, Side]) -> pl.DataFrame:
    """The rows of both sides. A side without clusters has its scenarios or trials as such."""
    sim, real = (side.rows().with_columns(side=pl.lit(name)) for name, side in sides.items())
    spellings = zip(*(side.table.options.conditions for side in sides.values()), strict=True)
    for name, other in spellings:
        real = real.rename({CONDITION + other: CONDITION + name})
        _check_alike(name, sim[CONDITION + name], real[CONDITION + name])
    rows = pl.concat([sim, real], how="diagonal")
    if "cluster" not in rows.columns:
        return rows
    unit = pl.col("scenario") if "scenario" in rows.columns else pl.int_range(pl.len())
    return rows.with_columns(pl.col("cluster").fill_null(pl.format("{}\n{}", "side", unit)))


def _check_alike(name: str, sim: pl.Series, real: pl.Series) -> None:
    def holds(cells: pl.Series) -> str:
        if not cells.count():
            return "nothing"
        if cells.dtype != pl.String:
            return "numbers" if cells.dtype.is_numeric() else "dates"
        words = cells.filter(cells.cast(pl.Float64, strict=False).is_null()).drop_nulls()
        return "text" + f", such as {words.first()!r}," * bool(len(words))

    if sim.dtype != real.dtype or bool(sim.count()) != bool(real.count()):
        raise InputError(
            f"The condition {name!r} holds {holds(sim)} in the simulated trials and {holds(real)} "
            "in the real ones. Write it alike on both sides, or leave it out."
        )
