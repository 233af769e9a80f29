"""Repeated splits of whole units into folds, stratified by candidate and task."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from trialwise.broadcast import renumber
from trialwise.inference.variance import Dimension, Role
from trialwise.stats.arrays import Codes, Floats, Mask

FOLDS = 5
_BLOCKS = 40
"""A large stratum's units are put at random into so many blocks, which are split in their place."""
_MOST_ASSIGNED = 100_000
"""Blocks times repeats, so that many blocks get fewer repeats."""


@dataclass(frozen=True)
class Membership:
    """Where each of one candidate's cells or rows belongs."""

    task: Codes
    codes: dict[Dimension, Codes]
    """By kind of independent unit: one kind, or clusters crossed with scenarios."""


@dataclass(frozen=True)
class _Partition:
    """One kind of unit, gathered into blocks that each repeat assigns to folds."""

    block: Codes
    """By the unit's code."""
    stratum: Codes
    """By block."""
    folds: int

    @classmethod
    def of(cls, owners: Sequence[tuple[Codes, Codes]], rng: np.random.Generator) -> "_Partition":
        """From each candidate's units and their tasks. A stratum is a task of one candidate."""
        stratum = np.zeros(max(int(units.max()) for units, _ in owners) + 1, np.intp)
        owner = stratum.copy()
        tasks = max(int(task.max()) for _, task in owners) + 1
        for index, (units, task) in reversed(list(enumerate(owners, 1))):
            owner[units], stratum[units] = index, index * (tasks + 1) + 1 + task.astype(np.intp)
        sizes = np.bincount(stratum)
        stratum = np.where(sizes[stratum] > 1, stratum, owner * (tasks + 1))
        sizes = np.bincount(stratum)
        typical = np.median(sizes[1:][sizes[1:] > 0])

        many = sizes > 2 * _BLOCKS
        counts = np.where(many, _BLOCKS, 0)
        block = (counts.cumsum() - counts)[stratum] + rng.integers(_BLOCKS, size=len(stratum))
        single = np.flatnonzero(~many[stratum])
        block[single] = counts.sum() + np.arange(len(single))
        strata = np.append(np.repeat(np.arange(len(sizes)), counts), stratum[single])
        return cls(block, strata, int(np.clip(typical, 2, FOLDS)))

    def shuffled(self, repeats: int, folds: int, rng: np.random.Generator) -> Codes:
        """Per repeat, the fold of each block. Folds take turns within each stratum."""
        order = np.argsort(self.stratum + rng.random((repeats, len(self.stratum))), axis=1)
        fold = np.empty_like(order)
        np.put_along_axis(fold, order, np.arange(order.shape[1]) % folds, axis=1)
        return fold


class Splits:
    """The same splits for all candidates and metrics, so that shared units stay together.

    Each holds out one fold. Where clusters and scenarios are crossed, it holds out a fold of each:
    it scores on what lies in both, and chooses on what lies in neither.
    """

    def __init__(
        self, everyone: Iterable[Membership], repeats: int, rng: np.random.Generator
    ) -> None:
        owners: dict[Dimension, list[tuple[Codes, Codes]]] = {}
        for units in everyone:
            for kind, codes in units.codes.items():
                owners.setdefault(kind, []).append((codes, units.task))
        self._partitions = {kind: _Partition.of(found, rng) for kind, found in owners.items()}
        crossed = {Role.SCENARIO, Role.CLUSTER} <= {kind.role for kind in owners}
        self._axis = {kind: 2 if crossed and kind.role is Role.CLUSTER else 1 for kind in owners}

        blocks = sum(len(partition.stratum) for partition in self._partitions.values())
        repeats = min(repeats // (FOLDS if crossed else 1), _MOST_ASSIGNED // (blocks + 1))
        self._shape = [max(repeats // 2, 1) * 2, FOLDS, 1]
        for axis in set(self._axis.values()):
            wishes = [
                partition.folds
                for kind, partition in self._partitions.items()
                if self._axis[kind] == axis
            ]
            self._shape[axis] = int(np.median(wishes))
        self._folds = {
            kind: partition.shuffled(self._shape[0], self._shape[self._axis[kind]], rng)
            for kind, partition in self._partitions.items()
        }

    def __len__(self) -> int:
        """The number of splits, which is always even."""
        return int(np.prod(self._shape))

    def folds(self, units: Membership) -> int:
        """The number of folds of the scarcest kind of unit."""
        return min(self._shape[self._axis[kind]] for kind in units.codes)

    def blocks(self, units: Membership) -> list[Codes]:
        """Per kind of unit, each cell's block. A block is never parted."""
        return [self._partitions[kind].block[codes] for kind, codes in units.codes.items()]

    def sums(self, units: Membership, *columns: Floats) -> Iterator[Floats]:
        """Each column's sum on the training and the held-out part; shape (2, splits)."""
        sizes = [len(self._partitions[kind].stratum) for kind in units.codes]
        joint = np.ravel_multi_index(self.blocks(units), sizes)
        index = renumber(joint)
        present = np.empty(index.max() + 1, joint.dtype)
        present[index] = joint
        repeats = self._shape[0]
        shape = [repeats, 1, 1]
        place: list[Any] = [np.arange(repeats)[:, None], 0, 0]
        for kind, block in zip(units.codes, np.unravel_index(present, sizes), strict=True):
            axis = self._axis[kind]
            shape[axis], place[axis] = self._shape[axis], self._folds[kind][:, block]
        fold = np.ravel_multi_index(place, shape).ravel()
        for column in columns:
            by_block = np.tile(np.bincount(index, column), repeats)
            held = rest = np.bincount(fold, by_block, np.prod(shape)).reshape(shape).astype(float)
            for kind in units.codes:
                rest = rest.sum(self._axis[kind], keepdims=True) - rest
            yield np.broadcast_to([rest, held], (2, *self._shape)).reshape(2, -1)

    def choosing(self, units: Membership) -> Iterator[Mask]:
        """For each split, its training cells: those on which the candidate is chosen."""
        blocks = dict(zip(units.codes, self.blocks(units), strict=True))
        for split in np.ndindex(*self._shape):
            kept = [
                (self._folds[kind][split[0]] != split[self._axis[kind]])[block]
                for kind, block in blocks.items()
            ]
            yield np.all(kept, axis=0)
