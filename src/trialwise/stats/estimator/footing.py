"""The same footing for every candidate: a scenario counts once, and tasks count alike."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from trialwise.cells import Block, Cells, Sums
from trialwise.metrics import Measure
from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.stats.estimator.arithmetic import (
    Runs,
    constant,
    inner,
    is_constant,
    pick,
    product,
    reciprocal,
    same,
    squeeze,
    total,
)

_ARRAYS = ("rows", "empty", "y", "x", "wy", "wx", "wwy", "wwx")


@dataclass(frozen=True)
class CellSample:
    """Some of one candidate's cells, for one metric.

    A *column* is what candidates are matched on: a scenario within a task, or else a task.
    """

    candidate: str
    measure: Measure
    block: Block
    """The whole block; `kept` says which of its cells are in the sample."""
    scenarios: int
    shares: Floats
    """Each task's share of the estimate, the same for all candidates."""
    sums: Sums
    kept: Codes | None = None

    @cached_property
    def task(self) -> Codes:
        return pick(self.block.task, self.kept)

    @cached_property
    def scenario(self) -> Codes | None:
        return None if self.block.scenario is None else pick(self.block.scenario, self.kept)

    @cached_property
    def cluster(self) -> Codes | None:
        return None if self.block.cluster is None else pick(self.block.cluster, self.kept)

    @cached_property
    def tasks(self) -> Runs:
        return Runs.of(self.task)

    @cached_property
    def columns(self) -> Runs:
        if self.scenario is None:
            return self.tasks
        keys = self.scenario
        if len(self.shares) > 1:
            keys = self.task.astype(np.int64) * self.scenarios + keys
        return Runs(keys, None, len(keys)) if self.cluster is None else Runs.of(keys)

    @cached_property
    def once(self) -> Floats:
        """Per cell, the factor on its sums under which its scenario counts once."""
        if self.scenario is None:
            return constant(1.0, len(self.task))
        repeats = self.sums.rows if by_exposure(self.measure) else self.sums.x
        return self.columns.repeat(reciprocal(self.columns.sum(repeats)))

    @cached_property
    def task_shares(self) -> Floats:
        """The shares of the tasks that are in the sample, summing to 1."""
        shares = self.shares[self.tasks.keys]
        return np.asarray(shares / shares.sum())

    @cached_property
    def coefficients(self) -> Floats:
        """Per cell: the estimate is their inner product with `sums.wy`, and 1 with `sums.wx`."""
        exposure = self.tasks.sum(product(self.once, self.sums.wx))
        return product(self.once, self.tasks.repeat(self.task_shares * reciprocal(exposure)))

    @cached_property
    def value(self) -> float:
        # Dividing by what is 1 but for rounding keeps "every trial succeeded" exactly 1.
        return inner(self.coefficients, self.sums.wy) / inner(self.coefficients, self.sums.wx)

    @cached_property
    def column_values(self) -> Floats:
        exposure = reciprocal(self.columns.sum(self.sums.wx))
        return product(self.columns.sum(self.sums.wy), exposure)

    @property
    def weighted(self) -> bool:
        """Whether its rows may differ in weight."""
        x, wx, wwx = self.sums.x, self.sums.wx, self.sums.wwx
        if all(map(is_constant, (x, wx, wwx))):
            return not math.isclose(wwx[0] * x[0], wx[0] ** 2)
        return wwx is not wx

    def __len__(self) -> int:
        return len(self.task)

    def shared_with(self, other: "CellSample") -> "CellSample":
        """The sample of the columns that the other has too."""
        ours, theirs = self.columns.keys, other.columns.keys
        if same(ours, theirs):
            return self
        return self.only(self.columns.repeat(np.isin(ours, theirs)))

    def only(self, keep: Mask) -> "CellSample":
        """The sample of the cells that are marked."""
        if keep.all():
            return self
        index = np.flatnonzero(keep)
        arrays = {name: getattr(self.sums, name) for name in _ARRAYS}
        distinct = {id(array): array for array in arrays.values()}
        picked = {key: squeeze(pick(array, index)) for key, array in distinct.items()}
        kept = {name: picked[id(array)] for name, array in arrays.items()}
        sums = Sums(heaviest=self.sums.heaviest, **kept)
        return replace(self, sums=sums, kept=index if self.kept is None else self.kept[index])

    def whole(self) -> "CellSample":
        """The sample of all the block's cells."""
        return replace(self, sums=self.block.sums[self.measure.text], kept=None)


def by_exposure(measure: Measure) -> bool:
    return measure.kind in ("rate", "ratio")


def samples(cells: Cells, measure: Measure) -> dict[str, CellSample]:
    """Each candidate's cells that have a value."""
    shares = _task_shares(cells, measure)
    scenarios, promote = cells.scenarios, tasks_are_units(cells)
    found = {}
    for candidate, block in cells.blocks.items():
        if promote:
            block, scenarios = replace(block, scenario=block.task), len(cells.tasks)
        sums = block.sums[measure.text]
        found[candidate] = _with_values(
            CellSample(candidate, measure, block, scenarios, shares, sums)
        )
    return found


def tasks_are_units(cells: Cells) -> bool:
    """With one row per task, only the spread between tasks can show the error."""
    return len(cells.tasks) > 1 and all(
        block.scenario is None
        and block.cluster is None
        and block.scatter is None
        and np.all(block.task[1:] != block.task[:-1])
        for block in cells.blocks.values()
    )


def _with_values(sample: CellSample) -> CellSample:
    sums = sample.sums
    if len(sample) == 0 or (sums.wx[0] if is_constant(sums.wx) else sums.wx.min()) > 0:
        return sample
    # A ratio's numerator counts even where its denominator is 0, if the task has some.
    exposed = sample.tasks.repeat(sample.tasks.sum(sums.wx)) > 0
    return sample.only((sums.wx > 0) | ((sums.wy != 0) & exposed))


def _task_shares(cells: Cells, measure: Measure) -> Floats:
    shares = np.zeros(len(cells.tasks))
    if by_exposure(measure) and len(shares) > 1:
        for block in cells.blocks.values():
            shares += np.bincount(block.task, block.sums[measure.text].wx, len(shares))
    return shares if total(shares) > 0 else np.ones(len(shares))
