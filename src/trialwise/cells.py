"""What `tables` hands to `inference`: a table of trials reduced to sums.

A probability, a rate and a mean are all sum(w * y) / sum(w * x), with `w` the weight of a row, `y`
its successes, events or value, and `x` its trials, its exposure or 1.
"""

from collections.abc import Iterator
from dataclasses import dataclass, fields, replace
from typing import Any, Protocol, Self

import numpy as np

from trialwise.broadcast import (
    Codes,
    Floats,
    add_by,
    constant,
    is_constant,
    pick,
    product,
    renumber,
    squeeze,
)


class Labels(Protocol):
    """Text by code."""

    def __len__(self) -> int: ...
    def __getitem__(self, code: int, /) -> Any: ...


@dataclass(frozen=True)
class _Arrays:
    """Arrays of one length. They may be shared or be broadcast constants: nobody writes to them."""

    def take(self, index: Codes | slice) -> Self:
        def taken(array: Any) -> Any:
            if isinstance(index, slice) or array.ndim > 1:
                return array[index]
            return squeeze(pick(array, index))

        return type(self)(*(taken(getattr(self, field.name)) for field in fields(self)))


@dataclass(frozen=True)
class Sums(_Arrays):
    """One metric of one candidate, with an entry for each cell.

    `rows` counts the rows with a value, and each later field is the sum of the product that it
    spells: `wwy` is that of w * w * y.
    """

    runs: Floats
    """All rows, even those outside the metric's own `where`."""
    outside_x: Floats
    """The trials of those, which add to nothing else."""
    empty: Floats
    """The rows that should have had a value."""
    empty_x: Floats
    empty_wx: Floats
    """Their sums of x and of w * x; NaN if one does not give its x."""
    rows: Floats
    y: Floats
    x: Floats
    w: Floats
    wy: Floats
    wx: Floats
    wwy: Floats
    wwx: Floats
    wwyy: Floats
    wwxy: Floats
    wwxx: Floats
    """These three give the spread of repeats, and are 0 in a large table that has none."""


@dataclass(frozen=True)
class CentralMoments(_Arrays):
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
    cross: Floats
    """Sum of r * w * x, likewise."""


@dataclass(frozen=True)
class Tally(_Arrays):
    """The distinct rows that have a value, for methods that need more than sums.

    An entry stands for `count` equal rows.
    """

    group: Codes
    """In a block, the task."""
    weight: Floats
    y: Floats
    x: Floats
    count: Floats

    def binned(self) -> "Tally":
        """With the rows of a group merged where weight, size and residual agree within a few %.

        That keeps totals exact, and a variance to about one part in a thousand.
        """
        exposure = add_by(self.group, product(self.count, self.x))
        centre = add_by(self.group, product(self.count, self.y)) / np.where(exposure, exposure, 1)
        # Whether values are negative, or all 0 and 1, must survive the merging.
        key = self.group.astype(np.int64) << 2 | (self.y < 0) << 1 | (self.y * self.y == self.y)
        for values, bits in [
            (self.weight, 6),
            (self.x, 4),
            (self.y - centre[self.group] * self.x, 4),
        ]:
            if not is_constant(values):
                key = key << (9 + bits) | _leading_bits(values, bits)
        index = renumber(key)
        count = add_by(index, self.count)
        group = np.empty(len(count), self.group.dtype)
        group[index] = self.group
        means = (
            constant(a[0], len(count)) if is_constant(a) else add_by(index, a * self.count) / count
            for a in (self.weight, self.y, self.x)
        )
        return Tally(group, *means, count)  # type: ignore[call-arg]


def _leading_bits(values: Floats, bits: int) -> Codes:
    """The sign, exponent and first `bits` mantissa bits of each value over the largest."""
    shares = (values / (np.abs(values).max() or 1)).astype(np.float32)
    return shares.view(np.uint32) >> (23 - bits)


@dataclass(frozen=True)
class Block:
    """One candidate's cells, sorted by task, scenario and cluster.

    A cell is a distinct (task, scenario, cluster). With neither scenario nor cluster it is a row,
    sorted by task and then by value, so that file order does not matter; or, in a large table, a
    whole task with its `moments`. For a statistic such as a median, every cell is a row. Codes
    count the labels of all candidates in sorted order.
    """

    task: Codes
    scenario: Codes | None
    cluster: Codes | None
    sums: dict[str, Sums]
    """By the metric's text. For a statistic such as `median(x)`, the sums of the mean of `x`."""
    tallies: dict[str, Tally]
    """By the metric's text. A large table has none unless its weights or bounds need them."""
    moments: CentralMoments | None = None

    def of_task(self, task: int) -> "Block":
        """The cells of one task, as a study of its own."""

        def span(codes: Codes) -> slice:
            return slice(*codes.searchsorted([task, task + 1]))

        def alone(tally: Tally) -> Tally:
            return replace(tally, group=constant(0, len(tally.group)))

        cells = span(self.task)
        return Block(
            constant(0, cells.stop - cells.start),
            None if self.scenario is None else self.scenario[cells],
            None if self.cluster is None else self.cluster[cells],
            {text: sums.take(cells) for text, sums in self.sums.items()},
            {text: alone(tally.take(span(tally.group))) for text, tally in self.tallies.items()},
            self.moments and self.moments.take(cells),
        )


@dataclass(frozen=True)
class Cells:
    """All candidates' cells. Without a task column there is one task, labelled ''."""

    blocks: dict[str, Block]
    """By candidate, in sorted order. Without a candidate column there is one, labelled 'all'."""
    tasks: tuple[str, ...]
    scenarios: Labels

    def by_task(self, metric: str) -> Iterator["Cells"]:
        """One metric on each task, among the candidates that ran it."""
        narrow = {
            name: block
            if block.moments
            else replace(
                block,
                sums={metric: block.sums[metric]},
                tallies={text: each for text, each in block.tallies.items() if text == metric},
            )
            for name, block in self.blocks.items()
        }
        for code, task in enumerate(self.tasks):
            parts = {name: block.of_task(code) for name, block in narrow.items()}
            yield Cells({k: v for k, v in parts.items() if len(v.task)}, (task,), self.scenarios)
