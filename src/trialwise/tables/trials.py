"""Checked rows, as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import Any

import numpy as np

from trialwise.tables.batches import Floats, Mask
from trialwise.tables.numbering import Codes
from trialwise.tables.read.sources import BATCH_ROWS
from trialwise.tables.threads import each


@dataclass(frozen=True)
class Outcomes:
    """One metric on each row."""

    y: Floats
    """Successes, events or the value; NaN where the row does not count."""
    x: Floats | None = None
    """Trials or exposure, if they are not 1."""
    empty: Mask | None = None
    """Rows that should have had a value. None if every row counts."""

    def take(self, rows: Codes) -> "Outcomes":
        x = None if self.x is None else self.x.take(rows)
        return Outcomes(self.y.take(rows), x, None if self.empty is None else self.empty.take(rows))


@dataclass(frozen=True)
class Trials:
    keys: dict[str, Codes]
    """Codes of the labels, by role."""
    weight: Floats | None
    outcomes: list[Outcomes]

    def __len__(self) -> int:
        return len(self.outcomes[0].y)

    def take(self, rows: Codes) -> "Trials":
        return Trials(
            {role: codes.take(rows) for role, codes in self.keys.items()},
            None if self.weight is None else self.weight.take(rows),
            [outcomes.take(rows) for outcomes in self.outcomes],
        )

    def arrays(self) -> list[Any]:
        values = [part for o in self.outcomes for part in (o.y, o.x, o.empty)]
        return [*self.keys.values(), *values, self.weight]

    def canonical_order(self) -> Codes:
        """An order by labels and then values, which the order of the file has no part in."""
        return np.lexsort([array for array in reversed(self.arrays()) if array is not None])


def concatenate(parts: Sequence[Trials], places: Sequence[Codes] = ()) -> Trials:
    """All the rows in turn, or each at its place."""
    if len(parts) == 1 and not places:
        return parts[0]
    edges = np.cumsum([0, *map(len, parts)])
    targets: Sequence[Codes | slice] = places or [slice(*ends) for ends in pairwise(edges)]

    def join(arrays: Sequence[Any]) -> Any:
        types = [array.dtype for array in arrays if array is not None]
        if not types:
            return None
        whole = (np.empty if len(types) == len(arrays) else np.zeros)(edges[-1], types[0])
        for array, target in zip(arrays, targets, strict=True):
            if array is not None:
                whole[target] = array
        return whole

    columns = list(zip(*(part.arrays() for part in parts), strict=True))
    joined = iter(each(join, columns) if edges[-1] > BATCH_ROWS else map(join, columns))
    keys = {role: next(joined) for role in parts[0].keys}
    outcomes = [Outcomes(*islice(joined, 3)) for _ in parts[0].outcomes]
    return Trials(keys, next(joined), outcomes)
