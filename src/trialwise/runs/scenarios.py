"""Scenarios: from what users give to a table, and from that to a simulator's arguments."""

import os
from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from itertools import pairwise
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from trialwise.errors import InputError
from trialwise.tables.read.frames import as_polars
from trialwise.tables.run_folder import Manifest

FORMS = "Give a count, a list of seeds, or a table with a row for each scenario."


class Calls:
    """A run's scenarios, cut into calls of the simulator: one for each row, or for each batch."""

    def __init__(self, scenarios: pl.DataFrame, manifest: Manifest) -> None:
        self._table = pl.DataFrame([c for c in scenarios if c.name not in manifest.hidden])
        self.batched = manifest.batch is not None
        self.largest = manifest.batch or 1
        count = len(scenarios)
        self.edges: Sequence[int] = (
            [*manifest.batch_starts, count] if self.batched else range(count + 1)
        )
        """The position of each call's first scenario, and the end of the last."""

    def covering(self, start: int, stop: int) -> tuple[int, int]:
        """The range of calls that holds this range of positions."""
        return bisect_right(self.edges, start) - 1, bisect_left(self.edges, stop)

    def whole(self, start: int, stop: int) -> tuple[int, int]:
        """This range of positions, widened to whole calls."""
        first, last = self.covering(start, stop)
        return self.edges[first], self.edges[last]

    def between(self, first: int, last: int) -> list[tuple[str, Any]]:
        """Each call's label and scenario, which is its bare label if it has no other column."""
        start = self.edges[first]
        table = self._table.slice(start, self.edges[last] - start)
        if self.batched:
            columns = {column.name: column.to_numpy() for column in table}
            rows = [
                {name: column[a - start : b - start] for name, column in columns.items()}
                for a, b in pairwise(self.edges[first : last + 1])
            ]
            labels = [row["scenario"][0] for row in rows]
        else:
            rows = table.to_dicts()
            labels = [row["scenario"] for row in rows]
        scenarios = rows if table.width > 1 else [row["scenario"] for row in rows]
        return list(zip(map(str, labels), scenarios, strict=True))


def spans_of(positions: ArrayLike) -> list[tuple[int, int]]:
    """The start and stop of each unbroken stretch of these positions."""
    ordered = np.sort(positions)
    breaks = np.flatnonzero(np.diff(ordered) > 1)
    starts, lasts = ordered[np.append(0, breaks + 1)], ordered[np.append(breaks, -1)]
    return list(zip(starts.tolist(), (lasts + 1).tolist(), strict=True))


def scenario_table(given: Any, first: int = 0) -> pl.DataFrame:
    """The scenarios, led by the column `scenario`: their labels, or numbers from `first` on."""
    table = _read(given)
    if table.is_empty():
        raise InputError(f"There are no scenarios. {FORMS}")
    for name in ("candidate", "error"):
        if name in table.columns:
            raise InputError(f"The scenarios have a column {name!r}, as the trials do. Rename it.")
    for name, kind in table.schema.items():
        if kind == pl.Object:
            raise InputError(f"The scenarios' column {name!r} holds objects. Give their names.")
    columns = {
        c.name: c.cast(pl.String) if c.dtype in (pl.Categorical, pl.Enum) else c for c in table
    }
    if "scenario" in columns:
        return pl.DataFrame({"scenario": _checked(columns.pop("scenario")), **columns})
    return pl.DataFrame({"scenario": np.arange(first, first + len(table)), **columns})


def _read(given: Any) -> pl.DataFrame:
    if isinstance(given, Integral) and not isinstance(given, bool):
        return pl.select(scenario=pl.int_range(max(int(given), 0)))
    if isinstance(given, pl.LazyFrame):
        return given.collect()
    if isinstance(given, str | os.PathLike):
        from trialwise.tables.read_frame import read_frame

        return read_frame(given)
    try:
        return as_polars(given if hasattr(given, "columns") else _from_python(given))
    except (TypeError, ValueError) as error:
        raise InputError(f"scenarios is {given!r:.60}: {error}. {FORMS}") from None


def _from_python(given: Any) -> Any:
    """Rows by their labels, and bare labels, as records and as a column."""
    if isinstance(given, Mapping):
        is_by_label = all(isinstance(row, Mapping) for row in given.values())
        return [{"scenario": key, **row} for key, row in given.items()] if is_by_label else given
    if isinstance(given, np.ndarray) and given.dtype.names:
        return given
    rows = given.tolist() if isinstance(given, np.ndarray) else list(given)
    return rows if all(isinstance(row, Mapping) for row in rows) else {"scenario": rows}


def _checked(labels: pl.Series) -> pl.Series:
    if not (labels.dtype.is_integer() or labels.dtype == pl.String):
        raise InputError(
            f"The scenarios' labels are {labels.dtype}, not whole numbers or text. Put these values"
            " in a table, in a column that is not called 'scenario'."
        )
    for row in (labels.is_null() | ~labels.is_first_distinct()).arg_true().head(1):
        fault = "has no label" if labels[row] is None else f"repeats the label {labels[row]!r}"
        raise InputError(
            f"Row {row + 1} of the scenarios {fault}. Give each row its own, or rename the column"
            " 'scenario' to have them numbered."
        )
    return labels
