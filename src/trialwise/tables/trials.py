"""Checked rows as arrays, with their labels coded."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import islice, pairwise
from typing import Any

import numpy as np
import polars as pl

from trialwise.stats.arrays import Codes, Floats, Mask
from trialwise.tables.gathering.inputs import ROLES
from trialwise.tables.labels import Levels, factorize, sort_labels
from trialwise.threads import in_threads

_FEW_ROWS = 1000
"""NumPy has sorted so many before Polars has planned its query."""


@dataclass(frozen=True)
class Outcomes:
    """One metric on each row."""

    y: Floats
    """Successes, events or the value; NaN where the row does not count."""
    x: Floats | None = None
    """Trials or exposure, if they are not 1."""
    empty: Mask | None = None
    """Rows that should have had a value. None if every row counts."""

    @property
    def sizes(self) -> Floats:
        """`x`, or ones."""
        return np.ones(len(self.y)) if self.x is None else self.x

    def take(self, rows: Codes) -> "Outcomes":
        x = None if self.x is None else self.x.take(rows)
        return Outcomes(self.y.take(rows), x, None if self.empty is None else self.empty.take(rows))


@dataclass(frozen=True)
class Trials:
    """The rows that count. Every question about a table filters or relabels these.

    >>> trials = Trials({}, None, [Outcomes(np.array([1.0, 0.0, 1.0]))])
    >>> trials = trials.relabel(candidate=pl.Series(["b", "a", "c"]))
    >>> trials.filter(trials.outcomes[0].y == 1).labels["candidate"].to_list()
    ['b', 'c']
    """

    keys: dict[str, Codes]
    """For each role in use, each row's place in `labels`."""
    weight: Floats | None
    outcomes: list[Outcomes]
    labels: dict[str, pl.Series] = field(default_factory=dict)
    """For each role in use, its labels in order. Empty while a table is still being read."""
    details: pl.DataFrame | None = None
    """What no estimate depends on: see `tables.details`."""

    def __len__(self) -> int:
        return len(self.outcomes[0].y)

    @property
    def weights(self) -> Floats:
        """`weight`, or ones."""
        return np.ones(len(self)) if self.weight is None else self.weight

    @property
    def levels(self) -> dict[str, Levels]:
        return {role: Levels.of(labels) for role, labels in self.labels.items()}

    def codes(self, role: str) -> Codes:
        """The keys of a role; zeros if it is not in use."""
        return self.keys[role] if role in self.keys else np.zeros(len(self), np.int32)

    def text(self, role: str) -> pl.Series:
        """Each row's label."""
        return self.labels[role].gather(self.keys[role])

    def take(self, rows: Codes) -> "Trials":
        """These rows, with their codes unchanged."""
        return Trials(
            {role: codes.take(rows) for role, codes in self.keys.items()},
            None if self.weight is None else self.weight.take(rows),
            [outcomes.take(rows) for outcomes in self.outcomes],
            self.labels,
            None if self.details is None else self.details[rows],
        )

    def filter(self, kept: Mask) -> "Trials":
        """The marked rows, without the labels that they do not use."""
        part = self.take(np.flatnonzero(kept))
        keys: dict[str, Codes] = {}
        labels = {}
        for role, codes in part.keys.items():
            used = np.bincount(codes, minlength=len(self.labels[role])) > 0
            keys[role] = (np.cumsum(used, dtype=np.int32) - 1).take(codes)
            labels[role] = self.labels[role].filter(pl.Series(used))
        return replace(part, keys=keys, labels=labels)

    def relabel(self, **roles: pl.Series | None) -> "Trials":
        """With a new label for each row in these roles. None removes a role."""
        keys, labels = dict(self.keys), dict(self.labels)
        for role, text in roles.items():
            if text is None:
                keys.pop(role, None)
                continue
            distinct, codes = factorize(text)
            levels = sort_labels(distinct, by_value=role != "candidate")
            keys[role] = levels.rank.take(codes)
            labels[role] = levels.labels
        used = [role for role in ROLES if role in keys]
        return replace(self, keys={r: keys[r] for r in used}, labels={r: labels[r] for r in used})

    def select(self, index: int) -> "Trials":
        """With one metric's outcomes alone."""
        return replace(self, outcomes=[self.outcomes[index]])

    def arrays(self) -> list[Any]:
        values = [part for o in self.outcomes for part in (o.y, o.x, o.empty)]
        return [*self.keys.values(), *values, self.weight]

    def canonical_order(self, *last: pl.Series) -> Codes:
        """An order by labels, values and then `last`, which the file's order has no part in."""
        arrays = [array for array in self.arrays() if array is not None]
        if len(self) <= _FEW_ROWS:
            return np.lexsort([*arrays, *(series.to_numpy() for series in last)][::-1])
        columns = [*map(pl.Series, arrays), *last]
        frame = pl.DataFrame({str(i): column for i, column in enumerate(columns)})
        order = frame.select(pl.arg_sort_by(frame.columns, maintain_order=True))
        return order.to_series().to_numpy().astype(np.intp)


def concatenate(parts: Sequence[Trials], places: Sequence[Codes] = ()) -> Trials:
    """All the rows in turn, or each at its place, with the first part's labels and no details."""
    if len(parts) == 1 and not places:
        return replace(parts[0], details=None)
    edges = np.cumsum([0, *map(len, parts)])
    targets: Sequence[Codes | slice] = places or [slice(*ends) for ends in pairwise(edges)]

    def room_for(arrays: Sequence[Any]) -> Any:
        types = [array.dtype for array in arrays if array is not None]
        make = np.empty if len(types) == len(arrays) else np.zeros
        return make(edges[-1], types[0]) if types else None

    wholes = [room_for(arrays) for arrays in zip(*(part.arrays() for part in parts), strict=True)]

    def copy(index: int) -> None:
        for whole, array in zip(wholes, parts[index].arrays(), strict=True):
            if array is not None:
                whole[targets[index]] = array

    in_threads(copy, range(len(parts)), rows=edges[-1] // len(parts))
    joined = iter(wholes)
    keys = {role: next(joined) for role in parts[0].keys}
    outcomes = [Outcomes(*islice(joined, 3)) for _ in parts[0].outcomes]
    return Trials(keys, next(joined), outcomes, parts[0].labels)
