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
    return pl.DataFrame(rows, schema=schema).fill_nan(None)


def stacked(parts: Mapping[str, Any], schemas: Mapping[str, pl.Schema]) -> dict[str, Any]:
    """Each frame of several experiments' results as one, after a first column `by`."""
    return {
        name: pl.concat(
            getattr(part, name).with_columns(by=pl.lit(label)).select("by", *schema)
            for label, part in parts.items()
        )
        for name, schema in schemas.items()
    }
