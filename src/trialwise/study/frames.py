"""The frames that hold a result's findings."""

from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from trialwise.options import bare

Row = dict[str, Any]
"""A row, or part of one, that is put together step by step."""


_DTYPES: dict[Any, Any] = {
    float: pl.Float64,
    int: pl.Int64,
    bool: pl.Boolean,
    str: pl.String,
    list[float]: pl.List(pl.Float64),
    list[str]: pl.List(pl.String),
}
"""The Polars type for each annotation of a row's field."""


def schema_of(row: type) -> pl.Schema:
    """The schema of a frame whose rows have this type."""
    return pl.Schema({name: _DTYPES[bare(hint)] for name, hint in row.__annotations__.items()})


def frame_of(rows: Sequence[Mapping[str, Any]], schema: pl.Schema) -> pl.DataFrame:
    """A frame of these rows. What a row leaves out, or gives as NaN, is null."""
    # Several times quicker than Polars' own `fill_nan`, which a small study would notice.
    known = [
        {k: v for k, v in row.items() if not (isinstance(v, float) and v != v)} for row in rows
    ]
    return pl.DataFrame(known, schema=schema)


def stacked(parts: Mapping[str, Any], schemas: Mapping[str, pl.Schema]) -> dict[str, Any]:
    """Each frame of several experiments' results as one, after a first column `by`."""

    def stack(frames: list[pl.DataFrame]) -> pl.DataFrame:
        labels = [k for k, frame in zip(parts, frames, strict=True) for _ in range(frame.height)]
        return pl.concat(frames).clone().insert_column(0, pl.Series("by", labels, pl.String))

    return {name: stack([getattr(part, name) for part in parts.values()]) for name in schemas}
