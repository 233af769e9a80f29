"""One side's table, which need not have the other side's weights or clusters."""

from dataclasses import dataclass, replace
from typing import Any

import polars as pl

from trialwise.errors import InputError
from trialwise.formulas import Names
from trialwise.options import Options
from trialwise.tables.details import CONDITION
from trialwise.tables.table import Table, open_table

UNUSED: dict[str, Any] = {"weight": None, "cluster": ()}
"""The roles that one side may have alone, each as it is when not given."""


class OneSidedError(InputError):
    """Simulation and reality have nothing in common."""


@dataclass(frozen=True)
class Side:
    table: Table
    lacks: tuple[str, ...] = ()
    """The roles for which it has no column, or only an empty one."""

    def part(self, experiment: str | None) -> "Side":
        """The part that `by` calls `experiment`; with None, the whole."""
        if experiment is None:
            return self
        if experiment not in (parts := self.table.split()):
            raise OneSidedError(f"No trial has the {self.table.options.by} {experiment!r}.")
        return replace(self, table=parts[experiment])


def read(source: Any, options: Options) -> Side:
    return Side(open_table(source, options, may_stream=False))


def read_lacking(source: Any, options: Options) -> Side:
    """The same, without a role that has no value at all. A gap in one is still refused."""
    roles = {"weight": options.weight, "cluster": ",".join(options.cluster)}
    try:
        return read(source, options)
    except InputError:
        if not any(roles.values()):
            raise
        bare = replace(options, by=None, **UNUSED)
        known = Names(open_table(source, bare).columns)
        named = {role: _columns_in(known, text) for role, text in roles.items() if text}
        wanted = tuple(name for names in named.values() for name in names)
        cells = open_table(source, replace(bare, conditions=wanted)).trials.details
        assert cells is not None
        lacks = tuple(r for r in named if not any(cells[CONDITION + n].count() for n in named[r]))
        if not lacks:
            raise
    fewer = replace(options, **{role: UNUSED[role] for role in lacks})
    return replace(read(source, fewer), lacks=lacks)


def _columns_in(known: Names, text: str) -> list[str]:
    return list(filter(None, map(known.get, {text, *text.split(",")})))


def together(sides: dict[str, Side]) -> pl.DataFrame:
    """The rows of both. Where only one has clusters, the other's scenarios or trials are its."""
    parts = [side.table.rows().with_columns(side=pl.lit(name)) for name, side in sides.items()]
    rows = pl.concat(parts, how="diagonal")
    if "cluster" not in rows.columns:
        return rows
    unit = pl.col("scenario") if "scenario" in rows.columns else pl.int_range(pl.len())
    return rows.with_columns(pl.col("cluster").fill_null(pl.format("{}\n{}", "side", unit)))
