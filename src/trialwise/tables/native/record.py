"""What an adapter makes of another tool's results."""

from dataclasses import dataclass
from typing import Any

import polars as pl


@dataclass(frozen=True)
class Native:
    """One file's trials, and how such results are usually analysed."""

    frame: pl.DataFrame
    """A row per trial. Empty for a file that holds no record."""
    defaults: dict[str, Any]
    """Keywords of `Options`, for whatever the user leaves unsaid."""
    notes: tuple[str, ...] = ()
