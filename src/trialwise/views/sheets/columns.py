"""Columns that reports use, derived from the others where an analysis does not hold them."""

import copy
from typing import Any

import polars as pl

from trialwise.study.analysis import Analysis


def with_new_columns(analysis: Analysis) -> Analysis:
    """The analysis itself, if it has them all."""
    new: Any = copy.copy(analysis)
    frames: dict[str, Any] = {}
    null = pl.lit(None, pl.Float64)
    if "winner" not in analysis.selection.columns:
        row = next(analysis.selection.iter_rows(named=True), {})
        unmet = set(analysis.requirements.filter(pl.col("verdict") != "met")["candidate"])
        pairs = analysis.comparisons.filter(metric=row.get("metric") or "")
        level = pairs.filter(~pl.col("verdict").is_in(["better", "worse"])).select("a", "b").rows()
        rivals = {n for pair in level if row["pick"] in pair for n in pair} - unmet
        rivals -= {row.get("pick")}
        frames["unit"] = "trial"
        frames["selection"] = analysis.selection.with_columns(
            winner=not rivals,
            rivals=pl.lit(sorted(rivals), pl.List(pl.String)),
            needed=null,
            provisional=False,
            to_run=pl.lit([], pl.List(pl.String)),
        )
        frames["estimates"] = analysis.estimates.with_columns(rank_low=null, rank_high=null)
        frames["comparisons"] = analysis.comparisons.with_columns(
            adjusted_low="low", adjusted_high="high", likely_equivalent=False
        )
        frames["requirements"] = analysis.requirements.with_columns(
            typical_bound="bound", likely=False, worst=null, units=null, needed_units=null
        )
    new.__dict__.update(frames)
    return new  # type: ignore[no-any-return]
