"""Samples of several columns, from arrays, frames, dicts and posteriors."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from trialwise.errors import InputError
from trialwise.stats.arrays import Array

Columns = dict[str | int, Array]
"""By name, or by position where the sample has no names."""

_DRAWS = 10_000
"""Draws that stand for a posterior when it is given as a sample."""


def columns_of(name: str, given: Any, rng: int | np.random.Generator = 0) -> Columns | None:
    """The columns of a table, or the draws of a posterior. None for a flat list."""
    if callable(getattr(given, "draws", None)):
        given = given.draws(_DRAWS, rng)
    if isinstance(given, Mapping):
        pairs = list(given.items())
    elif hasattr(given, "columns"):
        pairs = [(key, given[key]) for key in getattr(given, "column_names", given.columns)]
    else:
        rows = _array(given)
        return dict(enumerate(rows.T)) if rows.ndim == 2 and rows.size else None
    columns: Columns = {}
    for key, values in pairs:
        array = _array(values)
        if array.ndim == 2:
            columns |= {f"{key}[{i}]": column for i, column in enumerate(array.T)}
        else:
            columns[str(key)] = array
    shapes = {column.shape for column in columns.values()}
    if len(shapes) != 1 or () in shapes:
        raise InputError(
            f"The columns of {name} have the shapes {sorted(shapes)}. Give lists of one length."
        )
    return columns


def _array(given: Any) -> Array:
    # NumPy would turn the numbers in a list that also holds text into text.
    return np.asarray(given, object if isinstance(given, list | tuple) else None)


def are_named(columns: Columns) -> bool:
    return all(isinstance(key, str) for key in columns)


def paired_columns(x: Columns, y: Columns) -> dict[str | int, tuple[Array, Array]]:
    """Columns are matched by name if both samples have names, and else by position."""
    if are_named(x) and are_named(y):
        if x.keys() != y.keys():
            raise InputError(f"x has the columns {list(x)} and y has {list(y)}. Give the same.")
        return {key: (x[key], y[key]) for key in x}
    if len(x) != len(y):
        raise InputError(
            f"x has {len(x)} columns and y has {len(y)}. Give both the same columns, with a row "
            "for each observation."
        )
    return dict(
        zip(y if are_named(y) else x, zip(x.values(), y.values(), strict=True), strict=True)
    )


def place(name: str, key: str | int) -> str:
    """A column, as an error names it."""
    return f"{name}[{key!r}]" if isinstance(key, str) else f"{name}[:, {key}]"
