"""Scenarios as users give them, turned into a table with a unique label for each."""

import os
from collections.abc import Mapping
from numbers import Integral
from typing import Any

import numpy as np
import polars as pl

from trialwise.errors import InputError

FORMS = "Give a count, a list of seeds, or a table with a row for each scenario."


def scenario_table(given: Any) -> pl.DataFrame:
    """The scenarios, with their labels first, in the column `scenario`."""
    table = _read(given)
    if table.is_empty():
        raise InputError(f"There are no scenarios. {FORMS}")
    for name in ("candidate", "error"):
        if name in table.columns:
            raise InputError(f"The scenarios have a column {name!r}, as the trials do. Rename it.")
    for name, kind in table.schema.items():
        if kind == pl.Object:
            raise InputError(f"The scenarios' column {name!r} holds objects. Give their names.")
    table = table.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    labels = table.get_column("scenario", default=None)
    labels = pl.int_range(len(table), eager=True) if labels is None else _checked(labels)
    return table.with_columns(scenario=labels).select("scenario", pl.exclude("scenario"))


def _read(given: Any) -> pl.DataFrame:
    if isinstance(given, Integral) and not isinstance(given, bool):
        return pl.select(scenario=pl.int_range(max(int(given), 0)))
    if isinstance(given, pl.DataFrame | pl.LazyFrame):
        return given.lazy().collect()
    if isinstance(given, str | os.PathLike):
        from trialwise.tables.read_frame import read_frame

        return read_frame(given)
    try:
        return _from_python(_columns(given) if hasattr(given, "columns") else given)
    except (TypeError, ValueError, pl.exceptions.PolarsError) as error:
        raise InputError(f"scenarios is {given!r:.60}: {error}. {FORMS}") from None


def _columns(frame: Any) -> dict[str, list[Any]]:
    """A pandas or Arrow frame by way of Python's values, which keeps types and needs no PyArrow."""
    import narwhals

    if any(getattr(getattr(frame, "index", None), "names", ())):
        frame = frame.reset_index(drop=set(frame.index.names) <= set(frame.columns))
    return {
        str(column.name): [
            None if is_null else value
            for value, is_null in zip(column.to_list(), column.is_null().to_list(), strict=True)
        ]
        for column in narwhals.from_native(frame, eager_only=True).iter_columns()
    }


def _from_python(given: Any) -> pl.DataFrame:
    if isinstance(given, Mapping):
        if not all(isinstance(row, Mapping) for row in given.values()):
            return pl.DataFrame(dict(given), strict=False)
        given = [{"scenario": label, **row} for label, row in given.items()]
    rows = given.tolist() if isinstance(given, np.ndarray) else list(given)
    if all(isinstance(row, Mapping) for row in rows):
        return pl.DataFrame(rows, infer_schema_length=None)
    return pl.DataFrame({"scenario": rows})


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
