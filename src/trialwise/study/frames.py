"""The frames that hold a result's findings."""

from collections.abc import Mapping
from typing import Any

import polars as pl

Row = dict[str, Any]


def schema_of(text: str) -> pl.Schema:
    """A schema from names, each a number unless a suffix says otherwise."""
    types: dict[str, Any] = {
        "": pl.Float64,
        "s": pl.String,
        "i": pl.Int64,
        "b": pl.Boolean,
        "S": pl.List(pl.String),
        "F": pl.List(pl.Float64),
    }
    parts = (word.partition(":") for word in text.split())
    return pl.Schema({name: types[suffix] for name, _, suffix in parts})


def frame_of(rows: list[Row], schema: pl.Schema) -> pl.DataFrame:
    """What a row leaves out, or gives as NaN, is null."""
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
