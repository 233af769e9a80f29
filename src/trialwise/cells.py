"""What `tables` hands to `stats`: a table of trials reduced to sums.

A probability, a rate and a mean are all sum(w * y) / sum(w * x), with `w` the weight of a row, `y`
its successes, events or value, and `x` its trials, its exposure or 1.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]
    Codes = NDArray[np.integer]


@dataclass(frozen=True)
class Sums:
    """One metric of one candidate, with an entry for each cell.

    Rows that have no value add to `empty` alone. Rows outside the metric's own `where` add to
    nothing. Arrays may alias each other or be broadcast constants, so nobody writes to them.
    """

    rows: Floats
    empty: Floats
    y: Floats
    x: Floats
    wy: Floats
    wx: Floats
    wwy: Floats
    wwx: Floats
    heaviest: float
    """The largest weight of a row that has a value."""


@dataclass(frozen=True)
class Scatter:
    """Moments of the rows within each cell, for independent rows that are too many to keep.

    A row's residual is r = w * (y - x * wy / wx), about its own cell's ratio, and 0 where it has no
    value. Metrics are in the order of `Block.sums`.
    """

    second: Floats
    """Sum of r_i * r_j; shape (cells, metrics, metrics)."""
    third: Floats
    """Sum of r ** 3; shape (cells, metrics)."""
    squares: Floats
    """Sum of (w * x) ** 2; shape (cells, metrics)."""


@dataclass(frozen=True)
class Block:
    """One candidate's cells, sorted by task, scenario and cluster.

    A cell is a distinct (task, scenario, cluster). With neither scenario nor cluster it is a row,
    sorted by task and then by value, so that file order does not matter; or, in a large table, a
    whole task with its `scatter`. Codes count the labels of all candidates in sorted order.
    """

    task: Codes
    scenario: Codes | None
    cluster: Codes | None
    sums: dict[str, Sums]
    """By the metric's text. For a statistic such as `median(x)`, the sums of the mean of `x`."""
    scatter: Scatter | None = None


@dataclass(frozen=True)
class Cells:
    """All candidates' cells. Without a task column there is one task, labelled ''."""

    blocks: dict[str, Block]
    """By candidate, in sorted order. Without a candidate column there is one, labelled 'all'."""
    tasks: tuple[str, ...]
    scenarios: int
    clusters: int
